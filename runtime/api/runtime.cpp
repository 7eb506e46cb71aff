// The compiled half of the public runtime. Each call is routed to a recording, or to the engine's
// front.
#include <placid/runtime.hpp>

#include "api/engine_lifetime.hpp"
#include "api/handle_watch.hpp"
#include "api/runtime_core.hpp"
#include "call/call_kinds.hpp"
#include "caller/caller_streams.hpp"
#include "caller/hand_back.hpp"
#include "caller/waits.hpp"
#include "places/settings.hpp"
#include "record/recording.hpp"
#include "submit/flow_control.hpp"
#include "submit/steps.hpp"

namespace placid {

using namespace detail;

namespace {

/// Hands back the adoption that was in a call's way, and any others, until the call goes through.
template <class Call>
[[gnu::cold, gnu::noinline]] decltype(auto) retry_after_conflict(engine& core, Call call,
                                                                 std::shared_ptr<adoption> first) {
  for (std::vector handed_back{std::move(first)};;) {
    hand_back_overlap(core, *handed_back.back());
    try {
      return call();
    } catch (const overlap_conflict& conflict) {
      if (std::ranges::count(handed_back, conflict.other) > 0) throw usage_error(conflict.what());
      handed_back.push_back(conflict.other);
    }
  }
}

/// Makes a call that names arrays. If it is refused because another adoption of their memory is
/// lent, that is handed back, and the call is made again.
template <class Call>
decltype(auto) resolving_overlaps(engine& core, Call call) {
  std::shared_ptr<adoption> in_the_way;
  try {
    return call();
  } catch (const overlap_conflict& conflict) {
    in_the_way = conflict.other;
  }
  return retry_after_conflict(core, call, std::move(in_the_way));
}

/// A loop that is refused half way must not be made again, so the adoptions that overlap its arrays
/// are handed back beforehand.
index_t play_resolving_overlaps(engine& core, const repeated_calls& loop) {
  hand_back_overlaps_of(core, loop);
  return play(core, loop);
}

/// `flag` is the array that a repeat_while tests, or null.
std::shared_ptr<const call_list> record_watching_handles(engine& core,
                                                         const std::function<void()>& tasks,
                                                         array_handle* flag) {
  handle_watch handles;
  std::shared_ptr<const call_list> made = record(core, tasks);
  std::unordered_set<array_handle*> named = made->arrays;
  named.insert(flag);
  const char* call = flag != nullptr ? "repeat_while()" : "record()";
  handles.require_unchanged(named, call);
  handles.require_kept(named, call);
  return made;
}

}  // namespace

void detail::require_may_wait(const runtime& owner, const char* call) {
  require_not_recording(runtime_core::of(owner), call);
  runtime_core::of(owner).require_may_wait(call);
}

runtime::runtime() : runtime(runtime_options{}) {}

runtime::runtime(const runtime_options& options) : runtime(machine::from_environment(), options) {}

runtime::runtime(const machine& where, const runtime_options& options)
    : runtime(make_engine(topology::tried(where), options)) {
  for (const auto& [place, bytes] : environment_budgets(device_count())) set_budget(place, bytes);
}

runtime::runtime(std::shared_ptr<engine> core) : core_(std::move(core)) {}

runtime& runtime::operator=(runtime&& other) noexcept {
  runtime replaced(std::move(other));
  std::swap(core_, replaced.core_);
  return *this;
}

runtime::~runtime() {
  if (core_) detail::close(*core_);
}

engine& runtime::core() const {
  if (!core_) throw usage_error("this runtime has been moved from");
  return *core_;
}

void runtime::submit(const call_view& call) {
  engine& own = core();
  if (call_list* open = recorder::of(own)) return record_call(*open, call);
  resolving_overlaps(own, [&] { own.entry->submit(call, from_user); });
}

void runtime::submit_built_in(call_kind kind, const access_data& first, const access_data* target,
                              std::span<const std::byte> element) {
  submit(built_in_call(kind, first, target, element).view());
}

std::shared_ptr<const call_list> runtime::record_calls(const std::function<void()>& tasks) {
  return record_watching_handles(core(), tasks, nullptr);
}

index_t runtime::repeat(const loop_flag& flag, index_t most, const std::function<void()>& tasks) {
  return play_resolving_overlaps(
      core(), {record_watching_handles(core(), tasks, flag.access.array.get()), most, flag});
}

void recording::replay(index_t times) const {
  if (!calls_) throw usage_error("this recording is an empty handle");
  play_resolving_overlaps(*calls_->owner, {calls_, times});
}

std::shared_ptr<array_handle> runtime::make_array(const array_description& array) {
  return core().entry->make_array(array);
}

void runtime::wait() {
  core().entry->wait(true);
}

void runtime::wait(tasks_only_t /*only*/) {
  core().entry->wait(false);
}

void runtime::finish_tasks() {
  if (core().may_wait()) detail::finish_tasks(core(), true);
}

std::vector<std::exception_ptr> runtime::close() {
  std::vector<std::exception_ptr> unreported;
  detail::close(core(), &unreported);
  return unreported;
}

guard_pointer runtime::acquire_cells(const access_data& access, std::byte* packed_view,
                                     const stream* order) {
  return resolving_overlaps(core(),
                            [&] { return core().entry->acquire(access, packed_view, order); });
}

void runtime::read_value(const access_data& scalar, std::span<std::byte> value) {
  resolving_overlaps(core(), [&] { core().entry->read_value(scalar, value); });
}

void runtime::run_tasks_on(stream order, const std::function<void()>& tasks) {
  core().entry->run_on(order, tasks);
}

void runtime::release_captured(stream last) {
  core().entry->release_captured(last);
}

void runtime::fence(stream order) {
  detail::fence(core(), order);
}

void runtime::set_budget(const data_place& place, std::size_t bytes) {
  session locked(core());
  locked.require_open();
  ++locked->epoch;
  release_spare_arrays(locked);
  for (const auto& [where, extension] : locked->calls.builder.budgets.set_budget(place, bytes)) {
    in_order(locked, [bytes, at = where, space = extension](planner& plans) {
      try {
        place_memory& memory =
            plans.store().accounts.at(at, space.is_extension() ? &space : nullptr);
        return plans.data().eviction().set_budget(memory, bytes);
      } catch (const error&) {
        plans.record_failure("eviction for the budget of " + at.name());
        return deferral();
      }
    });
  }
  if (catch_up(locked).store().accounts.reclaim()) core().timer.wake();
}

void runtime::trim() {
  session locked(core());
  locked->steps.plans.clear();
  release_spare_arrays(locked);
  in_order(locked, [&timer = core().timer](planner& plans) {
    plans.store().sweep_lists();
    plans.store().accounts.trim(false);
    if (plans.store().accounts.reclaim()) timer.wake();
  });
  plan_pending(locked, locked->pending.end(), false);
  // With nothing queued, freeing managed memory holds up no work of ours.
  planner& plans = locked.open_planner();
  plans.graph().reclaim();
  if (plans.graph().backlog() == 0 && locked.may_wait()) plans.store().accounts.trim(true);
}

statistics runtime::stats() const {
  (void)session(core());  // so that calls which were held back have been issued
  session locked(core());
  if (!users_policy::is_asking()) {
    release_spare_arrays(locked);
    plan_pending(locked, locked->pending.end(), false);
    locked.open_planner().store().sweep_lists();
  }
  return statistics_of(locked);
}

double runtime::seconds() const {
  return session(core(), session::within_step)->time->now();
}

int runtime::device_count() const {
  return core().machine.device_count();
}

std::string runtime::describe() const {
  return core().entry->describe();
}

exec_place_grid runtime::all_devices() const {
  return core().entry->all_devices();
}

}  // namespace placid
