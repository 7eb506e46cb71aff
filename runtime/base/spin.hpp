// Waiting without the kernel, for waits that are usually shorter than a wake-up.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/real_time.hpp"

namespace placid::detail {

inline constexpr std::size_t cache_line = 64;

inline void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Takes a cache line from the other cores ahead of time. For x86-64, compilers would only fetch it
/// for reading, and the first store would then wait for those cores after all.
inline void prefetch_for_writing(const void* line) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// How many cores the calling thread may run on.
inline int allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

/// Paces a polling loop: it spins, then yields, then sleeps for a small part of the time so far. On
/// one core, as an MPI rank often has, spinning would only keep out the thread that it waits for.
class backoff {
public:
  using duration = std::chrono::microseconds;

  explicit backoff(duration awake = duration(200)) : awake_(awake) {}

  void pause() {
    static const duration spinning(allowed_cores() > 1 ? 20 : 0);
    const clock::duration so_far = waited();
    if (so_far < spinning) {
      for (int i = 0; i < 4; ++i) relax_cpu();
    } else if (so_far < awake_) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<clock::duration>(so_far / 32, duration(500)));
    }
  }

  /// Whether the next pause would sleep.
  [[nodiscard]] bool tired() const { return waited() >= awake_; }
  [[nodiscard]] clock::duration waited() const { return clock::now() - start_; }
  void reset() { start_ = clock::now(); }

private:
  duration awake_;
  clock::time_point start_ = clock::now();
};

/// Calls attempt() until it returns true: at first often, and then with a backoff.
template <class Attempt>
void spin_until(Attempt attempt) {
  for (int spins = 0; spins < 64; ++spins) {
    relax_cpu();
    if (attempt()) return;
  }
  for (backoff pace; !attempt();) pace.pause();
}

/// Costs one atomic instruction where std::mutex costs two and two calls. A thread that finds it
/// taken backs off, down to sleeping, so it may be held for long now and then.
class spin_mutex {
public:
  void lock() {
    if (!try_lock()) lock_after_waiting();
  }

  bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }
  void unlock() { taken_.store(false, std::memory_order_release); }
  [[nodiscard]] bool looks_taken() const { return taken_.load(std::memory_order_relaxed); }

private:
  [[gnu::noinline]] void lock_after_waiting() {
    spin_until([this] { return !looks_taken() && try_lock(); });
  }

  std::atomic<bool> taken_{false};
};

}  // namespace placid::detail
