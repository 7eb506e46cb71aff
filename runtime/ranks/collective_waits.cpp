// The calls that wait. Each ends with an agreement, so that all ranks return or all throw.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "ranks/coordinator.hpp"
#include "ranks/spread_actions.hpp"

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
  own ? std::rethrow_exception(own) : found.raise();
}

void coordinator::wait() {
  const turn held = begin("wait()");
  together(note_plain(mail_, "wait()"), [this] { core_.wait(); });
}

std::pair<stamp, region> coordinator::fetch_for_caller(const char* verb,
                                                       const access_data& access) {
  region cells;
  {
    early_checks checks(core_, "acquire", {});
    if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    checks.check_handle(access.array.get());
    cells = checks.check_cells(access, nullptr, &context_.directory_of(*access.array).written());
  }
  const stamp call = note_call(context_, verb, *access.array, cells, fingerprint() << access.mode);
  if (access.mode != access_mode::write)
    gather(context_, access.array, cells, data_place::host(), call);
  return {call, cells};
}

hold_pointer coordinator::acquire(const access_data& access, std::byte* packed_view,
                                  const stream* order) {
  const turn held = begin("acquire()");
  const auto [call, cells] = fetch_for_caller("acquire()", access);
  hold_pointer guard;
  together(call, [&] { guard = core_.acquire(access, packed_view, order); });
  directory& map = *access.array->spread;
  if (access.mode != access_mode::read) map.note_write(cells, {});
  map.update(cells, [](whereabouts& each, const region& /*part*/) { each.is_sound = true; });
  return guard;
}

void coordinator::read_value(const access_data& scalar, std::span<std::byte> value) {
  const turn held = begin("get()");
  together(fetch_for_caller("get()", scalar).first, [&] { core_.read_value(scalar, value); });
}

stamp coordinator::gather_adopted(const char* verb, array_handle& array) {
  const stamp call = note_call(context_, verb, array, array.bounds());
  // It may have no owner left, and a task keeps none.
  const std::shared_ptr<array_handle> unowned(std::shared_ptr<void>(), &array);
  context_.directory_of(array);
  gather(context_, unowned, array.bounds(), data_place::host(), call);
  return call;
}

void coordinator::detach(array_handle& array, const stream* order) {
  if (!array.was_adopted || array.detached || !array.holds.empty())
    return core_.detach(array, order);
  const turn held = begin("detach()");
  together(gather_adopted("detach()", array), [&] { core_.detach(array, order); });
}

void coordinator::drop(array_handle& adopted) noexcept {
  {
    const std::scoped_lock listing(adopted_lock_);
    if (adopted_.erase(adopted.spread->number()) == 0) return;
  }
  if (adopted.detached || !adopted.spread->is_scattered()) return;
  try {
    const turn held = begin("dropping an adopted array that other ranks have parts of", true);
    gather_adopted("the drop", adopted);
  } catch (...) {
    core_.submit_failure("drop", {}, std::current_exception());
  }
}

void coordinator::close() noexcept {
  const turn held(lock_);
  if (std::exchange(is_closed_, true)) return;
  const auto ignoring_errors = [](const auto& action) {
    try {
      action();
    } catch (...) {  // NOLINT(bugprone-empty-catch): a runtime's end drops them
    }
  };
  stamp end;
  ignoring_errors([&] { end = note_plain(mail_, "the end of the runtime"); });
  ignoring_errors([&] { mail_.agree(end); });
  // Until the tasks have run, one of them may drop an array.
  core_.finish_tasks();
  std::unique_lock listing(adopted_lock_);
  const auto remaining = std::exchange(adopted_, {});
  listing.unlock();
  for (const auto& each : remaining) {
    array_handle& array = *each.second;
    if (!array.detached && array.spread->is_scattered())
      ignoring_errors([&] { gather_adopted("the drop", array); });
  }
  core_.finish_tasks();
  mail_.close();
  recent_grids_.clear();
  on_finalize_.reset();
}

}  // namespace placid::detail::across
