// Exact overlap of strided sets of bytes.
#include "geometry/footprint.hpp"

#include <algorithm>
#include <numeric>

namespace placid::detail {

namespace {

footprint one_side(const copy_shape& shape, const std::byte* first,
                   std::size_t copy_shape::axis::*stride, bool is_listed, bool writes) {
  footprint side{reinterpret_cast<std::uintptr_t>(first), shape.run, {}, writes};
  for (int i = 0; i < max_rank; ++i) side.axes[i] = {shape.axes[i].count, shape.axes[i].*stride};
  if (is_listed) side.axes.back() = {};
  return side;
}

}  // namespace

std::uintptr_t footprint::end() const {
  std::uintptr_t last = begin + run;
  for (const axis& each : axes) last += (each.count - 1) * each.stride;
  return last;
}

std::size_t footprint::period() const {
  std::size_t common = 0;
  for (const axis& each : axes) {
    if (each.count > 1) common = std::gcd(common, each.stride);
  }
  return common;
}

std::array<footprint, 2> footprint::halves() const {
  const auto reach = [](const axis& each) { return each.count > 1 ? each.stride : 0; };
  const auto widest = std::ranges::max_element(axes, {}, reach) - axes.begin();
  std::array<footprint, 2> parts{*this, *this};
  const std::size_t first_count = axes[widest].count / 2;
  parts[0].axes[widest].count = first_count;
  parts[1].axes[widest].count -= first_count;
  parts[1].begin += first_count * axes[widest].stride;
  return parts;
}

footprint written_by(const copy_shape& shape) {
  return one_side(shape, shape.to, &copy_shape::axis::to_stride, shape.to_list != nullptr, true);
}

footprint read_by(const copy_shape& shape) {
  return one_side(shape, shape.from, &copy_shape::axis::from_stride, shape.from_list != nullptr,
                  false);
}

footprint footprint_of(const layout& memory, const region& cells, bool writes) {
  footprint touched = written_by(simplified(shape_by_element(memory, cells, memory, cells.lo)));
  touched.writes = writes;
  return touched;
}

void append_footprints(std::vector<footprint>& all, const layout& memory, const region& cells,
                       int d, const row_set& rows, bool writes) {
  constexpr index_t least_page_bytes = 1 << 16;
  const index_t pitch =
      std::max<index_t>(memory.strides[d] * static_cast<index_t>(memory.element_bytes), 1);
  const row_set stretches = rows.within(rows_in(cells, d)).bridged((least_page_bytes - 1) / pitch);
  for (const row_run& each : stretches.runs())
    all.push_back(footprint_of(memory, with_rows(cells, d, each), writes));
}

bool conflict(const footprint& a, const footprint& b) {
  if (!a.writes && !b.writes) return false;
  if (a.end() <= b.begin || b.end() <= a.begin) return false;
  if (!a.has_gaps() && !b.has_gaps()) return true;
  const std::size_t period = std::gcd(a.period(), b.period());
  if (are_interleaved(period, a.begin % period, a.run, b.begin % period, b.run)) return false;
  const bool cut_a = a.has_gaps() && (!b.has_gaps() || a.end() - a.begin >= b.end() - b.begin);
  const std::array<footprint, 2> parts = (cut_a ? a : b).halves();
  const footprint& other = cut_a ? b : a;
  return conflict(parts[0], other) || conflict(parts[1], other);
}

}  // namespace placid::detail
