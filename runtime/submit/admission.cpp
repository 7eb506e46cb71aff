// The checks behind usage_error, and the words it uses.
#include "submit/admission.hpp"

#include <algorithm>
#include <placid/detail/loop_forms.hpp>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

std::string action_of(const request& access) {
  const char* verb = !access.writes() ? "reads " : access.reads() ? "updates " : "writes ";
  return verb + name_cells(*access.array, access.cells);
}

const char* holder_of(const array_handle& array) {
  return array.holds.front()->is_for_graph ? ": a captured graph holds it until release_captured()"
                                           : ": a live guard holds it";
}

bool may_alias(std::span<const argument> arguments) {
  for (const argument& writer : arguments) {
    if (writer.count != 1 || access_at(writer, 0).mode == access_mode::read) continue;
    const auto& array = access_at(writer, 0).array;
    for (const argument& other : arguments) {
      if (&other != &writer && other.count == 1 && array && access_at(other, 0).array == array) {
        return true;
      }
    }
  }
  return false;
}

std::string admission::subject() const {
  std::string text = noun_;
  if (!task_.name.empty() && task_.name != noun_) text += ' ' + in_quotes(task_.name);
  return placed_ ? concat(text, " on ", task_.processor.name()) : text;
}

void admission::refuse(const std::string& what) const {
  throw usage_error(concat(subject(), ' ', what));
}

void admission::begin(const char* noun, std::string_view name, int priority) {
  ++calls_;
  noun_ = noun;
  task_.name = name;
  task_.priority = priority;
  task_.fetches_for = copy_reason::needed;
  if (notes_sections_) task_.within = section::current();
  first_writes_.clear();
  adopted_.clear();
  composed_.clear();
  own_hold_ = nullptr;
  begin_step();
}

void admission::begin_step() {
  ++count_;
  task_.extended = nullptr;
  task_.iterations = 1;
  task_.requests.clear();
  placed_ = repeats_array_ = may_not_fit_ = false;
  total_bytes_ = 0;
}

request& admission::add_scratch(const access_data& access, place_id place, place_id user) {
  request& made = task_.requests.emplace_back(nullptr, access.mode, access.cells, place, user);
  if (access.cells.hi[0] < 0 ||
      __builtin_mul_overflow(volume(access.cells), access.scratch_element_bytes, &made.bytes)) {
    refuse(concat("asks for scratch of ", access.cells.hi[0], " elements"));
  }
  return made;
}

void admission::refuse_detached(const request& made) const {
  refuse(action_of(made) + ", which has been detached");
}

