// The calls that wait. Each ends with an agreement, so that all ranks return or all throw.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "ranks/coordinator.hpp"
#include "ranks/spread_actions.hpp"
#include "ranks/value_checks.hpp"

namespace placid::detail::across {

namespace {

stamp note_plain(messenger& mail, std::string_view call) {
  return mail.note(fingerprint() << call, [&] { return std::string(call); });
}

}  // namespace

void coordinator::together(const stamp& call, const std::function<void()>& local) {
  std::exception_ptr own;
  trouble told;
  try {
    local();
  } catch (const error& problem) {
    own = std::current_exception();
    told = trouble::of(own, problem.what(), all_.self);
  } catch (...) {
    own = std::current_exception();
    told = trouble::of(own, "the wait was interrupted", all_.self);
  }
  const trouble found = mail_.agree(call, std::move(told));
  if (!found) return;
  ++context_.failures;
  // This rank's failure may have come back to it only through another.
  core_.failures().note_heard([&](const std::string& message) {
    return found.text.ends_with(concat("on rank ", all_.self, ", ", message));
  });
  own ? std::rethrow_exception(own) : found.raise();
}

void coordinator::wait(bool hands_back) {
  const turn held = begin("wait()");
  try {
    together(note_plain(mail_, hands_back ? "wait()" : "wait(tasks_only)"),
             [this] { core_.wait(false); });
  } catch (...) {
    mail_.throw_if_broken();
    if (hands_back) hand_back_all();
    throw;
  }
  if (hands_back) hand_back_all();
}

std::pair<stamp, region> coordinator::fetch_for_caller(const char* verb,
                                                       const access_data& access) {
  region cells;
  {
    early_checks checks(core_, "acquire", {});
    if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    checks.check_handle(access.array.get());
    cells = checks.check_cells(access, nullptr, &context_.directory_of(*access.array).written());
    checks.commit();
  }
  if (is_reading(access.mode)) compare_callers_cells(context_, access.array, cells);
  const stamp call = note_call(context_, verb, *access.array, cells, fingerprint() << access.mode);
  if (is_fetching(access.mode)) {
    gather(context_, access.array, cells, data_place::host(), call,
           is_reading(access.mode) ? copy_reason::needed : copy_reason::kept);
  }
  return {call, cells};
}

hold_pointer coordinator::acquire(const access_data& access, std::byte* packed_view,
                                  const stream* order) {
  const turn held = begin("acquire()");
  const auto [call, cells] = fetch_for_caller("acquire()", access);
  hold_pointer guard;
  together(call, [&] { guard = core_.acquire(access, packed_view, order); });
  directory& map = *access.array->spread;
  // What a write() skips of spoiled cells may differ from rank to rank.
  const bool is_compared = guard->writes && order == nullptr && !is_empty(cells) &&
                           (access.mode != access_mode::write || context_.failures == 0);
  if (is_compared) level_unwritten(*guard, map.written().boxes_missing(cells));
  if (guard->writes) map.note_write(cells, {});
  if (is_compared) map.note_callers_cells(cells);
  map.update(cells, [](whereabouts& each, const region& /*part*/) { each.is_sound = true; });
  return guard;
}

void coordinator::read_value(const access_data& scalar, std::span<std::byte> value) {
  const turn held = begin("get()");
  together(fetch_for_caller("get()", scalar).first, [&] { core_.read_value(scalar, value); });
}

void coordinator::gather_adopted(array_handle& array, copy_reason reason) {
  if (!array.spread->is_lent) return;
  directory& map = context_.directory_of(array);
  map.is_lent = false;
  context_.lent.erase(map.number());
  if (array.detached) return;
  if (map.is_scattered()) {
    const stamp call = note_call(context_, "the handing back", array, array.bounds());
    // It may have no owner left, and a task keeps none.
    const std::shared_ptr<array_handle> unowned(std::shared_ptr<void>(), &array);
    gather(context_, unowned, array.bounds(), data_place::host(), call, reason);
    // Only a cell's owner knows if it is spoiled, and only a wait can tell that none is.
    if (reason != copy_reason::wait || context_.failures > 0) map.forget_copies(all_.self);
  }
  // Spoiled cells may differ, so after a failure the caller's changes are taken on trust.
  if (array.memory && array.memory->bytes.writes && reason == copy_reason::wait &&
      context_.failures == 0)
    map.note_callers_cells(array.bounds());
}

bool coordinator::gather_lent(copy_reason reason) {
  const auto lent = std::exchange(context_.lent, {});
  for (const auto& [number, each] : lent) {
    if (const std::shared_ptr<array_handle> array = each.lock()) gather_adopted(*array, reason);
  }
  return !lent.empty();
}

void coordinator::hand_back_all() {
  if (!gather_lent(copy_reason::wait)) return;
  core_.hand_back_all();
  mail_.throw_if_broken();
}

void coordinator::hand_back(array_handle& array) {
  if (!core_.may_wait()) return;
  const turn held(lock_);
  // Whatever has become of the other ranks, this one's tasks must let go of the memory.
  if (!is_closed_ && !mail_.is_broken()) gather_adopted(array, copy_reason::write_back);
  core_.hand_back(array);
}

void coordinator::detach(array_handle& array, const stream* order) {
  if (!array.was_adopted || array.detached || !array.holds.empty())
    return core_.detach(array, order);
  const turn held = begin("detach()");
  gather_adopted(array, copy_reason::write_back);
  together(note_call(context_, "detach()", array, array.bounds()),
           [&] { core_.detach(array, order); });
}

bool coordinator::has_parts_elsewhere(const array_handle& array) const {
  return array.spread && array.spread->is_lent && array.spread->is_scattered() &&
         !mail_.is_broken();
}

void coordinator::share_unreported() {
  const std::shared_ptr<const failure> own = core_.failures().first_unheard();
  const trouble found =
      mail_.agree(note_plain(mail_, "the report of failures"),
                  own ? trouble::of(own->cause, own->message, all_.self) : trouble{});
  if (found && !own) found.raise();
}

void coordinator::close() noexcept {
  const turn held(lock_);
  if (std::exchange(is_closed_, true)) return;
  const bool has_heard_of_break = mail_.was_break_thrown();
  std::exception_ptr problem;
  try {
    mail_.agree(note_plain(mail_, "the end of the runtime"));
    // Until the tasks have run, one of them may drop an array.
    core_.finish_tasks();
    gather_lent(copy_reason::write_back);
    core_.finish_tasks();
    share_unreported();
  } catch (...) {
    problem = std::current_exception();
  }
  core_.finish_tasks();
  // If the ranks have differed, a call on any of them may have reported that.
  if (!mail_.close(has_heard_of_break) && problem)
    core_.note_failure("the run over all ranks", problem);
  recent_grids_.clear();
  on_finalize_.reset();
}

}  // namespace placid::detail::across
