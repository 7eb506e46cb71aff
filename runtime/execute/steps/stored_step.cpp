// Copies planned operations, and makes the copies ready for each run.
#include "execute/steps/stored_step.hpp"

#include <cstring>
#include <placid/detail/task_forms.hpp>

#include "execute/bodies/index_checks.hpp"
#include "execute/bodies/poison.hpp"
#include "execute/executor.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// The views stay as they are, and room is left for the body.
void copy_payload(const operation& from, operation& to) {
  if (from.kind == operation_kind::transfer) {
    const auto& work = from.payload_as<transfer>();
    return write_payload(to, work, work.shapes());
  }
  if (from.kind == operation_kind::fill) {
    const auto& work = from.payload_as<fill_work>();
    return write_payload(to, work, work.shapes(), work.value());
  }
  const auto views = static_cast<std::size_t>(static_cast<std::byte*>(from.body) - from.payload);
  to.reserve_payload(views + from.forms->bytes, std::max(from.forms->alignment, alignof(index_t)));
  std::memcpy(to.payload, from.payload, views);
  to.body = to.payload + views;
  if (!from.has_checks) return;
  to.has_checks = true;
  to.checks = std::make_shared<index_checks>(*from.checks);
  to.checks->move_payload(from.payload, to.payload);
}

/// It also makes room for this many edges, which must not move.
void forget_last_run(operation& op, std::size_t edges) {
  op.successors.store(nullptr, std::memory_order_relaxed);
  op.blockers.store(0, std::memory_order_relaxed);
  op.edges.clear();
  op.edges.reserve(edges);
  op.issued = {};
  op.next_ready = nullptr;
  op.status = nullptr;
  op.awaits_status = false;
}

/// Neither has started.
void link_unstarted(operation& earlier, operation& later) {
  constexpr auto relaxed = std::memory_order_relaxed;
  earlier.successors.store(
      &later.edges.emplace_back(edge{earlier.successors.load(relaxed), &later}), relaxed);
  later.blockers.store(static_cast<std::uint32_t>(later.edges.size()), relaxed);
}

}  // namespace

void stored_step::add(const operation& planned, std::span<operation* const> predecessors,
                      body_source source) {
  member& added = members_.emplace_back();
  operation& op = added.op;
  op.owner = planned.owner;
  op.kind = planned.kind;
  op.processor = planned.processor;
  op.priority = planned.priority;
  op.lanes = planned.lanes;
  op.is_small = planned.is_small;
  op.bytes = planned.bytes;
  op.work = planned.work;
  op.pattern = planned.pattern;
  op.forms = added.forms = planned.forms;
  op.iterations = planned.iterations;
  op.name = planned.name;
  op.labels = planned.labels;
  op.labels_are_written = planned.labels_are_written;
  op.writes_adopted = planned.writes_adopted;
  op.checked = planned.checked;
  op.footprints = planned.footprints;
  copy_payload(planned, op);
  is_graph_ &= op.processor.is_device() &&
               (op.kind != operation_kind::transfer || op.payload_as<transfer>().suits_graphs());
  uses_devices_ |= op.processor.is_device();
  has_messages_ |= op.forms != nullptr && op.forms->is_message;

  added.source = std::move(source);
  added.task = planned.task_number == 0 ? 0 : planned.task_number - tasks_before_;
  if (planned.has_poison) added.poisons = planned.poisons;
  for (const operation* earlier : predecessors) {
    if (earlier->occupant >= first_)
      added.after.push_back(static_cast<std::uint32_t>(earlier->occupant - first_));
  }
  std::ranges::sort(added.after);
  for (const serial_number input : planned.inputs) {
    if ((input & ~operation::only_kept) >= first_) added.inputs.push_back(input - first_);
  }
}

void stored_step::renumber(const operation& whole) {
  const step_run& run = run_of(whole);
  std::pair<const poison*, std::shared_ptr<poison>> last;  // the parts of a loop may share it
  serial_number serial = whole.serial;
  for (member& each : members_) {
    operation& op = each.op;
    op.serial = serial++;
    op.task_number = each.task == 0 ? 0 : run.tasks_before + each.task;
    op.inputs.clear();
    for (const serial_number input : each.inputs) op.inputs.push_back(input + whole.serial);
    op.poisons.clear();
    for (const std::shared_ptr<poison>& planned : each.poisons) {
      std::shared_ptr<poison> own =
          planned.get() == last.first ? last.second : planned->renumbered(first_, whole.serial);
      op.poisons.push_back(std::move(own));
    }
    if (!each.poisons.empty()) last = {each.poisons.back().get(), op.poisons.back()};
    op.has_poison = !op.poisons.empty();
    if (op.has_checks) op.checks->attach_on_host();
  }
  run.for_each_input([this](const outside_input& input, serial_number writer) {
    operation& op = members_[input.user].op;
    op.inputs.push_back(input.is_kept ? writer | operation::only_kept : writer);
    if (!input.poisoned) return;
    op.poisons.emplace_back(std::make_shared<poison>())->add(*input.poisoned, writer);
    op.has_poison = true;
  });
}

void stored_step::make_body(member& next, const held_bodies& bodies) {
  operation& op = next.op;
  const body_source& source = next.source;
  op.forms = next.forms;
  op.has_run = false;
  if (source.made == body_source::way::none) return;
  const body_scope scope(op);
  try {
    void* held = bodies[source.call].body;
    source.made == body_source::way::moved
        ? op.forms->move(op.body, held)
        : op.forms->make_part(op.body,
                              source.access ? source.access.get() : static_cast<const void*>(held),
                              source.part);
  } catch (...) {
    op.owner->failures().record(op, std::current_exception());
    static constexpr task_forms no_body = storage_forms<char>();
    op.forms = &no_body;
    op.has_run = true;
  }
}

operation* stored_step::start_on_host(operation& whole) {
  renumber(whole);
  operation* ready = nullptr;
  operation** ready_end = &ready;
  for (member& each : members_) {
    make_body(each, run_of(whole).bodies);
    forget_last_run(each.op, each.after.size());
    for (const std::uint32_t earlier : each.after) link_unstarted(members_[earlier].op, each.op);
    if (each.after.empty()) *std::exchange(ready_end, &each.op.next_ready) = &each.op;
  }
  end_.kind = operation_kind::step_end;
  end_.owner = whole.owner;
  end_.body = &whole;
  forget_last_run(end_, size());
  for (member& each : members_) {
    if (each.op.successors.load(std::memory_order_relaxed) == nullptr)
      link_unstarted(each.op, end_);
  }
  return ready;
}

}  // namespace placid::detail
