// Who has written, read and delivered an array's cells. Coherence forgets that once they finish.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "geometry/box_map.hpp"
#include "observe/event.hpp"

namespace placid::detail {

/// A node of the drawn graph, counted from 1. 0 for none.
using graph_node = std::uint32_t;

struct cell_use {
  /// The account of a fill that wrote no copy.
  static constexpr std::size_t nowhere = SIZE_MAX;
  event_pointer by{};
  std::size_t task_number = 0;
  std::size_t account = 0;
  graph_node node = 0;

  friend bool operator==(const cell_use&, const cell_use&) = default;
};

/// What one operation comes after.
struct antecedents {
  /// It cannot start before these have ended.
  std::vector<event_pointer> events;
  /// These conflict with it, even if another copy of the data lets the two run together.
  std::vector<graph_node> nodes;
  /// It uses what an earlier step of its own task made.
  bool continues_task = false;

  /// Copying a shared pointer is slow, so has() looks for a repeat first. It searches only the
  /// latest events, so a long list may still hold repeats.
  static constexpr std::size_t most_searched = 16;
  [[nodiscard]] bool has(const run_record* earlier) const {
    return std::ranges::any_of(std::span(events).last(std::min(events.size(), most_searched)),
                               [=](const event_pointer& each) { return each.get() == earlier; });
  }
};

/// What an array's past says about a transfer. The counts are the greatest among its cells, and
/// stop at 255.
struct transfer_history {
  /// A reason of `needed` has become first_use, stale, reload or wait.
  transfer_reason reason;
  /// How often the cells have moved to a place that then changed them, and had done so before.
  std::size_t returns;
  /// How often they have moved for a write() or a wait().
  std::size_t avoidable;
};

/// Used under the engine's lock.
class array_history {
public:
  explicit array_history(const array_state& array);

  /// Made at its first use, and kept up with the array's length.
  static array_history& of(array_state& array);

  // The parts of a loop do not follow each other, unless `follows_own`.
  void find_for_read(const region& cells, const cell_use& user, bool follows_own,
                     antecedents& found);
  void find_for_write(const region& cells, const cell_use& user, bool follows_own,
                      antecedents& found);
  void note_read(const region& cells, const cell_use& user);
  void note_write(const region& cells, const cell_use& user);
  void note_outside_write(const region& cells, std::size_t account);
  /// wait() has made every copy stale but the one in this account.
  void note_wait(std::size_t account);
  transfer_history note_transfer(const region& cells, std::size_t from, transfer_reason reason,
                                 const cell_use& copy, antecedents& found);

  /// Keeps its size bounded, by forgetting operations long before this one.
  void tidy(serial_number latest);

private:
  struct past {
    cell_use writer;
    cell_use earlier_writer;
    std::vector<cell_use> deliveries;  // of the writer's values: one for each account
    std::vector<cell_use> readers;
    // Sets of accounts, modulo 64.
    std::uint64_t had_values = 0;
    std::uint64_t had_cells = 0;
    std::uint64_t has_written = 0;
    std::uint64_t last_writer = 0;
    std::uint64_t lost_in_wait = 0;
    std::uint8_t returns = 0;
    std::uint8_t avoidable = 0;

    void note_write(std::size_t account);

    friend bool operator==(const past&, const past&) = default;
  };

  region bounds_;
  box_map<past> cells_;
};

}  // namespace placid::detail
