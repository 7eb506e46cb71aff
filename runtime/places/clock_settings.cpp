// Reads and checks speeds, times and costs.
#include "places/clock_settings.hpp"

#include <algorithm>
#include <charconv>
#include <placid/error.hpp>
#include <set>

#include "base/text.hpp"
#include "places/settings.hpp"

namespace placid::detail {

namespace {

/// Within these, sums of times keep their precision.
constexpr double longest_seconds = 1e6;
constexpr double widest_speed = 1e6;

double read_time(std::string_view key, std::string_view text) {
  double amount = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), amount);
  const std::string_view given(end, text.end());
  for (const auto& [unit, seconds] : {std::pair("s", 1.0),
                                      {"ms", 1e-3},
                                      {"us", 1e-6},
                                      {"\u00b5s", 1e-6},
                                      {"\u03bcs", 1e-6},
                                      {"ns", 1e-9}}) {
    if (problem == std::errc{} && (given == unit || text == "0")) return amount * seconds;
  }
  throw usage_error(concat(key, " takes a time such as 330us or 1.5ms, not ", in_quotes(text)));
}

double read_rate(std::string_view key, std::string_view text) {
  return static_cast<double>(
      read_size(key, text.ends_with("/s") ? text.substr(0, text.size() - 2) : text));
}

std::vector<double> read_speeds(std::string_view text) {
  std::vector<double> speeds;
  bool is_good = !text.empty();
  for (const std::string_view each : split(text, '+')) {
    const auto [end, problem] = std::from_chars(each.begin(), each.end(), speeds.emplace_back());
    is_good &= problem == std::errc{} && end == each.end();
  }
  if (is_good) return speeds;
  throw usage_error(
      concat("speeds takes a number for each device, such as 1+1+0.5, not ", in_quotes(text)));
}

task_cost read_cost(std::string_view key, std::string_view text) {
  const std::size_t slash = text.find('/');
  task_cost cost{std::string(key.substr(key.find('.') + 1)), read_time(key, text.substr(0, slash))};
  if (slash != std::string_view::npos) cost.host_seconds = read_time(key, text.substr(slash + 1));
  return cost;
}

void check_range(std::string_view what, double value, double least, double most) {
  if (!(value >= least && value <= most))
    throw usage_error(concat(what, " must be from ", least, " to ", most, ", not ", value));
}

}  // namespace

bool set_clock_option(machine& parsed, std::string_view key, std::string_view value) {
  virtual_clock times = parsed.clock.value_or(virtual_clock{});
  if (key == "clock") {
    if (!value.empty() && value != "on")
      throw usage_error(concat("write clock=on, or leave it out; not ", in_quotes(value)));
  } else if (key == "bodies") {
    if (value != "run" && value != "skip")
      throw usage_error(concat("bodies takes run or skip, not ", in_quotes(value)));
    times.skips_bodies = value == "skip";
  } else if (key == "speeds") {
    times.speeds = read_speeds(value);
  } else if (key == "host_link") {
    times.host_link = read_rate(key, value);
  } else if (key == "peer_link") {
    times.peer_link = read_rate(key, value);
  } else if (key == "memory_speed") {
    times.memory_speed = read_rate(key, value);
  } else if (key == "launch") {
    times.launch_seconds = read_time(key, value);
  } else if (key.starts_with("cost.")) {
    times.costs.push_back(read_cost(key, value));
  } else {
    return false;
  }
  parsed.clock = std::move(times);
  return true;
}

void check_clock(const machine& wanted) {
  if (!wanted.clock) return;
  if (wanted.type != machine::kind::simulated)
    throw usage_error("only a simulated machine can have a virtual clock");
  const virtual_clock& times = *wanted.clock;
  if (const int devices = std::max(wanted.devices, 1); std::ssize(times.speeds) > devices)
    throw usage_error(
        concat("there are ", times.speeds.size(), " speeds, but devices is ", devices));
  for (const double each : times.speeds)
    check_range("a device's speed", each, 1 / widest_speed, widest_speed);
  check_range("host_link, in bytes a second,", times.host_link, 1e3, 1e18);
  check_range("peer_link, in bytes a second,", times.peer_link, 1e3, 1e18);
  check_range("memory_speed, in bytes a second,", times.memory_speed, 1e3, 1e18);
  check_range("launch, in seconds,", times.launch_seconds, 0, longest_seconds);
  std::set<std::string> names;
  for (const task_cost& each : times.costs) {
    const std::string name = normalised(each.name);
    if (name.empty()) throw usage_error("a cost needs the name of its tasks");
    const std::string what = "the cost of " + in_quotes(each.name);
    if (!names.insert(name).second) throw usage_error(what + " is given twice");
    for (const double seconds : {each.seconds, each.host_seconds.value_or(0)})
      check_range(what + ", in seconds,", seconds, 0, longest_seconds);
  }
}

}  // namespace placid::detail
