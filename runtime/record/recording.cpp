// Keeps the summary of a call_list up to date as calls and nested recordings are added.
#include "record/recording.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "record/recording_runner.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_counted_steps = std::size_t{1} << 30;

void note_access(call_list& into, const access_data& access) {
  if (!access.array) return;
  into.arrays.insert(access.array.get());
  if (access.mode != access_mode::read) into.written.insert(access.array.get());
  if (!access.relative || !access.relative->through) return;
  for (const index_array& each :
       {access.relative->through->indices, access.relative->through->starts}) {
    if (!each.array) continue;
    into.arrays.insert(each.array.get());
    into.indices.insert(each.array.get());
  }
}

void note_processor(call_list& into, place_id processor) {
  const topology& machine = into.owner->machine;
  into.uses_host |= !processor.is_device();
  if (!into.first_device && processor.is_device()) into.first_device = processor;
  into.suits_device_loop &= processor.is_device() && machine.location_of(processor) ==
                                                         machine.location_of(*into.first_device);
}

void record_nested(call_list& into, const repeated_calls& loop) {
  const call_list& inner = *loop.body;
  if (loop.flag) {
    const session locked(*into.owner);
    locked.require_open();
    locked->calls.lower_acquire(loop.flag->access, nullptr, {.is_timeless = true});
    note_access(into, loop.flag->access);
  }
  into.arrays.insert(inner.arrays.begin(), inner.arrays.end());
  into.written.insert(inner.written.begin(), inner.written.end());
  into.indices.insert(inner.indices.begin(), inner.indices.end());
  into.uses_host |= inner.uses_host;
  into.discards |= inner.discards;
  into.chooses |= inner.chooses;
  into.suits_steps &= inner.suits_steps && !loop.flag;
  into.waits |= inner.waits || loop.flag;
  if (inner.first_device) note_processor(into, *inner.first_device);
  into.suits_device_loop &= inner.suits_device_loop;
  const std::size_t rounds = std::min<std::size_t>(loop.rounds, most_counted_steps);
  into.steps =
      std::min(into.steps + inner.steps * rounds + (loop.flag ? 1 : 0), most_counted_steps);
  into.items.push_back({nullptr, std::make_unique<repeated_calls>(loop)});
}

}  // namespace

void record_call(call_list& into, const call_view& call) {
  if (call.is_indirect && into.capture_of)
    refuse_capture("via() and segments() cannot be captured");
  // It outlives the session, because dropping arrays takes the lock.
  auto kept = std::make_unique<owned_call>(call, into.capture_of.has_value());
  const call_places found = into.owner->entry->check_for_recording(kept->view());
  {
    const session locked(*into.owner);
    kept->take_body();
  }
  for (const place_id each : found.processors) note_processor(into, each);
  call.for_each_access([&](const access_data& each) { note_access(into, each); });
  into.steps += found.processors.size();
  into.chooses |= found.may_vary;
  into.suits_steps &= suits_steps(call) && !call.is_automatic;
  into.discards |= call.kind == call_kind::discard;
  into.items.push_back({std::move(kept)});
}

std::shared_ptr<const call_list> record(engine& core, const std::function<void()>& tasks,
                                        std::optional<stream_handle> capture_of) {
  auto made = std::make_shared<call_list>(call_list{core.shared_from_this(), capture_of});
  const recorder writing(*made);
  tasks();
  return made;
}

index_t play(engine& core, const repeated_calls& loop) {
  if (loop.rounds < 0) {
    throw usage_error(concat(loop.flag ? "repeat_while()" : "replay()", " was given ", loop.rounds,
                             " rounds, which is negative"));
  }
  if (loop.flag && core.machine.simulation().skips_bodies())
    throw usage_error(
        "repeat_while() needs its flag, but this machine skips bodies; use replay(n)");
  if (call_list* into = recorder::of(core)) {
    if (loop.rounds > 0) record_nested(*into, loop);
    return 0;
  }
  return recording_runner(*loop.body).run(loop);
}

}  // namespace placid::detail
