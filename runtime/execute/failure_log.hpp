// What has failed, what that spoiled, and what the user has yet to hear of.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "execute/operation.hpp"

namespace placid::detail {

struct failure {
  std::string message;
  std::exception_ptr cause;

  /// Throws a task_error with the cause nested in it. It is also an out_of_memory or device_error
  /// if the cause is one.
  [[noreturn]] void raise(const std::string& text) const;
};

/// Throws an out_of_memory or device_error again, saying what failed because of it.
[[noreturn]] void rethrow_about(const std::string& subject, const std::exception_ptr& problem);

/// Such as `task "update" on dev0, writing "u"`.
std::string describe(const operation& op);

/// Any thread may call. While nothing has failed, a question costs one atomic load.
class failure_log {
public:
  /// Spoils the results of operation `serial`, and keeps the failure for report_next().
  void record(serial_number serial, const std::string& what, const std::exception_ptr& cause,
              std::size_t task_number = 0);
  /// A task is reported once, however many of its operations fail.
  void record(const operation& op, const std::exception_ptr& cause) {
    record(op.serial, describe(op), cause, op.task_number);
  }

  /// Spoils its results, for a failure that is reported elsewhere.
  void spoil(serial_number serial, failure cause);

  /// Whether an input of `op` is spoiled, in which case `op` now is too.
  bool inherit(const operation& op) { return any_spoiled() && inherit_from_inputs(op); }

  [[nodiscard]] bool any_spoiled() const { return spoiled_count() > 0; }
  [[nodiscard]] std::size_t spoiled_count() const { return count_.load(std::memory_order_acquire); }
  /// Null unless that operation failed or was skipped.
  [[nodiscard]] std::shared_ptr<const failure> find(serial_number serial) const;
  /// Forgets every spoiled operation but these.
  void keep_only(const std::unordered_set<serial_number>& named);

  /// Whether a wait would throw.
  [[nodiscard]] bool has_news() const;
  /// Throws the earliest failure that has not been thrown here, if there is one.
  void report_next();
  /// Throws this operation's failure instead, unless it has been thrown.
  void report(serial_number serial);

  /// From now on nothing runs and every wait throws. Only the first reason is kept.
  void set_fault(const std::string& reason);
  [[nodiscard]] bool faulted() const { return faulted_.load(std::memory_order_acquire); }
  void throw_if_faulted() const;

private:
  bool inherit_from_inputs(const operation& op);

  std::atomic<std::size_t> count_{0};
  std::atomic<bool> faulted_{false};
  mutable std::mutex lock_;
  std::unordered_map<serial_number, std::shared_ptr<const failure>> spoiled_;
  std::map<serial_number, std::shared_ptr<const failure>> unreported_;
  std::set<std::size_t> failed_tasks_;  // the latest
  std::size_t uncounted_ = 0;           // failures that `unreported_` had no room for
  std::string fault_;
};

}  // namespace placid::detail
