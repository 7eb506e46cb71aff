// Writes calls into a script, after the checks that do not depend on when they run.
#include <algorithm>
#include <map>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/chooser.hpp"
#include "submit/engine.hpp"
#include "submit/group_admission.hpp"
#include "submit/player.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_counted_steps = std::size_t{1} << 30;

/// The function may refer to the caller's variables. It is called only under the engine's lock.
void keep_answers(access_data& access) {
  if (!access.relative || !access.relative->function) return;
  auto rule = std::make_shared<relative_rule>(*access.relative);
  rule->function = [function = access.relative->function,
                    answers = std::map<std::pair<indices, indices>, region>{}](
                       const region& part) mutable {
    const auto known = answers.find({part.lo, part.hi});
    return known != answers.end() ? known->second : answers[{part.lo, part.hi}] = function(part);
  };
  access.relative = std::move(rule);
}

void note_access(script& into, const access_data& access) {
  if (!access.array) return;
  into.arrays.insert(access.array.get());
  if (access.mode != access_mode::read) into.written.insert(access.array.get());
}

void note_processor(script& into, const topology& machine, place_id processor) {
  into.uses_host |= !processor.is_device();
  if (!into.first_device && processor.is_device()) into.first_device = processor;
  into.suits_device_loop &= processor.is_device() && machine.location_of(processor) ==
                                                         machine.location_of(*into.first_device);
}

void note_places(script& into, const topology& machine, const kept_places& found) {
  for (const place_id each : found.processors) note_processor(into, machine, each);
  into.steps += found.processors.size();
  into.chooses |= found.may_vary;
}

}  // namespace

kept_call::kept_call(const task_call& given, bool has_parts, bool runs_once)
    : call(given),
      is_group(has_parts),
      name_(given.name),
      arguments_(given.arguments.begin(), given.arguments.end()) {
  if (call.forms->iteration_cost != nullptr && call.forms->make_part == nullptr)
    throw usage_error("a recorded loop needs a body that can be copied");
  if (call.forms->iteration_cost == nullptr && !has_parts && !call.forms->is_const &&
      call.forms->copy == nullptr && !runs_once) {
    throw usage_error(
        "a recorded task must start afresh in each round, but this body is mutable and cannot "
        "safely be copied; leave out `mutable`, or give the body as a std::function");
  }
  call.name = name_;
  call.arguments = arguments_;
  if (given.split != nullptr) call.split = &split_.emplace(*given.split);
  for (argument& list : arguments_) {
    if (list.count == 0) continue;
    const access_data& first = access_at(list, 0);
    std::span<access_data> kept;
    if (list.finisher != nullptr) {
      const std::shared_ptr<access_data> clone = list.finisher->clone(first);
      kept = {clone.get(), 1};
      accesses_.push_back(clone);
    } else {
      const auto clones = std::make_shared<std::vector<access_data>>(&first, &first + list.count);
      kept = *clones;
      accesses_.push_back(clones);
    }
    for (access_data& each : kept) {
      keep_answers(each);
      const bool follows_array = each.whole || (each.relative && !each.relative->function);
      if (follows_array && each.array && call.rank > 0 && !is_empty(call.range) &&
          contains(each.array->bounds(), call.range))
        covering_.push_back(each.array.get());
    }
    list.first = reinterpret_cast<const std::byte*>(kept.data());
  }
}

void script::add(std::list<item>& made) {
  if (const auto* kept = std::get_if<kept_call>(&made.front())) {
    for (const argument& list : kept->call.arguments) {
      for (std::size_t i = 0; i < list.count; ++i) note_access(*this, access_at(list, i));
    }
  } else if (const auto* loop = std::get_if<kept_loop>(&made.front())) {
    if (loop->flag) note_access(*this, loop->flag->access);
    arrays.insert(loop->body->arrays.begin(), loop->body->arrays.end());
    written.insert(loop->body->written.begin(), loop->body->written.end());
  } else {
    for (const access_data& each : std::get<kept_action>(made.front()).accesses)
      note_access(*this, each);
  }
  sections.push_back(section::current());
  items.splice(items.end(), made);
}

void kept_call::take_body() {
  body = std::make_shared<frozen_body>(call);
  call.body = nullptr;
}

void kept_call::require_covered() const {
  for (const array_handle* array : covering_) {
    if (array->state->shape.rank != call.rank || contains(array->bounds(), call.range)) continue;
    throw usage_error(concat("loop ", name_.empty() ? "" : in_quotes(name_) + ' ',
                             "was recorded over ", to_string(call.range, call.rank),
                             ", but has since been left with ",
                             name_cells(*array->state, array->bounds())));
  }
}

void engine::require_not_recording(const char* call, const array_handle* array) {
  const script* open = recorder::of(*this);
  if (open == nullptr) return;
  const session locked(*this);
  const bool is_ours = array != nullptr && array->owner.get() == this;
  throw usage_error(concat(
      call, is_ours ? " of " + array->state->name.text() : "",
      open->capture_of ? " cannot be part of run_on() while its stream is being captured"
                       : " cannot be part of a recording, whose tasks have not run; call it before "
                         "record() or after replay()"));
}

