// Enters each call in the log that the ranks compare, and makes its messages before its local
// share.
#include "ranks/coordinator.hpp"

#include "api/engine_lifetime.hpp"
#include "base/text.hpp"
#include "call/recorder.hpp"
#include "ranks/exchange.hpp"
#include "ranks/spread_built_ins.hpp"
#include "ranks/spread_indices.hpp"
#include "ranks/spread_task.hpp"
#include "ranks/value_checks.hpp"

namespace placid::detail::across {

namespace {

exec_place_grid devices_of(const rank_table& all) {
  std::vector<exec_place> places;
  for (int rank = 0; rank < all.size(); ++rank) {
    if (all.devices[rank] == 0) places.push_back(place_ranks::with(exec_place::host(), rank));
    for (int device = 0; device < all.devices[rank]; ++device)
      places.push_back(place_ranks::with(exec_place::device(device), rank));
  }
  return exec_place_grid(std::move(places));
}

call_stamp note_plain(messenger& transport, std::string_view call) {
  return transport.note(fingerprint() << call, [&] { return std::string(call); });
}

}  // namespace

coordinator::coordinator(engine& core, own_communicator over, rank_table all)
    : local_front(core),
      core_(core),
      all_(std::move(all)),
      all_devices_(devices_of(all_)),
      transport_(core, std::move(over), false),
      on_finalize_([this] { detail::close(core_); }) {}

std::string coordinator::describe() const {
  return concat(all_.size(), all_.size() == 1 ? " rank" : " ranks", "; rank ", all_.self, " has ",
                core_.machine.describe());
}

coordinator::call_lock coordinator::begin(const char* call, bool may_be_recorded) {
  if (!core_.may_wait())
    throw usage_error(concat(call, " is for every rank at once, so it cannot be inside a task"));
  const call_list* recording = recorder::of(core_);
  if (recording != nullptr && (recording->capture_of || !may_be_recorded))
    require_not_recording(core_, call);
  call_lock held(lock_);
  if (is_closed_) throw usage_error("the runtime has been destroyed, or MPI has been finalized");
  transport_.throw_if_broken();
  return held;
}

std::shared_ptr<array_handle> coordinator::make_array(const array_description& description) {
  const call_lock held = begin("making an array", true);
  const array_shape shape = shape_of(description);
  std::shared_ptr<array_handle> array = local_front::make_array(description);
  array->spread =
      std::make_shared<directory>(++arrays_made_, shape, description.adopted, description.padding);
  array->written_on_any_rank = &array->spread->written();
  note_call(context_, description.adopted ? "the adoption" : "the creation", *array, shape.bounds,
            fingerprint() << shape.element_bytes << shape.order.front());
  return array;
}

void coordinator::submit(const call_view& call, const submit_context& /*context*/) {
  const call_lock held = begin("submitting a task");
  if (call.is_indirect)
    read_indices(context_, spread_call(context_, call, true),
                 [this](const call_stamp& reading, const std::function<void()>& local) {
                   collectively(reading, local);
                 });
  call.is_built_in() ? submit_built_in(context_, call)
                     : submit_task(context_, spread_call(context_, call, false));
}

call_places coordinator::check_for_recording(const call_view& call) {
  const call_lock held = begin("submitting a task", true);
  call.is_built_in() ? check_built_in(context_, call, true)
                     : void(spread_call(context_, call, true));
  return {{place_id::host()}};
}

void coordinator::resize(array_handle& array, index_t length) {
  const call_lock held = begin("resize()");
  local_front::resize(array, length);
  array_shape shape = array.spread->shape();
  shape.bounds = array.bounds();
  array.spread->reshape(shape);
  note_call(context_, "resize()", array, shape.bounds);
}

void coordinator::follow_producer(array_handle& array, stream producer) {
  const call_lock held = begin("after()");
  local_front::follow_producer(array, producer);
  array.spread->note_write(array.bounds(), {});
  note_call(context_, "after()", array, array.bounds());
}

void coordinator::collectively(const call_stamp& call, const std::function<void()>& local,
                               std::span<std::uint64_t> least) {
  std::exception_ptr own;
  remote_error told;
  try {
    local();
  } catch (const error& problem) {
    own = std::current_exception();
    told = remote_error::of(own, problem.what(), all_.self);
    if (dynamic_cast<const usage_error*>(&problem) != nullptr)
      told.type = remote_error::kind::usage;
  } catch (...) {
    own = std::current_exception();
    told = remote_error::of(own, "the wait was interrupted", all_.self);
  }
  const remote_error found = transport_.agree(call, std::move(told), least);
  if (!found) return;
  ++context_.failures;
  // If the error is this rank's own, passed on by another rank, it now counts as reported.
  core_.failures().note_heard([&](const std::string& message) {
    return found.text.ends_with(concat("on rank ", all_.self, ", ", message));
  });
  own ? std::rethrow_exception(own) : found.raise();
}

void coordinator::agree(const std::string& call, std::span<std::uint64_t> least,
                        const std::function<void()>& local) {
  const call_lock held = begin(call.c_str());
  collectively(note_plain(transport_, call), local, least);
}

void coordinator::wait(bool hands_back) {
  const call_lock held = begin("wait()");
  try {
    collectively(note_plain(transport_, hands_back ? "wait()" : "wait(tasks_only)"),
                 [this] { local_front::wait(false); });
  } catch (...) {
    transport_.throw_if_broken();
    if (hands_back) hand_back_all();
    throw;
  }
  if (hands_back) hand_back_all();
}

std::pair<call_stamp, region> coordinator::fetch_for_caller(const char* verb,
                                                            const access_data& access) {
  region cells;
  {
    const session locked(core_);
    step_builder& builder = begin_checks(locked, "acquire", {}, {.is_for_all_ranks = true});
    cells = builder.check_access(access);
    builder.checks.commit();
    context_.directory_of(*access.array);
  }
  if (is_reading(access.mode)) compare_callers_cells(context_, access.array, cells);
  const call_stamp call =
      note_call(context_, verb, *access.array, cells, fingerprint() << access.mode);
  if (is_fetching(access.mode)) {
    gather(context_, access.array, cells, data_place::host(), call,
           is_reading(access.mode) ? transfer_reason::needed : transfer_reason::kept);
  }
  return {call, cells};
}

guard_pointer coordinator::acquire(const access_data& access, std::byte* packed_view,
                                   const stream* order) {
  const call_lock held = begin("acquire()");
  const auto [call, cells] = fetch_for_caller("acquire()", access);
  guard_pointer guard;
  collectively(call, [&] { guard = local_front::acquire(access, packed_view, order); });
  directory& map = *access.array->spread;
  // After a failure, cells that a write() leaves alone may differ from rank to rank.
  const bool is_compared = guard->writes && order == nullptr && !is_empty(cells) &&
                           (access.mode != access_mode::write || context_.failures == 0);
  if (is_compared) fill_unwritten(*guard, map.written().boxes_missing(cells));
  if (guard->writes) map.note_write(cells, {});
  if (is_compared) map.note_callers_cells(cells);
  map.note_sound(cells);
  return guard;
}

void coordinator::read_value(const access_data& scalar, std::span<std::byte> value) {
  const call_lock held = begin("get()");
  collectively(fetch_for_caller("get()", scalar).first,
               [&] { local_front::read_value(scalar, value); });
}

void coordinator::gather_adopted(array_handle& array, transfer_reason reason) {
  if (!array.spread->is_lent) return;
  directory& map = context_.directory_of(array);
  map.is_lent = false;
  context_.lent.erase(map.number());
  if (array.detached) return;
  if (const session locked(core_); array.memory && array.memory->bytes.writes)
    array.changes.note_change();
  if (map.is_scattered()) {
    const call_stamp call = note_call(context_, "the handing back", array, array.bounds());
    // The array may have no owner left. Tasks keep no reference, so an unowned pointer will do.
    const std::shared_ptr<array_handle> unowned(std::shared_ptr<void>(), &array);
    gather(context_, unowned, array.bounds(), data_place::host(), call, reason);
    map.forget_fills();
    // Only a cell's owner knows if it is spoiled, and only a wait can tell that none is.
    if (reason != transfer_reason::wait || context_.failures > 0) map.forget_copies(all_.self);
  }
  // Spoiled cells may differ, so after a failure the caller's changes are taken on trust.
  if (array.memory && array.memory->bytes.writes && reason == transfer_reason::wait &&
      context_.failures == 0)
    map.note_callers_cells(array.bounds());
}

bool coordinator::gather_lent(transfer_reason reason) {
  const auto lent = std::exchange(context_.lent, {});
  for (const auto& [number, each] : lent) {
    if (const std::shared_ptr<array_handle> array = each.lock()) gather_adopted(*array, reason);
  }
  return !lent.empty();
}

void coordinator::hand_back_all() {
  if (!gather_lent(transfer_reason::wait)) return;
  {
    session locked(core_);
    wait_and_hand_back(locked);
  }
  transport_.throw_if_broken();
}

void coordinator::hand_back(array_handle& array) {
  if (!core_.may_wait()) return;
  const call_lock held(lock_);
  // Whatever has become of the other ranks, this one's tasks must let go of the memory.
  if (!is_closed_ && !transport_.is_broken()) gather_adopted(array, transfer_reason::write_back);
  local_front::hand_back(array);
}

void coordinator::detach(array_handle& array, const stream* order) {
  if (!array.was_adopted || array.detached || !array.guards.empty())
    return local_front::detach(array, order);
  const call_lock held = begin("detach()");
  gather_adopted(array, transfer_reason::write_back);
  collectively(note_call(context_, "detach()", array, array.bounds()),
               [&] { local_front::detach(array, order); });
}

bool coordinator::has_parts_elsewhere(const array_handle& array) const {
  return array.spread && array.spread->is_lent && array.spread->is_scattered() &&
         !transport_.is_broken();
}

void coordinator::share_unreported() {
  const std::shared_ptr<const failure> own = core_.failures().first_unheard();
  const remote_error found = transport_.agree(
      note_plain(transport_, "the report of failures"),
      own ? remote_error::of(own->cause, own->message, all_.self) : remote_error{});
  if (found && !own) found.raise();
}

void coordinator::close() noexcept {
  close_ranks();
  local_front::close();
}

void coordinator::close_ranks() {
  const call_lock held(lock_);
  if (std::exchange(is_closed_, true)) return;
  const bool has_heard_of_break = transport_.was_break_thrown();
  std::exception_ptr problem;
  try {
    transport_.agree(note_plain(transport_, "the end of the runtime"));
    // Until the tasks have run, one of them may drop an array.
    finish_tasks(core_);
    gather_lent(transfer_reason::write_back);
    finish_tasks(core_);
    share_unreported();
  } catch (...) {
    problem = std::current_exception();
  }
  finish_tasks(core_);
  // If the ranks have differed, a call on any of them may have reported that.
  if (!transport_.close(has_heard_of_break) && problem)
    note_failure(core_, "the run over all ranks", problem);
  context_.recent_grids.clear();
  on_finalize_.reset();
}

}  // namespace placid::detail::across
