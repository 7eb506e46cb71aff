// The examples' options, on CLI11.
#include "common/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <iostream>
#include <placid/budget.hpp>
#include <placid/error.hpp>

namespace examples {

command_line::command_line(text program, text purpose)
    : app_(std::make_unique<CLI::App>(purpose + " PLACID_MACHINE chooses where it runs.",
                                      program)) {}

command_line::~command_line() = default;

void command_line::add_count(text name, std::int64_t& value, std::int64_t most, text help) {
  // CLI11 would take 010 for octal.
  const auto decimal = [](text given) {
    return given.substr(std::min(given.find_first_not_of('0'), given.size() - 1));
  };
  app_->add_option(name, value, help)->transform(decimal)->check(CLI::Range(std::int64_t{1}, most));
}

void command_line::add_amount(text name, double& value, text help) {
  const auto check = [](text given) -> std::string {
    double amount = 0;
    const bool is_good =
        CLI::detail::lexical_cast(given, amount) && std::isfinite(amount) && amount > 0;
    return is_good ? "" : given + " is not a number above 0, such as 2.5 or 1e-8";
  };
  app_->add_option(name, value, help)->check(check);
}

void command_line::add_size(text name, std::size_t& value, text help) {
  const auto read = [name, &value](text given) {
    try {
      value = placid::parse_size(given);
    } catch (const placid::usage_error& problem) {
      throw CLI::ValidationError(name, problem.what());
    }
  };
  app_->add_option_function<std::string>(name, read, help)->type_name("SIZE");
}

void command_line::add_shape(text name, std::vector<std::int64_t>& value, text help) {
  app_->add_option(name, value, help)->delimiter('x')->expected(1, 3)->check(CLI::Range(1, 64));
}

void command_line::add_choice(text name, std::string& value, const std::vector<std::string>& among,
                              text help) {
  app_->add_option(name, value, help)->transform(CLI::IsMember(among, CLI::ignore_case));
}

void command_line::add_file(text name, std::optional<std::string>& value, text help,
                            text excluded) {
  CLI::Option* added = app_->add_option(name, value, help);
  if (!excluded.empty()) added->excludes(excluded);
}

void command_line::add_flag(text name, bool& value, text help) {
  app_->add_flag(name, value, help);
}

int command_line::parse_and_run(int argc, char** argv, const std::function<int()>& run) {
  try {
    app_->parse(argc, argv);
    return run();
  } catch (const CLI::ParseError& problem) {
    return app_->exit(problem);
  } catch (const std::exception& problem) {
    std::cerr << app_->get_name() << ": " << problem.what() << '\n';
    return 1;
  }
}

}  // namespace examples
