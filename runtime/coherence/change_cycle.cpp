// Turns the cycle, and writes its changes into the map of cells.
#include "coherence/change_cycle.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// Steps that never come round again are forgotten once there are this many.
constexpr std::size_t longest_cycle = 256;

/// The step's operation follows all the earlier users that it conflicts with, so it can stand for
/// them.
void apply(const array_change::replica_change& change, op_ref step, row_run range, replica& held) {
  held.valid = change.valid;
  held.is_original = change.is_original;
  if (change.writer) {
    std::vector<row_author> added;
    added.reserve(change.authors.size());
    for (const auto& [number, rows] : change.authors)
      added.push_back({{step.op, step.serial + number}, rows});
    added.empty() ? void(held.authors = {}) : held.add_authors(added, range);
    held.writer = {step.op, step.serial + *change.writer};
    held.readers.clear();
  } else if (change.is_read) {
    held.add_reader(step);
  }
}

}  // namespace

void change_cycle::turn_to(const array_change& next) {
  auto last = std::ranges::find(runs_, &next, [](const run& each) { return each.change.get(); });
  if (last == runs_.end() && runs_.size() < longest_cycle) last = runs_.begin();
  if (last == runs_.begin()) return;
  runs_.erase(runs_.begin(), last);
  applied_ = runs_.size();
  repeats_ = 0;
}

void change_cycle::add(const std::shared_ptr<const array_change>& change, op_ref first,
                       std::size_t operations) {
  if (!comes_next(*change)) {
    repeats_ = 0;
    return runs_.push_back({change, first, operations});
  }
  ++repeats_;
  std::rotate(runs_.begin(), runs_.begin() + 1, runs_.end());
  runs_.back().first = first;
  applied_ -= applied_ > 0 ? 1 : 0;
}

box_map<cell>& change_cycle::settle(box_map<cell>& cells) {
  for (; applied_ < runs_.size(); ++applied_) {
    const run& next = runs_[applied_];
    for (const array_change::cell_change& box : next.change->boxes) {
      cells.update(box.cells, [&](cell& each) {
        each.filling = box.filling;
        each.scattered = box.scattered;
        for (const auto& change : box.replicas)
          apply(change, next.first, box.rows, each.in(change.copy));
      });
    }
  }
  return cells;
}

void change_cycle::end(box_map<cell>& cells) {
  settle(cells);
  runs_.clear();
  applied_ = repeats_ = 0;
}

}  // namespace placid::detail
