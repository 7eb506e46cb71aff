// A snapshot of a runtime's counters.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/observation.hpp>
#include <placid/places.hpp>
#include <string>
#include <vector>

namespace placid {

namespace detail {
struct task_counters {
  std::size_t all = 0;
  std::size_t replayed = 0;
  std::size_t without_cost = 0;
};

struct place_counters {
  std::size_t in_use = 0;
  std::size_t peak = 0;
  std::size_t held = 0;
  std::size_t pinned = 0;
  std::size_t evictions = 0;
  std::size_t placed = 0;
  std::vector<std::size_t> received;  // by the index of the source; it may stop short
  data_place extension{};             // for those that follow the machine's own places
};
}  // namespace detail

/// Counts cover everything submitted so far, run or not, but for the bytes of tasks that are still
/// waiting for memory to be unmapped. A composite counts at the places that own
/// its pages. A place that the machine lacks, or that has no memory of its own, is a usage_error.
class statistics {
public:
  statistics() = default;
  statistics(const detail::task_counters& tasks, std::size_t machine_places,
             std::vector<detail::place_counters> places, std::shared_ptr<const run_profile> timed);

  /// Tasks, loops, fills and copies.
  [[nodiscard]] std::size_t tasks() const { return tasks_.all; }
  /// Those of them that have been issued as part of a graph, or repeated without planning.
  [[nodiscard]] std::size_t tasks_replayed() const { return tasks_.replayed; }
  /// The calls for which device_auto() has chosen a device or the host.
  [[nodiscard]] std::size_t tasks_placed(const exec_place& place) const {
    return counters_of(place.affine_data_place()).placed;
  }
  /// The tasks, and parts of loops, for which a virtual clock has had no stated cost.
  [[nodiscard]] std::size_t tasks_without_cost() const { return tasks_.without_cost; }

  /// The payload that coherence moved, once for each hop between two places.
  [[nodiscard]] std::size_t bytes_copied() const;
  [[nodiscard]] std::size_t bytes_copied(const data_place& from, const data_place& to) const;

  /// What the runtime's own copies occupy. Adopted memory is the caller's and is not counted.
  [[nodiscard]] std::size_t bytes_in_use(const data_place& place) const {
    return counters_of(place).in_use;
  }
  [[nodiscard]] std::size_t peak_bytes(const data_place& place) const {
    return counters_of(place).peak;
  }
  /// What the runtime has taken from the driver: that, the rest of partly used pages, and its pool.
  /// At a device it includes the managed memory that is there.
  [[nodiscard]] std::size_t bytes_held(const data_place& place) const {
    return counters_of(place).held;
  }
  /// The part of the host's bytes in use that is pinned.
  [[nodiscard]] std::size_t bytes_pinned() const { return counters_of(data_place::host()).pinned; }
  /// How many copies, or parts of copies, have been evicted from a place.
  [[nodiscard]] std::size_t evictions(const data_place& place) const {
    return counters_of(place).evictions;
  }

  // These two need PLACID_REPORT or observation::profile, and otherwise throw usage_error.
  [[nodiscard]] run_profile profile() const;
  /// A summary of all these figures, on one screen.
  [[nodiscard]] std::string report() const;

private:
  /// Past the end for an extension that has not been used.
  [[nodiscard]] std::size_t index_of(const data_place& place) const;
  [[nodiscard]] const detail::place_counters& counters_of(const data_place& place) const;

  detail::task_counters tasks_;
  std::size_t machine_places_ = 0;
  std::vector<detail::place_counters> places_;
  std::shared_ptr<const run_profile> profile_;
};

}  // namespace placid
