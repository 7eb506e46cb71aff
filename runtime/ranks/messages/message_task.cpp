// The body of a message's task, and what it does if it is destroyed without having run.
#include "ranks/messages/message_task.hpp"

#include <placid/error.hpp>

#include "bindings/untyped.hpp"
#include "driver/host_copy.hpp"
#include "lower/indirect_requests.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

namespace {

struct message_state {
  message_task work;
  failure_log& failures;
  int rank;
  bool is_column_major;
  std::size_t element_bytes;
  row_set rows;
  remote_error why_not{};

  ~message_state() {
    if (work.start) work.start(nullptr, why_not ? why_not : likely_cause());
  }

  /// For a task that has no failure of its own to give.
  [[nodiscard]] remote_error likely_cause() const {
    if (failures.faulted()) {
      return remote_error::of(std::make_exception_ptr(device_error("")), "a device has faulted",
                              work.self);
    }
    return remote_error::of(std::make_exception_ptr(out_of_memory("")), "a message found no memory",
                            work.self);
  }

  void run(const std::byte* packed) {
    const layout memory = layout_of_view(packed, rank, element_bytes);
    dimension_order order{0, 1, 2, 3};
    if (is_column_major) std::reverse(order.begin(), order.begin() + rank);
    // If it throws, it has told the peer nothing, and the destructor does.
    work.start(std::make_shared<lent_cells>(memory, order, rows, work.is_users), {});
    work.start = nullptr;
  }

  void note_why_skipped(const operation& task) {
    if (const std::shared_ptr<const failure> cause = failures.find(task.serial))
      why_not = remote_error::of(cause->cause, cause->message, work.self);
  }
};

struct message_body {
  explicit message_body(std::shared_ptr<message_state> of) : state(std::move(of)) {}
  message_body(message_body&&) noexcept = default;
  message_body& operator=(message_body&&) = delete;
  ~message_body() {
    const body_scope* scope = body_scope::current();
    if (state && state->work.start && scope != nullptr && scope->op().body == this)
      state->note_why_skipped(scope->op());
  }

  std::shared_ptr<message_state> state;
};

constexpr task_forms make_message_forms(bool is_users, bool takes_spoiled_cells) {
  task_forms made = storage_forms<message_body>();
  made.host = [](void* body, const std::byte* views, index_t /*begin*/, index_t /*end*/) {
    static_cast<message_body*>(body)->state->run(views);
  };
  made.is_message = true;
  // The user's receive may be waiting for a later call, which a cached step would hold up.
  made.replay = is_users ? replay_form::none : replay_form::own;
  made.checks = index_checking::never;
  made.takes_spoiled_cells = takes_spoiled_cells;
  return made;
}

const task_forms& forms_for(bool is_users, bool takes_spoiled_cells) {
  static constexpr task_forms users = make_message_forms(true, false);
  static constexpr std::array own{make_message_forms(false, false),
                                  make_message_forms(false, true)};
  return is_users ? users : own[takes_spoiled_cells ? 1 : 0];
}

}  // namespace

message_cells::message_cells(const access_data& given, const array_shape& shape,
                             const region& cells, const row_set& some)
    : access(only_rows({given.array, given.mode, cells}, some)),
      rank(shape.rank),
      is_column_major(shape.order.front() != 0),
      holds{shape.bytes_of(cells), static_cast<std::uint32_t>(shape.element_bytes)},
      rows(given_rows(access)) {
  access.place = given.place;
  if (rows) holds.bytes = shape.bytes_of(with_rows(cells, shape.order.front(), {0, rows.size()}));
  int long_sides = 0;
  for (int d = 0; d < rank; ++d) long_sides += extent(cells, d) > 1 ? 1 : 0;
  if (long_sides > 1) holds.order = is_column_major ? 2 : 1;
}

lent_cells::lent_cells(const layout& memory, const dimension_order& order, const row_set& rows,
                       bool is_reported)
    : memory_(memory),
      slowest_(order.front()),
      rows_(rows),
      packed_(dense_layout_of(
          rows ? with_rows(memory.box, slowest_, {rows.hull().lo, rows.hull().lo + rows.size()})
               : memory.box,
          order, memory.element_bytes)),
      is_reported_(is_reported),
      task_(body_scope::current()->op()) {}

std::byte* lent_cells::in_place() const {
  return !rows_ && is_laid_out_as(memory_, packed_) ? memory_.base : nullptr;
}

copy_shape lent_cells::shape_between(const layout& to, const layout& from) const {
  const region& box = packed_.box;
  if (!rows_) return simplified(shape_by_element(to, box, from, box.lo));
  copy_shape shape = shape_by_row(to, box, from, box.lo, slowest_, rows_.size());
  (&to == &memory_ ? shape.to_list : shape.from_list) = rows_.offsets()->data();
  return simplified(shape);
}

void lent_cells::pack(std::byte* into) const {
  if (is_empty(memory_.box)) return;
  layout to = packed_;
  to.base = into;
  copy_on_host(shape_between(to, memory_));
}

void lent_cells::unpack(const std::byte* from) const {
  if (is_empty(memory_.box)) return;
  layout source = packed_;
  source.base = const_cast<std::byte*>(from);
  copy_on_host(shape_between(memory_, source));
}

void lent_cells::add(const std::byte* from, const byte_combiner& adding) const {
  std::vector<std::byte> sums(volume(packed_.box) * packed_.element_bytes);
  pack(sums.data());
  adding(sums.data(), from, sums);
  unpack(sums.data());
}

void lent_cells::end(const remote_error& problem) {
  if (problem && is_reported_) return done_.fail(problem.cause());
  if (problem) task_.owner->failures().spoil(task_.serial, {problem.text, problem.cause()});
  done_.finish();
}

void submit_message(engine& core, const message_cells& message, message_task work,
                    std::exception_ptr problem) {
  // Messages go first, since other ranks wait for them.
  constexpr int priority = 1 << 20;
  if (core.machine.simulation().skips_bodies()) work.start = nullptr;
  const auto state = std::make_shared<message_state>(std::move(work), core.failures(), message.rank,
                                                     message.is_column_major,
                                                     message.holds.element_bytes, message.rows);
  if (!problem) {
    try {
      const argument only{&message.access, 1, false, nullptr};
      message_body body(state);
      return submit(core, {.priority = priority,
                           .place = exec_place::host(),
                           .name = state->work.name,
                           .arguments = {&only, 1},
                           .forms = &forms_for(state->work.is_users, message.may_be_spoiled),
                           .body = &body});
    } catch (const error&) {
      problem = std::current_exception();
    }
  }
  try {
    std::rethrow_exception(problem);
  } catch (const error& cause) {
    state->why_not = remote_error::of(problem, cause.what(), state->work.self);
  }
  submit_failure(core, state->work.name,
                 {&message.access, message.access.mode == access_mode::read ? 0U : 1U}, problem);
}

}  // namespace placid::detail::across
