// A thread's end of a signal operation.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>

#include "execute/failure_log.hpp"

namespace placid::detail {

class waiter {
public:
  /// Asks for bytes to be copied out before any later operation can change them.
  void want(const std::byte* from, std::span<std::byte> to) {
    from_ = from;
    to_ = to;
  }
  void copy_wanted() const { std::copy_n(from_, to_.size(), to_.data()); }

  void signal(std::shared_ptr<const failure> spoiled_by) {
    const std::scoped_lock held(lock_);
    spoiled_by_ = std::move(spoiled_by);
    done_.store(true, std::memory_order_release);
    wake_.notify_one();
  }

  [[nodiscard]] bool is_done() const { return done_.load(std::memory_order_acquire); }

  bool block_for(std::chrono::milliseconds longest) {
    std::unique_lock held(lock_);
    return wake_.wait_for(held, longest, [this] { return is_done(); });
  }

  void listen_to(operation& signal) {
    new (signal.payload) waiter*(this);
    source_ = &signal;
    serial_ = signal.serial;
  }
  /// Takes the signal's waiter. Returns null if it had none, or the waiter has withdrawn.
  static waiter* take_from(operation& signal) {
    return std::atomic_ref(signal.payload_as<waiter*>()).exchange(nullptr);
  }
  /// Under the engine's lock. If it succeeds, no signal will come.
  bool withdraw() {
    return source_ != nullptr && source_->occupant == serial_ && take_from(*source_) != nullptr;
  }

  /// Unless withdraw() succeeded, this must be called before the waiter is destroyed, even if
  /// is_done(). Returns the failure that spoiled the operation's inputs, or null.
  std::shared_ptr<const failure> block() {
    std::unique_lock held(lock_);
    wake_.wait(held, [this] { return is_done(); });
    return std::move(spoiled_by_);
  }

private:
  operation* source_ = nullptr;
  serial_number serial_ = 0;
  const std::byte* from_ = nullptr;
  std::span<std::byte> to_;
  std::mutex lock_;
  std::condition_variable wake_;
  std::atomic<bool> done_{false};
  std::shared_ptr<const failure> spoiled_by_;
};

}  // namespace placid::detail
