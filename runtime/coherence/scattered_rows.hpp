// Which rows of a box each copy has, where that is not simply all of them or none.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "coherence/fillings.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

struct instance;

struct held_rows {
  const instance* copy = nullptr;
  row_set valid{};
  row_set original{};  // those that were written there, and not fetched

  friend bool operator==(const held_rows&, const held_rows&) = default;
};

/// A box is cut without looking at this, so only the rows within the box count.
struct scattered_rows {
  std::vector<held_rows> copies;
  /// A filling that only these rows still have.
  fill_value filling{};
  row_set filled{};

  friend bool operator==(const scattered_rows&, const scattered_rows&) = default;
};

/// A scattered_rows that is never changed, so that copying a cell is cheap. Usually there is none.
class scattering {
public:
  scattering() = default;
  explicit scattering(scattered_rows rows) {
    if (!rows.copies.empty() || rows.filled)
      rows_ = std::make_shared<const scattered_rows>(std::move(rows));
  }

  explicit operator bool() const { return rows_ != nullptr; }
  const scattered_rows* operator->() const { return rows_.get(); }
  const scattered_rows& operator*() const { return *rows_; }
  friend bool operator==(const scattering& a, const scattering& b) {
    return a.rows_ == b.rows_ || (a && b && *a == *b);
  }

  /// Null if the copy has no entry.
  [[nodiscard]] const held_rows* find(const instance* copy) const {
    if (!rows_) return nullptr;
    const auto found = std::ranges::find(rows_->copies, copy, &held_rows::copy);
    return found != rows_->copies.end() ? &*found : nullptr;
  }

private:
  std::shared_ptr<const scattered_rows> rows_;
};

}  // namespace placid::detail
