// Checks a list of copies, and finds the boxes that it reads and writes in each array.
#include "execute/bodies/copy_table.hpp"

#include <algorithm>
#include <atomic>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "geometry/cell_set.hpp"
#include "geometry/claims.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_listed_arrays = std::size_t{1} << 20;
/// Beyond any array's indices, and far enough from overflow.
constexpr index_t farthest_index = index_t{1} << 60;

std::atomic<std::uint64_t> tables_made{0};

void check_copy(const untyped_copy& copy, std::size_t number, int rank) {
  const auto refuse = [&](const std::string& why) {
    throw usage_error(concat("copy ", number, " of the list, from ",
                             to_string(copy.from_cells, rank), " of array ", copy.from, " to ",
                             to_string(copy.to_cells, rank), " of array ", copy.to, ", ", why));
  };
  if (std::max(copy.from, copy.to) >= most_listed_arrays)
    refuse(concat("is past the ", most_listed_arrays, " arrays that a list may have"));
  constexpr indices far{farthest_index, farthest_index, farthest_index, farthest_index};
  for (const region& cells : {copy.from_cells, copy.to_cells}) {
    if (is_reversed(cells)) refuse("has a box that ends before it begins");
    if (!contains({moved({}, far, -1).lo, far}, cells) || !is_countable(cells) ||
        volume(cells) > index_t{1} << 42)
      refuse("is outside any array");
  }
  for (int d = 0; d < rank; ++d) {
    if (extent(copy.from_cells, d) != extent(copy.to_cells, d)) refuse("has two shapes");
  }
}

/// Two of the copies, which have one target, write a cell within `around`.
void refuse_second_writer(std::span<const untyped_copy> copies, const region& around, int rank) {
  claims writers(around, rank, {0, 1, 2, 3});
  for (std::size_t i = 0; i < copies.size(); ++i) {
    writers.add(i, copies[i].to_cells, [&](std::size_t earlier, const region& both) {
      throw usage_error(concat("two copies of the list, from arrays ", copies[earlier].from,
                               " and ", copies[i].from, ", write ", to_string(both, rank),
                               " of array ", copies[i].to));
    });
  }
}

std::vector<listed_boxes> boxes_by_array(std::span<const untyped_copy> copies, int rank,
                                         std::size_t untyped_copy::*array,
                                         region untyped_copy::*cells) {
  std::vector<std::vector<listed_boxes::entry>> entries;
  for (const untyped_copy& each : copies) {
    if (each.*array >= entries.size()) entries.resize(each.*array + 1);
    entries[each.*array].push_back({static_cast<index_t>(each.to), each.*cells});
  }
  std::vector<listed_boxes> all;
  all.reserve(entries.size());
  for (std::vector<listed_boxes::entry>& each : entries) all.emplace_back(std::move(each), rank);
  return all;
}

}  // namespace

copy_table::copy_table(std::vector<untyped_copy> copies, int dimensions)
    : rank(dimensions), number(++tables_made), copies_(std::move(copies)) {
  for (std::size_t i = 0; i < copies_.size(); ++i) check_copy(copies_[i], i, rank);
  std::erase_if(copies_, [](const untyped_copy& each) { return is_empty(each.to_cells); });
  std::ranges::stable_sort(copies_, {}, &untyped_copy::to);
  reads = boxes_by_array(copies_, rank, &untyped_copy::from, &untyped_copy::from_cells);
  writes = boxes_by_array(copies_, rank, &untyped_copy::to, &untyped_copy::to_cells);
  for (std::size_t target = 0; target < writes.size(); ++target) {
    std::vector<region> named = writes[target].all();
    const std::span own = copies_into(static_cast<index_t>(target));
    index_t written = 0;
    for (const untyped_copy& each : own) written += volume(each.to_cells);
    if (written != volume_of_all(named)) refuse_second_writer(own, hull(named), rank);
    cells += written;
    if (target < reads.size()) std::ranges::copy(reads[target].all(), std::back_inserter(named));
    feeds_itself.push_back(have_overlap(named, rank));
  }
}

std::span<const untyped_copy> copy_table::copies_into(index_t target) const {
  return std::ranges::equal_range(copies_, static_cast<std::size_t>(target), {}, &untyped_copy::to);
}

std::shared_ptr<const copy_table> make_copy_table(std::vector<untyped_copy> copies, int rank) {
  return std::make_shared<const copy_table>(std::move(copies), rank);
}

}  // namespace placid::detail
