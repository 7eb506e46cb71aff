// Which operation wrote which rows of a copy, where several have each written some.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "execute/task_graph.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

struct row_author {
  op_ref writer;
  row_set rows;

  friend bool operator==(const row_author&, const row_author&) = default;
};

/// The writers of a copy's rows, kept so that a failure spoils only its own rows. Rows that have no
/// author here are known to be sound. The list is never changed, so that copying a cell is cheap.
/// Usually there is none.
class row_authors {
public:
  row_authors() = default;
  explicit row_authors(std::vector<row_author> all) {
    std::erase_if(all, [](const row_author& each) { return !each.rows; });
    if (!all.empty()) all_ = std::make_shared<const std::vector<row_author>>(std::move(all));
  }

  explicit operator bool() const { return all_ != nullptr; }
  [[nodiscard]] std::span<const row_author> all() const {
    return all_ ? std::span(*all_) : std::span<const row_author>();
  }
  friend bool operator==(const row_authors&, const row_authors&) = default;

private:
  std::shared_ptr<const std::vector<row_author>> all_;
};

/// Some rows of a box: all of its range, or else only those of a set.
struct row_choice {
  row_run range;
  const row_set* only = nullptr;

  [[nodiscard]] bool meets(const row_set& rows) const {
    return (only != nullptr ? rows & *only : rows).meets(range);
  }
};

inline constexpr row_choice all_rows{
    {std::numeric_limits<index_t>::min(), std::numeric_limits<index_t>::max()}};

}  // namespace placid::detail
