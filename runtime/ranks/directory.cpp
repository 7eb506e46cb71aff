// Keeps a rank's map of an array.
#include "ranks/directory.hpp"

namespace placid::detail::across {

std::vector<region> canonical_boxes(std::vector<region> boxes, const array_shape& shape) {
  std::erase_if(boxes, is_empty);
  if (boxes.size() < 2) return boxes;
  const region all = hull(boxes);
  box_map<bool> members(all, shape.rank, shape.order);
  for (const region& each : std::exchange(boxes, {})) members.assign(each, true);
  members.merge([](bool /*is_member*/) {});
  members.inspect(all, [&](bool is_member, const region& part) {
    if (is_member) boxes.push_back(part);
  });
  return boxes;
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
  return canonical_boxes(std::move(found), shape_);
}

std::optional<region> directory::own_within(const region& cells, int self) {
  std::optional<region> found;
  inspect(cells, [&](const cell_owner& each, const region& part) {
    if (each.owner == self && !each.is_everywhere) found = hull(found.value_or(part), part);
  });
  return found;
}

void directory::forget_copies(std::uint64_t failures, int self) {
  if (std::exchange(failures_, failures) != failures) forget_copies(self);
}

void directory::forget_copies(int self) {
  update(shape_.bounds, [&](cell_owner& each) {
    if (each.owner == every_rank || each.is_sound) return;
    each.is_here = each.owner == self;
    each.is_everywhere = false;
    each.holders.clear();
  });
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
