// Plans the copies that bring stale cells up to date.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "residency/source_finder.hpp"

namespace placid::detail {

/// An operation that touches less than this is dominated by latency.
inline constexpr std::size_t small_kernel_bytes = std::size_t{4} << 20;

/// Bytes received, by the receiving account and then by the source's. Missing entries are 0.
using traffic_table = std::vector<std::vector<std::size_t>>;

struct moved_bytes {
  std::size_t from;  // accounts
  std::size_t to;
  std::size_t bytes;
};

std::vector<moved_bytes> traffic_since(const traffic_table& before, const traffic_table& now);

class transfer_planner {
public:
  /// Finds or makes the copy of a set's list that `user` reads, at `at` if there is room.
  using list_placer = std::function<list_in_use(const row_set& rows, place_id at, place_id user)>;

  transfer_planner(const topology& machine, task_graph& graph, executor& runner,
                   list_placer place_list);

  void set_observer(plan_observer* observer) { observer_ = observer; }

  /// Makes disjoint boxes of one copy and its ghosts valid, from the nearest copies that have them.
  /// If some are only on devices with no link to it, plans nothing and returns those, to be fetched
  /// to the host first.
  std::vector<wanted_cells> fetch(array_state& array, std::span<const wanted_cells> wanted,
                                  int priority, transfer_cause cause);
  [[nodiscard]] bool can_copy(const instance& from, const instance& to) const {
    return sources_.can_copy(from, to);
  }
  /// Copies what is valid in `from` and not in `to`, which holds those cells.
  void carry_over(array_state& array, instance& from, instance& to, int priority);

  /// Begins the operation that copies the cells of `from` that start at `corner` to `cells` of
  /// `to`. Throws device_error if a device cannot be opened.
  operation& begin_transfer(const instance& to, const region& cells, const instance& from,
                            const indices& corner, int priority) {
    return begin_transfer(
        side::of(to), side::of(from),
        simplified(shape_by_element(to.memory, cells, from.memory, corner)),
        !to.holds(cells) || !from.holds(moved(moved(cells, cells.lo, -1), corner)), priority);
  }

  /// The same for a shape, within one place or over a link.
  operation& begin_transfer(const instance& to, const instance& from, const copy_shape& shape,
                            int priority) {
    return begin_transfer(side::of(to), side::of(from), shape, true, priority);
  }

  /// Plans the move of some managed memory to `to`, by `device`, after the copy's last move and
  /// after `users`.
  void move_managed(array_state& array, instance& copy, byte_range bytes, place_id device,
                    place_id to, const std::vector<op_ref>& users);

  /// Bytes that an account has received, by the source's account. Missing entries are 0.
  [[nodiscard]] std::vector<std::size_t> received(std::size_t account) const {
    return account < received_.size() ? received_[account] : std::vector<std::size_t>{};
  }

  [[nodiscard]] const traffic_table& traffic() const { return received_; }
  /// For copies that ran this many more times than they were planned.
  void count_traffic(std::span<const moved_bytes> once, std::size_t times) {
    for (const auto& [from, to, bytes] : once) count_traffic(from, to, bytes * times);
  }
  void count_traffic(std::size_t from, std::size_t to, std::size_t bytes);

private:
  /// One end of a transfer. In a composite, its place and account are those that own the pages.
  struct side {
    static side of(const instance& all) { return {all, all.place, all.tally()}; }

    const instance& copy;
    place_id place;
    std::size_t account;

    /// The device that moves cells from here to there. The receiving one pulls, unless it cannot
    /// reach the source.
    [[nodiscard]] place_id carrier_to(const side& to) const {
      return place.is_device() && (!to.place.is_device() || copy.is_foreign()) ? place : to.place;
    }
  };

  void place_lists(std::span<const wanted_cells> targets, place_id at, place_id user, int priority);
  [[nodiscard]] copy_shape shape_of(const array_state& array, std::span<const wanted_cells> targets,
                                    std::size_t which, const instance* source) const;
  template <class Visitor>
  static void for_each_side(const instance& copy, const region& cells, Visitor visit);
  operation& begin_transfer(const side& to, const side& from, shape_list shapes, bool has_holes,
                            int priority);
  void copy_cells(array_state& array, std::span<const wanted_cells> targets, const side& to,
                  instance& source, const side& from, int priority);
  void fill_cells(array_state& array, std::span<const wanted_cells> targets, const side& to,
                  std::span<const std::byte> value, int priority);
  void note_arrival(operation& op, const planned_transfer& made, const wanted_cells& target);
  void commit(operation& op, const planned_transfer& made);
  void deliver(array_state& array, std::span<const wanted_cells> targets, const stale_box& origin,
               int priority);
  void join_or_deliver(array_state& array, const wanted_cells& target, const stale_box& first,
                       std::size_t most_joined, int priority);
  void deliver_stale(array_state& array, int priority);

  const topology& machine_;
  task_graph& graph_;
  device_set& devices_;
  transfer_runner& transfers_;
  const failure_log& failures_;
  const list_placer place_list_;
  source_finder sources_{machine_, graph_, failures_};
  plan_observer* observer_ = nullptr;
  transfer_cause cause_{};  // of the copies being planned
  traffic_table received_;

  std::vector<region> group_;
  std::vector<wanted_cells> joined_;
  std::vector<copy_shape> shapes_;
  std::vector<list_in_use> lists_;  // by target, if any of those has rows
};

}  // namespace placid::detail
