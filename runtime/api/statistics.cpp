// Takes and reads a snapshot of the counters.
#include <algorithm>
#include <numeric>
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <placid/statistics.hpp>

#include "api/engine_lifetime.hpp"
#include "observe/report.hpp"

namespace placid {

statistics::statistics(const detail::task_counters& tasks, std::size_t machine_places,
                       std::vector<detail::place_counters> places,
                       std::shared_ptr<const run_profile> timed)
    : tasks_(tasks),
      machine_places_(machine_places),
      places_(std::move(places)),
      profile_(std::move(timed)) {}

statistics detail::statistics_of(const session& locked) {
  planner& plans = locked.open_planner();
  std::vector<place_counters> places = plans.data().counters();
  for (std::size_t i = 0; i < locked->placed.size(); ++i) places[i].placed = locked->placed[i];
  return {{plans.steps().tasks() + locked->pending.tasks() + locked->unplanned_tasks,
           locked.core.runner.graphs().tasks(), locked->time->unstated()},
          locked.core.machine.place_count(),
          std::move(places),
          locked->trace ? locked->trace->profile() : nullptr};
}

std::size_t statistics::index_of(const data_place& place) const {
  if (place.is_extension() && place.get_extension()->holds_copies()) {
    return std::ranges::find(places_, place, &detail::place_counters::extension) - places_.begin();
  }
  const std::size_t index = to_index(data_place::device(device_ordinal(place)));
  if (index >= machine_places_) {
    throw usage_error("there is no " + place.to_string() + " on this machine");
  }
  return index;
}

const detail::place_counters& statistics::counters_of(const data_place& place) const {
  static const detail::place_counters unused;
  const std::size_t index = index_of(place);
  return index < places_.size() ? places_[index] : unused;
}

std::size_t statistics::bytes_copied() const {
  std::size_t bytes = 0;
  for (const detail::place_counters& each : places_) {
    bytes = std::accumulate(each.received.begin(), each.received.end(), bytes);
  }
  return bytes;
}

std::size_t statistics::bytes_copied(const data_place& from, const data_place& to) const {
  const std::size_t source = index_of(from);
  const std::vector<std::size_t>& received = counters_of(to).received;
  return source < received.size() ? received[source] : 0;
}

run_profile statistics::profile() const {
  if (profile_) return *profile_;
  throw usage_error(
      "this runtime times nothing; set PLACID_REPORT=1, or the option observe.profile");
}

std::string statistics::report() const {
  return detail::write_report(profile(), tasks_, places_);
}

double run_profile::busy_share(const exec_place& place) const {
  const std::size_t index = std::max(device_ordinal(place), -1) + 1;
  if (index >= busy_seconds.size())
    throw usage_error("there is no " + place.to_string() + " on this machine");
  return seconds > 0 ? std::min(busy_seconds[index] / seconds, 1.0) : 0;
}

}  // namespace placid
