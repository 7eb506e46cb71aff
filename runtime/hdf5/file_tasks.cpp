// Each goes through the runtime's front, so every rank makes it alike.
#include "hdf5/file_tasks.hpp"

#include "api/runtime_core.hpp"
#include "bindings/untyped.hpp"
#include "call/call_kinds.hpp"
#include "caller/waits.hpp"
#include "hdf5/windows.hpp"
#include "places/place_ranks.hpp"
#include "submit/flow_control.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

struct host_body {
  int rank;
  std::size_t element_bytes;
  std::function<void(const layout&)> run;
};

constexpr task_forms host_body_forms = [] {
  task_forms made = storage_forms<host_body>();
  made.host = [](void* stored, const std::byte* views, index_t /*begin*/, index_t /*end*/) {
    const auto& body = *static_cast<host_body*>(stored);
    body.run(layout_of_view(views, body.rank, body.element_bytes));
  };
  made.checks = index_checking::never;
  return made;
}();

}  // namespace

engine& engine_for(runtime& rt, const char* call) {
  engine& core = runtime_core::of(rt);
  require_not_recording(core, call);
  core.require_may_wait(call);
  return core;
}

void check_use(engine& core, const named_array& array, access_mode mode) {
  if (is_writing(mode) && array.is_const)
    throw usage_error("the array was adopted from const memory");
  session locked(core);
  catch_up(locked);  // so that the copies which follow find the cells where they will be
  try {
    begin_checks(locked, "the call", {}, {.is_for_all_ranks = core.entry->has_ranks()})
        .check_access(with_mode(array.cells, mode));
  } catch (const overlap_conflict&) {  // NOLINT(bugprone-empty-catch): a real call settles that
  }
}

std::size_t room_for_windows(engine& core) {
  const session locked(core, session::within_step);
  return std::min(locked->calls.builder.budgets.budget_at(place_id::host()),
                  core.machine.pinnable() / 2);
}

std::size_t window_bytes_for(engine& core) {
  return std::clamp(room_for_windows(core) / 4, 4 * kib, most_window_bytes);
}

exec_place host_of(const engine& core, int rank) {
  return place_ranks::with(exec_place::host(), core.entry->has_ranks() ? rank : every_rank);
}

access_data make_buffer(engine& core, const named_array& array, const region& window) {
  const auto made = core.entry->make_array({.element_bytes = array.elements.bytes,
                                            .rank = array.rank,
                                            .bounds = moved(window, window.lo, -1)});
  rename(made.get(), "window of " + array.name);
  made->avoids_steps = true;  // no other thread knows of it yet
  return placed_at(access_data(made, access_mode::overwrite), data_place::host());
}

void submit_copy(runtime& rt, const access_data& from, const access_data& to) {
  const access_data read = with_mode(from, access_mode::read);
  runtime_core::submit(rt, built_in_call(call_kind::copy, read, &to).view());
}

void submit_host_task(runtime& rt, const exec_place& place, std::string_view name,
                      const named_array& array, std::initializer_list<access_data> accesses,
                      std::function<void(const layout&)> body) {
  const argument all{accesses.begin(), accesses.size(), false, nullptr};
  host_body stored{array.rank, array.elements.bytes, std::move(body)};
  runtime_core::submit(rt, {.priority = file_priority,
                            .place = place,
                            .name = name,
                            .arguments = {&all, 1},
                            .forms = &host_body_forms,
                            .body = &stored});
}

}  // namespace placid::detail
