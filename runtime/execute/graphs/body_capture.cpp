// Begins and ends captures.
#include "execute/graphs/body_capture.hpp"

#include <atomic>
#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/executor.hpp"
#include "places/stream_internals.hpp"

namespace placid::detail {

namespace {

std::atomic<std::uint64_t> parts_made{0};

/// The graph has no owner yet, so it is destroyed if this throws.
retained_context context_or_destroy(driver& gpu, int location, graph_handle taken) {
  try {
    return {gpu, location};
  } catch (...) {
    (void)gpu.graphs().destroy(taken);
    throw;
  }
}

}  // namespace

captured_part::captured_part(driver& gpu, int location, graph_handle taken)
    : context(context_or_destroy(gpu, location, taken)),
      graph(gpu, taken),
      number(++parts_made),
      can_nest(gpu.graphs().can_nest(taken)) {
  if (!can_nest) graph.executable();  // while a failure can still be the task's
}

void capture::resume() {
  driver& gpu = order_.gpu_driver();
  gpu.check(gpu.graphs().begin_capture(order_.handle()), "begin a capture");
  is_on_ = true;
}

void capture::suspend() {
  if (!std::exchange(is_on_, false)) return;
  driver& gpu = order_.gpu_driver();
  graph_handle graph{};
  const result code = gpu.graphs().end_capture(order_.handle(), &graph);
  if (is_sticky(code) || code == result::out_of_memory) gpu.check(code, "end a capture");
  if (code != result::success) {
    throw usage_error(concat("its body cannot be captured (", gpu.explain(code), "): in a ",
                             "recording, a stream body may not wait for its stream or query it, ",
                             "and must join the streams that it forks"));
  }
  work_.parts.push_back(std::make_shared<captured_part>(gpu, order_.gpu(), graph));
}

void* capture::local(const void* key, const std::function<void*()>& make, void (*destroy)(void*)) {
  work_.uses_locals = true;
  const auto make_outside = [&] {
    const bool was_on = is_on_;
    suspend();
    const scope_exit go_on([&] {
      (void)order_.gpu_driver().synchronize(order_.handle());
      is_on_ =
          was_on && order_.gpu_driver().graphs().begin_capture(order_.handle()) == result::success;
    });
    return make();
  };
  return order_.local(key, make_outside, destroy);
}

captured_work capture::of(const std::function<void(stream)>& body) {
  operation& op = body_scope::current()->op();
  device_set& devices = op.owner->devices();
  lane& order = devices.lanes(op.processor).for_captures();
  const std::scoped_lock held(order.issuing());
  capture running(order);
  const body_scope scope(op, &order, nullptr, &running);
  running.resume();
  try {
    body(stream_internals::make(order.handle(), &order));
    if (op.status != nullptr) devices.statuses(op.processor).fetch(*op.status, order.handle());
  } catch (...) {
    running.suspend();  // if the capture is broken, that is the cause
    throw;
  }
  if (!running.is_on_) throw device_error("could not resume a capture");
  running.suspend();
  return std::move(running.work_);
}

}  // namespace placid::detail
