// The ways of launching a batch: as a graph, as a loop, or node by node.
#include "execute/graphs/graph_launcher.hpp"

#include "base/scope_exit.hpp"
#include "execute/graphs/body_capture.hpp"

namespace placid::detail {

void graph_launcher::begin(held_batch& batch, operation_timer::started& timer) {
  if (timer_ != nullptr && !timer.origin) timer = timer_->start(*batch.order);
}

void graph_launcher::end(held_batch& batch, operation_timer::started timer) {
  if (timer_ != nullptr)
    timer_->stop(*batch.order, std::move(timer), std::move(batch.records), true);
  batch.records.clear();
  batch.order->count_launched(std::exchange(batch.operations, 0));
  batch.work.clear();
}

void graph_launcher::launch_each_node(graph_spec& nodes, lane& main) {
  driver& gpu = *driver_;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const graph_work work = nodes.work_of(i);
    const bool is_elsewhere = work.gpu != main.gpu();
    stream_handle order =
        is_elsewhere ? devices_.lanes(nodes.device_of(i)).staging_stream(true) : main.handle();
    const context_scope scope(gpu, work.gpu);
    bool is_launched = false;
    try {
      failures_.throw_if_faulted();
      if (is_elsewhere) gpu.check(gpu.synchronize(main.handle()), "wait for a stream");
      if (captured_part* part = nodes.captured_at(i)) {
        part->graph.launch(order);
      } else {
        gpu.check(launch_alone(gpu, order, work), "launch replayed work");
      }
      is_launched = true;
      if (is_elsewhere) gpu.check(gpu.synchronize(order), "wait for a stream");
    } catch (const error& problem) {
      failures_.set_fault(problem.what());
      if (!is_launched) gpu.graphs().abandon(main.handle(), work.kernel);
    }
  }
}

bool graph_launcher::launch_now(held_batch& batch, std::size_t repeats) {
  used_gpu_ = batch.order->gpu();
  const context_scope scope(*driver_, *used_gpu_);
  std::size_t launches = 0;
  operation_timer::started timer;
  try {
    if (batch.work.can_nest() && !failures_.faulted()) {
      const graph_cache::found ready = cache_.prepare(batch.work);
      if (ready.is_new) missed_ = true;
      const scope_exit keep([&] { launches > 0 ? cache_.keep(batch.work) : cache_.drop(); });
      begin(batch, timer);
      driver_->check(driver_->graphs().launch_repeatedly(
                         batch.order->handle(), ready.graph.executable(), 1 + repeats, &launches),
                     "launch a graph");
    }
  } catch (const error& problem) {
    if (dynamic_cast<const out_of_memory*>(&problem) != nullptr) cache_.clear();
    if (launches > 0) failures_.set_fault(problem.what());
  }
  if (launches == 0) {
    missed_ = true;
    begin(batch, timer);
    launch_each_node(batch.work, *batch.order);
  }
  end(batch, std::move(timer));
  return launches > 0;
}

bool graph_launcher::launch(held_batch& batch, std::size_t repeats) {
  catch_up();
  return launch_now(batch, repeats);
}

void graph_launcher::launch(kept_graph& graph, lane& order) {
  driver& gpu = *(graph.owner = driver_);
  const context_scope scope(gpu, graph.gpu = order.gpu());
  try {
    failures_.throw_if_faulted();
    if (graph.built) {
      for (const std::size_t each : graph.changed) {
        gpu.check(gpu.graphs().update(graph.built->executable(), graph.nodes[each],
                                      graph.work.work_of(each)),
                  "update a graph");
      }
    } else {
      graph.nodes = add_nodes(gpu, graph.built.emplace(gpu).handle(), graph.work);
    }
    graph.built->launch(order.handle());
  } catch (const error&) {
    graph.built.reset();
    launch_each_node(graph.work, order);
  }
  graph.changed.clear();
  order.count_launched(1);
}

bool graph_launcher::launch_loop(held_batch& batch, const std::uint64_t* goes_on) try {
  catch_up();
  driver& gpu = *driver_;
  const int where = batch.order->gpu();
  const context_scope scope(gpu, where);
  owned_graph outer(gpu);
  add_loop(gpu, outer.handle(), {}, where, batch.work, goes_on, false);
  outer.executable();
  operation_timer::started timer;
  begin(batch, timer);
  outer.launch(batch.order->handle());
  end(batch, std::move(timer));
  return true;
} catch (const error&) {
  return false;  // the host can decide instead
}

void graph_launcher::launch_soon(held_batch& batch) {
  catch_up();
  std::swap(handed_.work, batch.work);
  std::swap(handed_.records, batch.records);
  handed_.order = batch.order;
  handed_.operations = std::exchange(batch.operations, 0);
  is_behind_ = true;
  helper_.wake();
}

void graph_launcher::catch_up() {
  if (!is_behind()) return;
  const std::scoped_lock held(launching_);
  if (!is_behind()) return;
  launch_now(handed_, 0);
  is_behind_ = false;
}

void graph_launcher::stop() {
  catch_up();
  helper_.stop();
  if (!used_gpu_) return;
  const context_scope scope(*driver_, *std::exchange(used_gpu_, std::nullopt));
  cache_.clear();
}

}  // namespace placid::detail
