// The engine's lock, which throws where taking it would hang.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <placid/error.hpp>

#include "base/spin.hpp"

namespace placid::detail {

/// As spin_mutex, but it knows its holder.
class engine_lock {
public:
  /// Throws usage_error if this thread has it already, or is in a forked child.
  void lock() {
    if (!try_lock()) lock_after_waiting();
  }
  void unlock() { holder_.store(nobody, std::memory_order_release); }

  [[nodiscard]] bool is_held_by_this_thread() const { return holder() == this_thread(); }
  [[nodiscard]] bool is_inherited() const { return holder() == parent_process; }
  /// In a forked child, which has none of the runtime's threads.
  void inherit() { holder_.store(parent_process, std::memory_order_relaxed); }

private:
  static constexpr std::uintptr_t nobody = 0;
  static constexpr std::uintptr_t parent_process = 1;
  static constexpr int first_pauses = 32;
  static constexpr int most_pauses = 256;

  static std::uintptr_t this_thread() {
    return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  }
  [[nodiscard]] std::uintptr_t holder() const { return holder_.load(std::memory_order_relaxed); }

  bool try_lock() {
    std::uintptr_t expected = nobody;
    return holder_.compare_exchange_strong(expected, this_thread(), std::memory_order_acquire,
                                           std::memory_order_relaxed);
  }

  [[gnu::noinline]] void lock_after_waiting() {
    if (is_inherited()) throw usage_error("a forked child cannot use its parent's runtime");
    if (is_held_by_this_thread()) {
      throw usage_error(
          "the runtime was called from a partitioning function, a region function, an allocator "
          "or an extension, and those must not call it");
    }
    // Each change of holder moves the engine's state to another core, which takes longer than
    // several calls do. So only one thread asks at a time, and it lets the holder make a few more.
    const std::scoped_lock asking(next_in_line_);
    const auto take = [this] { return holder() == nobody && try_lock(); };
    for (int pauses = first_pauses; pauses <= most_pauses; pauses *= 2) {
      for (int i = 0; i < pauses; ++i) relax_cpu();
      if (take()) return;
    }
    spin_until(take);
  }

  std::atomic<std::uintptr_t> holder_{nobody};
  alignas(cache_line) spin_mutex next_in_line_;
};

}  // namespace placid::detail