void engine::admit_call(const task_call& call, bool is_group,
                        const std::function<void(place_id)>& at_each) {
  if (!is_group) return at_each(admission_.admit_task(call).processor);
  admitted_group group;
  group_admission(admission_, splitter_, call, group).admit();
  for (const step& each : group.parts) at_each(each.task.processor);
}

place_id engine::admit_action(const kept_action& action) {
  const access_data& first = action.accesses.front();
  switch (action.type) {
    case kept_action::kind::fill:
      return admission_.admit_fill(first).processor;
    case kept_action::kind::copy:
      return admission_.admit_copy(first, action.accesses.back()).processor;
    case kept_action::kind::prefetch:
      return admission_.admit_prefetch(first).processor;
    case kept_action::kind::migrate:
      return admission_.admit_migration(first).processor;
    case kept_action::kind::discard:
      admission_.admit_change("discard", first.array.get());
  }
  return place_id::host();
}

kept_places engine::admit_kept(const kept_call& kept) {
  kept_places found;
  const auto note = [&](place_id each) { found.processors.push_back(each); };
  if (kept.call.is_automatic) {
    const exec_place place = chooser_->any_place(kept.call, kept.is_group, found.may_vary);
    admit_call(placed(kept.call, place), kept.is_group, note);
  } else {
    admit_call(kept.call, kept.is_group, note);
  }
  return found;
}

kept_places engine::admit_kept(const kept_action& kept) {
  if (!is_automatic(kept)) return {{admit_action(kept)}};
  kept_places found;
  found.processors = {admit_action(placed(kept, chooser_->any_place(kept, found.may_vary)))};
  return found;
}

void engine::keep(script& into, const task_call& call, bool is_group) {
  std::list<script::item> added;  // outlives the session, because dropping arrays takes the lock
  auto& kept = std::get<kept_call>(added.emplace_back(std::in_place_type<kept_call>, call, is_group,
                                                      into.capture_of.has_value()));
  kept_places found;
  {
    const session locked(*this);
    open_planner();
    const admission::timeless checks(admission_);
    found = admit_kept(kept);
    kept.take_body();
  }
  note_places(into, machine_, found);
  into.add(added);
}

void engine::keep(script& into, const kept_action& action) {
  {
    const session locked(*this);
    open_planner();
    const admission::timeless checks(admission_);
    note_places(into, machine_, admit_kept(action));
  }
  into.discards |= action.type == kept_action::kind::discard;
  into.add(action);
}

void engine::keep(script& into, const kept_loop& loop) {
  const script& inner = *loop.body;
  if (loop.flag) {
    const session locked(*this);
    open_planner();
    const admission::timeless checks(admission_);
    admission_.admit_acquire(loop.flag->access, nullptr);
  }
  into.uses_host |= inner.uses_host;
  into.discards |= inner.discards;
  into.chooses |= inner.chooses;
  into.waits |= inner.waits || loop.flag;
  if (inner.first_device) note_processor(into, machine_, *inner.first_device);
  into.suits_device_loop &= inner.suits_device_loop && !loop.flag;
  const std::size_t rounds = std::min<std::size_t>(loop.rounds, most_counted_steps);
  into.steps =
      std::min(into.steps + inner.steps * rounds + (loop.flag ? 1 : 0), most_counted_steps);
  into.add(loop);
}

void engine::submit(const kept_action& kept) {
  const access_data& first = kept.accesses.front();
  switch (kept.type) {
    case kept_action::kind::fill:
      return submit_fill(first, kept.element);
    case kept_action::kind::copy:
      return submit_copy(first, kept.accesses.back());
    case kept_action::kind::prefetch:
      return prefetch(first);
    case kept_action::kind::migrate:
      return migrate(first);
    case kept_action::kind::discard:
      return discard(first);
  }
}

void kept_loop::check() const {
  if (rounds < 0) {
    throw usage_error(concat(flag ? "repeat_while()" : "replay()", " was given ", rounds,
                             " rounds, which is negative"));
  }
  if (flag && body->owner->machine().skips_bodies())
    throw usage_error(
        "repeat_while() needs its flag, but this machine skips bodies; use replay(n)");
}

index_t engine::play(const kept_loop& loop) {
  loop.check();
  if (script* into = recorder::of(*this)) {
    if (loop.rounds > 0) keep(*into, loop);
    return 0;
  }
  if (loop.flag) return player(*this, *loop.body).repeat_while(*loop.flag, loop.rounds);
  player(*this, *loop.body).replay(loop.rounds);
  return loop.rounds;
}

void engine::uncount_task() {
  const session locked(*this);
  --unplanned_tasks_;
}

std::shared_ptr<const script> engine::record(const std::function<void()>& tasks,
                                             std::optional<stream_handle> capture_of) {
  auto made = std::make_shared<script>(script{shared_from_this(), capture_of});
  const recorder writing(*made);
  tasks();
  return made;
}

}  // namespace placid::detail
