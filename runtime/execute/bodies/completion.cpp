// Ends a host task from outside its body.
#include <placid/completion.hpp>
#include <placid/error.hpp>

#include "execute/bodies/body_scope.hpp"
#include "execute/executor.hpp"

namespace placid {

completion complete_later() {
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope == nullptr || scope->op().processor.is_device() ||
      scope->op().kind != detail::operation_kind::task || scope->op().forms->is_loop())
    throw usage_error("complete_later() is only for the body of a task on the host");
  if (scope->op().endings.load() != 0) throw usage_error("complete_later() was called twice");
  scope->op().endings = 2;
  completion made;
  made.task_ = &scope->op();
  return made;
}

completion::~completion() {
  if (task_ == nullptr) return;
  const detail::body_scope* scope = detail::body_scope::current();
  // If the task's own body is throwing, that exception is the cause to report.
  if (scope == nullptr || &scope->op() != task_ || std::uncaught_exceptions() == 0) {
    task_->owner->failures().record(
        *task_, std::make_exception_ptr(usage_error("its completion was destroyed unused")));
  }
  task_->owner->end_outside(*task_);
}

void completion::finish() {
  if (task_ == nullptr) throw usage_error("this completion is empty, or has been used");
  detail::operation& task = *std::exchange(task_, nullptr);
  task.owner->end_outside(task);
}

void completion::fail(const std::exception_ptr& cause) {
  if (!cause) throw usage_error("a completion was failed with a null exception_ptr");
  if (task_ != nullptr) task_->owner->failures().record(*task_, cause);
  finish();
}

}  // namespace placid
