// Kokkos's views as arrays, and its kernels as the bodies of tasks.
#pragma once

#include <Kokkos_Core.hpp>
#include <cstddef>
#include <mutex>
#include <placid/core.hpp>
#include <type_traits>
#include <utility>

namespace placid {

/// The way back is to a View that does not own its memory, and whose index zero is the first cell.
template <class Data, class... Properties>
struct array_traits<Kokkos::View<Data, Properties...>> {
  using kokkos_view = Kokkos::View<Data, Properties...>;
  using layout = typename kokkos_view::array_layout;
  static constexpr int rank = static_cast<int>(kokkos_view::traits::rank);
  static constexpr bool is_borrowed = true;

  PLACID_FUNCTION static auto to_view(const kokkos_view& cells) {
    box<rank> bounds;
    detail::point<rank> strides;
    if constexpr (rank > 0) {
      for (int d = 0; d < rank; ++d) {
        bounds.hi[d] = static_cast<index_t>(cells.extent(d));
        strides[d] = static_cast<index_t>(cells.stride(d));
      }
    }
    return view<typename kokkos_view::value_type, rank>(cells.data(), bounds, strides);
  }

  static auto to_view(kokkos_view&& cells) {
    if (cells.use_count() == 1)
      throw usage_error("this temporary Kokkos::View is the only owner of its memory");
    return to_view(cells);
  }

  template <class T>
  PLACID_FUNCTION static kokkos_view from_view(const view<T, rank>& cells) {
    layout shape;
    for (int d = 0; d < rank; ++d) {
      shape.dimension[d] = static_cast<std::size_t>(cells.extent(d));
      if constexpr (std::is_same_v<layout, Kokkos::LayoutStride>)
        shape.stride[d] = static_cast<std::size_t>(cells.stride(d));
    }
    const kokkos_view made(cells.data(), shape);
    detail::require_suitable_view(detail::have_one_layout(cells, to_view(made)), "Kokkos::View");
    return made;
  }
};

namespace detail {

/// A host space keeps one workspace for its reductions and scans, so its kernels must take turns.
inline std::mutex kokkos_host_turn;

template <class Space, class Body>
struct kokkos_on_host {
  Body body;

  template <class... Views>
    requires std::is_invocable_v<const Body&, const Space&, Views&...>
  void operator()(Views... views) const {
    const std::scoped_lock held(kokkos_host_turn);
    const Space space;
    body(space, views...);
    space.fence();
  }
};

#ifdef KOKKOS_ENABLE_CUDA
template <class Body>
struct kokkos_on_stream {
  Body body;

  template <class... Views>
    requires std::is_invocable_v<const Body&, const Kokkos::Cuda&, Views&...>
  void operator()(stream order, Views... views) const {
    const cudaStream_t handle = order;
    // An instance has its own workspace, and takes far longer to make than a launch does.
    body(order.local<Kokkos::Cuda>([handle] { return Kokkos::Cuda(handle); }), views...);
  }
};
#endif

}  // namespace detail

/// Makes a task's body of a function that takes (const Space&, views...), and that gives that
/// instance to its policies. With Kokkos::Cuda it is on the task's own stream. With a host space
/// the task runs on the host or on a simulated device.
template <class Space = Kokkos::DefaultExecutionSpace, class Body>
[[nodiscard]] auto kokkos_body(Body body) {
#ifdef KOKKOS_ENABLE_CUDA
  if constexpr (std::is_same_v<Space, Kokkos::Cuda>) {
    return detail::kokkos_on_stream<Body>{std::move(body)};
  } else
#endif
  {
    static_assert(Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible,
                  "Placid runs Kokkos::Cuda, and the spaces of the host");
    return either{detail::no_gpu_form{}, detail::kokkos_on_host<Space, Body>{std::move(body)}};
  }
}

}  // namespace placid
