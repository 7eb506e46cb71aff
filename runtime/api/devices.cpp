// The public calls that concern a device itself: its limits, its context and its streams.
#include <placid/runtime.hpp>

#include "base/text.hpp"
#include "engine/session.hpp"
#include "places/green_contexts.hpp"
#include "places/stream_internals.hpp"

namespace placid {

using namespace detail;

std::vector<green_context> runtime::split_device(int ordinal, int multiprocessors) const {
  return detail::split_device(core().machine, ordinal, multiprocessors);
}

void runtime::check_team(const team_shape& shape) const {
  constexpr index_t most_threads = 1024;
  constexpr std::size_t for_reductions = 2 * kib;
  if (shape.threads < 1 || shape.threads > most_threads)
    throw usage_error(
        concat("team_size is ", shape.threads, ", but a team has 1 to ", most_threads, " threads"));
  const topology& where = core().machine;
  for (int device = 0; shape.shared_bytes > 0 && device < where.device_count(); ++device) {
    const int gpu = where.location_of(place_id::device(device));
    const std::size_t most = where.gpu_driver()->info().gpus[gpu].shared_bytes - for_reductions;
    if (shape.shared_bytes > most)
      throw usage_error(concat("a team asks for ", shape.shared_bytes,
                               " bytes of shared memory, but device ", device, " allows ", most));
  }
}

int runtime::gpu_of(int device) const {
  const topology& where = core().machine;
  return where.simulation().runs_devices_on_host()
             ? -1
             : where.location_of(where.resolve(data_place::device(device)));
}

void runtime::with_device_current(int device, const std::function<void()>& call) const {
  const topology& where = core().machine;
  const place_id place = where.resolve(data_place::device(device));
  {
    const session locked(core());
    locked.require_open();
    core().runner.devices().open(place);
  }
  const context_scope scope = where.enter_or_throw(place);
  call();
}

stream data_place::get_data_stream(runtime& owner) const {
  if (is_extension()) return get_extension()->get_data_stream(owner);
  engine& core = owner.core();
  const place_id resolved =
      is_composite() ? core.machine.members_of(*this).front() : core.machine.resolve(*this);
  if (core.machine.device_count() == 0) return {};
  const place_id device = resolved.is_device() ? resolved : place_id::device(0);
  const session locked(core);
  core.runner.devices().open(device);
  lane& order = core.runner.devices().lanes(device).first_of(
      resolved.is_device() ? lane_class::upload : lane_class::download);
  return stream_internals::make(order.handle(), &order);
}

}  // namespace placid
