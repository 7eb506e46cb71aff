// Turns a list of copies into an ordinary loop, in which each target array is one patch.
#include <algorithm>
#include <placid/detail/copy_call.hpp>

#include "api/patches.hpp"
#include "api/runtime_core.hpp"
#include "arrays/array_handle.hpp"
#include "base/text.hpp"
#include "execute/bodies/copy_table.hpp"
#include "geometry/cell_set.hpp"
#include "geometry/claims.hpp"

namespace placid::detail {

namespace {

void list_for_copies(std::span<access_data> arrays, const std::shared_ptr<const copy_table>& table,
                     const std::vector<listed_boxes>& boxes, const char* side) {
  if (arrays.size() < boxes.size()) {
    throw usage_error(concat("a list of copies names ", side, ' ', boxes.size() - 1,
                             ", but was given only ", arrays.size(), " arrays"));
  }
  // It is never destroyed, since static objects may still submit.
  static const auto* const none = new listed_boxes(std::vector<listed_boxes::entry>(), 1);
  for (std::size_t i = 0; i < arrays.size(); ++i)
    list_boxes(arrays[i], {table, i < boxes.size() ? &boxes[i] : none});
}

/// An array at one position of the sources or of the targets. The uses of one array sort together,
/// with the reads first.
struct copied_array {
  std::uint64_t number;  // 0 for an empty handle
  const array_handle* array;
  bool writes;
  std::size_t position;

  auto operator<=>(const copied_array&) const = default;
};

std::vector<copied_array> sorted_by_array(std::span<const access_data> sources,
                                          std::span<const access_data> targets) {
  std::vector<copied_array> all;
  all.reserve(sources.size() + targets.size());
  const auto add = [&](std::span<const access_data> side, bool writes) {
    const auto earlier = std::ssize(all);
    for (std::size_t i = 0; i < side.size(); ++i) {
      const array_handle* array = side[i].array.get();
      all.push_back({array != nullptr ? array->number : 0, array, writes, i});
    }
    // Arrays mostly come in the order in which they were made, and then need no sorting.
    const auto first = all.begin() + earlier;
    if (!std::is_sorted(first, all.end())) std::sort(first, all.end());
  };
  add(sources, false);
  add(targets, true);
  std::inplace_merge(all.begin(), all.begin() + std::ssize(sources), all.end());
  return all;
}

/// The boxes that the copies write in one array, and then disjoint ones for all that they read.
std::vector<region> boxes_in(const copy_table& table, std::span<const copied_array> uses) {
  std::vector<region> read;
  std::vector<region> written;
  for (const copied_array& each : uses) {
    std::ranges::copy((each.writes ? table.writes : table.reads)[each.position].all(),
                      std::back_inserter(each.writes ? written : read));
  }
  std::ranges::copy(canonical_boxes(std::move(read), table.rank, {0, 1, 2, 3}),
                    std::back_inserter(written));
  return written;
}

/// Whether the copies write a cell of one array that they also read, or write again.
bool have_conflict(const copy_table& table, std::span<const copied_array> uses) {
  if (uses.size() == 1 || !uses.back().writes) return false;
  if (uses.size() == 2 && uses[0].position == uses[1].position)
    return table.feeds_itself[uses[0].position];
  return have_overlap(boxes_in(table, uses), table.rank);
}

/// Throws for the first such cells.
void refuse_conflict(const copy_table& table, std::span<const copied_array> uses) {
  const std::vector<region> boxes = boxes_in(table, uses);
  claims users(hull(boxes), table.rank, {0, 1, 2, 3});
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    users.add(i, boxes[i], [&](std::size_t /*earlier*/, const region& both) {
      throw usage_error(concat("a list of copies writes ", to_string(both, table.rank), " of ",
                               name_of(uses.front().array), ", which is array ",
                               uses.back().position,
                               ", and also reads those cells, or writes them again"));
    });
  }
}

/// The copies run side by side, so no cell that one writes may be named by another. The table knows
/// only positions, and one array may be at several. Lowering would compare only the writes.
void check_copies_are_apart(const copy_table& table, std::span<const access_data> sources,
                            std::span<const access_data> targets) {
  const std::vector<copied_array> all =
      sorted_by_array(sources.first(table.reads.size()), targets.first(table.writes.size()));
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const copied_array& each) { return each.array != first->array; });
    if (have_conflict(table, {first, end})) refuse_conflict(table, {first, end});
    first = end;
  }
}

}  // namespace

void submit_copies(runtime& owner, const call_view& options,
                   const std::shared_ptr<const copy_table>& table, std::span<access_data> sources,
                   std::span<access_data> targets, std::size_t element_bytes) {
  if (!table) throw usage_error("this list of copies has been moved from");
  list_for_copies(sources, table, table->reads, "source");
  list_for_copies(targets, table, table->writes, "target");
  check_copies_are_apart(*table, sources, targets);
  const std::array<argument, 2> arguments{{{sources.data(), sources.size(), true, nullptr},
                                           {targets.data(), targets.size(), true, nullptr}}};
  copying_loop body{table, element_bytes};
  call_view call = options;
  if (call.name.empty()) call.name = "list of copies";
  call.arguments = arguments;
  call.forms = &copying_loop::forms();
  call.body = &body;
  spread_over_patches(call, targets.size(), fractions_for(table->cells, targets.size()));
  runtime_core::submit(owner, call);
}

}  // namespace placid::detail
