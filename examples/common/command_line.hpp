// The examples' options. CLI11 stays in one source file, since it takes longer to compile than most
// of the programs do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name
class App;       // NOLINT(readability-identifier-naming)
}

namespace examples {

class command_line {
public:
  using text = const std::string&;

  command_line(text program, text purpose);
  command_line(const command_line&) = delete;
  command_line& operator=(const command_line&) = delete;
  ~command_line();

  /// A whole number from 1 to `most`.
  void add_count(text name, std::int64_t& value, std::int64_t most, text help);
  /// A finite number above 0.
  void add_amount(text name, double& value, text help);
  /// Bytes, as placid::parse_size reads them.
  void add_size(text name, std::size_t& value, text help);
  /// Up to three extents, as in 2x2x2.
  void add_shape(text name, std::vector<std::int64_t>& value, text help);
  void add_choice(text name, std::string& value, const std::vector<std::string>& among, text help);
  /// It may not be given together with the option named by `excluded`.
  void add_file(text name, std::optional<std::string>& value, text help, text excluded = {});
  void add_flag(text name, bool& value, text help);

  /// Parses the arguments, then returns run(), or 1 after printing what it threw.
  int parse_and_run(int argc, char** argv, const std::function<int()>& run);

private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace examples
