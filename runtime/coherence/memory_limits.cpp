// Moves an account's ceiling, by what has failed and by what the GPU says is free.
#include "coherence/memory_limits.hpp"

#include "base/arithmetic.hpp"
#include "driver/scopes.hpp"

namespace placid::detail {

memory_limits::memory_limits(const topology& machine, place_id place, memory_kind kind,
                             bool is_extension)
    : machine_(machine), place_(place) {
  if (is_extension) return;
  if (kind == memory_kind::pinned) {
    first_ceiling_ = machine.pinnable();
  } else if (place.is_device()) {
    first_ceiling_ = machine.capacity(place) - 2 * margin();
  }
  reset_ceiling();
}

/// The memory left for streams, kernels and other libraries when the place is full. A small
/// simulated device leaves none.
std::size_t memory_limits::margin() const {
  return round_down(machine_.capacity(place_) / 128, 32 * mib);
}

std::optional<std::size_t> memory_limits::free_on_gpu() const {
  const context_scope scope = machine_.enter(place_);
  std::size_t bytes = 0;
  if (machine_.gpu_driver()->free_memory(&bytes) != result::success) return {};
  return bytes;
}

void memory_limits::lower_ceiling(std::size_t load, std::size_t held) {
  ceiling_ = load - std::min(load, margin());
  available_ = held;
}

bool memory_limits::lower_ceiling_to_fit(std::size_t available) {
  const std::size_t most = available - std::min(available, margin());
  if (available >= available_.value_or(no_budget) || most >= ceiling_) return false;
  ceiling_ = most;
  available_ = available;
  return true;
}

void memory_limits::follow_gpu(std::size_t held) {
  const std::optional<std::size_t> unused = free_on_gpu();
  if (!unused) return;
  const std::size_t available = *unused + held;
  if (available <= *available_ + margin()) return;
  ceiling_ += available - *available_;
  available_ = available;
  if (ceiling_ >= first_ceiling_) reset_ceiling();
}

void memory_limits::reset_ceiling() {
  ceiling_ = first_ceiling_;
  available_.reset();
}

}  // namespace placid::detail
