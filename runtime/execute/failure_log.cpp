// Records failures and turns them into exceptions.
#include "execute/failure_log.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "driver/driver.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// So that a program whose every task fails still runs in flat memory.
constexpr std::size_t most_kept = 1024;

/// Nests the exception being handled, and can be caught as each of `Also` too.
template <class... Also>
class nested_task_error : public task_error, public Also..., public std::nested_exception {
public:
  explicit nested_task_error(const std::string& text)
      : error(text), task_error(text), Also(text)... {}
};

std::string list_labels(const operation& op) {
  constexpr std::size_t most_listed = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(op.labels.size(), most_listed); ++i) {
    text += concat(i == 0 ? "" : ", ", op.labels[i].text());
  }
  if (op.labels.size() <= most_listed) return text;
  return concat(text, " and ", op.labels.size() - most_listed, " more");
}

}  // namespace

void failure::raise(const std::string& text) const {
  if (heard) heard->hear();
  try {
    std::rethrow_exception(cause);
  } catch (const out_of_memory&) {
    throw nested_task_error<out_of_memory>(text);
  } catch (const device_error&) {
    throw nested_task_error<device_error>(text);
  } catch (...) {
    throw nested_task_error<>(text);
  }
}

void rethrow_about(const std::string& subject, const std::exception_ptr& problem) {
  try {
    std::rethrow_exception(problem);
  } catch (const out_of_memory& cause) {
    throw out_of_memory(concat(subject, " failed: ", cause.what()));
  } catch (const driver_failure& cause) {
    throw driver_failure(concat(subject, " failed: ", cause.what()), cause.code);
  }
}

std::string describe(const operation& op) {
  if (op.kind == operation_kind::transfer) {
    const auto& work = op.payload_as<transfer>();
    return concat("the copy of ", list_labels(op), " from ", work.from.name(), " to ",
                  work.to.name());
  }
  if (op.is_fetch()) return concat("the fill of ", list_labels(op), " on ", op.processor.name());
  std::string text =
      concat("task ", op.name.empty() ? concat('#', op.task_number) : in_quotes(op.name), " on ",
             op.processor.name());
  if (op.labels.empty()) return text;
  return concat(text, op.labels_are_written ? ", writing " : ", reading ", list_labels(op), ',');
}

void failure_log::record(serial_number serial, const std::string& what,
                         const std::exception_ptr& cause, std::size_t task_number, bool is_fetch) {
  std::string message = what + " failed: ";
  try {
    std::rethrow_exception(cause);
  } catch (const driver_failure& problem) {
    message += problem.what();
    if (is_sticky(problem.code)) set_fault(problem.what());
  } catch (const std::exception& problem) {
    message += problem.what();
  } catch (const std::string& text) {  // NOLINT(misc-throw-by-value-catch-by-reference)
    message += text;
  } catch (const char* text) {
    message += text;
  } catch (...) {
    message += "it threw something that is not a std::exception";
  }
  const auto made = std::make_shared<failure>(failure{message, cause});
  const std::scoped_lock held(lock_);
  const auto earlier = failed_tasks_.find(task_number);
  const bool is_new = earlier == failed_tasks_.end() && !for_waits_.contains(serial);
  made->heard = is_new                           ? std::make_shared<report_state>(unheard_)
                : earlier != failed_tasks_.end() ? earlier->second
                                                 : for_waits_.at(serial)->heard;
  spoiled_[serial] = {made, is_fetch};
  count_.store(spoiled_.size(), std::memory_order_release);
  if (!is_new) return;
  if (task_number != 0) failed_tasks_.emplace(task_number, made->heard);
  if (failed_tasks_.size() > most_kept) failed_tasks_.erase(failed_tasks_.begin());
  for_waits_.emplace(serial, made);
  if (for_waits_.size() > most_kept) {
    for_waits_.erase(std::prev(for_waits_.end()));
    ++uncounted_;
  }
}

void failure_log::spoil(serial_number serial, failure cause) {
  const std::scoped_lock held(lock_);
  spoiled_[serial] = {std::make_shared<const failure>(std::move(cause))};
  count_.store(spoiled_.size(), std::memory_order_release);
}

