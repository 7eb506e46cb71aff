// A request keeps the box around its rows, and takes memory only for their pages if that pays.
#include "lower/indirect_requests.hpp"

namespace placid::detail {

namespace {

void set_rows(work& lowered, request& made, const row_set& rows) {
  const int d = made.array->slowest();
  named_cells& named =
      lowered.named.emplace_back(made.named != nullptr ? *made.named : named_cells{});
  named.rows = rows;
  made.named = &named;
  made.cells = with_rows(made.cells, d, rows.hull());
  made.bytes = made.array->shape.bytes_of(with_rows(made.cells, d, {0, rows.size()}));
}

/// Returns whether the pages of `rows` take clearly less memory than the box around them.
bool find_pages(const topology& machine, const request& wanted, const row_set& rows,
                named_cells& into) {
  const array_shape& shape = wanted.array->shape;
  const int d = wanted.array->slowest();
  const std::size_t page = page_bytes(machine, machine.kind_of(wanted.place));
  const layout whole = shape.dense(shape.bounds);
  into.backed = rows.bridged(static_cast<index_t>(page / shape.element_bytes) / whole.strides[d]);
  std::size_t counted = 0;
  for (const row_run& each : into.backed.runs()) {
    const byte_range span = whole.span_of(with_rows(wanted.room, d, each));
    const std::size_t begin = std::max(round_down(span.begin, page), counted);
    counted = round_up(span.end, page);
    into.backed_bytes += counted - begin;
  }
  return into.backed_bytes <= shape.bytes_of(wanted.room) / 4 * 3;
}

}  // namespace

access_data only_rows(access_data box, const row_set& rows) {
  if (rows.runs().size() < 2) return box;
  const auto named = std::make_shared<const named_rows>(named_rows{rows.id(), {{{}, rows}}});
  box.relative = {.through = std::make_shared<indirection>(
                      indirection{.type = indirection::kind::given, .named = named})};
  return box;
}

request& add_rows(step_builder& builder, work& lowered, const access_data& access,
                  resolved_place where, const region& box, const row_set& rows,
                  const row_set& room) {
  const int d = access.array->state->slowest();
  const region cells = with_rows(box, d, rows ? rows.hull() : row_run{0, 0});
  request& made = builder.open_request(access, where, builder.current().processor, &cells);
  if (!made.is_empty) made.room = with_rows(box, d, room.hull());
  if (!made.is_empty && !(rows == room && rows.is_one_run())) {
    set_rows(lowered, made, rows);
    made.is_sparse = where.space == nullptr && where.place != place_id::managed() &&
                     find_pages(builder.machine, made, room, lowered.named.back());
  }
  builder.checks.check_cells(made, *access.array);
  builder.settle(made, where.space);
  return made;
}

request for_rows(work& lowered, request like, const row_set& rows, request_role role) {
  set_rows(lowered, like, rows);
  like.role = role;
  return like;
}

array_state& add_list(step_builder& builder, step& to, const row_set& rows) {
  array_state& list = builder.lists.of(rows);
  to.requests.emplace_back(list, access_mode::read, to.processor, to.processor);
  return list;
}

}  // namespace placid::detail
