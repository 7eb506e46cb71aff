// The calls that choose between ways of doing their work.
#include "api/local_front.hpp"

#include "call/recorder.hpp"

namespace placid::detail {

exec_place_grid local_front::all_devices() const {
  const int devices = core_.machine.device_count();
  std::vector<exec_place> places(std::max(devices, 1));
  for (int i = 0; i < devices; ++i) places[i] = exec_place::device(i);
  return exec_place_grid(std::move(places));
}

call_places local_front::check_for_recording(const call_view& call) {
  session locked(core_);
  return check_call(locked, call, {.is_timeless = true});
}

void local_front::run_on(stream order, const std::function<void()>& tasks) {
  const caller_stream found = find_stream(core_.machine, order);
  const call_list* outer = recorder::of(core_);
  if (outer != nullptr && outer->capture_of == found.given && found.is_capturing) return tasks();
  require_not_recording(core_, "run_on()");
  core_.require_may_wait("run_on()");
  found.is_capturing ? captures_.capture(found, tasks) : run_between(core_, found, tasks);
}

void local_front::release_captured(stream last) {
  require_not_recording(core_, "release_captured()");
  core_.require_may_wait("release_captured()");
  if (wait_for_stream(core_, last, "release_captured()")) captures_.release();
}

}  // namespace placid::detail
