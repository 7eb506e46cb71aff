// A value for every cell of an array, stored as one value for each box of equal cells.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "geometry/region.hpp"

namespace placid::detail {

/// The outermost dimension is cut into slabs, each slab is cut along the next dimension, and so on;
/// the leaves are the boxes. Finding one costs a search for each dimension.
template <class T>
class box_map {
public:
  box_map(const region& bounds, int rank, const dimension_order& order)
      : bounds_(bounds), depth_(std::max(rank, 1)), order_(order) {
    clear();
  }
  box_map(box_map&&) noexcept = default;
  box_map& operator=(box_map&&) noexcept = default;

  /// Back to one box that holds T{}.
  void clear() {
    if (!root_.slabs.empty() && only_ != nullptr) return void(*only_ = T{});
    root_ = {};
    node* at = &root_;
    for (int level = 0; level < depth_; ++level) {
      at = &at->slabs[bounds_.hi[order_[level]]];
      at->lo = bounds_.lo[order_[level]];
    }
    only_ = &at->value;
    boxes_ = 1;
  }

  [[nodiscard]] std::size_t boxes() const { return boxes_; }

  /// The value of every cell, or null if there are several boxes.
  [[nodiscard]] T* uniform() const { return only_; }

  /// If the map is still one box, makes the dimensions in which `cells` are narrow the outermost.
  /// Regions like it, such as the columns of a row-major array, are then one slab each, and not a
  /// box in every row. This changes the order in which boxes are visited.
  void orient_for(const region& cells) {
    if (only_ == nullptr) return;
    const auto is_narrow = [&](int d) { return extent(cells, d) <= extent(bounds_, d) / 2; };
    int* const end = order_.data() + depth_;
    if (std::is_partitioned(order_.data(), end, is_narrow)) return;
    std::stable_partition(order_.data(), end, is_narrow);
    node* at = &root_;
    for (int level = 0; level < depth_; ++level) {
      auto only = at->slabs.extract(at->slabs.begin());
      only.key() = bounds_.hi[order_[level]];
      at = &at->slabs.insert(std::move(only)).position->second;
      at->lo = bounds_.lo[order_[level]];
    }
  }

  /// The value of one cell.
  T& at(const indices& cell) {
    if (only_ != nullptr) return *only_;
    node* at = &root_;
    for (int level = 0; level < depth_; ++level) {
      at = &at->slabs.upper_bound(cell[order_[level]])->second;
    }
    return at->value;
  }

  /// Calls visitor(value, part) for each box that meets `cells`, where `part` is what they share
  /// and may be left out. `cells` is in bounds and not empty.
  template <class Visitor>
  void inspect(const region& cells, Visitor&& visitor) {
    if (only_ != nullptr) return call(visitor, *only_, cells);
    region part = cells;
    walk<false>(root_, 0, cells, part, visitor);
  }

  /// `cells`, lengthened along dimension d to the ends of the boxes that it meets.
  [[nodiscard]] region enclosing(const region& cells, int d) const {
    region wider = cells;
    widen(root_, 0, cells, d, wider);
    return wider;
  }

  /// As inspect(), after cutting the boxes that reach outside `cells`, so that changes stay within
  /// it.
  template <class Visitor>
  void update(const region& cells, Visitor&& visitor) {
    if (only_ != nullptr && cells == bounds_) return call(visitor, *only_, cells);
    region part = cells;
    walk<true>(root_, 0, cells, part, visitor);
  }

  void assign(const region& cells, const T& value) {
    update(cells, [&](T& each) { each = value; });
  }
  /// Takes another map's values where their bounds meet.
  void assign(box_map& other) {
    if (overlap(bounds_, other.bounds_))
      other.inspect(intersection(bounds_, other.bounds_),
                    [this](const T& value, const region& part) { assign(part, value); });
  }

  /// Calls simplify(value) on every box, then joins equal neighbours. Equal maps get equal boxes.
  template <class Simplify>
  void merge(Simplify&& simplify) {
    merge_all(simplify, false);
  }

  /// The same, if there have been enough cuts, or enough walks over many boxes, to pay for it. If
  /// no cut has been made lately, it keeps those in use, since a steady loop would make them again.
  template <class Simplify>
  void tidy(Simplify&& simplify) {
    if (only_ != nullptr) return;
    const bool is_steady = visits_at_cut_ < extra_visits_ / 2;
    if (boxes_ > 2 * merged_boxes_ + 64 || extra_visits_ > (is_steady ? 32 : 16) * (boxes_ + 8))
      merge_all(simplify, is_steady);
  }

private:
  /// A slab. In a tree, a cut costs the same wherever it falls.
  struct node {
    index_t lo = 0;
    // An update has begun or ended just there.
    bool is_lo_used = false;
    bool is_hi_used = false;
    std::map<index_t, node> slabs{};  // by their ends; none in a leaf
    T value{};                        // used in a leaf
  };
  using slab = typename std::map<index_t, node>::iterator;

