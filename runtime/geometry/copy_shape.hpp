// A strided copy, reduced to as few and as long runs of bytes as possible.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "geometry/layout.hpp"

namespace placid::detail {

struct copy_shape {
  struct axis {
    std::size_t count = 1;
    std::size_t to_stride = 0;  // in bytes
    std::size_t from_stride = 0;

    friend bool operator==(const axis&, const axis&) = default;
  };

  std::byte* to = nullptr;
  std::byte* from = nullptr;
  std::size_t run = 0;                // bytes that are contiguous on both sides
  std::array<axis, max_rank> axes{};  // fastest first; unused ones have a count of 1 and come last
  /// A *listed* side takes step k along the last axis at list[k] strides from its address, and not
  /// at k. That axis then stays last. Whatever runs the shape must be able to read the list.
  const index_t* to_list = nullptr;
  const index_t* from_list = nullptr;

  [[nodiscard]] std::size_t bytes() const {
    return run * axes[0].count * axes[1].count * axes[2].count * axes[3].count;
  }
  [[nodiscard]] bool is_listed() const { return to_list != nullptr || from_list != nullptr; }
  [[nodiscard]] bool is_flat() const { return axes[0].count == 1 && !is_listed(); }
  /// Whether 31 bits hold its size and each of its strides.
  [[nodiscard]] bool has_short_numbers() const {
    std::size_t all = bytes();
    for (const axis& each : axes) all |= each.to_stride | each.from_stride;
    return all >> 31U == 0;
  }

  /// Calls action(to, from) for each run.
  template <class Action>
  void for_each_run(Action&& action) const {
    const auto& [x, y, z, w] = axes;
    for (std::size_t l = 0; l < w.count; ++l) {
      std::byte* const row_to = to + (to_list != nullptr ? to_list[l] : l) * w.to_stride;
      std::byte* const row_from = from + (from_list != nullptr ? from_list[l] : l) * w.from_stride;
      for (std::size_t k = 0; k < z.count; ++k) {
        for (std::size_t j = 0; j < y.count; ++j) {
          std::byte* line_to = row_to + k * z.to_stride + j * y.to_stride;
          std::byte* line_from = row_from + k * z.from_stride + j * y.from_stride;
          for (std::size_t i = 0; i < x.count; ++i)
            action(line_to + i * x.to_stride, line_from + i * x.from_stride);
        }
      }
    }
  }
};

/// One shape, or several that belong to someone else.
struct shape_list : std::span<const copy_shape> {
  using span::span;  // NOLINT(modernize-use-equals-default): these are inherited
  shape_list(const copy_shape& only) : span(&only, 1) {}

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const copy_shape& each : *this) total += each.bytes();
    return total;
  }
};

/// Copies the cells of `from` that start at `from_corner` to the cells `to_cells` of `to`. Each
/// run is one element.
copy_shape shape_by_element(const layout& to, const region& to_cells, const layout& from,
                            const indices& from_corner);

/// The same for `count` rows along dimension d, of which `to_cells` and `from_corner` begin with
/// the first. They are side by side until the caller gives the shape its lists.
copy_shape shape_by_row(const layout& to, const region& to_cells, const layout& from,
                        const indices& from_corner, int d, index_t count);

/// The same bytes, with every axis that continues the one before joined to it.
copy_shape simplified(const copy_shape& shape);

/// `shape` with its source, or its destination, replaced by gapless bytes at `buffer`.
copy_shape from_packed(copy_shape shape, std::byte* buffer);
copy_shape to_packed(copy_shape shape, std::byte* buffer);

/// Cuts a shape into pieces of at most `limit` bytes. Runs are cut at multiples of `limit`.
class shape_pieces {
public:
  shape_pieces(const copy_shape& whole, std::size_t limit);

  [[nodiscard]] std::size_t size() const { return size_; }
  copy_shape operator[](std::size_t index) const;

private:
  copy_shape whole_;
  int cut_ = -1;  // the axis that is cut, or -1 for the run; slower ones go one step at a time
  std::size_t step_ = 0;
  std::size_t cuts_ = 0;
  std::size_t size_ = 0;
};

}  // namespace placid::detail
