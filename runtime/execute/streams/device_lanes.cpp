// Chooses a stream for each operation.
#include "execute/streams/device_lanes.hpp"

#include <algorithm>

namespace placid::detail {

std::string device_lanes::name_of(std::size_t index) {
  constexpr std::array kinds{"compute ", "urgent ", "upload ", "download "};
  for (std::size_t kind = 0; kind < groups.size(); ++kind) {
    if (index < groups[kind].first + groups[kind].count)
      return kinds[kind] + std::to_string(index - groups[kind].first);
  }
  return index < first_for_graphs ? "staging" : index == first_for_graphs ? "graphs" : "captures";
}

device_lanes::device_lanes(const topology& machine, failure_log& failures, place_id device) {
  for (std::size_t i = 0; i < lane_count; ++i) {
    // Copies are urgent too, since a strided one is a kernel.
    lanes_.emplace_back(machine, failures, device, device.ordinal() * lane_count + i,
                        i >= groups[0].count && i < first_for_graphs);
  }
}

bool device_lanes::is_among(const lane* candidate, group among) const {
  return candidate->id() - lanes_.front().id() - among.first < among.count;
}

lane* device_lanes::behind_predecessor(const operation& op, group among) const {
  for (const edge& each : op.edges) {
    lane* candidate = each.after.where;
    if (candidate != nullptr && candidate->issued() == each.after.sequence &&
        is_among(candidate, among))
      return candidate;
  }
  return nullptr;
}

lane& device_lanes::take_turn(lane_class kind, std::size_t skipped) {
  const auto which = static_cast<std::size_t>(kind);
  const std::size_t turn = turns_[which].load(std::memory_order_relaxed) + skipped;
  turns_[which].store(turn + 1, std::memory_order_relaxed);
  return lanes_[groups[which].first + turn % groups[which].count];
}

lane* device_lanes::idle_lane(lane_class kind, bool ask_driver) {
  const auto which = static_cast<std::size_t>(kind);
  const std::size_t turn = turns_[which].load(std::memory_order_relaxed);
  for (std::size_t i = 0; i < groups[which].count; ++i) {
    lane& candidate = lanes_[groups[which].first + (turn + i) % groups[which].count];
    if (ask_driver) candidate.poll_all();
    if (candidate.is_idle()) return &take_turn(kind, i);
  }
  return nullptr;
}

lane& device_lanes::scatter(const operation& op, lane* behind) {
  lane* found = behind;
  if (found == nullptr && op.is_small && op.lanes >= lane_class::upload) {
    // A hop between streams takes longer than a small copy, so it joins the kernels that it serves.
    found = behind_predecessor(op, {0, groups[0].count + groups[1].count});
    if (found == nullptr) found = idle_lane(lane_class::compute, false);
  }
  if (found == nullptr) found = idle_lane(op.lanes, false);
  if (found == nullptr) found = idle_lane(op.lanes, true);
  return found != nullptr ? *found : take_turn(op.lanes, 0);
}

void device_lanes::end_window() {
  window_mark now{{latest_, latest_->issued()}, clock::now(), 0};
  for (std::size_t i = 0; i < groups[0].count; ++i) now.issued += lanes_[i].issued();
  const window_mark before = std::exchange(window_end_, now);
  // Kernels that go right behind their predecessors are not counted, and gain nothing from
  // gathering.
  const bool mostly_chains = now.issued - before.issued > std::uint64_t{2} * gathering_.window();
  if (mostly_chains || before.point.where == nullptr) return gathering_.end_window({}, false);
  before.point.where->poll();
  gathering_.end_window(now.time - before.time, before.point.where->reached(before.point.sequence));
  latest_->expect(now.point.sequence);
}

lane& device_lanes::gather_or_scatter(const operation& op, lane* behind) {
  // Waiting for a copy or for another device could hold up everything behind it.
  const auto is_local = [this](const edge& each) {
    const lane* where = each.after.where;
    return where == nullptr || is_among(where, groups[0]) || where->reached(each.after.sequence);
  };
  const std::scoped_lock held(gathering_lock_);
  if (!op.is_small || !std::ranges::all_of(op.edges, is_local)) {
    gathering_.interrupt();
    return scatter(op, behind);
  }
  if (gathering_.count(op.forms)) end_window();
  if (!gathering_.is_on()) latest_ = &scatter(op, behind);
  return *latest_;
}

lane& device_lanes::choose(const operation& op) {
  lane* behind = behind_predecessor(op, groups[static_cast<int>(op.lanes)]);
  if (op.lanes != lane_class::compute) return scatter(op, behind);
  const auto is_in_line = [behind](const edge& each) { return each.after.where == behind; };
  if (behind != nullptr && !gathering_.is_on() && std::ranges::all_of(op.edges, is_in_line)) {
    return *behind;
  }
  return gather_or_scatter(op, behind);
}

}  // namespace placid::detail
