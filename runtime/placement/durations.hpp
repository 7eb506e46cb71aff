// What has been learned of how long tasks and transfers take.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "execute/timing/cost_sampler.hpp"

namespace placid::detail {

/// An average that follows change.
struct running_mean {
  double value = 0;
  int count = 0;

  void add(double sample);
};

/// Tasks with one type of body and one name, and within a factor of two in size.
struct task_type {
  struct at_place {
    running_mean measured;
    double estimate = 0;
    int suspects = 0;  // in a row
    int being_timed = 0;
  };

  std::size_t tag;
  double work;                   // the iterations or bytes that its times are for
  double bytes;                  // of such a task
  std::vector<at_place> places;  // the host, then each device
  double typical = 0;            // on a usual device; 0 until one has been timed
  running_mean span{};           // from start to end on devices, whatever ran beside it
  double seconds_planned = 0;    // on devices, since the host last had one
  std::size_t guessed = 0;  // unfinished tasks whose time is a guess that a timing will replace

  void count_planned(place_id processor, double seconds) {
    seconds_planned = processor.is_device() ? seconds_planned + seconds : 0;
  }
  at_place& at(place_id processor) { return places[processor.ordinal() + 1]; }
};

/// Every runtime starts from guesses: no timing is kept from one to the next.
class durations {
public:
  explicit durations(const topology& machine);

  /// `body` is null for a fill or a copy. Digits in the name do not count.
  task_type& type_of(const task_forms* forms, const void* body, std::string_view name, index_t work,
                     std::size_t bytes);
  /// Whether a task of this type at this device must be timed before its estimate means much.
  [[nodiscard]] bool is_guess(task_type& type, place_id processor) const;

  /// The kind of link between two places, which is also the tag of a transfer's timing.
  [[nodiscard]] std::size_t link_between(place_id from, place_id to, bool is_staged) const {
    return is_staged ? staged : links_[from.index() * places_ + to.index()];
  }
  [[nodiscard]] double seconds_for_each_byte(std::size_t link) const { return rates_[link].value; }
  [[nodiscard]] bool is_guess(std::size_t link) const { return rates_[link].count < 4; }

  void learn(const std::vector<timing>& timings);

private:
  enum link_kind : std::uint8_t { same_gpu, near_peer, far_peer, host, staged, unlinked, kinds };

  void learn_link(const timing& done);
  void estimate(task_type& type);
  void compare_devices(task_type& type);

  std::size_t places_;
  std::vector<link_kind> links_;  // by source, then target
  std::array<running_mean, kinds> rates_;
  std::vector<double> slowness_;  // by device; 0 until it has been compared with another
  std::deque<task_type> types_;
  std::unordered_map<std::uint64_t, task_type*> by_key_;
  std::pair<std::uint64_t, task_type*> last_{};
};

}  // namespace placid::detail
