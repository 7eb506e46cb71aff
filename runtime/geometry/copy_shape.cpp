// Building, simplifying and cutting strided copies.
#include "geometry/copy_shape.hpp"

#include <algorithm>
#include <tuple>

#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

copy_shape packed(copy_shape shape, std::size_t copy_shape::axis::*side) {
  std::size_t stride = shape.run;
  for (copy_shape::axis& axis : shape.axes) {
    axis.*side = stride;
    stride *= axis.count;
  }
  return simplified(shape);
}

}  // namespace

copy_shape shape_by_element(const layout& to, const region& to_cells, const layout& from,
                            const indices& from_corner) {
  copy_shape shape{to.address_of(to_cells.lo), from.address_of(from_corner), to.element_bytes};
  for (int d = 0; d < max_rank; ++d) {
    if (extent(to_cells, d) == 1) continue;
    shape.axes[d] = {static_cast<std::size_t>(extent(to_cells, d)),
                     static_cast<std::size_t>(to.strides[d]) * shape.run,
                     static_cast<std::size_t>(from.strides[d]) * shape.run};
  }
  std::sort(shape.axes.begin(), shape.axes.end(), [](const auto& a, const auto& b) {
    return std::tuple(a.count == 1, a.to_stride) < std::tuple(b.count == 1, b.to_stride);
  });
  return shape;
}

copy_shape shape_by_row(const layout& to, const region& to_cells, const layout& from,
                        const indices& from_corner, int d, index_t count) {
  region first = to_cells;
  first.hi[d] = first.lo[d] + 1;
  copy_shape shape = shape_by_element(to, first, from, from_corner);
  shape.axes.back() = {static_cast<std::size_t>(count),
                       static_cast<std::size_t>(to.strides[d]) * shape.run,
                       static_cast<std::size_t>(from.strides[d]) * shape.run};
  return shape;
}

copy_shape simplified(const copy_shape& shape) {
  copy_shape simple{shape.to, shape.from, shape.run, {}, shape.to_list, shape.from_list};
  if (shape.is_listed()) simple.axes.back() = shape.axes.back();
  std::size_t used = 0;
  for (const copy_shape::axis& axis :
       std::span(shape.axes).first(max_rank - (shape.is_listed() ? 1 : 0))) {
    if (axis.count == 1) continue;
    if (used == 0 && axis.to_stride == simple.run && axis.from_stride == simple.run) {
      simple.run *= axis.count;
      continue;
    }
    if (used > 0) {
      copy_shape::axis& last = simple.axes[used - 1];
      if (axis.to_stride == last.to_stride * last.count &&
          axis.from_stride == last.from_stride * last.count) {
        last.count *= axis.count;
        continue;
      }
    }
    simple.axes[used++] = axis;
  }
  return simple;
}

copy_shape from_packed(copy_shape shape, std::byte* buffer) {
  shape.from = buffer;
  shape.from_list = nullptr;
  return packed(shape, &copy_shape::axis::from_stride);
}

copy_shape to_packed(copy_shape shape, std::byte* buffer) {
  shape.to = buffer;
  shape.to_list = nullptr;
  return packed(shape, &copy_shape::axis::to_stride);
}

shape_pieces::shape_pieces(const copy_shape& whole, std::size_t limit) : whole_(whole) {
  std::size_t step_bytes = 1;
  std::size_t length = whole.run;
  while (cut_ + 1 < max_rank && step_bytes * length <= limit) {
    step_bytes *= length;
    length = whole.axes[++cut_].count;
  }
  step_ = limit / step_bytes;
  size_ = cuts_ = divide_up(length, step_);
  for (int slower = cut_ + 1; slower < max_rank; ++slower) size_ *= whole.axes[slower].count;
}

copy_shape shape_pieces::operator[](std::size_t index) const {
  copy_shape piece = whole_;
  const auto narrow = [&piece](copy_shape::axis& axis, std::size_t first, std::size_t count) {
    const bool is_last = &axis == &piece.axes.back();
    const auto skip = [&](std::byte*& address, const index_t*& list, std::size_t stride) {
      if (is_last && list != nullptr) {
        list += first;
      } else {
        address += first * stride;
      }
    };
    skip(piece.to, piece.to_list, axis.to_stride);
    skip(piece.from, piece.from_list, axis.from_stride);
    axis.count = std::min(count, axis.count - first);
  };
  copy_shape::axis run{whole_.run, 1, 1};
  narrow(cut_ < 0 ? run : piece.axes[cut_], index % cuts_ * step_, step_);
  piece.run = run.count;
  index /= cuts_;
  for (int slower = cut_ + 1; slower < max_rank; ++slower) {
    narrow(piece.axes[slower], index % whole_.axes[slower].count, 1);
    index /= whole_.axes[slower].count;
  }
  return simplified(piece);
}

}  // namespace placid::detail
