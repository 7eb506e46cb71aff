// Spreads a cell's state out into sets, and folds it back.
#include "coherence/row_holders.hpp"

#include "geometry/row_pool.hpp"

namespace placid::detail {

namespace {

row_pool& pool_of(const cell& held) {
  if (const scattering& rows = held.scattered)
    return (rows->filled ? rows->filled : rows->copies.front().valid).pool();
  return std::ranges::find_if(held.replicas,
                              [](const replica& each) { return static_cast<bool>(each.authors); })
      ->authors.all()
      .front()
      .rows.pool();
}

row_set spoiled_rows(const replica& held, const row_set& valid, const failure_log& failures) {
  if (!held.authors) return failures.find(held.writer.serial) ? valid : row_set();
  row_set found;
  for (const auto& [writer, rows] : held.authors.all()) {
    if (failures.find(writer.serial)) found = found | (rows & valid);
  }
  return found;
}

}  // namespace

row_holders::row_holders(const array_state& array, cell& held, const region& part,
                         const row_set& wanted)
    : cell_(held) {
  const row_run range = rows_in(part, array.slowest());
  all_ = (wanted ? wanted.pool() : pool_of(held)).make(range);
  rows_.copies.reserve(held.replicas.size());
  for (const replica& each : held.replicas) {
    const held_rows* some = held.scattered.find(each.copy);
    held_rows& made = rows_.copies.emplace_back(held_rows{each.copy});
    if (some != nullptr)
      made = {each.copy, some->valid.within(range), some->original.within(range)};
    if (each.valid) made.valid = all_;
    if (each.valid && each.is_original) made.original = all_;
  }
  if (held.filling) {
    rows_.filling = held.filling;
    rows_.filled = all_;
  } else if (held.scattered) {
    rows_.filling = held.scattered->filling;
    rows_.filled = held.scattered->filled.within(range);
  }
}

row_set row_holders::only_in(const instance* copy) {
  row_set rows = in(copy).valid - rows_.filled;
  for (const held_rows& other : rows_.copies) {
    if (other.copy != copy && !other.copy->is_ghost()) rows = rows - other.valid;
  }
  return rows;
}

void row_holders::store() {
  for (const held_rows& each : rows_.copies) {
    replica& held = cell_.in(each.copy);
    held.valid = each.valid == all_;
    held.is_original = each.original == all_;
  }
  scattered_rows rest;
  std::ranges::copy_if(rows_.copies, std::back_inserter(rest.copies), [&](const held_rows& each) {
    return each.valid && (each.valid != all_ || (each.original && each.original != all_));
  });
  cell_.filling = rows_.filled == all_ ? rows_.filling : nullptr;
  if (rows_.filled && !cell_.filling) {
    rest.filling = rows_.filling;
    rest.filled = rows_.filled;
  }
  cell_.scattered = scattering(std::move(rest));
}

/// Notes the current operation as the rows' writer in `copy`, but leaves them invalid there.
held_rows& row_holders::overwrite(task_graph& graph, const instance* copy, const row_set& rows) {
  held_rows& own = in(copy);
  replica& held = cell_.in(copy);
  own.valid = own.valid - rows;
  own.original = own.original - rows;
  if (!graph.keeps_writers()) held.forget_sound_authors(graph.failures());
  held.add_authors(std::array{row_author{graph.current(), rows}}, all_.hull());
  row_authors authors = rows == all_ ? row_authors() : held.authors;
  held.note_write(graph);
  held.authors = std::move(authors);
  return own;
}

void row_holders::drop_failed(const failure_log& failures) {
  // Each copy is judged once. A writer may fail at any moment, and its rows must not count first as
  // the sound ones that remain, and then as spoiled ones that can go.
  std::vector<row_set> spoiled;
  spoiled.reserve(rows_.copies.size());
  row_set sound = rows_.filled;
  for (const held_rows& each : rows_.copies) {
    spoiled.push_back(spoiled_rows(cell_.in(each.copy), each.valid, failures));
    if (!each.copy->is_ghost()) sound = sound | (each.valid - spoiled.back());
  }
  bool has_changed = false;
  for (std::size_t i = 0; i < spoiled.size(); ++i) {
    held_rows& each = rows_.copies[i];
    const row_set dropped = spoiled[i] & sound;
    has_changed |= static_cast<bool>(dropped);
    each.valid = each.valid - dropped;
    each.original = each.original - dropped;
  }
  if (has_changed) store();
}

void row_holders::note_fetch(task_graph& graph, const instance* copy, const row_set& rows,
                             const instance* beside) {
  held_rows& own = overwrite(graph, copy, rows);
  own.valid = own.valid | rows;
  if (beside != nullptr) own.original = own.original | (in(beside).original & rows);
  store();
}

void row_holders::note_write(task_graph& graph, const instance* copy, const row_set& rows,
                             access_mode mode) {
  if (mode == access_mode::write && in(copy).valid)
    cell_.in(copy).use_values(graph, {all_.hull(), &rows}, true);
  held_rows& own = overwrite(graph, copy, rows);
  for (held_rows& each : rows_.copies) {
    each.valid = &each == &own ? each.valid | rows : each.valid - rows;
    each.original = &each == &own ? each.original | rows : each.original - rows;
  }
  rows_.filled = rows_.filled - rows;
  store();
}

void row_holders::note_sums(task_graph& graph, const instance* copy, const row_set& rows) {
  overwrite(graph, copy, rows);
  store();
}

/// Rows outside the cell's box do not count, so the whole array can stand for that.
void drop_failed_copies(const array_state& array, cell& held, const failure_log& failures) {
  held.is_by_rows() ? row_holders(array, held, array.shape.bounds).drop_failed(failures)
                    : held.drop_failed_copies(failures);
}

row_set rows_held(array_state& array, const row_set& rows, row_set held_rows::*kind,
                  const std::function<bool(const instance&)>& is_there) {
  row_set found;
  if (!rows) return found;
  const int d = array.slowest();
  const region cells = with_rows(array.shape.bounds, d, rows.hull());
  array.cells().inspect(cells, [&](cell& each, const region& part) {
    if (!rows.meets(rows_in(part, d))) return;
    const row_holders holders(array, each, part, rows);
    for (const held_rows& held : holders.copies()) {
      if (!held.copy->is_ghost() && is_there(*held.copy)) found = found | (held.*kind & rows);
    }
  });
  return found;
}

}  // namespace placid::detail
