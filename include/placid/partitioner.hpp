// Rules that deal the cells of a box over a grid.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <placid/detail/callable.hpp>
#include <placid/detail/region.hpp>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace placid {

/// What a partitioning function takes and gives. Beyond the rank, indices are 0 and extents 1.
using coordinates = detail::indices;

class partitioner;

namespace detail {

template <class F>
concept partition_function = std::is_invocable_v<const F&, coordinates, coordinates, coordinates>;

struct partition_rule {
  enum class kind : std::uint8_t { blocked, cyclic, tiled, function };
  /// A position in the grid, or a place's number in it.
  struct answer {
    coordinates position;
    bool is_number;
  };
  using function_type =
      std::function<answer(const coordinates&, const coordinates&, const coordinates&)>;

  static const partition_rule& of(const partitioner& split);

  kind type = kind::blocked;
  std::optional<int> dimension{};  // blocked: the one that a 1-D grid splits
  /// For blocked_at: where the pieces start.
  std::shared_ptr<const std::vector<index_t>> offsets{};
  indices tile{1, 1, 1, 1};
  int tile_rank = 0;  // 0 if one length serves every dimension
  region over{};
  int over_rank = 0;  // 0 without over()
  std::shared_ptr<const function_type> function{};
  /// Equal for functions that are known to be the same.
  const void* identity = nullptr;
};

}  // namespace detail

/// A blocked, blocked_at, cyclic or tiled, or a pure function (cell, extents, grid's extents) that
/// returns a position in the grid as `coordinates`, or the number of a place in it. `cell` counts
/// from the corner of the box being split.
class partitioner {
public:
  /// blocked{}.
  partitioner() = default;

  template <detail::partition_function F>
  partitioner(F function) {  // NOLINT(performance-unnecessary-value-param): a function decays
    using rule = detail::partition_rule;
    detail::require_callable(function, "the partitioning function");
    rule_.type = rule::kind::function;
    rule_.function = std::make_shared<const rule::function_type>(
        [function](coordinates cell, coordinates extents, coordinates grid) -> rule::answer {
          const auto answer = function(cell, extents, grid);
          if constexpr (std::is_integral_v<decltype(answer)>) {
            return {{static_cast<index_t>(answer)}, true};
          } else {
            return {answer, false};
          }
        });
    if constexpr (std::is_pointer_v<F>) {
      rule_.identity = reinterpret_cast<const void*>(function);
    } else if constexpr (std::is_empty_v<F>) {
      rule_.identity = &typeid(F);
    } else {
      rule_.identity = rule_.function.get();
    }
  }

  /// Splits this box, whatever the loop's own. Cells outside it go with the nearest inside, or
  /// continue the cycle.
  template <int N>
  [[nodiscard]] partitioner over(const box<N>& cells) const {
    partitioner anchored = *this;
    anchored.anchor(cells);
    return anchored;
  }

  [[nodiscard]] std::string to_string() const;

  friend bool operator==(const partitioner& a, const partitioner& b);

protected:
  friend struct detail::partition_rule;

  template <int N>
  void anchor(const box<N>& cells) {
    static_assert(N > 0);
    rule_.over = detail::to_region(cells);
    rule_.over_rank = N;
  }

  detail::partition_rule rule_;
};

inline const detail::partition_rule& detail::partition_rule::of(const partitioner& split) {
  return split.rule_;
}

/// Dimension d goes over the grid's dimension d, in pieces whose sizes differ by at most one, the
/// larger first.
class blocked : public partitioner {
public:
  blocked() = default;
  /// A 1-D grid splits this dimension.
  explicit blocked(int dimension) { rule_.dimension = dimension; }

  template <int N>
  [[nodiscard]] blocked over(const box<N>& cells) const {
    blocked anchored = *this;
    anchored.anchor(cells);
    return anchored;
  }
};

/// Place p of a 1-D grid gets [offsets[p], offsets[p + 1]) of the first dimension. So there is one
/// more offset than there are places.
class blocked_at : public partitioner {
public:
  explicit blocked_at(const std::vector<index_t>& offsets);
};

/// Index i of dimension d goes to position i modulo the extent of the grid's dimension d.
class cyclic : public partitioner {
public:
  cyclic() { rule_.type = detail::partition_rule::kind::cyclic; }
};

/// Cyclic, by tiles: of one length, or of one for each of the grid's dimensions.
class tiled : public partitioner {
public:
  template <class... I>
    requires(sizeof...(I) >= 1 && sizeof...(I) <= detail::max_rank &&
             (std::is_integral_v<I> && ...))
  explicit tiled(I... lengths) {
    rule_.type = detail::partition_rule::kind::tiled;
    rule_.tile = {static_cast<index_t>(lengths)...};
    rule_.tile_rank = sizeof...(I) > 1 ? sizeof...(I) : 0;
    if (sizeof...(I) == 1) rule_.tile.fill(rule_.tile[0]);
  }
};

}  // namespace placid
