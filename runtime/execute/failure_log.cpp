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
constexpr std::size_t most_unreported = 1024;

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
  std::string text =
      concat("task ", op.name.empty() ? concat('#', op.task_number) : in_quotes(op.name), " on ",
             op.processor.name());
  if (op.labels.empty()) return text;
  return concat(text, op.labels_are_written ? ", writing " : ", reading ", list_labels(op), ',');
}

void failure_log::record(serial_number serial, const std::string& what,
                         const std::exception_ptr& cause, std::size_t task_number) {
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
  auto made = std::make_shared<const failure>(failure{message, cause});
  const std::scoped_lock held(lock_);
  spoiled_[serial] = made;
  count_.store(spoiled_.size(), std::memory_order_release);
  if (task_number != 0 && !failed_tasks_.insert(task_number).second) return;
  if (failed_tasks_.size() > most_unreported) failed_tasks_.erase(failed_tasks_.begin());
  unreported_.emplace(serial, std::move(made));
  if (unreported_.size() > most_unreported) {
    unreported_.erase(std::prev(unreported_.end()));
    ++uncounted_;
  }
}

void failure_log::spoil(serial_number serial, failure cause) {
  const std::scoped_lock held(lock_);
  spoiled_[serial] = std::make_shared<const failure>(std::move(cause));
  count_.store(spoiled_.size(), std::memory_order_release);
}

bool failure_log::inherit_from_inputs(const operation& op) {
  const std::scoped_lock held(lock_);
  const auto input = std::ranges::find_if(
      op.inputs, [this](serial_number each) { return spoiled_.contains(each); });
  if (input == op.inputs.end()) return false;
  spoiled_.emplace(op.serial, std::shared_ptr(spoiled_.at(*input)));
  count_.store(spoiled_.size(), std::memory_order_release);
  return true;
}

std::shared_ptr<const failure> failure_log::find(serial_number serial) const {
  if (!any_spoiled()) return nullptr;
  const std::scoped_lock held(lock_);
  const auto found = spoiled_.find(serial);
  return found == spoiled_.end() ? nullptr : found->second;
}

void failure_log::keep_only(const std::unordered_set<serial_number>& named) {
  const std::scoped_lock held(lock_);
  std::erase_if(spoiled_, [&](const auto& entry) { return !named.contains(entry.first); });
  count_.store(spoiled_.size(), std::memory_order_release);
}

bool failure_log::has_news() const {
  const std::scoped_lock held(lock_);
  return faulted() || !unreported_.empty();
}

void failure_log::report_next() {
  std::unique_lock held(lock_);
  if (unreported_.empty()) return;
  const std::shared_ptr<const failure> next = unreported_.extract(unreported_.begin()).mapped();
  const std::size_t others = unreported_.size() + uncounted_;
  if (unreported_.empty()) uncounted_ = 0;
  held.unlock();
  next->raise(others == 0 ? next->message : concat(next->message, " (", others, " more failed)"));
}

void failure_log::report(serial_number serial) {
  std::unique_lock held(lock_);
  const auto found = unreported_.extract(serial);
  held.unlock();
  if (found) found.mapped()->raise(found.mapped()->message);
}

void failure_log::set_fault(const std::string& reason) {
  const std::scoped_lock held(lock_);
  if (fault_.empty()) fault_ = reason;
  faulted_.store(true, std::memory_order_release);
}

void failure_log::throw_if_faulted() const {
  if (!faulted()) return;
  const std::scoped_lock held(lock_);
  throw device_error("a device has faulted, and this runtime can run nothing more: " + fault_);
}

}  // namespace placid::detail
