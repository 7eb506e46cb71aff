// Immutable sets of an array's rows, which are its indices along its slowest dimension.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "geometry/region.hpp"

namespace placid::detail {

class row_pool;

/// The rows from `lo` up to `hi`.
struct row_run {
  index_t lo;
  index_t hi;

  friend auto operator<=>(const row_run&, const row_run&) = default;
};

/// A handle. Equal sets of one pool are one object, and the pool remembers the result of each
/// operation. So a loop that repeats pays nothing for the size of its sets.
class row_set {
public:
  /// The empty set, which belongs to every pool.
  row_set() = default;

  explicit operator bool() const { return rows_ != nullptr; }
  friend bool operator==(const row_set&, const row_set&) = default;

  /// In order, with gaps between them.
  [[nodiscard]] std::span<const row_run> runs() const {
    return rows_ ? std::span(rows_->runs) : std::span<const row_run>();
  }
  [[nodiscard]] bool is_one_run() const { return runs().size() == 1; }
  [[nodiscard]] index_t size() const { return rows_ ? rows_->size : 0; }
  /// A number that no other set of the pool will ever have. The empty set has 0.
  [[nodiscard]] std::uint64_t id() const { return rows_ ? rows_->id : 0; }
  [[nodiscard]] bool meets(row_run range) const;

  [[nodiscard]] row_set within(row_run range) const;
  /// With every gap of at most this many rows closed.
  [[nodiscard]] row_set bridged(index_t gap) const;
  friend row_set operator&(const row_set& a, const row_set& b);
  friend row_set operator|(const row_set& a, const row_set& b);
  friend row_set operator-(const row_set& a, const row_set& b);

  // The rest are not for the empty set.

  [[nodiscard]] row_run hull() const { return {runs().front().lo, runs().back().hi}; }
  [[nodiscard]] row_pool& pool() const { return *rows_->pool; }
  /// Its *list*: how far each row is from the first, in order.
  [[nodiscard]] const std::shared_ptr<const std::vector<index_t>>& offsets() const;
  /// It expires with the set.
  [[nodiscard]] std::weak_ptr<const void> watch() const { return rows_; }

private:
  friend class row_pool;

  struct contents {
    row_pool* pool;
    std::uint64_t id;
    std::vector<row_run> runs;
    index_t size;
    mutable std::once_flag listing{};
    mutable std::shared_ptr<const std::vector<index_t>> offsets{};
  };

  explicit row_set(std::shared_ptr<const contents> rows) : rows_(std::move(rows)) {}

  std::shared_ptr<const contents> rows_;
};

inline row_run hull(row_run a, row_run b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)};
}

// In these two, `d` is the array's slowest dimension.

inline row_run rows_in(const region& cells, int d) {
  return {cells.lo[d], cells.hi[d]};
}

inline region with_rows(region cells, int d, row_run rows) {
  cells.lo[d] = rows.lo;
  cells.hi[d] = rows.hi;
  return cells;
}

}  // namespace placid::detail