bool failure_log::inherit_from_inputs(const operation& op) {
  const std::scoped_lock held(lock_);
  const bool only_keeps = op.forms != nullptr && op.forms->takes_spoiled_cells;
  auto found = spoiled_.end();
  const auto spoils = [&](serial_number input) {
    found = spoiled_.find(input & ~operation::only_kept);
    const bool is_read = !only_keeps && (input & operation::only_kept) == 0;
    return found != spoiled_.end() && (is_read || found->second.is_lost_in_transit);
  };
  if (std::ranges::none_of(op.inputs, spoils)) return false;
  const auto [cause, is_lost_in_transit] = found->second;
  spoiled_.emplace(
      op.serial,
      outcome{cause, is_lost_in_transit && (op.is_fetch() || op.kind == operation_kind::signal)});
  count_.store(spoiled_.size(), std::memory_order_release);
  return true;
}

/// The caller reads adopted memory without a call that could throw. So if a wait has already thrown
/// the cause, nothing else would say that this result is missing.
void failure_log::report_late_skip(const operation& op) {
  const std::shared_ptr<const failure> earlier = find(op.serial);
  if (!earlier || !earlier->heard || !earlier->heard->is_spent()) return;
  record(op.serial, describe(op) + " was skipped, since its input is spoiled by a task that",
         earlier->cause, op.task_number);
}

std::shared_ptr<const failure> failure_log::find(serial_number serial) const {
  if (!any_spoiled()) return nullptr;
  const std::scoped_lock held(lock_);
  const auto found = spoiled_.find(serial);
  return found == spoiled_.end() ? nullptr : found->second.cause;
}

void failure_log::keep_only(const std::unordered_set<serial_number>& named) {
  const std::scoped_lock held(lock_);
  std::erase_if(spoiled_, [&](const auto& entry) { return !named.contains(entry.first); });
  count_.store(spoiled_.size(), std::memory_order_release);
}

bool failure_log::has_news() const {
  const std::scoped_lock held(lock_);
  return faulted() || !for_waits_.empty();
}

void failure_log::report_next() {
  std::unique_lock held(lock_);
  if (for_waits_.empty()) return;
  const std::shared_ptr<const failure> next = for_waits_.extract(for_waits_.begin()).mapped();
  next->heard->spend();
  const std::size_t others = for_waits_.size() + uncounted_;
  if (for_waits_.empty()) {
    // The message counts those that were not kept, and that is all that can be heard of them.
    uncounted_ = 0;
    unheard_ = std::make_shared<std::atomic<std::size_t>>();
  }
  held.unlock();
  next->raise(others == 0 ? next->message : concat(next->message, " (", others, " more failed)"));
}

void failure_log::report(serial_number serial) {
  std::unique_lock held(lock_);
  const auto found = for_waits_.extract(serial);
  held.unlock();
  if (found) found.mapped()->raise(found.mapped()->message);
}

std::shared_ptr<const failure> failure_log::first_unheard() const {
  const std::scoped_lock held(lock_);
  const auto found = std::ranges::find_if(
      for_waits_, [](const auto& each) { return !each.second->heard->is_heard(); });
  return found != for_waits_.end() ? found->second : nullptr;
}

void failure_log::note_heard(const std::function<bool(const std::string&)>& is_it) {
  const std::scoped_lock held(lock_);
  for (const auto& [serial, each] : for_waits_) {
    if (!each->heard->is_heard() && is_it(each->message)) return each->heard->hear();
  }
}

std::vector<std::exception_ptr> failure_log::take_unreported() {
  std::unique_lock held(lock_);
  const auto kept = std::exchange(for_waits_, {});
  const auto unheard = std::exchange(unheard_, std::make_shared<std::atomic<std::size_t>>());
  // After a fault every wait throws that, so the program could not have heard of the others.
  if (is_fault_heard_) return {};
  held.unlock();
  std::vector<std::exception_ptr> found;
  const auto add = [&](const auto& raise) {
    try {
      raise();
    } catch (const error&) {
      found.push_back(std::current_exception());
    }
  };
  for (const auto& each : kept) {
    if (!each.second->heard->is_heard()) add([&] { each.second->raise(each.second->message); });
  }
  if (*unheard > 0) add([&] { throw task_error(concat(unheard->load(), " more tasks failed")); });
  add([this] { throw_if_faulted(); });
  return found;
}

void failure_log::set_fault(const std::string& reason) {
  const std::scoped_lock held(lock_);
  if (fault_.empty()) fault_ = reason;
  faulted_.store(true, std::memory_order_release);
}

void failure_log::throw_if_faulted() const {
  if (!faulted()) return;
  const std::scoped_lock held(lock_);
  is_fault_heard_ = true;
  throw device_error("a device has faulted, and this runtime can run nothing more: " + fault_);
}

}  // namespace placid::detail
