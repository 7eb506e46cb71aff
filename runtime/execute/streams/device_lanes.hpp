// One device's streams, and the choice among them.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <string>

#include "execute/streams/kernel_gathering.hpp"
#include "execute/streams/lane.hpp"

namespace placid::detail {

class device_lanes {
public:
  struct group {
    std::size_t first;
    std::size_t count;
  };

  static constexpr std::size_t lane_count = 14;
  /// By lane_class. The lanes for staging, graphs and captures follow.
  static constexpr std::array<group, 4> groups{{{0, 4}, {4, 2}, {6, 2}, {8, 2}}};

  /// Such as "upload 1", for the lane at that index.
  static std::string name_of(std::size_t index);

  /// The device's context is current. Throws device_error.
  device_lanes(const topology& machine, failure_log& failures, place_id device);

  /// Where an operation whose predecessors have all been issued should go: right behind one of
  /// them, which needs no wait and holds nothing else up; else on an idle lane; else in turn.
  /// But a run of very short kernels shares one lane.
  lane& choose(const operation& op);

  lane& first_of(lane_class kind) { return lanes_[groups[static_cast<int>(kind)].first]; }
  /// For pieces of pageable data, which must not queue behind copies that wait for kernels.
  stream_handle staging_stream(bool uploads) {
    return lanes_[first_for_staging + (uploads ? 0 : 1)].handle();
  }

  lane& for_graphs() { return lanes_[first_for_graphs]; }
  lane& for_captures() { return lanes_[first_for_graphs + 1]; }

  std::deque<lane>& all() { return lanes_; }

private:
  struct window_mark {
    lane_point point;
    clock::time_point time;
    std::uint64_t issued;  // to all the compute lanes
  };

  static constexpr std::size_t first_for_staging = groups.back().first + groups.back().count;
  static constexpr std::size_t first_for_graphs = first_for_staging + 2;
  static_assert(first_for_graphs + 2 == lane_count);

  [[nodiscard]] bool is_among(const lane* candidate, group among) const;
  [[nodiscard]] lane* behind_predecessor(const operation& op, group among) const;
  lane& scatter(const operation& op, lane* behind);
  void end_window();
  lane& gather_or_scatter(const operation& op, lane* behind);
  lane* idle_lane(lane_class kind, bool ask_driver);
  lane& take_turn(lane_class kind, std::size_t skipped);

  std::deque<lane> lanes_;
  std::array<std::atomic<std::size_t>, groups.size()> turns_{};

  spin_mutex gathering_lock_;
  kernel_gathering gathering_;
  lane* latest_ = nullptr;  // of the operation that `gathering_` counted last
  window_mark window_end_{};
};

}  // namespace placid::detail
