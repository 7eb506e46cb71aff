// One rank's record of which ranks have the values of an array's cells.
#pragma once

#include <algorithm>
#include <atomic>
#include <iterator>
#include <memory>
#include <optional>
#include <placid/detail/padding.hpp>
#include <utility>
#include <vector>

#include "coherence/array_state.hpp"
#include "geometry/cell_set.hpp"
#include "ranks/spread_grid.hpp"
#include "ranks/token_users.hpp"

namespace placid::detail::across {

struct rank_rows {
  int rank;
  row_set rows;

  friend bool operator==(const rank_rows&, const rank_rows&) = default;
};

/// A rank's entry, which is added if there is none.
row_set& rows_of(std::vector<rank_rows>& all, int rank);
row_set find_rows(std::span<const rank_rows> all, int rank);

/// A cell's *owner* is the rank that wrote it last, and other ranks fetch it from there. Only the
/// owner tracks who has fetched it, so a rank's map does not grow with the number of ranks.
struct cell_owner {
  static constexpr int partitioned = -2;

  int owner = every_rank;  // or `partitioned`: another rank, which `owners` tells
  bool is_here = true;
  std::shared_ptr<const rank_partition> owners{};
  /// The value that fill() gave the cell. A rank writes it only when it needs the cell.
  fill_value filling{};
  /// Where this rank wrote it.
  data_place place = data_place::affine();
  /// Every rank has acquired the cell, so it is not spoiled. A guard may still hold it.
  bool is_sound = false;
  /// Each rank's caller has set it, and the ranks have yet to compare their values.
  bool is_callers = false;
  // For a cell that this rank owns: which other ranks have it.
  bool is_everywhere = false;
  std::vector<int> holders{};

  // What via() has done to some rows since. Only those within the box count.
  /// All of the above is about the other rows.
  std::vector<rank_rows> row_writers{};
  row_set rows_in_doubt{};             // written since `is_sound` was set
  row_set rows_here{};                 // that this rank has fetched
  std::vector<rank_rows> rows_sent{};  // by this rank

  friend bool operator==(const cell_owner&, const cell_owner&) = default;
};

/// Calls visit(rank, box, rows) for the owners of some rows of one box of a directory.
void for_each_owner(const cell_owner& owners, const region& box, int d, row_set rows,
                    const std::function<void(int, const region&, const row_set&)>& visit);

class directory {
public:
  directory(std::uint64_t serial, const array_shape& form, bool is_adopted,
            element_padding padding = {});

  /// The array's number, which is the same on every rank.
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] const array_shape& shape() const { return shape_; }
  [[nodiscard]] const element_padding& padding() const { return padding_; }
  /// The cells that any rank has written.
  cell_set& written() { return written_; }
  /// Whether any rank may lack some of it. All ranks give the same answer.
  [[nodiscard]] bool is_scattered() const { return is_scattered_; }

  /// As box_map's, for boxes that may be empty.
  template <class Visitor>
  void inspect(const region& cells, Visitor visitor) {
    if (!is_empty(cells)) cells_.inspect(cells, visitor);
  }
  template <class Visitor>
  void update(const region& cells, Visitor visitor) {
    if (!is_empty(cells)) cells_.update(cells, visitor);
  }

  /// As array_state::uncut, if there are `rows`.
  [[nodiscard]] region uncut(const region& cells, const row_set& rows) const {
    return rows ? cells_.enclosing(cells, shape_.order.front()) : cells;
  }

  /// Every rank calls it for the same cells, or for some of those.
  void note_write(const region& cells, const cell_owner& now);
  /// The same for some rows of a box, which one rank or every_rank has written.
  void note_write(const region& cells, const row_set& rows, int rank);
  /// Calls visit(rank, box, rows) for the owners of some rows of a box. Filled rows have
  /// every_rank.
  void for_each_owner(const region& cells, const row_set& rows,
                      const std::function<void(int, const region&, const row_set&)>& visit);
  /// Whether via() was the last to write any of these cells. All ranks give the same answer.
  bool has_row_writers(const region& cells);
  /// The hull of this rank's cells among these, that some other rank may lack.
  std::optional<region> own_within(const region& cells, int self);
  /// A message is spoiled as a whole, though some of its cells may be sound. So if `failures` has
  /// changed, this forgets which cells were sent or received, unless they are known to be sound.
  void forget_copies_after_failure(std::uint64_t failures, int self);
  /// The same, whether or not there has been a failure.
  void forget_copies(int self);
  /// Every rank has acquired these cells.
  void note_sound(const region& cells);
  /// Every rank has written the filled cells, and its caller may now change them.
  void forget_fills();

  /// The caller of each rank has set these cells, in adopted memory or through a guard.
  void note_callers_cells(const region& cells);
  /// Returns the caller's cells among `cells` that are still to be compared, and clears their mark.
  std::vector<region> take_callers_cells(const region& cells);

  void reshape(const array_shape& next);
  void clear();

  /// Whether it is in rank_context::lent. A body that drops the array reads this.
  std::atomic<bool> is_lent{false};
  token_users users_of_token;
  /// Whether via() has named it. Its messages are then worked out by rows, on all ranks.
  bool has_rows = false;

private:
  std::uint64_t number_;
  array_shape shape_;
  element_padding padding_;
  cell_set written_;
  box_map<cell_owner> cells_;
  bool is_scattered_ = false;
  bool has_callers_cells_ = false;
  std::uint64_t failures_ = 0;
};

}  // namespace placid::detail::across
