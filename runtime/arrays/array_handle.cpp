// Keeps the records of what was written, and of guards.
#include "arrays/array_handle.hpp"

namespace placid::detail {

namespace {

cell_set no_cells_of(const array_shape& shape) {
  return {shape.bounds, shape.rank, shape.order};
}

}  // namespace

void array_handle::forget_writes() {
  written = no_cells_of(state->shape);
}

byte_range array_handle::span_of(const region& cells) const {
  return is_empty(cells) ? byte_range{} : state->shape.dense(state->shape.bounds).span_of(cells);
}

void array_handle::add_guard(guard_state& held) {
  const byte_range span = span_of(held.cells);
  held.position = guards.add(span.begin, span.end, &held);
}

cell_set array_handle::writes_within(const array_shape& shape) {
  cell_set kept = no_cells_of(shape);
  kept.add_from(written, intersection(shape.bounds, state->shape.bounds));
  return kept;
}

std::shared_ptr<array_state> array_handle::reshape(const array_shape& shape, serial_number by) {
  written = writes_within(shape);
  const auto next = std::make_shared<array_state>(shape, state->name);
  lengths.resize(shape.bounds.hi[lengths.slowest()], next.get(), by);
  next->is_plain = state->is_plain;
  return std::exchange(state, next);
}

}  // namespace placid::detail
