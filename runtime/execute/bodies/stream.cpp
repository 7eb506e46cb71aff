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
#include "places/stream_internals.hpp"

namespace placid {

namespace {

detail::lane& require_runtime(detail::lane* owner, const char* call) {
  if (owner == nullptr)
    throw usage_error(detail::concat(call, " needs a stream that a runtime made"));
  return *owner;
}

}  // namespace

stream::operator CUstream_st*() const {
  detail::lane* const owner = detail::stream_internals::owner(*this);
  if (owner != nullptr && owner->simulated()) {
    throw usage_error(detail::concat(owner->device().name(), " is simulated and cannot run CUDA ",
                                     "work; give the task a host form with either{...}"));
  }
  if (detail::stream_internals::is_simulated(*this))
    throw usage_error("this stream is simulated, and cannot run CUDA work");
  return handle_;
}

exec_place stream::place() const {
  detail::lane* const owner = detail::stream_internals::owner(*this);
  return require_runtime(owner, "place()").place();
}

void* stream::find_or_make_local(const void* key, const std::function<void*()>& make,
                                 void (*destroy)(void*)) const {
  detail::lane* const owner = detail::stream_internals::owner(*this);
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope != nullptr && scope->capturing() != nullptr && scope->issuing() == owner)
    return scope->capturing()->local(key, make, destroy);
  return require_runtime(owner, "local()").local(key, make, destroy);
}

int* stream::status(std::function<std::string(int)> explain) const {
  detail::lane* const owner = detail::stream_internals::owner(*this);
  const detail::body_scope* scope = detail::body_scope::current();
  if (scope == nullptr || owner == nullptr || scope->issuing() != owner) {
    throw usage_error("status() can be called only by the body that was given this stream");
  }
  if (owner->is_branch()) throw usage_error("status() needs the host, so it cannot be captured");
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
