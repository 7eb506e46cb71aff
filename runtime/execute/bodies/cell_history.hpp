// Finds two uses of one cell that nothing puts in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <placid/detail/index_check.hpp>
#include <unordered_map>
#include <vector>

#include "geometry/region.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

/// What one thread does without a break: an iteration, a part of a task, or the way of a team's
/// thread from one barrier to the next.
struct turn {
  std::size_t part = 0;  // among the operations of the call
  place_id processor = place_id::host();
  index_t iteration = 0;  // its number in that part
  int rank = 0;           // of `at`; 0 for a part of a task
  indices at{};
  std::optional<int> thread{};
  std::size_t barriers = 0;  // that its team has passed

  [[nodiscard]] bool is_in_iteration_of(const turn& other) const {
    return part == other.part && iteration == other.iteration;
  }
};

/// One use of a cell, through a view.
struct touch {
  std::byte* address;
  std::size_t bytes;
  use_kind use;
  bool is_teams;  // in shared memory, which each iteration has to itself
  std::size_t view;
  indices cell;
};

struct race {
  enum class kind : std::uint8_t { write_and_use, add_and_use, adds_at_two_places };

  kind type;
  turn writer;
  turn other;
  touch at;
};

/// Turns run one at a time. A view hands out references, so it cannot tell a read from a write:
/// a turn has written a cell if the value has changed at its end.
///
/// Many turns may store one value in a cell, as in a flag. So a turn that comes to a number which
/// another has written is shown a slightly different one, a *probe*. Only a plain store of the same
/// value puts that back. A struct may be used field by field, so there only bytes that two turns
/// change count.
class cell_history {
public:
  /// Ends the turn before.
  void begin(const turn& next);
  void end_turn();
  void note(const touch& made);

  [[nodiscard]] const turn& current() const { return current_; }
  /// The first one.
  [[nodiscard]] const std::optional<race>& found() const { return found_; }
  /// False after a race, or once it has as many cells as it keeps.
  [[nodiscard]] bool is_looking() const;

private:
  /// One more than its position in `turns_`, or 0 for none.
  using turn_number = std::uint32_t;

  struct cell {
    turn_number writer = 0;
    turn_number adder = 0;
    turn_number first_reader = 0;
    turn_number last_reader = 0;  // the first since the last barrier
    turn_number holder = 0;       // the last to take a reference that can write
    std::uint64_t before_write = 0;
  };
  struct reference {
    touch at;
    std::size_t saved;  // where `saved_` has the value that the turn found
    bool is_probe;
  };

  turn_number own_number();
  [[nodiscard]] bool races(turn_number earlier, const touch& at) const;
  void require_order(turn_number earlier, const touch& at, race::kind type, bool is_writer);
  void require_no_reader(const cell& held, const touch& at, race::kind type);
  void note_reader(cell& held, const touch& at);
  void note_adder(cell& held, const touch& at);
  void note_reference(cell& held, const touch& at);
  void settle_number(const reference& taken);
  void settle_struct(const reference& taken);

  turn current_;
  turn_number own_ = 0;  // until the current turn uses a cell
  std::vector<turn> turns_;
  std::unordered_map<const std::byte*, cell> cells_;
  std::unordered_map<const std::byte*, turn_number> byte_writers_;
  std::vector<reference> references_;  // of the current turn
  std::vector<std::byte> saved_;
  std::optional<race> found_;
};

}  // namespace placid::detail
