// Checks a list of copies, and makes them on the host or by the driver's kernel.
#include "execute/bodies/copy_table.hpp"

#include <cstring>
#include <placid/detail/patch_loop.hpp>
#include <placid/detail/task_forms.hpp>
#include <placid/error.hpp>

#include "base/per_thread.hpp"
#include "base/text.hpp"
#include "driver/host_copy.hpp"
#include "execute/bodies/launching.hpp"
#include "geometry/cell_set.hpp"
#include "geometry/claims.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_listed_arrays = std::size_t{1} << 20;
/// Beyond any array's indices, and far enough from overflow.
constexpr index_t farthest_index = index_t{1} << 60;

std::atomic<std::uint64_t> tables_made{0};

index_t volume_of_all(const std::vector<region>& boxes) {
  index_t sum = 0;
  for (const region& each : boxes) sum += volume(each);
  return sum;
}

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

/// A counted list among a task's views.
class untyped_views {
public:
  untyped_views(const std::byte* first, int rank) : words_(first + sizeof count_), rank_(rank) {
    std::memcpy(&count_, first, sizeof count_);
  }

  [[nodiscard]] const std::byte* end() const { return words_ + count_ * view_bytes(rank_); }
  /// Of one view, whose words are as write_view() leaves them.
  [[nodiscard]] index_t stride(std::size_t view, int d) const {
    return word(view, 2 + 2 * rank_ + d);
  }
  [[nodiscard]] std::byte* address(std::size_t view, const indices& cell, index_t element) const {
    index_t offset = word(view, 1);
    for (int d = 0; d < rank_; ++d) offset += cell[d] * stride(view, d);
    return std::bit_cast<std::byte*>(word(view, 0)) + offset * element;
  }

private:
  [[nodiscard]] index_t word(std::size_t view, int which) const {
    index_t value = 0;
    std::memcpy(&value, words_ + view * view_bytes(rank_) + which * sizeof value, sizeof value);
    return value;
  }

  std::size_t count_ = 0;
  const std::byte* words_;
  int rank_;
};

/// Calls visit(shape) for some of the copies into one target.
template <class Visitor>
void for_each_shape(const copying_loop& loop, const std::byte* views,
                    std::span<const untyped_copy> copies, Visitor visit) {
  if (copies.empty()) return;
  const int rank = loop.table->rank;
  const auto element = static_cast<index_t>(loop.element_bytes);
  const untyped_views sources(views, rank);
  const untyped_views targets(sources.end(), rank);
  const std::size_t target = copies.front().to;
  std::array order{0, 1, 2, 3};
  std::ranges::sort(order, {},
                    [&](int d) { return d < rank ? targets.stride(target, d) : INT64_MAX; });
  const std::span fastest_first = std::span(order).first(rank);
  for (const untyped_copy& each : copies) {
    copy_shape shape{targets.address(target, each.to_cells.lo, element),
                     sources.address(each.from, each.from_cells.lo, element), loop.element_bytes};
    copy_shape::axis* next = shape.axes.data();
    for (const int d : fastest_first) {
      const copy_shape::axis along{
          static_cast<std::size_t>(extent(each.to_cells, d)),
          static_cast<std::size_t>(targets.stride(target, d) * element),
          static_cast<std::size_t>(sources.stride(each.from, d) * element)};
      if (next == shape.axes.data() && along.to_stride == shape.run &&
          along.from_stride == shape.run) {
        shape.run *= along.count;
      } else if (along.count > 1) {
        *next++ = along;
      }
    }
    visit(shape);
  }
}

void copy_fractions(void* body, const std::byte* views, index_t begin, index_t end) {
  const auto& loop = *static_cast<const copying_loop*>(body);
  const index_t fractions = extent(loop.range, 1);
  for_each_patch(to_box<2>(loop.range), begin, end,
                 [&](index_t target, index_t first, index_t last) {
                   const std::span all = loop.table->copies_into(target);
                   const auto at = [&](index_t fraction) {
                     return all.begin() + std::ssize(all) * fraction / fractions;
                   };
                   for_each_shape(loop, views, {at(first), at(last)}, copy_on_host);
                 });
}

void launch_all_copies(void* body, const std::byte* views, stream order) {
  const auto& loop = *static_cast<const copying_loop*>(body);
  auto& shapes = per_thread<std::vector<copy_shape>, copying_loop>();
  shapes.clear();
  for (index_t target = loop.range.lo[0]; target < loop.range.hi[0]; ++target) {
    for_each_shape(loop, views, loop.table->copies_into(target),
                   [&](const copy_shape& each) { shapes.push_back(each); });
  }
  launch_copies(order, shapes);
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

bool have_overlap(const std::vector<region>& boxes, int rank) {
  return volume_of_all(canonical_boxes(boxes, rank, {0, 1, 2, 3})) != volume_of_all(boxes);
}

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

const task_forms& copying_loop::forms() {
  static std::atomic<float> iteration_cost{0};
  static const task_forms all = [] {
    task_forms made = storage_forms<copying_loop>();
    made.make_part = [](void* to, const void* from, const loop_part& part) {
      (new (to) copying_loop(*static_cast<const copying_loop*>(from)))->range = part.range;
    };
    made.host = &copy_fractions;
    made.device = &launch_all_copies;
    made.portable = true;
    made.iteration_cost = &iteration_cost;
    made.replay = replay_form::launches;
    made.checks = index_checking::never;
    made.captures = [](const void* body) -> std::span<const std::byte> {
      return std::as_bytes(std::span(&static_cast<const copying_loop*>(body)->table->number, 1));
    };
    return made;
  }();
  return all;
}

}  // namespace placid::detail
