// Moves each operation on as its predecessors resolve.
#include "execute/executor.hpp"

#include <optional>
#include <queue>

#include "base/per_thread.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/steps/stored_step.hpp"
#include "execute/timing/profiler_range.hpp"

namespace placid::detail {

namespace {

void destroy_bodies(operation& step) {
  const body_scope scope(step);
  run_of(step).bodies.destroy_all();
}

}  // namespace

/// Device operations that this thread has made ready. The outermost batch issues them, most urgent
/// first, when it ends. So a long parked chain needs no recursion, and a task that a stream body
/// submits is issued after that body has let go of its lane.
class executor::issue_batch : immovable {
public:
  issue_batch() {
    if (outermost_ == nullptr) outermost_ = this;
  }

  ~issue_batch() {
    if (outermost_ != this) return;
    while (operation* next = take()) next->owner->issue(*next);
    outermost_ = nullptr;
  }

  static void add(operation& op) {
    issue_batch& batch = *outermost_;
    if (batch.only_ == nullptr && batch.several_ == nullptr) {
      batch.only_ = &op;
      return;
    }
    batch.several_ = &per_thread<queue, issue_batch>();
    if (batch.only_ != nullptr) batch.several_->emplace(*std::exchange(batch.only_, nullptr));
    batch.several_->emplace(op);
  }

private:
  using queue = std::priority_queue<ready_operation>;

  operation* take() {
    if (several_ == nullptr) return std::exchange(only_, nullptr);
    operation* next = several_->top().op;
    several_->pop();
    if (several_->empty()) several_ = nullptr;
    return next;
  }

  static inline thread_local issue_batch* outermost_ = nullptr;

