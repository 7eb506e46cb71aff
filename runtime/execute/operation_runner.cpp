// Calls bodies, and starts copies and fills.
#include "execute/operation_runner.hpp"

#include <stdexcept>

#include "base/text.hpp"
#include "driver/host_copy.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/bodies/index_checks.hpp"
#include "execute/bodies/poison.hpp"
#include "execute/bodies/simulated_kernels.hpp"
#include "execute/executor.hpp"
#include "execute/host/loop_sharing.hpp"
#include "places/stream_internals.hpp"

namespace placid::detail {

namespace {

bool has_body(const operation& op) {
  return op.kind == operation_kind::task;
}

void destroy_body(operation& op) {
  if (has_body(op)) op.forms->destroy(op.body);
}

void apply_poison(const operation& op, const poison::filler& fill) {
  for (const std::shared_ptr<poison>& each : op.poisons) each->apply(op.owner->failures(), fill);
}

/// For a body that the host runs.
template <class Body>
void run_with_checks(const operation& op, Body body) {
  if (op.has_poison) apply_poison(op, fill_on_host);
  if (!op.has_checks) return body();
  const auto on_this_thread = [&op] { op.forms->host(op.body, op.payload, 0, op.iterations); };
  try {
    op.checks->is_watched() ? op.checks->run_watched(op, on_this_thread) : body();
  } catch (const stray_index&) {  // NOLINT(bugprone-empty-catch): its record tells
  }
  if (!op.checks->is_on_device()) op.checks->verify();
}

}  // namespace

template <class Work>
void operation_runner::attempt(operation& op, Work&& work) {
  if (failures_.faulted() || failures_.skips(op) || op.has_run) [[unlikely]]
    return;
  if (has_body(op) && op.iterations == 0) return;  // an empty loop
  try {
    work();
  } catch (...) {
    failures_.record(op, std::current_exception());
  }
}

void operation_runner::run_work(operation& op) {
  attempt(op, [&] {
    const host_access_scope access(machine_.gpu_driver(),
                                   op.checked ? op.footprints : std::span<const footprint>{});
    if (op.kind == operation_kind::transfer) return transfers_.run(op.payload_as<transfer>());
    if (op.kind == operation_kind::fill) return transfers_.run(op.payload_as<fill_work>());
    run_with_checks(op, [&] {
      op.iterations > 1 ? run_host_loop(op, pool_) : op.forms->host(op.body, op.payload, 0, 1);
    });
  });
}

void operation_runner::run_on_host(operation& op) {
  const body_scope scope(op);
  if (!op.has_run)
    tiler_.may_begin_chain(op) ? tiler_.run(op, [&] { run_work(op); }) : run_work(op);
  destroy_body(op);
}

void operation_runner::skip(operation& op) {
  const body_scope scope(op);
  destroy_body(op);
}

std::size_t operation_runner::run_ahead(std::span<operation* const> operations, std::size_t times,
                                        clock::duration patience) {
  const auto gains = [this](const operation* op) {
    return !op->processor.is_device() && !tiler_.may_begin_chain(*op);
  };
  if (!std::ranges::all_of(operations, gains)) return 0;
  for (std::size_t pass = 0; pass < times; ++pass) {
    const clock::time_point deadline = clock::now() + patience;
    for (std::size_t i = 0; i < operations.size(); ++i) {
      const body_scope scope(*operations[i]);
      run_work(scope.op());
      if (!failures_.faulted() && !failures_.find(scope.op().serial) && scope.op().endings == 0 &&
          clock::now() < deadline)
        continue;
      for (operation* done : operations.first(i + 1)) done->has_run = true;
      return pass;
    }
  }
  return times;
}

void operation_runner::enqueue(operation& op, lane& order, const context_scope& context,
                               graph_spec* into) {
  const body_scope scope(op, &order, into);
  bool body_is_queued = false;
  attempt(op, [&] {
    context.check();
    const bool is_simulated = machine_.simulation().runs_devices_on_host();
    if (op.has_poison && !is_simulated) [[unlikely]]
      enqueue_poison(op, order, into);
    const bool has_records = op.has_checks && op.checks->is_on_device();
    if (has_records)
      op.status = op.checks->attach_on_device(devices_.statuses(op.processor), order.handle());
    if (is_simulated) enqueue_simulated(op, order, true);
    body_is_queued = has_body(op) && machine_.simulation().runs_host_form(*op.forms);
    if (!body_is_queued) enqueue_work(op, order, into);
    if (has_records) {
      op.checks->fetch(devices_.statuses(op.processor), order.handle());
    } else if (op.status != nullptr && into == nullptr) {
      devices_.statuses(op.processor).fetch(*op.status, order.handle());
    }
  });
  if (!body_is_queued) destroy_body(op);
}

void operation_runner::write_launches(operation& op, graph_spec& into) {
  const int gpu = machine_.location_of(op.processor);
  into.begin(op.processor, gpu, op.lanes != lane_class::compute);
  const context_scope context(*machine_.gpu_driver(), gpu);
  enqueue(op, devices_.lanes(op.processor).for_graphs(), context, &into);
  if (into.size() == 0) into.add_nothing();
}

void operation_runner::write_launches_ahead(operation& op, graph_spec& into) {
  lane& order = devices_.lanes(op.processor).for_graphs();
  into.begin(op.processor, order.gpu(), op.lanes != lane_class::compute);
  const body_scope scope(op, &order, &into);
  attempt(op, [&] {
    if (machine_.simulation().runs_devices_on_host()) enqueue_simulated(op, order, false);
    if (!has_body(op) || !machine_.simulation().runs_host_form(*op.forms))
      enqueue_work(op, order, &into);
  });
  if (into.size() == 0) into.add_nothing();
}

void operation_runner::enqueue_poison(const operation& op, lane& order, graph_spec* into) {
  driver& gpu = order.gpu_driver();
  apply_poison(op, [&](const copy_shape& cells, std::span<const std::byte> pattern) {
    into != nullptr ? into->add_strided(cells, pattern)
                    : gpu.check(gpu.fill(order.handle(), cells, pattern), "start a fill");
  });
}

void operation_runner::enqueue_captured(operation& op, lane& order) {
  const body_scope scope(op, &order);
  attempt(op, [&] { enqueue_work(op, order, nullptr); });
}

void operation_runner::enqueue_work(operation& op, lane& order, graph_spec* into) {
  if (op.kind == operation_kind::signal) return;
  if (op.kind == operation_kind::transfer) {
    const auto& work = op.payload_as<transfer>();
    return into != nullptr ? into->add_strided(work.shapes())
                           : transfers_.enqueue(work, order.handle());
  }
  if (op.kind == operation_kind::fill) {
    const auto& work = op.payload_as<fill_work>();
    if (into == nullptr) return transfers_.enqueue(work, order.handle());
    return work.for_each_slice([&](shape_list slice, std::span<const std::byte> pattern) {
      into->add_strided(slice, pattern);
    });
  }
  op.forms->device(op.body, op.payload, stream_internals::make(order.handle(), &order));
}

bool operation_runner::run_host_form(operation& op) {
  const body_scope scope(op);
  attempt(op, [&] {
    if (has_body(op))
      run_with_checks(op, [&] { op.forms->host(op.body, op.payload, 0, op.iterations); });
  });
  return !failures_.faulted() && !failures_.find(op.serial);
}

void operation_runner::check_status(operation& op) {
  const body_scope scope(op);
  if (op.has_checks && op.checks->is_on_device()) {
    op.checks->give_back(devices_.statuses(op.processor));
    if (!failures_.find(op.serial)) attempt(op, [&] { op.checks->verify(); });
    return;
  }
  status_word& word = *op.status;
  if (!failures_.find(op.serial)) {
    attempt(op, [&] {
      const int value = *word.on_host;
      if (value == 0) return;
      throw std::runtime_error(word.explain ? word.explain(value)
                                            : concat("its status is ", value));
    });
  }
  devices_.statuses(op.processor).give_back(word);
}

}  // namespace placid::detail
