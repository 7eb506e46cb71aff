// Frees held work from its caller's stack, and plans it later.
#include "engine/pending_queue.hpp"

#include <algorithm>
#include <memory>

#include "plan/views.hpp"

namespace placid::detail {

namespace {

void make_bodies(work& call) {
  scope_exit undo([&] {
    call.for_each_step_left([](step& each) {
      if (each.held.body != nullptr) each.forms->destroy(std::exchange(each.held.body, nullptr));
    });
  });
  call.for_each_step_left([](step& each) {
    if (each.kind != step::action::run) return;
    const payload_shape shape = payload_of(each);
    std::size_t room = shape.bytes + shape.alignment;
    each.held.memory.resize(room);
    void* start = each.held.memory.data();
    each.held.payload =
        static_cast<std::byte*>(std::align(shape.alignment, shape.bytes, start, room));
    each.make_body(each.held.payload + shape.body_offset);
    each.held.body = each.held.payload + shape.body_offset;
  });
  undo.dismiss();
}

}  // namespace

void pending_queue::own_references(entry& held) {
  work& call = held.call;
  step& first = call.main_steps().front();
  held.name = first.name;
  first.name = held.name;  // even if it has been planned, it names a later failure
  call.for_each_step_left([&](step& each) {
    each.name = held.name;
    if (each.extended != nullptr) each.extended = &held.places.emplace_back(*each.extended);
    if (held.arguments.empty()) held.arguments.assign(each.arguments.begin(), each.arguments.end());
    if (!each.arguments.empty()) each.arguments = held.arguments;
    if (each.kind != step::action::fill && each.kind != step::action::note_fill) return;
    const std::span element = each.element();
    each.source = held.elements.emplace_back(element.begin(), element.end()).data();
  });
  call.own_spaces();
}

void pending_queue::hold(planner& plans, work& call) {
  make_bodies(call);
  entry& held = entries_.emplace_back();
  held.call = std::exchange(call, {});
  held.call.only_step = nullptr;
  own_references(held);
  held.call.for_each_request([&](const request& each) { plans.store().index.announce(each); });
  plans.store().index.end_announcing();
  tasks_ += held.call.counts_as_task ? 1 : 0;
}

void pending_queue::hold(planner& plans, action change, bool counts_as_task) {
  entry& held = entries_.emplace_back();
  held.change = std::move(change);
  held.call.counts_as_task = counts_as_task;
  tasks_ += counts_as_task ? 1 : 0;
  plans.store().index.end_announcing();
}

void pending_queue::plan_first(planner& plans) {
  entry& first = entries_.front();
  stall_ = plans.data().eviction().allowing(
      effort_, [&] { return first.change ? first.change(plans) : plans.plan(first.call); });
  if (stall_) return void(++stalls_);
  first.call.for_each_request([&](const request& each) { plans.store().index.retract(each); });
  plans.store().index.end_retracting();
  tasks_ -= first.call.counts_as_task ? 1 : 0;
  entries_.pop_front();
  ++begin_;
  effort_ = {};
}

std::uint64_t pending_queue::tick() {
  const std::uint64_t overdue = ends_.back() == end() ? end() : ends_.front();
  std::shift_left(ends_.begin(), ends_.end(), 1);
  ends_.back() = end();
  return overdue;
}

}  // namespace placid::detail
