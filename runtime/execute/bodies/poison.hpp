// Fills the cells whose values are undefined, so that a body that skips them leaves NaNs.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "execute/failure_log.hpp"
#include "geometry/copy_shape.hpp"

namespace placid::detail {

/// The planner makes one for a task, and the task applies it just before its body. The parts of a
/// loop that all write one copy share one.
class poison {
public:
  using filler = std::function<void(const copy_shape& cells, std::span<const std::byte> pattern)>;

  /// With a `writer`, the cells are undefined only if that operation fails or is skipped.
  void add(const layout& memory, const region& cells, serial_number writer = 0) {
    add(simplified(shape_by_element(memory, cells, memory, cells.lo)), writer);
  }
  void add(const copy_shape& cells, serial_number writer) { patches_.push_back({cells, writer}); }
  /// For another run of a cached step, whose operations were numbered from `first` and now are from
  /// `new_first`. It leaves out what depends on writers before the step.
  [[nodiscard]] std::shared_ptr<poison> renumbered(serial_number first,
                                                   serial_number new_first) const {
    auto made = std::make_shared<poison>();
    for (const patch& each : patches_) {
      if (each.writer == 0 || each.writer >= first)
        made->add(each.cells, each.writer == 0 ? 0 : each.writer - first + new_first);
    }
    return made;
  }
  [[nodiscard]] bool is_empty() const { return patches_.empty(); }
  void list_writers(std::unordered_set<serial_number>& named) const {
    for (const patch& each : patches_) named.insert(each.writer);
  }

  /// Any thread may call. Only the first call fills anything, and the others wait for it.
  void apply(const failure_log& failures, const filler& fill) {
    // All ones are a NaN in every floating-point type, and -1 in signed integers.
    static constexpr std::array all_ones{std::byte{0xff}};
    const std::scoped_lock held(lock_);
    if (std::exchange(is_applied_, true)) return;
    for (const patch& each : patches_) {
      if (each.writer == 0 || failures.find(each.writer)) fill(each.cells, all_ones);
    }
  }

private:
  struct patch {
    copy_shape cells;
    serial_number writer;
  };

  std::vector<patch> patches_;
  std::mutex lock_;
  bool is_applied_ = false;
};

}  // namespace placid::detail
