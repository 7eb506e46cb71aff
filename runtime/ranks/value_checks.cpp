// Checksums of cells, which do not depend on their strides or their padding.
#include "ranks/value_checks.hpp"

#include <array>

#include "base/text.hpp"
#include "caller/acquire.hpp"
#include "driver/host_copy.hpp"
#include "plan/views.hpp"

namespace placid::detail::across {

namespace {

/// Elements are packed and summed about this many bytes at a time.
constexpr std::size_t chunk_bytes = 64 * kib;

struct alignas(block_alignment) aligned_line {
  std::array<std::byte, block_alignment> bytes;
};

/// Calls visit(box) for boxes of at most `most` cells that make up `cells`, in the array's order.
template <class Visitor>
void for_each_chunk(const region& cells, std::span<const int> order, index_t most, Visitor& visit) {
  if (volume(cells) <= most) return visit(cells);
  const int d = order.front();
  const index_t step = std::max<index_t>(most / (volume(cells) / extent(cells, d)), 1);
  region slab = cells;
  for (; slab.lo[d] < cells.hi[d]; slab.lo[d] += step) {
    slab.hi[d] = std::min(slab.lo[d] + step, cells.hi[d]);
    for_each_chunk(slab, order.subspan(1), most, visit);
  }
}

void add_cells(fingerprint& sum, const directory& map, const layout& memory, const region& cells) {
  const array_shape& shape = map.shape();
  const index_t most =
      std::min(static_cast<index_t>(divide_up(chunk_bytes, shape.element_bytes)), volume(cells));
  std::vector<aligned_line> buffer(divide_up(most * shape.element_bytes, block_alignment));
  std::byte* const first = buffer.front().bytes.data();
  const auto add = [&](const region& chunk) {
    layout packed = shape.dense(chunk);
    packed.base = first;
    copy_on_host(simplified(shape_by_element(packed, chunk, memory, chunk.lo)));
    const std::size_t bytes = shape.bytes_of(chunk);
    for (std::size_t at = 0; map.padding().clear != nullptr && at < bytes;
         at += shape.element_bytes)
      map.padding().clear(first + at);
    sum << std::string_view(reinterpret_cast<const char*>(first), bytes);
  };
  for_each_chunk(cells, shape.order, most, add);
}

void note_values(const rank_context& context, const guard_state& held) {
  const directory& map = *held.array->spread;
  fingerprint sum;
  add_cells(sum, map, held.copy->memory, held.cells);
  context.transport.note(fingerprint(sum) << map.number() << held.cells, [&] {
    const int rank = map.shape().rank;
    return concat("the first read of ", name_of(held.array.get()),
                  rank > 0 ? ' ' + to_string(held.cells, rank) : "",
                  ", whose values have the checksum ", sum.value % 1'000'000);
  });
}

bool can_compare(const rank_context& context, const directory& map) {
  return map.padding().is_known && context.all.size() > 1 &&
         !context.core.machine.simulation().skips_bodies();
}

}  // namespace

fingerprint checksum_of(const directory& map, std::span<const std::byte> element) {
  fingerprint sum;
  layout memory = map.shape().dense({});
  memory.base = const_cast<std::byte*>(element.data());
  if (map.padding().is_known) add_cells(sum, map, memory, {});
  return sum;
}

void compare_callers_cells(const rank_context& context, const std::shared_ptr<array_handle>& array,
                           const region& cells) {
  directory& map = *array->spread;
  const std::vector<region> boxes = map.take_callers_cells(cells);
  if (boxes.empty() || !can_compare(context, map)) return;
  // Reading device memory there would wait for the caller's stream.
  const instance* adopted = array->state->adopted;
  if (adopted != nullptr && adopted->place != place_id::host() &&
      session(context.core).open_planner().graph().own_scope() != nullptr)
    return;
  for (const region& each : boxes) {
    std::array<std::byte, view_bytes(max_rank)> unused{};
    const guard_pointer held =
        acquire(context.core, {array, access_mode::read, each}, unused.data(), nullptr);
    note_values(context, *held);
  }
}

void fill_unwritten(const guard_state& guard, std::span<const region> unwritten) {
  if (guard.array->owner->machine.simulation().skips_bodies()) return;
  const layout& memory = guard.copy->memory;
  for (const region& cells : unwritten) {
    fill_on_host(simplified(shape_by_element(memory, cells, memory, cells.lo)),
                 std::array{std::byte{0xff}});
  }
}

}  // namespace placid::detail::across