  template <class Visitor>
  static void call(Visitor& visitor, T& value, const region& part) {
    if constexpr (std::is_invocable_v<Visitor&, T&, const region&>) {
      visitor(value, part);
    } else {
      visitor(value);
    }
  }

  static std::size_t leaves_of(const node& top) {
    std::size_t leaves = top.slabs.empty() ? 1 : 0;
    for (const auto& [end, each] : top.slabs) leaves += leaves_of(each);
    return leaves;
  }

  /// Returns the lower part. `whole` becomes the upper one.
  slab cut(node& parent, slab whole, index_t index) {
    const auto lower = parent.slabs.emplace_hint(whole, index, whole->second);
    whole->second.lo = index;
    boxes_ += leaves_of(lower->second);
    only_ = nullptr;
    visits_at_cut_ = extra_visits_;
    return lower;
  }

  template <bool Cut, class Visitor>
  void walk(node& parent, int level, const region& cells, region& part, Visitor& visitor) {
    const int d = order_[level];
    auto next = parent.slabs.upper_bound(cells.lo[d]);
    if (Cut && next->second.lo < cells.lo[d]) cut(parent, next, cells.lo[d]);
    for (;; ++next, ++extra_visits_) {
      if (Cut && next->first > cells.hi[d]) next = cut(parent, next, cells.hi[d]);
      auto& [end, inside] = *next;
      if (Cut) {
        inside.is_lo_used |= inside.lo == cells.lo[d];
        inside.is_hi_used |= end == cells.hi[d];
      }
      part.lo[d] = std::max(inside.lo, cells.lo[d]);
      part.hi[d] = std::min(end, cells.hi[d]);
      if (level + 1 == depth_) {
        call(visitor, inside.value, part);
      } else {
        walk<Cut>(inside, level + 1, cells, part, visitor);
      }
      if (end >= cells.hi[d]) return;
    }
  }

  void widen(const node& parent, int level, const region& cells, int d, region& wider) const {
    const int own = order_[level];
    for (auto next = parent.slabs.upper_bound(cells.lo[own]);
         next != parent.slabs.end() && next->second.lo < cells.hi[own]; ++next) {
      if (own != d) {
        widen(next->second, level + 1, cells, d, wider);
        continue;
      }
      wider.lo[d] = std::min(wider.lo[d], next->second.lo);
      wider.hi[d] = std::max(wider.hi[d], next->first);
    }
  }

  static bool equal(const node& a, const node& b) {
    if (a.slabs.empty()) return a.value == b.value;
    return std::ranges::equal(a.slabs, b.slabs, [](const auto& x, const auto& y) {
      return x.first == y.first && equal(x.second, y.second);
    });
  }

  template <class Simplify>
  [[gnu::noinline]] void merge_all(Simplify& simplify, bool keeps_used) {
    boxes_ = merged_boxes_ = merge_below(root_, 0, simplify, keeps_used);
    extra_visits_ = visits_at_cut_ = 0;
    if (boxes_ == 1) only_ = &at(bounds_.lo);
  }

  /// Returns the number of boxes left.
  template <class Simplify>
  std::size_t merge_below(node& parent, int level, Simplify& simplify, bool keeps_used) {
    if (level == depth_) {
      simplify(parent.value);
      return 1;
    }
    std::size_t boxes = 0;
    for (auto next = parent.slabs.begin(), before = next; next != parent.slabs.end();
         before = next++) {
      const std::size_t inside = merge_below(next->second, level + 1, simplify, keeps_used);
      const bool is_lo_used = std::exchange(next->second.is_lo_used, false);
      const bool is_used =
          before != next && (std::exchange(before->second.is_hi_used, false) || is_lo_used);
      if (before != next && !(keeps_used && is_used) && equal(before->second, next->second)) {
        next->second.lo = before->second.lo;
        parent.slabs.erase(before);
      } else {
        boxes += inside;
      }
    }
    return boxes;
  }

  T* only_ = nullptr;  // the value, while there is just one box
  std::size_t boxes_ = 1;
  std::size_t merged_boxes_ = 1;
  std::size_t extra_visits_ = 0;
  std::size_t visits_at_cut_ = 0;
  region bounds_;
  int depth_;
  dimension_order order_;
  node root_;
};

}  // namespace placid::detail
