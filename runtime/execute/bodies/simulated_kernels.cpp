// Wraps operations as kernel_launch values for the simulated driver.
#include "execute/bodies/simulated_kernels.hpp"

#include <cstring>

#include "execute/bodies/launching.hpp"
#include "execute/executor.hpp"
#include "places/stream_internals.hpp"

namespace placid::detail {

void enqueue_simulated(operation& op, lane& order, bool is_last_use) {
  kernel_launch kernel{.context = &op, .footprints = op.footprints};
  if (op.kind != operation_kind::task || op.forms->portable) {
    kernel.host_form = [](void* context) {
      auto& own = *static_cast<operation*>(context);
      return own.owner->work().run_host_form(own);
    };
  }
  if (kernel.host_form != nullptr && is_last_use) {
    kernel.release = [](void* context) {
      operation_runner::skip(*static_cast<operation*>(context));
    };
  }
  launch_or_add_to_spec(stream_internals::make(order.handle(), &order), kernel, "launch a kernel");
}

captured_host_form::captured_host_form(operation& op, lane& order)
    : forms_(*op.forms),
      failures_(op.owner->failures()),
      body_(forms_, [&](void* to) { forms_.move(to, op.body); }),
      views_((static_cast<std::byte*>(op.body) - op.payload) / sizeof(index_t)),
      footprints_(op.footprints),
      iterations_(op.iterations) {
  if (!views_.empty()) std::memcpy(views_.data(), op.payload, views_.size() * sizeof(index_t));
  driver& gpu = order.gpu_driver();
  gpu.check(
      gpu.launch(order.handle(), {.host_form = &run, .context = this, .footprints = footprints_}),
      "launch a kernel");
}

bool captured_host_form::run(void* self) {
  auto& task = *static_cast<captured_host_form*>(self);
  try {
    task.forms_.host(task.body_.get(), reinterpret_cast<const std::byte*>(task.views_.data()), 0,
                     task.iterations_);
    return true;
  } catch (...) {
    task.failures_.set_fault("a body threw in a captured graph");
    return false;
  }
}

}  // namespace placid::detail
