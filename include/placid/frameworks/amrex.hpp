// AMReX's boxes of data as arrays, and a MultiFab as a list of patches.
#pragma once

#include <AMReX_MultiFab.H>

#include <cstddef>
#include <placid/core.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace placid {

#ifdef __CUDACC__
namespace detail {
/// It has no definition, so such a kernel does not build. nvcc would only warn, and drop its work.
__device__ void an_array4_in_a_kernel_needs_amrex_built_with_cuda();
}  // namespace detail
#endif

/// The indices are AMReX's own: (i, j, k, component), whatever AMREX_SPACEDIM is.
template <class T>
struct array_traits<amrex::Array4<T>> {
  static constexpr bool is_borrowed = true;

  static view<T, 4> to_view(amrex::Array4<T> cells) {
    const amrex::Dim3 first = amrex::lbound(cells);
    const amrex::Dim3 last = amrex::ubound(cells);
    return {cells.dataPtr(),
            {{first.x, first.y, first.z, 0}, {last.x + 1, last.y + 1, last.z + 1, cells.nComp()}},
            {1, stride(cells, 1), stride(cells, 2), stride(cells, 3)}};
  }

  /// Its component zero is the view's first.
  template <class U>
  PLACID_FUNCTION static amrex::Array4<T> from_view(const view<U, 4>& cells) {
#if defined(__CUDA_ARCH__) && !defined(AMREX_USE_CUDA)
    detail::an_array4_in_a_kernel_needs_amrex_built_with_cuda();
#endif
    detail::require_suitable_view(cells.stride(0) == 1 || cells.extent(0) <= 1, "amrex::Array4");
    const auto corner = [](const detail::point<4>& at) {
      return amrex::Dim3{static_cast<int>(at[0]), static_cast<int>(at[1]), static_cast<int>(at[2])};
    };
    amrex::Array4<T> made(cells.data(), corner(cells.bounds().lo), corner(cells.bounds().hi),
                          static_cast<int>(cells.extent(3)));
    for (int d = 1; d < 4; ++d) stride(made, d) = cells.stride(d);
    return made;
  }

private:
  /// Older releases of AMReX have a member for each.
  PLACID_FUNCTION static amrex::Long& stride(amrex::Array4<T>& cells, int d) {
    if constexpr (requires { cells.jstride; }) {
      return d == 1 ? cells.jstride : d == 2 ? cells.kstride : cells.nstride;
    } else {
      return cells.stride.a[d - 1];
    }
  }
};

/// An FArrayBox, or any other BaseFab.
template <class Fab>
  requires std::is_base_of_v<amrex::BaseFab<typename Fab::value_type>, Fab>
struct array_traits<Fab> {
  static auto to_view(Fab& cells) { return placid::to_view(cells.array()); }
  static auto to_view(const Fab& cells) { return placid::to_view(cells.const_array()); }
};

[[nodiscard]] inline box<3> to_box(const amrex::Box& cells) {
  const amrex::Dim3 first = amrex::lbound(cells);
  const amrex::Dim3 last = amrex::ubound(cells);
  return {{first.x, first.y, first.z}, {last.x + 1, last.y + 1, last.z + 1}};
}

namespace detail {
inline box<4> with_components(const amrex::Box& cells, int components) {
  const auto [lo, hi] = placid::to_box(cells);
  return {{lo[0], lo[1], lo[2], 0}, {hi[0], hi[1], hi[2], components}};
}
}  // namespace detail

/// This process's boxes of a MultiFab or another FabArray, each adopted with its ghost cells, in
/// the order of their local indices. They are handed back as any adopted memory is.
template <class T>
class adopted_multifab {
public:
  template <class FabArray>
  adopted_multifab(runtime& owner, FabArray& fabs, const std::string& name = "MultiFab")
      : components_(fabs.nComp()) {
    amrex::Gpu::streamSynchronizeAll();
    for (const int number : fabs.IndexArray()) {
      valid_.push_back(fabs.box(number));
      patches_.push_back(to_box(valid_.back()));
      arrays_.push_back(
          owner.adopt(fabs.array(number)).named(name + " box " + std::to_string(number)));
    }
  }

  [[nodiscard]] const std::vector<logical_data<T, 4>>& arrays() const { return arrays_; }
  /// The valid boxes.
  [[nodiscard]] const std::vector<box<3>>& patches() const { return patches_; }

  // An access for each patch, to every component of its valid cells and of so many ghosts.
  [[nodiscard]] auto read(int ghosts = 0) const {
    return for_each(ghosts,
                    [](const auto& array, const box<4>& cells) { return array.read(cells); });
  }
  [[nodiscard]] auto write(int ghosts = 0) const {
    return for_each(ghosts,
                    [](const auto& array, const box<4>& cells) { return array.write(cells); });
  }
  [[nodiscard]] auto overwrite(int ghosts = 0) const {
    return for_each(ghosts,
                    [](const auto& array, const box<4>& cells) { return array.overwrite(cells); });
  }
  [[nodiscard]] auto rw(int ghosts = 0) const {
    return for_each(ghosts, [](const auto& array, const box<4>& cells) { return array.rw(cells); });
  }

private:
  template <class Declare>
  [[nodiscard]] auto for_each(int ghosts, Declare declare) const {
    std::vector<std::invoke_result_t<Declare, logical_data<T, 4>, box<4>>> all;
    all.reserve(arrays_.size());
    for (std::size_t patch = 0; patch < arrays_.size(); ++patch) {
      all.push_back(declare(arrays_[patch], detail::with_components(
                                                amrex::grow(valid_[patch], ghosts), components_)));
    }
    return all;
  }

  int components_;
  std::vector<amrex::Box> valid_;
  std::vector<box<3>> patches_;
  std::vector<logical_data<T, 4>> arrays_;
};

template <class FabArray, class... Name>
adopted_multifab(runtime&, FabArray& fabs, Name...)
    -> adopted_multifab<std::remove_pointer_t<decltype(fabs.array(0).dataPtr())>>;

/// The copies that FillBoundary would make. They suit any MultiFab with the same boxes, ghosts and
/// components. Throws usage_error if another process has some of the boxes.
[[nodiscard]] inline copy_list<4> ghost_copies(
    const amrex::FabArrayBase& fabs,
    const amrex::Periodicity& period = amrex::Periodicity::NonPeriodic()) {
  if (fabs.local_size() != fabs.size())
    throw usage_error(
        "ghost_copies() needs every box in this process; use FillBoundary after wait()");
  std::vector<box_copy<4>> copies;
  for (int target = 0; target < fabs.size(); ++target) {
    // The valid boxes of nodal data overlap, so a ghost may have several sources.
    amrex::BoxList unfilled = amrex::boxDiff(fabs.fabbox(target), fabs.box(target));
    for (const amrex::IntVect& shift : period.shiftIntVect(fabs.nGrowVect())) {
      for (const auto& [source, cells] :
           fabs.boxArray().intersections(fabs.fabbox(target) + shift)) {
        amrex::BoxList rest(unfilled.ixType());
        for (const amrex::Box& ghosts : unfilled) {
          if (const amrex::Box part = ghosts & (cells - shift); part.ok()) {
            copies.push_back({static_cast<std::size_t>(source),
                              detail::with_components(part + shift, fabs.nComp()),
                              static_cast<std::size_t>(target),
                              detail::with_components(part, fabs.nComp())});
          }
          rest.join(amrex::boxDiff(ghosts, cells - shift));
        }
        unfilled = std::move(rest);
      }
    }
  }
  return copy_list<4>(copies);
}

}  // namespace placid