void admission::check_box(request& made, bool is_relative) const {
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

void admission::check_written(const request& made, cell_set& written) const {
  const std::optional<region> missing = written.find_missing(made.cells);
  if (!missing) return;
  refuse(*missing == made.cells
             ? action_of(made) + ", which was never written"
             : concat(action_of(made), ", but ", to_string(*missing, made.array->shape.rank),
                      " was never written"));
}

void admission::check_guards(const request& made, const array_handle& array) const {
  for (hold* held : array.holds) {
    if (held == own_hold_ || !(held->writes || made.writes()) || !overlap(held->cells, made.cells))
      continue;
    if (held->is_for_graph) {
      if (for_graph::is_on) continue;
      refuse(concat(action_of(made), ", but a captured graph holds it until release_captured()"));
    }
    if (!held->yields || own_hold_ != nullptr) {
      refuse(concat(action_of(made), ", but a live guard ", held->writes ? "writes " : "reads ",
                    name_cells(*array.state, held->cells)));
    }
    held->overtaken = true;
  }
}

void admission::check_handle(const array_handle* array) const {
  if (array == nullptr) refuse("was given an empty handle");
  if (array->owner.get() != &owner_) refuse("was given another runtime's data");
}

/// Two adoptions of one memory have copies of their own, so they must take turns unless both read.
void admission::note_adopted(const request& made, adoption& own) {
  if (is_timeless_) return;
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
    const bool is_captured = for_graph::is_on && other->array != nullptr &&
                             std::ranges::any_of(other->array->holds, &hold::is_for_graph);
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

void admission::lend_adopted() {
  const bool is_from_body = !owner_.may_wait();
  for (const auto& [each, writes] : adopted_) adoptions_.lend(*each, writes, is_from_body);
}

void admission::check_cells(const request& made, array_handle& array) {
  if (made.is_empty || is_timeless_) return;
  if (!array.written.is_full()) {
    if (made.reads()) check_written(made, array.written);
    if (made.writes()) first_writes_.emplace_back(&array, made.cells);
  }
  if (!array.holds.empty()) check_guards(made, array);
}

void admission::finish() {
  if (repeats_array_) join_overlaps();
  if (may_not_fit_ || has_budgets_) {
    gathered_.clear();
    gather(task_);
    check_fit();
  }
}

admitted_task& admission::admit_task(const task_call& call) {
  const bool is_loop = call.forms->iteration_cost != nullptr;
  begin(is_loop ? "loop" : "task", call.name, call.priority);
  const memory affine = run_at(call.place, *call.forms, affine_);
  if (is_loop) {
    if (!is_countable(call.range)) refuse("has more iterations than index_t can count");
    task_.iterations = volume(call.range);
  }
  for (const argument& list : call.arguments) {
    for (std::size_t i = 0; i < list.count; ++i) {
      const access_data& access = access_at(list, i);
      if (access.place.is_affine()) {
        add(access, affine, task_.processor);
      } else {
        const memory where = resolve(access.place, affine, access.array.get());
        add(access, where, call.forms->only_lends ? where.place.processor() : task_.processor);
      }
    }
  }
  finish();
  return task_;
}

admitted_task& admission::admit_fill(const access_data& to) {
  begin("fill", "fill", 0);
  if (to.mode == access_mode::scratch) refuse("cannot take scratch");
  const memory where = resolve(to.place, {default_processor()}, nullptr);
  task_.processor = where.place.processor();
  placed_ = true;
  add(to, where, task_.processor).mode = setting_all(to.mode);
  finish();
  return task_;
}

admitted_task& admission::admit_copy(const access_data& from, const access_data& to) {
  begin("copy", "copy", 0);
  if (to.mode == access_mode::scratch) refuse("cannot take scratch");
  // A side that names no place follows the other.
  const place_id first_choice = resolve(to.place, {default_processor()}, nullptr).place.processor();
  memory source = resolve(from.place, {first_choice}, nullptr);
  const memory target = resolve(to.place, {source.place.processor()}, nullptr);
  if (!machine_.linked(source.place, target.place)) source = {target.place};
  task_.processor = target.place.is_device() ? target.place : source.place.processor();
  placed_ = true;
  add(from, source, source.place.is_device() ? task_.processor : place_id::host());
  add(to, target, target.place.processor()).mode = setting_all(to.mode);

  const request read = task_.requests[0];
  const request& written = task_.requests[1];
  region shape;
  for (int d = 0; d < max_rank; ++d) {
    shape.hi[d] = extent(read.cells, d);
    if (shape.hi[d] != extent(written.cells, d)) {
      refuse(concat(action_of(read), " and ", action_of(written), ", whose shapes differ"));
    }
  }
  if (read.array == written.array && read.is_beside(written) &&
      overlap(read.cells, written.cells)) {
    add({read.array->shape.element_bytes, shape}, {target.place}, target.place.processor());
  }
  finish();
  return task_;
}

admitted_task& admission::admit_acquire(const access_data& access, const hold* own) {
  begin("acquire", {}, 0);
  task_.fetches_for = copy_reason::acquire;
  own_hold_ = own;
  task_.processor = own != nullptr ? own->way.order.device : place_id::host();
  if (access.mode == access_mode::scratch) refuse("cannot take scratch");
  const memory where = resolve(access.place, {task_.processor}, nullptr);
  // A stream serves every logical device of its GPU.
  if (task_.processor.is_device() &&
      machine_.location_of(where.place) == machine_.location_of(task_.processor))
    task_.processor = where.place;
  add(access, where, task_.processor);
  finish();
  return task_;
}

admitted_task& admission::admit_prefetch(const access_data& access) {
  begin("prefetch", "prefetch", 0);
  task_.fetches_for = copy_reason::prefetch;
  if (access.mode == access_mode::scratch) refuse("cannot take scratch");
  const memory where = resolve(access.place, {default_processor()}, access.array.get());
  task_.processor = where.place.processor();
  // It changes no value, so it conflicts with a guard only as a read does.
  access_data reading = access;
  reading.mode = access_mode::read;
  request& made = open_request(reading, where, task_.processor, nullptr);
  if (!is_reading(access.mode)) made.mode = access_mode::scratch;
  check_cells(made, *access.array);
  settle(made, where.space);
  finish();
  return task_;
}

void admission::admit_change(const char* verb, const array_handle* array) {
  begin(verb, verb, 0);
  check_handle(array);
  const std::string& name = array->state->name.text();
  if (!array->detached && (array->holds.empty() || is_timeless_)) return;
  throw usage_error(concat("cannot ", verb, ' ', name,
                           array->detached ? ": it has been detached" : holder_of(*array)));
}

/// One request for each box that has been written, after an empty one that names the array.
admitted_task& admission::admit_migration(const access_data& all) {
  admit_change("migrate", all.array.get());
  task_.fetches_for = copy_reason::migration;
  const memory where = resolve(all.place, {default_processor()}, all.array.get());
  task_.processor = where.place.processor();
  const region none{{}, {}};
  add(all, where, task_.processor, &none);
  const array_state& array = *all.array->state;
  if (array.is_empty) return task_;
  for (const region& cells : all.array->written.boxes_within(array.shape.bounds))
    add(all, where, task_.processor, &cells);
  finish();
  return task_;
}

void admission::commit() {
  for (const auto& [array, cells] : first_writes_) array->written.add(cells);
  if (!adopted_.empty()) lend_adopted();
}

}  // namespace placid::detail
