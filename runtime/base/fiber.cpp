// Switches stacks by swapcontext.
#include "base/fiber.hpp"

#include <sys/mman.h>

#include <new>

#include "base/arithmetic.hpp"

// These are null unless the program has that sanitizer.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack,
                                                  std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** stack,
                                                   std::size_t* bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* first, std::size_t bytes);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

namespace placid::detail {

namespace {

/// Twice what a GPU's thread can have. Only the pages that are used take memory.
constexpr std::size_t fiber_bytes = mib;
/// An overflow faults in these, which are below the stack.
constexpr std::size_t fiber_guard_bytes = 64 * kib;

// The two ends of the switch that is under way.
thread_local fiber* fiber_left = nullptr;
thread_local fiber* fiber_entered = nullptr;

}  // namespace

fiber::fiber()
    : for_tsan_(__tsan_get_current_fiber != nullptr ? __tsan_get_current_fiber() : nullptr) {}

fiber::fiber(std::function<fiber&()> run)
    : run_(std::move(run)),
      mapping_(mmap(nullptr, fiber_guard_bytes + fiber_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping_, fiber_guard_bytes, PROT_NONE);
  getcontext(&registers_);
  stack_ = registers_.uc_stack.ss_sp = static_cast<std::byte*>(mapping_) + fiber_guard_bytes;
  stack_bytes_ = registers_.uc_stack.ss_size = fiber_bytes;
  makecontext(&registers_, &start, 0);
  // Otherwise ASan clears its record of the whole stack at every switch.
  registers_.uc_stack = {};
  if (__tsan_create_fiber != nullptr) for_tsan_ = __tsan_create_fiber(0);
}

fiber::~fiber() {
  if (mapping_ == nullptr) return;
  if (for_tsan_ != nullptr) __tsan_destroy_fiber(for_tsan_);
  // The frames of start() never return, so their marks would outlive the mapping.
  constexpr std::size_t frames = 4 * kib;
  if (__asan_unpoison_memory_region != nullptr)
    __asan_unpoison_memory_region(static_cast<const std::byte*>(stack_) + fiber_bytes - frames,
                                  frames);
  munmap(mapping_, fiber_guard_bytes + fiber_bytes);
}

void fiber::switch_to(fiber& next) {
  if (&next == this) return;
  fiber_left = this;
  fiber_entered = &next;
  const bool has_asan = __sanitizer_start_switch_fiber != nullptr;
  void* saved = nullptr;
  if (has_asan)
    __sanitizer_start_switch_fiber(is_finished_ ? nullptr : &saved, next.stack_, next.stack_bytes_);
  if (next.for_tsan_ != nullptr) __tsan_switch_to_fiber(next.for_tsan_, 0);
  swapcontext(&registers_, &next.registers_);
  if (has_asan)
    __sanitizer_finish_switch_fiber(saved, &fiber_left->stack_, &fiber_left->stack_bytes_);
}

void fiber::start() {
  fiber& self = *fiber_entered;
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(nullptr, &fiber_left->stack_, &fiber_left->stack_bytes_);
  fiber& next = self.run_();
  self.is_finished_ = true;
  self.switch_to(next);
}

}  // namespace placid::detail
