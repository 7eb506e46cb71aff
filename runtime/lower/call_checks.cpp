// The checks that are too rare or too long for the header.
#include "lower/call_checks.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

namespace {

/// Such as `reads "u" [0,64)x[63,65)`.
std::string action_of(const request& access) {
  const char* verb = !access.writes() ? "reads " : access.reads() ? "updates " : "writes ";
  return verb + name_cells(*access.array, access.cells);
}

}  // namespace

std::string call_checks::subject() const {
  std::string text = noun_;
  if (!name_.empty() && name_ != noun_) text += ' ' + in_quotes(name_);
  return processor_ ? concat(text, " on ", processor_->name()) : text;
}

void call_checks::refuse(const std::string& what) const {
  throw usage_error(concat(subject(), ' ', what));
}

void call_checks::refuse(const array_handle& array, const std::string& which) const {
  refuse(concat("names ", array.state->name.text(), ", which ", which));
}

void call_checks::refuse_detached(const request& made) const {
  refuse(action_of(made) + ", which has been detached");
}

void call_checks::check_box(request& made, bool is_relative) const {
  if (is_relative) {
    refuse(concat("has a relative region of ", made.array->name.text(),
                  ", which needs a loop or a grid"));
  }
  const array_shape& shape = made.array->shape;
  if (made.is_empty) {
    if (is_reversed(made.cells)) refuse(action_of(made) + ", a box that ends before it begins");
  } else if (!contains(shape.bounds, made.cells)) {
    refuse(concat(action_of(made), ", which is out of its bounds ",
                  to_string(shape.bounds, shape.rank)));
  }
  made.bytes = shape.bytes_of(made.cells);
}

void call_checks::check_written(const request& made, array_handle& array) {
  array.is_used |= !mode_.is_for_all_ranks;
  if (made.writes() && !mode_.is_for_all_ranks) {
    for (const region& cells : boxes_written(made.cells, made.array->slowest(), made.rows()))
      first_writes_.emplace_back(&array, cells);
  }
  if (!made.reads()) return;
  cell_set& written = mode_.is_for_all_ranks ? *array.written_on_any_rank : array.written;
  std::optional<region> missing;
  for (const region& cells : written.boxes_missing(made.cells)) {
    if (missing || !made.touches(cells)) continue;
    const int d = made.array->slowest();
    missing = made.named == nullptr
                  ? cells
                  : with_rows(cells, d, made.rows().within(rows_in(cells, d)).runs().front());
  }
  if (!missing) return;
  refuse(*missing == made.cells
             ? action_of(made) + ", which was never written"
             : concat(action_of(made), ", but ", to_string(*missing, made.array->shape.rank),
                      " was never written"));
}

void call_checks::check_guards(const request& made, const array_handle& array) const {
  const byte_range span = array.span_of(made.cells);
  array.guards.for_each_near(span.begin, span.end, [&](guard_state* held) {
    if (held == own_guard_ || !(held->writes || made.writes()) ||
        !overlap(held->cells, made.cells) || !made.touches(held->cells))
      return;
    if (held->is_for_graph) {
      if (mode_.is_for_capture) return;
      refuse(concat(action_of(made), ", but a captured graph holds it until release_captured()"));
    }
    if (!held->yields || own_guard_ != nullptr) {
      refuse(concat(action_of(made), ", but a live guard ", held->writes ? "writes " : "reads ",
                    name_cells(*array.state, held->cells)));
    }
    held->overtaken = true;
  });
}

/// Two adoptions of one memory have copies of their own, so they must take turns unless both read.
void call_checks::note_adopted(const request& made, adoption& own) {
  if (mode_.is_timeless) return;
  for (adoption* other : own.overlapping) {
    const auto why = [&] {
      return concat(action_of(made), ", which shares adopted memory with ",
                    other->array != nullptr ? other->array->state->name.text() : "a dropped array");
    };
    const auto conflicts = [&](const auto& each) {
      return each.first == other && (each.second || made.writes());
    };
    if (std::ranges::any_of(adopted_, conflicts))
      refuse(why() + ", and writes one of them; adopt the memory once, and give each access a box");
    // Each capture leaves its memory current, and the caller's stream orders it before the next.
    const bool is_captured =
        mode_.is_for_capture && other->array != nullptr &&
        std::ranges::any_of(other->array->guards.values(), &guard_state::is_for_graph);
    if (!is_captured && other->is_lent && (other->is_written || made.writes())) {
      throw overlap_conflict(concat(subject(), ' ', why(),
                                    ", and that cannot be handed back first, because of a guard, ",
                                    "a recording or a task that submits; adopt the memory once"),
                             other->shared_from_this());
    }
  }
  if (const std::pair use(&own, made.writes()); adopted_.empty() || adopted_.back() != use)
    adopted_.push_back(use);
}

void call_checks::lend_adopted() {
  const bool is_from_body = body_scope::forbidding_wait_for(runner_) != nullptr;
  for (const auto& [memory, writes] : adopted_) adoptions_.lend(*memory, writes, is_from_body);
}

void call_checks::check_same_shape(const request& from, const request& to) const {
  for (int d = 0; d < max_rank; ++d) {
    if (extent(from.cells, d) != extent(to.cells, d))
      refuse(concat(action_of(from), " and ", action_of(to), ", whose shapes differ"));
  }
}

void call_checks::check_change(const array_handle* array) const {
  check_handle(array);
  array->changes.note_change();
  if (!array->detached && (array->guards.empty() || mode_.is_timeless)) return;
  throw usage_error(concat("cannot ", noun_, ' ', array->state->name.text(),
                           array->detached ? ": it has been detached" : holder_of(*array)));
}

}  // namespace placid::detail
