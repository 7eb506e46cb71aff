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

/// Returns whether the value is the first of the two words.
bool parse_choice(std::string_view key, std::string_view value, std::string_view first,
                  std::string_view second) {
  if (value == first || value == second) return value == first;
  throw usage_error(concat(key, " takes ", first, " or ", second, ", not ", in_quotes(value)));
}

std::vector<gpu_pair> parse_pairs(std::string_view key, std::string_view value) {
  const auto wrong = [&] {
    return usage_error(
        concat(key, " takes pairs of GPUs, such as 0-1+2-3, not ", in_quotes(value)));
  };
  std::vector<gpu_pair> pairs;
  for (const auto pair : split(value, '+')) {
    const std::size_t dash = pair.find('-');
    if (dash == std::string_view::npos) throw wrong();
    const std::optional<int> first = detail::read_number<int>(pair.substr(0, dash));
    const std::optional<int> second = detail::read_number<int>(pair.substr(dash + 1));
    if (!first || !second) throw wrong();
    pairs.emplace_back(*first, *second);
  }
  if (pairs.empty()) throw wrong();
  return pairs;
}

int parse_version(std::string_view text) {
  const std::size_t dot = std::min(text.find('.'), text.size());
  const auto major = detail::read_number<std::uint8_t>(text.substr(0, dot));
  const auto minor =
      detail::read_number<std::uint8_t>(dot < text.size() ? text.substr(dot + 1) : "0");
  if (major && minor && *major >= 12 && *major < 100 && *minor < 100)
    return *major * 1000 + *minor * 10;
  throw usage_error(
      concat("driver takes a version of CUDA from 12.0 on, such as 12.4, not ", in_quotes(text)));
}

/// Returns false if only a simulated machine has this option, or none does.
bool set_common_option(machine& parsed, std::string_view key, std::string_view value) {
  if (key == "devices") {
    parsed.devices = parse_integer(key, value, 1);
  } else if (key == "gpus") {
    for (const auto gpu : split(value, '+')) parsed.gpus.push_back(parse_integer(key, gpu, 0));
    if (parsed.gpus.empty()) throw usage_error("gpus takes CUDA ordinals, such as 0+2");
  } else if (key == "peers") {
    parsed.peers = parse_choice(key, value, "all", "none");
  } else if (key == "unlinked") {
    parsed.unlinked = parse_pairs(key, value);
  } else if (key == "host_pages") {
    const std::optional<bool> word = detail::read_switch(value);
    if (!word) throw usage_error(concat("host_pages takes on or off, not ", in_quotes(value)));
    parsed.host_pages = *word;
  } else if (key == "driver") {
    parsed.cuda_version = parse_version(value);
  } else {
    return false;
  }
  return true;
}

bool set_simulator_option(machine& parsed, std::string_view key, std::string_view value) {
  if (key == "memory") {
    parsed.memory = detail::read_size(key, value);
  } else if (key == "seed") {
    parsed.seed = parse_integer<std::uint64_t>(key, value, 0);
  } else if (key == "node") {
    parsed.node.gpus = parse_integer(key, value, 1);
  } else if (key == "links") {
    parsed.node.is_pcie = parse_choice(key, value, "pcie", "nvlink");
  } else if (key == "managed") {
    parsed.node.has_concurrent_managed = parse_choice(key, value, "concurrent", "exclusive");
  } else if (key == "pinning") {
    parsed.node.fails_host_pages = parse_choice(key, value, "fails", "works");
  } else if (key == "recordings") {
    parsed.node.replays_as_gpus = parse_choice(key, value, "captured", "planned");
  } else if (key == "corrupts") {
    parsed.node.corrupting = parse_pairs(key, value);
  } else {
    return detail::set_clock_option(parsed, key, value);
  }
  return true;
}

void set_option(machine& parsed, std::string_view key, std::string_view value) {
  if (parsed.type == machine::kind::host) {
    throw usage_error(concat("host takes no options, but was given ", in_quotes(key)));
  }
  const bool simulated = parsed.type == machine::kind::simulated;
  if (set_common_option(parsed, key, value)) return;
  if (simulated && set_simulator_option(parsed, key, value)) return;
  throw usage_error(concat("unknown option ", in_quotes(key), "; ", simulated ? "sim" : "cuda",
                           " takes devices, gpus, peers, unlinked, host_pages",
                           simulated
                               ? ", driver, memory, seed, node, links, managed, pinning, corrupts, "
                                 "recordings, clock, bodies, "
                                 "speeds, host_link, peer_link, memory_speed, launch and cost.NAME"
                               : " and driver"));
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
  if (parsed.node.gpus > 0 && !seen.contains("devices")) parsed.devices = 0;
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

machine machine::host() {
  return {.type = kind::host};
}

machine machine::cuda(int count) {
  return {.type = kind::cuda, .devices = count};
}

machine machine::simulated(int count) {
  return {.type = kind::simulated, .devices = count};
}

machine machine::parse(std::string_view text) {
  return parse_from("machine", text);
}

machine machine::from_environment() {
  return parse_from("PLACID_MACHINE", detail::environment_text("PLACID_MACHINE"));
}

}  // namespace placid
