// Makes a list of copies, on the host or by the driver's kernel.
#include <algorithm>
#include <atomic>
#include <placid/detail/patch_loop.hpp>
#include <placid/detail/task_forms.hpp>

#include "base/per_thread.hpp"
#include "driver/host_copy.hpp"
#include "execute/bodies/copy_table.hpp"
#include "execute/bodies/launching.hpp"
#include "execute/bodies/packed_view.hpp"

namespace placid::detail {

namespace {

/// Calls visit(shape) for some of the copies into one target.
template <class Visitor>
void for_each_shape(const copying_loop& loop, const std::byte* views,
                    std::span<const untyped_copy> copies, Visitor visit) {
  if (copies.empty()) return;
  const int rank = loop.table->rank;
  const auto element = static_cast<index_t>(loop.element_bytes);
  const packed_view_list sources(views, rank);
  const packed_view target = packed_view_list(sources.end(), rank)[copies.front().to];
  std::array order{0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int d) { return d < rank ? target.stride(d) : INT64_MAX; });
  const std::span fastest_first = std::span(order).first(rank);
  for (const untyped_copy& each : copies) {
    const packed_view source = sources[each.from];
    copy_shape shape{target.address_of(each.to_cells.lo, element),
                     source.address_of(each.from_cells.lo, element), loop.element_bytes};
    copy_shape::axis* next = shape.axes.data();
    for (const int d : fastest_first) {
      const copy_shape::axis along{static_cast<std::size_t>(extent(each.to_cells, d)),
                                   static_cast<std::size_t>(target.stride(d) * element),
                                   static_cast<std::size_t>(source.stride(d) * element)};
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

}  // namespace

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