  operation* only_ = nullptr;  // the usual case
  queue* several_ = nullptr;   // the thread's own, while it has any
};

executor::executor(const topology& machine, const runtime_options& options, bool replays,
                   bool is_observed)
    : machine_(machine),
      devices_(machine, failures_),
      timer_(is_observed ? std::make_unique<operation_timer>(machine, devices_) : nullptr),
      is_watched_(is_observed || profiler_range::has_listener()),
      arena_(options.host_threads, options.arena.address()),
      pool_(arena_, &run_on_host),
      runner_(machine, failures_, devices_, pool_),
      // A virtual clock may time an operation, and so hand it to the trace, before its batch runs.
      batcher_(machine, failures_, devices_, replays,
               machine.stated_clock() ? nullptr : timer_.get()),
      sampler_(machine),
      watcher_(failures_, [this] { return poll(nullptr); }),
      launcher_([](operation& step) {
        const issue_batch batch;
        issue_batch::add(step);
      }),
      allowance_(options.arena.address() != nullptr) {}

void executor::start(operation* first) {
  operation* kept = nullptr;
  {
    const issue_batch batch;
    while (first != nullptr) {
      operation& op = *std::exchange(first, first->next_ready);
      const bool runs_here =
          !op.processor.is_device() && kept == nullptr && allowance_.spend_on(op);
      advance(op, runs_here ? &kept : nullptr);
    }
  }
  if (kept != nullptr) [[unlikely]]
    pool_.help([] { return true; }, kept);
}

/// Whether a device's operation is issued only once the host has seen its predecessors finish. On a
/// simulated device, a stream body cannot be skipped once issued, but its inputs can still fail.
inline bool executor::waits_for_devices_to_finish(const operation& op) const {
  if (op.is_paced) return true;
  if (!machine_.simulation().runs_devices_on_host()) return false;
  if (op.kind == operation_kind::step) return true;
  return op.kind == operation_kind::task && !op.forms->portable &&
         (op.round == 0 || machine_.simulation().plans_every_round());
}

/// Moves on an operation whose predecessors are resolved. If `keep` is not null, one host operation
/// may be left there, for the calling thread to run itself.
void executor::advance(operation& op, operation** keep) {
  const bool on_device = op.processor.is_device() && !op.awaits_status;
  if ((!on_device || waits_for_devices_to_finish(op)) && machine_.device_count() > 0) {
    if (const lane_point* point = first_unreached(op)) return watcher_.watch(op, *point);
  }
  if (op.kind >= operation_kind::step && advance_step(op)) [[unlikely]]
    return;
  if (machine_.simulation().skips_bodies() ? op.kind != operation_kind::signal : on_device) {
    issue_batch::add(op);
  } else if (op.awaits_status) {
    runner_.check_status(op);
    resolve(op, nullptr);
  } else if (op.kind == operation_kind::signal) {
    deliver(op);
  } else if (keep != nullptr && *keep == nullptr && pool_.may_skip_queue(op)) {
    *keep = &op;
  } else if (keep != nullptr && *keep != nullptr && ready_operation(**keep) < ready_operation(op)) {
    pool_.push(*std::exchange(*keep, &op));
  } else {
    pool_.push(op);
  }
}

/// Returns false if the step goes the usual way, to this thread's batch or to the host's threads.
bool executor::advance_step(operation& op) {
  if (op.kind == operation_kind::step_end) {
    end_outside(*static_cast<operation*>(op.body));
  } else if (!run_of(op).operations) {
    destroy_bodies(op);
    resolve(op, nullptr);
  } else if (op.processor.is_device() && run_of(op).is_launched_apart) {
    launcher_.add(op);
  } else {
    return false;
  }
  return true;
}

/// The bodies are destroyed after the launch, so that the GPU does not wait for that.
lane_point executor::launch_step(operation& op) {
  stored_step& step = *run_of(op).operations;
  // Otherwise each kernel that is written again would enter the context, and leave it.
  const context_scope context(*machine_.gpu_driver(), machine_.location_of(op.processor));
  const lane_point point = batcher_.launch_step(op, step.graph.prepare(step, op, machine_));
  destroy_bodies(op);
  return point;
}

/// The step is over when this call has returned and its last operation has ended. Returns one of
/// its operations for this thread to run, or null.
operation* executor::start_step_on_host(operation& op) {
  op.endings = 2;
  operation* ready = run_of(op).operations->start_on_host(op);
  destroy_bodies(op);
  operation* kept = nullptr;
  const issue_batch batch;
  while (ready != nullptr) advance(*std::exchange(ready, ready->next_ready), &kept);
  end_outside(op);
  return kept;
}

void executor::deliver(operation& signal) {
  waiter* listener = waiter::take_from(signal);
  auto spoiled_by = failures_.inherit(signal) ? failures_.find(signal.serial) : nullptr;
  if (listener != nullptr && !machine_.simulation().skips_bodies()) listener->copy_wanted();
  resolve(signal, nullptr);
  if (listener != nullptr) listener->signal(std::move(spoiled_by));
}

lane_point executor::enqueue(operation& op) {
  lane& order = op.lanes == lane_class::borrowed ? *op.borrowed_lane
                                                 : devices_.lanes(op.processor).choose(op);
  const std::scoped_lock held(order.issuing());
  const context_scope context = machine_.enter(op.processor);
  for (const edge& each : op.edges) order.wait_for(each.after);
  if (is_watched_ || samples(op)) [[unlikely]] {
    enqueue_watched(op, order, context);
  } else {
    runner_.enqueue(op, order, context);
  }
  return {&order, order.count_issued(op.is_small)};
}

void executor::enqueue_watched(operation& op, lane& order, const context_scope& context) {
  if (op.kind == operation_kind::signal) return runner_.enqueue(op, order, context);
  const profiler_range named(op);
  operation_timer::started traced = traces(op) ? timer_->start(order) : operation_timer::started{};
  cost_sampler::started start = samples(op) ? sampler_.start(order) : cost_sampler::started{};
  runner_.enqueue(op, order, context);
  if (samples(op)) sampler_.stop(op, order, std::move(start));
  if (!traces(op)) return;
  op.seen->bar = batcher_.bar_of(op);
  timer_->stop(order, std::move(traced), {op.seen}, false);
}

lane_point executor::hold(operation& op) {
  // Whatever a body submits is issued after the body returns, so one spec for each thread is
  // enough.
  auto& work = per_thread<graph_spec>();
  runner_.write_launches(op, work);
  const lane_point point = batcher_.hold(op, work);
  work.clear();
  return point;
}

void executor::issue(operation& op) {
  if (machine_.simulation().skips_bodies()) [[unlikely]] {
    operation_runner::skip(op);
    return resolve(op, nullptr);
  }
  op.issued = op.kind == operation_kind::step ? launch_step(op)
              : batcher_.wants(op)            ? hold(op)
                                              : enqueue(op);
  if (op.kind == operation_kind::signal) return deliver(op);
  if (op.status == nullptr) [[likely]]
    return resolve(op, nullptr);
  op.awaits_status = true;
  op.edges.assign(1, {.after = op.issued});
  advance(op, nullptr);
}

void executor::resolve(operation& op, operation** keep) {
  const lane_point issued = op.issued;
  edge* next = op.successors.exchange(operation::closed(), std::memory_order_acq_rel);
  while (next != nullptr) {
    edge& each = *std::exchange(next, next->next);
    operation& successor = *each.successor;
    if (issued.where != nullptr) each.after = issued;
    if (successor.blockers.fetch_sub(1, std::memory_order_acq_rel) == 1) advance(successor, keep);
  }
}

void executor::run_watched(operation& op) {
  const profiler_range named(op);
  const nanoseconds trace_start = traces(op) ? timer_->now() : 0;
  const clock::time_point start = samples(op) ? clock::now() : clock::time_point{};
  runner_.run_on_host(op);
  if (samples(op)) sampler_.add({op, seconds_since(start)});
  if (traces(op)) op.seen->set_span(timer_->since(trace_start));
}

operation* executor::run_on_host(operation& op) {
  executor& self = *op.owner;
  if (op.kind == operation_kind::step) [[unlikely]]
    return self.start_step_on_host(op);
  self.is_watched_ || self.samples(op) ? self.run_watched(op) : self.runner_.run_on_host(op);
  if (op.endings.load(std::memory_order_relaxed) != 0 && --op.endings != 0) return nullptr;
  operation* kept = nullptr;
  const issue_batch batch;
  self.resolve(op, &kept);
  return kept;
}

void executor::end_outside(operation& op) {
  ++ending_outside_;
  if (--op.endings == 0) {
    const issue_batch batch;
    resolve(op, nullptr);
  }
  --ending_outside_;
}

bool executor::poll(operation** keep) {
  if (!watcher_.is_watching()) return false;
  const issue_batch batch;
  return watcher_.collect([](operation& op, operation** kept) { op.owner->advance(op, kept); },
                          keep);
}

/// A caller that `helps` runs the host task that its own polling has made ready. What follows that
/// task is then issued from a core that has the driver in its cache, as in code written by hand.
bool executor::poll_and_help(const std::function<bool()>& done, bool helps) {
  operation* kept = nullptr;
  const bool released = poll(helps ? &kept : nullptr);
  if (!helps || (kept == nullptr && !pool_.has_queued())) return released;
  watcher_.add_pollers(-1);
  const bool helped = pool_.help(done, kept);
  watcher_.add_pollers(1);
  return released || helped;
}

void executor::poll_lanes(bool to_the_end) {
  devices_.for_each_lane([=](lane& each) { to_the_end ? each.poll_all() : each.poll(); });
}

std::shared_ptr<const failure> executor::await(waiter& signal, bool helps,
                                               const std::function<void()>* meanwhile) {
  // The thread polls before it sleeps, which spares a wake-up. It polls longer for a device, since
  // no host task then needs its core, and CUDA's own waits spin without limit.
  constexpr backoff::duration host_patience(200);
  constexpr backoff::duration device_patience(20'000);
  const std::function<bool()> done = [&] { return signal.is_done(); };
  allowance_.renew();
  if (done()) return signal.block();
  std::optional<host_pool::lent_core> lent;
  if (!helps) lent.emplace(pool_);
  constexpr std::chrono::milliseconds between_calls(25);
  const clock::time_point start = clock::now();
  watcher_.add_pollers(1);
  for (backoff pace(device_patience); !done();) {
    if (meanwhile != nullptr && clock::now() - start > between_calls) break;
    if (poll_and_help(done, helps)) {
      pace.reset();
    } else if (pace.waited() < (watcher_.is_watching() ? device_patience : host_patience)) {
      pace.pause();
    } else {
      if (helps) lent.emplace(pool_);
      break;
    }
  }
  watcher_.add_pollers(-1);
  while (meanwhile != nullptr && !signal.block_for(between_calls)) (*meanwhile)();
  return signal.block();
}

void executor::make_progress(bool helps) {
  constexpr std::chrono::microseconds moment(100);
  batcher_.keep_busy();
  if (failures_.faulted()) devices_.for_each_lane([](lane& each) { each.drain(); });
  const clock::time_point end = clock::now() + moment;
  if (helps && pool_.help([end] { return clock::now() >= end; })) return;
  const host_pool::lent_core lent(pool_);
  std::this_thread::sleep_for(moment);
}

void executor::sleep(double seconds) {
  batcher_.keep_busy();
  const host_pool::lent_core lent(pool_);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void executor::stop() {
  for (backoff pace; ending_outside_ > 0;) pace.pause();
  watcher_.stop();
  launcher_.stop();
  pool_.stop();
  batcher_.stop();
  devices_.for_each_lane([](lane& each) { each.close(); });
  sampler_.close();
  if (timer_) timer_->close();
}

void executor::release_devices() {
  runner_.release();
  devices_.release();
}

}  // namespace placid::detail
