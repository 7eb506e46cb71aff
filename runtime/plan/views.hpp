// Writes views in the form that placid::view has in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <placid/detail/arguments.hpp>
#include <span>

#include "geometry/layout.hpp"
#include "residency/step.hpp"

namespace placid::detail {

template <int Rank>
std::byte* write_view_of_rank(std::byte* out, const layout& memory, const region& cells,
                              operator_code combines) {
  const auto put = [out](int word, const auto& value) {
    std::memcpy(out + word * sizeof(index_t), &value, sizeof value);
  };
  index_t origin = 0;
  index_t offset = 0;
  for (int d = 0; d < Rank; ++d) {
    if (memory.base != nullptr) {
      origin -= cells.lo[d] * memory.strides[d];
      offset += (cells.lo[d] - memory.box.lo[d]) * memory.strides[d];
    }
    put(2 + d, cells.lo[d]);
    put(2 + Rank + d, cells.hi[d]);
    put(2 + 2 * Rank + d, memory.strides[d]);
  }
  put(0, memory.base + offset * static_cast<index_t>(memory.element_bytes));
  put(1, origin);
  put(2 + 3 * Rank, static_cast<index_t>(combines));  // the padding too, as views are compared
  return out + view_bytes(Rank);
}

/// `memory` has no address if `cells` is empty. Returns the end of what was written.
inline std::byte* write_view(std::byte* out, int rank, const layout& memory, const region& cells,
                             operator_code combines = {}) {
  if (rank <= 1) [[likely]]
    return write_view_of_rank<1>(out, memory, cells, combines);
  if (rank == 2) return write_view_of_rank<2>(out, memory, cells, combines);
  if (rank == 3) return write_view_of_rank<3>(out, memory, cells, combines);
  return write_view_of_rank<4>(out, memory, cells, combines);
}

/// With the strides that a copy would have, at no address.
[[gnu::cold]] inline std::byte* write_empty_view(std::byte* out, const request& access) {
  const layout memory = access.array != nullptr
                            ? access.array->shape.dense(access.array->shape.bounds)
                            : layout{.box = {}, .strides = {1, 1, 1, 1}};
  return write_view(out, access.rank(), memory, access.cells);
}

/// A task's payload is its views, then its body.
struct payload_shape {
  std::size_t body_offset;
  std::size_t bytes;
  std::size_t alignment;
};

inline payload_shape payload_of(const step& task) {
  const task_forms& forms = *task.forms;
  std::size_t bytes = 0;
  for (const argument& each : task.arguments) bytes += each.counted ? sizeof each.count : 0;
  for (const request& each : task.requests) bytes += each.has_view() ? view_bytes(each.rank()) : 0;
  const std::size_t offset = (bytes + forms.alignment - 1) & -forms.alignment;
  return {offset, offset + forms.bytes, std::max(forms.alignment, alignof(index_t))};
}

/// Calls written(request, end) after each view.
template <class Written>
void write_views(std::byte* out, const step& task, Written written) {
  const std::span<const request> requests = task.requests;
  auto next = requests.begin();
  const auto write_until = [&](auto end) {
    for (; next != end; ++next) {
      if (!next->has_view()) continue;
      out = next->copy != nullptr
                ? write_view(out, next->rank(), next->copy->memory, next->cells, next->combines)
                : write_empty_view(out, *next);
      written(*next, out);
    }
  };
  auto start = requests.begin();
  for (const argument& list : task.arguments) {
    if (list.counted) {
      write_until(start);
      std::memcpy(out, &list.count, sizeof list.count);
      out += sizeof list.count;
    }
    start += static_cast<std::ptrdiff_t>(list.count);
  }
  write_until(requests.end());
}

inline void write_views(std::byte* out, const step& task) {
  write_views(out, task, [](const request& /*shown*/, std::byte* /*end*/) {});
}

}  // namespace placid::detail
