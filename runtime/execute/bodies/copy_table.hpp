// A list of copies, sorted by target, and the loop that makes them.
#pragma once

#include <placid/copy_list.hpp>
#include <placid/detail/call_view.hpp>

#include "geometry/listed_boxes.hpp"

namespace placid::detail {

/// What a copy_list holds. Each target is a patch of the loop.
class copy_table {
public:
  /// Throws usage_error.
  copy_table(std::vector<untyped_copy> copies, int dimensions);

  [[nodiscard]] std::span<const untyped_copy> copies_into(index_t target) const;

  const int rank;
  const std::uint64_t number;  // no other table has it
  index_t cells = 0;           // of all the copies
  // By position in the lists of arrays.
  std::vector<listed_boxes> reads;
  std::vector<listed_boxes> writes;
  /// Whether its reads and writes meet, so that its source and its target must be two arrays.
  std::vector<bool> feeds_itself;

private:
  std::vector<untyped_copy> copies_;
};

/// The body of that loop. Its views are two lists: the sources, and the targets.
struct copying_loop {
  std::shared_ptr<const copy_table> table;
  std::size_t element_bytes;
  region range{};  // as for a patch_list

  static const task_forms& forms();
};

}  // namespace placid::detail
