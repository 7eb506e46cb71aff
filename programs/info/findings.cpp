// Asks the driver, reads the variables, and times copies.
#include "findings.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <placid/core.hpp>

#include "places/settings.hpp"
#include "places/topology.hpp"
#include "places/variables.hpp"
#include "ranks.hpp"

namespace info {

namespace {

using namespace placid;
using detail::place_id;

template <class Action>
void note_errors(findings& found, Action action) try {
  action();
} catch (const error& problem) {
  found.errors.emplace_back(problem.what());
}

void describe_machine(const detail::topology& places, findings& found) {
  found.machine = places.gpu_driver() != nullptr ? places.describe() : "host";
  found.why_no_gpu = places.why_no_gpu();
  found.host_memory = places.capacity(place_id::host());
  if (places.gpu_driver() == nullptr) return;
  detail::driver_info& driver = found.driver.emplace(places.gpu_driver()->info());
  driver.pins_host_pages = places.usable().has_host_pages();
  for (int ordinal = 0; ordinal < places.device_count(); ++ordinal) {
    const place_id own = place_id::device(ordinal);
    const int gpu = places.location_of(own);
    device& added = found.devices.emplace_back(device{own.name(), gpu, driver.gpus[gpu], {}});
    for (int other = 0; other < places.device_count(); ++other) {
      if (other != ordinal && places.linked(own, place_id::device(other)))
        added.peers.push_back(place_id::device(other).name());
    }
  }
}

/// Without making the file.
void check_writable(const std::string& variable, const std::string& path) {
  if (path.empty()) return;
  const std::filesystem::path file = std::filesystem::absolute(path);
  std::error_code ignored;
  const bool exists = std::filesystem::exists(file, ignored);
  if (std::filesystem::is_directory(file, ignored)) {
    errno = EISDIR;
  } else if (access((exists ? file : file.parent_path()).c_str(), W_OK) == 0) {
    return;
  }
  throw usage_error(variable + ": cannot write " + path + ": " + std::strerror(errno));
}

/// A runtime that measures must not, for one thing, overwrite the user's trace.
void take_variables(findings& found) {
  for (const detail::unknown_variable& each : detail::unknown_variables()) {
    (each.is_misspelt() ? found.errors : found.warnings).push_back(each.message());
    unsetenv(each.name.c_str());
  }
  for (const std::string_view each : detail::known_variables) {
    const std::string name(each);
    if (const char* value = std::getenv(name.c_str())) found.variables.emplace_back(name, value);
    if (name != "PLACID_MPI_DIRECT" && name != "PLACID_REPLAY") unsetenv(name.c_str());
  }
}

/// The best of a few copies, after one that allocates.
double measure_speed(runtime& rt, const logical_data<std::byte>& data, const data_place& from,
                     const data_place& to) {
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 4; ++round) {
    rt.fill(data.write().at(from), std::byte{1});
    rt.wait();
    const double start = rt.seconds();
    rt.prefetch(data.read().at(to));
    rt.wait();
    if (round > 0) least = std::min(least, rt.seconds() - start);
  }
  rt.discard(data);
  return static_cast<double>(data.size()) / least;
}

void measure_links(watchdog& timer, const machine& wanted, findings& found) {
  runtime rt(wanted, {.on_unreported = [](const error& /*follows_the_first*/) {}});
  std::size_t bytes = std::size_t{64} << 20;
  for (const device& each : found.devices) bytes = std::min(bytes, each.hardware.memory / 4);
  const auto data = rt.create<std::byte>(static_cast<index_t>(bytes));
  for (int from = -1; from < rt.device_count(); ++from) {
    for (int to = -1; to < rt.device_count(); ++to) {
      if (from == to) continue;
      const data_place source = data_place::device(from);
      const data_place target = data_place::device(to);
      timer.begin("timing " + source.to_string() + " -> " + target.to_string());
      found.speeds.push_back(
          {source.to_string(), target.to_string(), measure_speed(rt, data, source, target)});
    }
  }
}

}  // namespace

findings survey(depth wanted_depth) {
  findings found;
  if (wanted_depth == depth::checking) found.rank = join_ranks();
  watchdog timer;
  std::optional<machine> usable;
  note_errors(found, [&] {
    const machine wanted = found.rank ? share_of_machine() : machine::from_environment();
    timer.begin("opening the GPUs, and trying their links");
    describe_machine(detail::topology::tried(wanted), found);
    usable = wanted;
    detail::environment_budgets(static_cast<int>(found.devices.size()));
  });
  note_errors(found, [] {
    const observation wanted = detail::with_environment({});
    check_writable("PLACID_TRACE", wanted.trace);
    check_writable("PLACID_GRAPH", wanted.graph);
  });
  note_errors(found, [] { detail::environment_switch("PLACID_MPI_DIRECT", false); });
  note_errors(found, [] { detail::environment_switch("PLACID_REPLAY", true); });
  const std::string machine_text(detail::environment_text("PLACID_MACHINE"));
  take_variables(found);
  if (wanted_depth == depth::checking && usable && found.errors.empty())
    note_errors(found, [&] { found.checks = check_machine(timer, *usable, machine_text); });
  if (wanted_depth >= depth::measuring && usable)
    note_errors(found, [&] { measure_links(timer, *usable, found); });
  if (found.rank) note_errors(found, [&] { check_ranks(timer, usable, found); });
  return found;
}

}  // namespace info
