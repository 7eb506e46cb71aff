// Finds what one via() or segments() names, for the parts of one call.
#pragma once

#include <optional>

#include "engine/session.hpp"
#include "geometry/index_scan.hpp"

namespace placid::detail {

/// The results are kept with the indices, or for segments() with the starts, until either changes.
class index_reader {
public:
  /// `parts` are the iterations of each, along the first dimension, in order and each once. If
  /// ranks read only some of them each, `readers` tells which. The engine's lock is held, as it is
  /// for all but the last two methods.
  index_reader(const session& locked, const call_view& call, const access_data& access,
               std::span<const row_run> parts, std::span<const index_t> readers = {});

  /// Gives the access what has been found, if that is still right.
  [[nodiscard]] bool use_known() const;
  /// Keeps what has been found since this was made.
  void keep(session& locked, std::vector<part_rows> parts) const;

  [[nodiscard]] bool has_starts() const { return rule_.starts.array != nullptr; }
  [[nodiscard]] bool has_indices() const { return rule_.indices.array != nullptr; }
  /// The accesses by which these parts' starts, and then their indices, are read.
  [[nodiscard]] access_data starts_of(std::span<const part_rows> parts) const;
  [[nodiscard]] access_data indices_of(std::span<const part_rows> parts) const;

  // These two wait for the values. They throw usage_error if those cannot be read, and task_error
  // if they are spoiled or out of range.
  void read_starts(std::span<part_rows> parts) const;
  void read_indices(std::span<part_rows> parts) const;

private:
  using scanner = std::optional<bad_number>(part_rows&, const integer_array&, row_run, row_pool&,
                                            const parallel_runner&);

  /// The array that the results are kept with.
  [[nodiscard]] array_handle& keeper() const {
    return *(has_indices() ? rule_.indices : rule_.starts).array;
  }
  [[nodiscard]] derivations& known() const { return keeper().derived; }
  [[nodiscard]] bool make_room() const;
  void read(const access_data& cells, bool is_signed, scanner& scan, const array_handle& named,
            row_run bounds, std::span<part_rows> parts) const;

  engine& core_;
  const call_view& call_;
  const array_handle& array_;
  indirection& rule_;
  row_run bounds_;
  region index_bounds_;
  int index_dimension_ = 0;
  std::pair<std::uint64_t, std::uint64_t> versions_{};
  std::vector<index_t> key_;
};

/// Sorts ranges of iterations, and drops those that are repeated or empty.
void tidy_parts(std::vector<row_run>& parts);

/// Gives each via() and segments() of a call what it names. It may let go of the lock meanwhile.
void read_indices(session& locked, const call_view& call);
/// Submits a call that has via() or segments(), once it is known what they name.
void submit_indirect(engine& core, const call_view& call, const submit_context& context);

}  // namespace placid::detail
