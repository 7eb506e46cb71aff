// Keeps a rank's map of an array.
#include "ranks/directory.hpp"

namespace placid::detail::across {

row_set& rows_of(std::vector<rank_rows>& all, int rank) {
  const auto found = std::ranges::find(all, rank, &rank_rows::rank);
  return found != all.end() ? found->rows : all.emplace_back(rank_rows{rank, {}}).rows;
}

row_set find_rows(std::span<const rank_rows> all, int rank) {
  const auto found = std::ranges::find(all, rank, &rank_rows::rank);
  return found != all.end() ? found->rows : row_set();
}

void for_each_owner(const cell_owner& owners, const region& box, int d, row_set rows,
                    const std::function<void(int, const region&, const row_set&)>& visit) {
  const auto offer = [&](int rank, const region& part, const row_set& some) {
    if (const row_set inside = some.within(rows_in(part, d))) visit(rank, part, inside);
  };
  for (const auto& [rank, written] : owners.row_writers) {
    offer(rank, box, rows & written);
    rows = rows - written;
  }
  if (!owners.owners || !rows) return offer(owners.owner, box, rows);
  owners.owners->for_each_owner(box,
                                [&](int rank, const region& part) { offer(rank, part, rows); });
}

directory::directory(std::uint64_t serial, const array_shape& form, bool is_adopted,
                     element_padding padding)
    : number_(serial),
      shape_(form),
      padding_(padding),
      written_(form.bounds, form.rank, form.order),
      cells_(form.bounds, form.rank, form.order) {
  if (is_adopted || form.is_token()) written_.add(form.bounds);
  if (is_adopted) note_callers_cells(form.bounds);
}

void directory::note_write(const region& cells, const cell_owner& now) {
  if (is_empty(cells)) return;
  written_.add(cells);
  is_scattered_ |= now.owner != every_rank || now.filling != nullptr;
  cells_.tidy([](cell_owner& /*each*/) {});
  cells_.assign(cells, now);
}

void directory::note_write(const region& cells, const row_set& rows, int rank) {
  const int d = shape_.order.front();
  for (const region& each : boxes_written(cells, d, rows)) written_.add(each);
  is_scattered_ |= rank != every_rank;
  cells_.tidy([](cell_owner& /*each*/) {});
  update(uncut(cells, rows), [&](cell_owner& each, const region& part) {
    const row_set inside = rows.within(rows_in(part, d));
    if (!inside) return;
    for (std::vector<rank_rows>* list : {&each.row_writers, &each.rows_sent}) {
      for (rank_rows& other : *list) other.rows = other.rows - inside;
    }
    rows_of(each.row_writers, rank) = rows_of(each.row_writers, rank) | inside;
    each.rows_here = each.rows_here - inside;
    // Each rank cuts its map in its own way, so the box's other rows must stay as they are.
    if (each.is_sound) each.rows_in_doubt = each.rows_in_doubt | inside;
  });
}

void directory::for_each_owner(
    const region& cells, const row_set& rows,
    const std::function<void(int, const region&, const row_set&)>& visit) {
  const int d = shape_.order.front();
  inspect(cells, [&](const cell_owner& each, const region& part) {
    across::for_each_owner(each, part, d, rows.within(rows_in(part, d)), visit);
  });
}

bool directory::has_row_writers(const region& cells) {
  bool found = false;
  inspect(cells, [&](const cell_owner& each, const region& part) {
    for (const rank_rows& writer : each.row_writers)
      found |= writer.rows.meets(rows_in(part, shape_.order.front()));
  });
  return found;
}

void directory::note_callers_cells(const region& cells) {
  has_callers_cells_ = true;
  update(cells, [](cell_owner& each) { each.is_callers = true; });
}

std::vector<region> directory::take_callers_cells(const region& cells) {
  std::vector<region> found;
  if (!has_callers_cells_) return found;
  inspect(cells, [&](const cell_owner& each, const region& part) {
    if (each.is_callers) found.push_back(part);
  });
  for (const region& part : found) update(part, [](cell_owner& each) { each.is_callers = false; });
  return canonical_boxes(std::move(found), shape_.rank, shape_.order);
}

std::optional<region> directory::own_within(const region& cells, int self) {
  std::optional<region> found;
  inspect(cells, [&](const cell_owner& each, const region& part) {
    if ((each.owner == self && !each.is_everywhere) || find_rows(each.row_writers, self))
      found = hull(found.value_or(part), part);
  });
  return found;
}

void directory::forget_copies_after_failure(std::uint64_t failures, int self) {
  if (std::exchange(failures_, failures) != failures) forget_copies(self);
}

void directory::forget_copies(int self) {
  update(shape_.bounds, [&](cell_owner& each) {
    if (each.is_sound) {
      each.rows_here = each.rows_here - each.rows_in_doubt;
      for (rank_rows& other : each.rows_sent) other.rows = other.rows - each.rows_in_doubt;
      return;
    }
    each.rows_here = {};
    each.rows_sent.clear();
    if (each.owner == every_rank) return;
    each.is_here = each.owner == self;
    each.is_everywhere = false;
    each.holders.clear();
  });
}

void directory::note_sound(const region& cells) {
  update(cells, [](cell_owner& each) {
    each.is_sound = true;
    each.rows_in_doubt = {};
  });
}

void directory::forget_fills() {
  update(shape_.bounds, [](cell_owner& each) { each.filling = nullptr; });
}

void directory::reshape(const array_shape& next) {
  directory made(number_, next, false);
  made.written_.add_from(written_, intersection(next.bounds, shape_.bounds));
  made.cells_.assign(cells_);
  shape_ = next;
  written_ = std::move(made.written_);
  cells_ = std::move(made.cells_);
}

void directory::clear() {
  directory made(number_, shape_, false);
  written_ = std::move(made.written_);
  cells_ = std::move(made.cells_);
  is_scattered_ = false;
}

}  // namespace placid::detail::across
