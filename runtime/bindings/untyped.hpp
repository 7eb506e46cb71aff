// The runtime, for languages whose element types and ranks are known only at run time.
#pragma once

#include <placid/placid.h>

#include <algorithm>
#include <placid/core.hpp>

#include "api/process_hooks.hpp"
#include "execute/bodies/packed_view.hpp"
#include "geometry/layout.hpp"

namespace placid::detail {

/// Exposes the untyped calls behind runtime's templates.
struct untyped_runtime : runtime {
  using runtime::runtime;

  using runtime::acquire_cells;
  using runtime::close;
  using runtime::finish_tasks;
  using runtime::gpu_of;
  using runtime::make_array;
  using runtime::repeat;
  using runtime::submit;
  using runtime::submit_built_in;
  using runtime::with_device_current;

  /// For a runtime that shares another's engine, so that its destructor does not close that engine.
  void let_go() { core_.reset(); }
};

inline constexpr std::size_t most_view_bytes = sizeof(view<char, max_rank>);

inline placid_box to_c_box(const region& cells, int rank) {
  placid_box made{rank, {}, {}};
  std::ranges::copy(cells.lo, made.lo);
  std::ranges::copy(cells.hi, made.hi);
  return made;
}

/// Reads the next of a body's views. Returns the one after it.
inline const std::byte* read_view(const std::byte* packed, int rank, placid_view& out) {
  const packed_view cells(packed, rank);
  out.data = cells.data();
  out.bounds.rank = rank;
  for (int d = 0; d < max_rank; ++d) {
    out.bounds.lo[d] = d < rank ? cells.lo(d) : 0;
    out.bounds.hi[d] = d < rank ? cells.hi(d) : 1;
    out.stride[d] = d < rank ? cells.stride(d) : 0;
  }
  return cells.end();
}

/// The memory of a body's first view.
inline layout layout_of_view(const std::byte* packed, int rank, std::size_t element_bytes) {
  placid_view cells{};  // a token has none
  if (element_bytes > 0) read_view(packed, rank, cells);
  layout memory{
      .base = static_cast<std::byte*>(cells.data), .box = {}, .element_bytes = element_bytes};
  std::ranges::copy(cells.bounds.lo, memory.box.lo.begin());
  std::ranges::copy(cells.bounds.hi, memory.box.hi.begin());
  std::ranges::copy(cells.stride, memory.strides.begin());
  return memory;
}

/// Body has run_on_host(views) and run_on_device(views, stream), and perhaps a piece.
template <class Body>
const task_forms& untyped_forms(bool has_host, bool has_device) {
  static constexpr auto all = [] {
    std::array<task_forms, 3> made{};
    for (std::size_t i = 0; i < made.size(); ++i) {
      made[i] = storage_forms<Body>();
      made[i].checks = index_checking::never;
      if constexpr (std::is_copy_constructible_v<Body>) {
        made[i].make_part = [](void* to, const void* from, [[maybe_unused]] const loop_part& part) {
          [[maybe_unused]] Body* copy = new (to) Body(*static_cast<const Body*>(from));
          if constexpr (requires { copy->piece; }) copy->piece = part.range;
        };
        made[i].copy = &copy_body<Body>;
      }
      if (i != 1) {
        made[i].host = [](void* body, const std::byte* views, index_t /*begin*/, index_t /*end*/) {
          static_cast<Body*>(body)->run_on_host(views);
        };
      }
      if (i != 0) {
        made[i].device = [](void* body, const std::byte* views, stream order) {
          static_cast<Body*>(body)->run_on_device(views, order);
        };
      }
      made[i].portable = i == 2;
    }
    return made;
  }();
  return all[has_device ? (has_host ? 2 : 1) : 0];
}

}  // namespace placid::detail
