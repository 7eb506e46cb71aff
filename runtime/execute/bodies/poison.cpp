// Keeps a task's undefined cells, and fills them.
#include "execute/bodies/poison.hpp"

#include <array>

namespace placid::detail {

void poison::add(const layout& memory, const region& cells, serial_number writer) {
  patches_.push_back({simplified(shape_by_element(memory, cells, memory, cells.lo)), writer});
}

void poison::list_writers(std::unordered_set<serial_number>& named) const {
  for (const patch& each : patches_) named.insert(each.writer);
}

void poison::apply(const failure_log& failures, const filler& fill) {
  // All ones are a NaN in every floating-point type, and -1 in signed integers.
  static constexpr std::array all_ones{std::byte{0xff}};
  const std::scoped_lock held(lock_);
  if (std::exchange(is_applied_, true)) return;
  for (const patch& each : patches_) {
    if (each.writer == 0 || failures.find(each.writer)) fill(each.cells, all_ones);
  }
}

}  // namespace placid::detail
