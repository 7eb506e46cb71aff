// What a stream body can ask of its stream.
#include <algorithm>
#include <placid/error.hpp>
#include <placid/places.hpp>
#include <placid/stream.hpp>

#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/executor.hpp"
#include "execute/graphs/body_capture.hpp"
#include "places/raw_memory.hpp"

namespace placid {

namespace {

detail::lane& require_runtime(detail::lane* owner, const char* call) {
  if (owner == nullptr)
    throw usage_error(detail::concat(call, " needs a stream that a runtime made"));
  return *owner;
}

}  // namespace

stream::operator CUstream_st*() const {
  if (lane_ != nullptr && lane_->simulated()) {
    throw usage_error(detail::concat(lane_->device().name(), " is simulated and cannot run CUDA ",
                                     "work; give the task a host form with either{...}"));
  }
  if (is_simulated_) throw usage_error("this stream is simulated, and cannot run CUDA work");
  return handle_;
}

exec_place stream::place() const {
  return require_runtime(lane_, "place()").place();
}

void* stream::find_or_make_local(const void* key, const std::function<void*()>& make,
                                 void (*destroy)(void*)) const {
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope != nullptr && scope->capturing() != nullptr && scope->issuing() == lane_)
    return scope->capturing()->local(key, make, destroy);
  return require_runtime(lane_, "local()").local(key, make, destroy);
}

int* stream::status(std::function<std::string(int)> explain) const {
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope == nullptr || lane_ == nullptr || scope->issuing() != lane_) {
    throw usage_error("status() can be called only by the body that was given this stream");
  }
  if (lane_->is_branch()) throw usage_error("status() needs the host, so it cannot be captured");
  detail::operation& op = scope->op();
  if (op.status == nullptr) op.status = &op.owner->devices().statuses(op.processor).take(handle_);
  if (explain) op.status->explain = std::move(explain);
  return op.status->on_device;
}

data_place data_place::current_device() {
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope != nullptr && scope->op().processor.is_device()) {
    return device(scope->op().processor.ordinal());
  }
  const detail::topology& machine = detail::environment_machine();
  if (machine.gpu_driver() == nullptr) return device(0);
  return device(std::max(machine.device_on(machine.gpu_driver()->current_gpu()).ordinal(), 0));
}

}  // namespace placid
