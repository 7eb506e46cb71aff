// Regions that follow the part of a loop that each place runs.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <placid/detail/callable.hpp>
#include <placid/detail/region.hpp>
#include <type_traits>

namespace placid {

namespace detail {
struct region_margin {
  indices radii{};
  int rank = 0;  // 0 if one radius serves every dimension
  bool has_corners = true;
  bool must_fit = false;  // a loop that passes the array's edge is refused
  bool wraps_everywhere = false;
  unsigned wrapping = 0;  // a bit for each dimension, and the next for one that no array has

  constexpr void wrap(int dimension) {
    wrapping |= 1U << (dimension >= 0 && dimension < max_rank ? dimension : max_rank);
  }
};

template <class Function>
struct periodic_function {
  Function function;
  region_margin wraps;
};
}  // namespace detail

/// The part, grown by a radius in each dimension. What it grows by stops at the array's edge.
struct relative_region : detail::region_margin {
  /// Passes the edge, and shows the far side there: v(i, -1) is v(i, n - 1).
  [[nodiscard]] constexpr relative_region periodic() const {
    relative_region wrapped = *this;
    wrapped.wraps_everywhere = true;
    return wrapped;
  }

  /// The same in one dimension. Call it again for another.
  [[nodiscard]] constexpr relative_region periodic(int dimension) const {
    relative_region wrapped = *this;
    wrapped.wrap(dimension);
    return wrapped;
  }
};

/// The part itself. The loop's box must lie within the array.
inline constexpr relative_region piece{{.must_fit = true}};

/// clipped(piece) is for a loop whose box passes the array's edge on purpose. It stops there.
constexpr relative_region clipped(relative_region cells) {
  cells.must_fit = false;
  return cells;
}

constexpr relative_region halo(index_t radius) {
  return {{.radii = {radius, radius, radius, radius}}};
}

/// One radius for each dimension.
constexpr relative_region halo(std::initializer_list<index_t> radii) {
  relative_region grown{{.rank = static_cast<int>(radii.size())}};
  for (int d = 0; d < grown.rank && d < detail::max_rank; ++d) grown.radii[d] = radii.begin()[d];
  return grown;
}

/// A halo without its corners.
constexpr relative_region faces(index_t radius) {
  return {{.radii = halo(radius).radii, .has_corners = false}};
}

constexpr relative_region faces(std::initializer_list<index_t> radii) {
  relative_region grown = halo(radii);
  grown.has_corners = false;
  return grown;
}

/// A region function whose box may pass the array's edge, and then shows the far side.
template <class Function>
detail::periodic_function<Function> periodic(Function function) {
  return {std::move(function), {.wraps_everywhere = true}};
}

/// The same in one dimension of the array. Wrap the result again for another.
template <class Function>
detail::periodic_function<Function> periodic(Function function, int dimension) {
  return periodic(detail::periodic_function<Function>{std::move(function), {}}, dimension);
}

template <class Function>
detail::periodic_function<Function> periodic(detail::periodic_function<Function> cells,
                                             int dimension) {
  cells.wraps.wrap(dimension);
  return cells;
}

namespace detail {

struct region_function {
  std::function<region(const region& part)> cells_for;
  int rank;  // of the box that it takes
};

class array_handle;
class listed_boxes;
struct named_rows;

struct index_array {
  std::shared_ptr<array_handle> array{};
  bool is_signed = true;
};

/// What via() and segments() make.
struct indirection {
  /// `given` is for the runtime's own calls, whose rows are known and have no parts.
  enum class kind : std::uint8_t { rows, segmented_rows, segments, given };

  kind type;
  index_array indices{};
  index_array starts{};

  /// The runtime sets it each time that it takes a call with this access, and uses it before it
  /// lets go of its lock. So threads may share an access.
  std::shared_ptr<const named_rows> named{};
};

}  // namespace detail

struct indirect_region : detail::indirection {};

namespace detail {

/// Any form of a relative region, as the library takes it.
struct relative_rule {
  region_margin grown{};
  std::shared_ptr<const region_function> function{};
  std::shared_ptr<indirection> through{};
  std::shared_ptr<const listed_boxes> listed{};  // only the runtime makes these

  /// Whether it is a piece, a halo or faces, which follow from the shape of a part.
  [[nodiscard]] bool is_margin() const { return !function && !through && !listed; }
};

/// The rank of the box that F takes, or 0. A generic lambda is given the array's rank N.
template <class F, int N, int... Others>
constexpr int part_rank() {
  if constexpr (std::is_invocable_v<const F&, box<N>>) {
    return N;
  } else if constexpr (sizeof...(Others) > 0) {
    return part_rank<F, Others...>();
  } else {
    return 0;
  }
}

template <class Region, int N>
inline constexpr bool is_region_function = part_rank<Region, stored_rank<N>, 1, 2, 3, 4>() > 0;
template <class Function, int N>
inline constexpr bool is_region_function<periodic_function<Function>, N> =
    is_region_function<Function, N>;

template <class Region, int N>
concept relative = N > 0 &&
                   (std::is_same_v<Region, relative_region> ||
                    std::is_same_v<Region, indirect_region> || is_region_function<Region, N>);

template <int N, class Region>
relative_rule rule_of(const Region& given) {
  if constexpr (std::is_same_v<Region, relative_region>) {
    return {given};
  } else if constexpr (std::is_same_v<Region, indirect_region>) {
    return {.through = std::make_shared<Region>(given)};
  } else {
    constexpr int rank = part_rank<Region, N, 1, 2, 3, 4>();
    static_assert(std::is_same_v<std::invoke_result_t<const Region&, box<rank>>, box<N>>,
                  "a region function returns a box of the array's rank");
    require_callable(given, "the region function");
    const auto erased = [kept = std::decay_t<Region>(given)](const region& part) {
      return to_region(kept(to_box<rank>(part)));
    };
    return {{}, std::make_shared<const region_function>(region_function{erased, rank})};
  }
}

template <int N, class Function>
relative_rule rule_of(const periodic_function<Function>& given) {
  relative_rule rule = rule_of<N>(given.function);
  rule.grown = given.wraps;
  return rule;
}

}  // namespace detail
}  // namespace placid
