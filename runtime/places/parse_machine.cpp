// Reads PLACID_MACHINE.
#include <algorithm>
#include <placid/error.hpp>
#include <placid/machine.hpp>
#include <set>

#include "base/text.hpp"
#include "places/clock_settings.hpp"
#include "places/settings.hpp"
#include "places/topology.hpp"

namespace placid {

namespace {

using detail::concat;
using detail::in_quotes;
using detail::normalised;
using detail::split;

template <class Integer>
Integer parse_integer(std::string_view key, std::string_view text, Integer least) {
  const std::optional<Integer> value = detail::read_number<Integer>(text);
  if (value && *value >= least) return *value;
  throw usage_error(
      concat(key, " takes a whole number of ", least, " or more, not ", in_quotes(text)));
}

void set_option(machine& parsed, std::string_view key, std::string_view value) {
  const bool simulated = parsed.type == machine::kind::simulated;
  if (parsed.type == machine::kind::host) {
    throw usage_error(concat("host takes no options, but was given ", in_quotes(key)));
  }
  if (key == "devices") {
    parsed.devices = parse_integer(key, value, 1);
  } else if (key == "gpus" && !simulated) {
    for (const auto gpu : split(value, '+')) parsed.gpus.push_back(parse_integer(key, gpu, 0));
    if (parsed.gpus.empty()) throw usage_error("gpus takes CUDA ordinals, such as 0+2");
  } else if (key == "memory" && simulated) {
    parsed.memory = detail::read_size(key, value);
  } else if (key == "seed" && simulated) {
    parsed.seed = parse_integer<std::uint64_t>(key, value, 0);
  } else if (key == "peers" && simulated) {
    if (value != "all" && value != "none") {
      throw usage_error(concat("peers takes all or none, not ", in_quotes(value)));
    }
    parsed.peers = value == "all";
  } else if (!simulated || !detail::set_clock_option(parsed, key, value)) {
    throw usage_error(concat(
        "unknown option ", in_quotes(key), "; ",
        simulated ? "sim takes devices, memory, peers, seed, clock, bodies, speeds, host_link, "
                    "peer_link, memory_speed, launch and cost.NAME"
                  : "cuda takes devices and gpus"));
  }
}

machine parse_normalised(std::string_view text) {
  if (text.empty()) return {};
  const std::string_view name = text.substr(0, text.find(':'));
  if (name != "host" && name != "cuda" && name != "sim") {
    throw usage_error(concat("unknown machine ", in_quotes(name),
                             "; write host, cuda or sim, with any options after a colon"));
  }
  machine parsed = name == "host"   ? machine::host()
                   : name == "cuda" ? machine::cuda()
                                    : machine::simulated();
  std::set<std::string_view> seen;
  for (const auto option : split(text.substr(std::min(name.size() + 1, text.size())), ',')) {
    const std::string_view key = option.substr(0, option.find('='));
    if (!seen.insert(key).second) throw usage_error(concat(in_quotes(key), " is given twice"));
    set_option(parsed, key, option.substr(std::min(key.size() + 1, option.size())));
  }
  detail::check_machine(parsed);
  return parsed;
}

machine parse_from(std::string_view source, std::string_view text) {
  try {
    return parse_normalised(normalised(text));
  } catch (const usage_error& problem) {
    throw usage_error(concat(source, ' ', in_quotes(text), ": ", problem.what()));
  }
}

}  // namespace

machine machine::parse(std::string_view text) {
  return parse_from("machine", text);
}

machine machine::from_environment() {
  return parse_from("PLACID_MACHINE", detail::environment_text("PLACID_MACHINE"));
}

}  // namespace placid
