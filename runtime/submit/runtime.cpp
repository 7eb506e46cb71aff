// The compiled half of the public runtime and logical_data: each call goes to the engine.
#include <placid/error.hpp>
#include <placid/runtime.hpp>

#include "base/text.hpp"
#include "places/green_contexts.hpp"
#include "places/settings.hpp"
#include "submit/engine.hpp"
#include "submit/handle_watch.hpp"

namespace placid {

namespace detail {

namespace {

template <class Handle>
Handle& require_array(Handle* array) {
  if (array == nullptr) throw usage_error("this logical_data is an empty handle");
  return *array;
}

/// Makes a call that a distributor has too, on that if there is one.
template <class Call>
decltype(auto) on_front(engine& core, Call call) {
  return core.ranks() != nullptr ? call(*core.ranks()) : call(core);
}

/// Hands back the adoption that was in a call's way, and any others, until the call goes through.
template <class Call>
[[gnu::cold, gnu::noinline]] decltype(auto) after_settling(engine& core, Call call,
                                                           std::shared_ptr<adoption> first) {
  for (std::vector settled{std::move(first)};;) {
    core.settle(*settled.back());
    try {
      return call();
    } catch (const overlap_conflict& conflict) {
      if (std::ranges::count(settled, conflict.other) > 0) throw usage_error(conflict.what());
      settled.push_back(conflict.other);
    }
  }
}

/// Makes a call that names arrays, once no other adoption of their memory is in its way.
template <class Call>
decltype(auto) in_turn(engine& core, Call call) {
  std::shared_ptr<adoption> in_the_way;
  try {
    return call();
  } catch (const overlap_conflict& conflict) {
    in_the_way = conflict.other;
  }
  return after_settling(core, call, std::move(in_the_way));
}

/// As in_turn(), for a call that the engine and a distributor take alike.
template <class Call>
decltype(auto) in_turn_on_front(engine& core, Call call) {
  return in_turn(core, [&]() -> decltype(auto) { return on_front(core, call); });
}

/// Submits a call that has no body. keep() makes it a kept_action, for a distributor. `direct` is
/// the engine's own way, which copies no access.
template <class Keep, class Direct>
void submit_action(engine& core, Keep keep, Direct direct) {
  in_turn(core, [&] { core.ranks() != nullptr ? core.ranks()->submit(keep()) : direct(core); });
}

/// A loop that is refused half way must not be made again, so the adoptions that overlap its arrays
/// are handed back beforehand.
index_t play_on_front(engine& core, const kept_loop& loop) {
  core.settle_beside(loop);
  return on_front(core, [&](auto& front) { return front.play(loop); });
}

/// `flag` is the array that a repeat_while tests, or null.
std::shared_ptr<const script> record_on_front(engine& core, const std::function<void()>& tasks,
                                              array_handle* flag) {
  handle_watch handles;
  std::shared_ptr<const script> made =
      on_front(core, [&](auto& front) { return front.record(tasks); });
  std::unordered_set<array_handle*> named = made->arrays;
  named.insert(flag);
  const char* call = flag != nullptr ? "repeat_while()" : "record()";
  handles.require_unchanged(named, call);
  handles.require_kept(named, call);
  return made;
}

}  // namespace

void refuse_null_function(const char* what) {
  throw usage_error(concat(what, " is a null function"));
}

region bounds_of(const array_handle* array) {
  const serial_number op = require_array(array).owner->running_operation();
  return op != 0 ? array->lengths.bounds_for(op) : array->bounds();
}

void rename(array_handle* array, std::string_view name) {
  require_array(array).owner->rename(*array, name);
}

std::string name_of(const array_handle* array) {
  return require_array(array).owner->name_of(*array);
}

void detach(array_handle* array, const stream* order) {
  on_front(*require_array(array).owner, [&](auto& front) { front.detach(*array, order); });
}

void follow_producer(array_handle* array, stream order) {
  on_front(*require_array(array).owner, [&](auto& front) { front.follow_producer(*array, order); });
}

void use_plain_memory(array_handle* array) {
  require_array(array).owner->use_plain_memory(*array);
}

void resize(array_handle* array, index_t length) {
  on_front(*require_array(array).owner, [&](auto& front) { front.resize(*array, length); });
}

}  // namespace detail

using action = detail::kept_action::kind;
using detail::engine;
using detail::in_turn_on_front;
using detail::kept_action;
using detail::on_front;

runtime::runtime() : runtime(runtime_options{}) {}

runtime::runtime(const runtime_options& options) : runtime(machine::from_environment(), options) {}

runtime::runtime(const machine& where, const runtime_options& options)
    : runtime(std::make_shared<detail::engine>(detail::topology(where), options)) {
  for (const auto& [place, bytes] : detail::environment_budgets(device_count()))
    set_budget(place, bytes);
}

runtime::runtime(std::shared_ptr<detail::engine> core) : core_(std::move(core)) {}

runtime& runtime::operator=(runtime&& other) noexcept {
  runtime replaced(std::move(other));
  std::swap(core_, replaced.core_);
  return *this;
}

runtime::~runtime() {
  if (core_) core_->close();
}

detail::engine& runtime::core() const {
  if (!core_) throw usage_error("this runtime has been moved from");
  return *core_;
}

std::vector<std::exception_ptr> runtime::close() {
  std::vector<std::exception_ptr> unreported;
  core().close(&unreported);
  return unreported;
}

void runtime::finish_tasks() {
  if (core().may_wait()) core().finish_tasks(true);
}

int runtime::gpu_of(int device) const {
  const detail::topology& where = core().machine();
  return where.simulated() ? -1 : where.location_of(where.resolve(data_place::device(device)));
}

void runtime::with_device_current(int device, const std::function<void()>& call) const {
  core().with_device_current(device, call);
}

int runtime::device_count() const {
  return core().machine().device_count();
}

std::string runtime::describe() const {
  return core().ranks() != nullptr ? core().ranks()->describe() : core().machine().describe();
}

exec_place_grid runtime::all_devices() const {
  if (const detail::distributor* ranks = core().ranks()) return ranks->all_devices();
  std::vector<exec_place> places(std::max(device_count(), 1));
  for (int i = 0; i < device_count(); ++i) places[i] = exec_place::device(i);
  return exec_place_grid(std::move(places));
}

std::vector<green_context> runtime::split_device(int ordinal, int multiprocessors) const {
  return detail::split_device(core().machine(), ordinal, multiprocessors);
}

statistics runtime::stats() const {
  return core().snapshot();
}

double runtime::seconds() const {
  return core().elapsed();
}

std::shared_ptr<detail::array_handle> runtime::make_array(const detail::array_description& array) {
  return on_front(core(), [&](auto& front) { return front.make_array(array); });
}

void runtime::submit(const detail::task_call& call) {
  engine& own = core();
  detail::in_turn(
      own, [&] { own.ranks() != nullptr ? own.ranks()->submit(call, false) : own.submit(call); });
}

void runtime::submit_parts(const detail::task_call& call) {
  engine& own = core();
  detail::in_turn(own, [&] {
    own.ranks() != nullptr ? own.ranks()->submit(call, true) : own.submit_parts(call);
  });
}

void runtime::submit_fill(const detail::access_data& to, std::span<const std::byte> element) {
  detail::submit_action(
      core(),
      [&] {
        return kept_action{action::fill, {to}, {element.begin(), element.end()}};
      },
      [&](engine& own) { own.submit_fill(to, element); });
}

void runtime::submit_copy(const detail::access_data& from, const detail::access_data& to) {
  detail::submit_action(
      core(),
      [&] {
        return kept_action{action::copy, {from, to}};
      },
      [&](engine& own) { own.submit_copy(from, to); });
}

void runtime::submit_prefetch(const detail::access_data& access) {
  in_turn_on_front(core(), [&](auto& front) {
    front.submit(kept_action{action::prefetch, {access}});
  });
}

void runtime::submit_migration(const detail::access_data& all) {
  in_turn_on_front(core(), [&](auto& front) { front.submit(kept_action{action::migrate, {all}}); });
}

void runtime::submit_discard(const detail::access_data& all) {
  on_front(core(), [&](auto& front) { front.submit(kept_action{action::discard, {all}}); });
}

void runtime::set_budget(const data_place& place, std::size_t bytes) {
  core().set_budget(place, bytes);
}

void runtime::trim() {
  core().trim();
}

std::shared_ptr<const detail::script> runtime::write_script(const std::function<void()>& tasks) {
  return detail::record_on_front(core(), tasks, nullptr);
}

index_t runtime::repeat(const detail::loop_flag& flag, index_t most,
                        const std::function<void()>& tasks) {
  const detail::kept_loop loop{detail::record_on_front(core(), tasks, flag.access.array.get()),
                               most, flag};
  return detail::play_on_front(core(), loop);
}

void recording::replay(index_t times) const {
  if (!script_) throw usage_error("this recording is an empty handle");
  detail::play_on_front(*script_->owner, {script_, times});
}

void runtime::wait() {
  on_front(core(), [](auto& front) { front.wait(true); });
}

void runtime::wait(tasks_only_t /*only*/) {
  on_front(core(), [](auto& front) { front.wait(false); });
}

detail::hold_pointer runtime::hold(const detail::access_data& access, std::byte* packed_view,
                                   const stream* order) {
  return in_turn_on_front(core(),
                          [&](auto& front) { return front.acquire(access, packed_view, order); });
}

void runtime::bracket(stream order, const std::function<void()>& tasks) {
  core().run_on(order, tasks);
}

void runtime::release_captured(stream last) {
  core().release_captured(last);
}

void runtime::fence(stream order) {
  core().fence(order);
}

void runtime::read_value(const detail::access_data& scalar, std::span<std::byte> value) {
  in_turn_on_front(core(), [&](auto& front) { front.read_value(scalar, value); });
}

stream data_place::get_data_stream(runtime& owner) const {
  return is_extension() ? get_extension()->get_data_stream(owner) : owner.core().data_stream(*this);
}

}  // namespace placid
