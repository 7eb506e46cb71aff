// What has failed, what that spoiled, and what the user has yet to hear of.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "execute/operation.hpp"

namespace placid::detail {

/// Whether any call has thrown a task's failure, or a consequence of it.
class report_state {
public:
  /// `unheard` counts the failures that no call has thrown yet, and so starts by counting this one.
  explicit report_state(std::shared_ptr<std::atomic<std::size_t>> unheard)
      : unheard_(std::move(unheard)) {
    ++*unheard_;
  }

  [[nodiscard]] bool is_heard() const { return is_heard_; }
  void hear() {
    if (!is_heard_.exchange(true)) --*unheard_;
  }

  /// Whether a wait has thrown it. No wait throws the same failure twice.
  [[nodiscard]] bool is_spent() const { return is_spent_; }
  void spend() { is_spent_ = true; }

private:
  std::shared_ptr<std::atomic<std::size_t>> unheard_;
  std::atomic<bool> is_heard_{false};
  std::atomic<bool> is_spent_{false};
};

struct failure {
  std::string message;
  std::exception_ptr cause;
  /// Shared by the failures of one task. Null if it is reported elsewhere.
  std::shared_ptr<report_state> heard{};

  /// Throws a task_error with the cause nested in it. It is also an out_of_memory or device_error
  /// if the cause is one. The failure has then been heard of.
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
              std::size_t task_number = 0, bool is_fetch = false);
  /// A task is reported once, however many of its operations fail.
  void record(const operation& op, const std::exception_ptr& cause) {
    record(op.serial, describe(op), cause, op.task_number, op.is_fetch());
  }

  /// Spoils its results, for a failure that is reported elsewhere.
  void spoil(serial_number serial, failure cause);

  /// Whether an input of `op` is spoiled, in which case `op` now is too.
  bool inherit(const operation& op) { return any_spoiled() && inherit_from_inputs(op); }
  /// The same, for an operation that is about to run.
  bool skips(const operation& op) {
    if (!inherit(op)) return false;
    if (op.writes_adopted) report_late_skip(op);
    return true;
  }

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

  /// The earliest failure that no call has thrown, even as a consequence, or null.
  [[nodiscard]] std::shared_ptr<const failure> first_unheard() const;
  /// Marks the first unthrown failure for which is_it(message) holds as thrown by another rank.
  void note_heard(const std::function<bool(const std::string&)>& is_it);
  /// Removes every failure that no call has thrown, and returns them as wait() would throw them.
  std::vector<std::exception_ptr> take_unreported();

  /// From now on nothing runs and every wait throws. Only the first reason is kept.
  void set_fault(const std::string& reason);
  [[nodiscard]] bool faulted() const { return faulted_.load(std::memory_order_acquire); }
  void throw_if_faulted() const;

private:
  struct outcome {
    std::shared_ptr<const failure> cause;
    /// The operation is a transfer that failed, although the values at its source were sound.
    bool is_lost_in_transit = false;
  };

  bool inherit_from_inputs(const operation& op);
  void report_late_skip(const operation& op);

  std::atomic<std::size_t> count_{0};
  std::atomic<bool> faulted_{false};
  mutable std::mutex lock_;
  std::unordered_map<serial_number, outcome> spoiled_;
  std::map<serial_number, std::shared_ptr<const failure>> for_waits_;  // not yet thrown by one
  std::map<std::size_t, std::shared_ptr<report_state>> failed_tasks_;  // the latest
  std::size_t uncounted_ = 0;  // failures that `for_waits_` had no room for
  std::shared_ptr<std::atomic<std::size_t>> unheard_ = std::make_shared<std::atomic<std::size_t>>();
  std::string fault_;
  mutable bool is_fault_heard_ = false;
};

}  // namespace placid::detail
