// Keeps a call's body and the answers of its region functions, and checks that it can be repeated.
#include "call/owned_call.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

namespace {

/// The function may refer to the caller's variables. It is called only under the engine's lock.
void keep_answers(access_data& access) {
  if (!access.relative || !access.relative->function) return;
  std::shared_ptr<const region_function>& function = access.relative->function;
  const auto remembering = [function, answers = region_answers{}](const region& part) mutable {
    return answers.cells_for(part, function.get());
  };
  function = std::make_shared<region_function>(region_function{remembering, function->rank});
}

void require_repeatable(const call_view& call, bool runs_once) {
  if (call.kind == call_kind::loop && call.forms->make_part == nullptr)
    throw usage_error("a recorded loop needs a body that can be copied");
  if (call.kind == call_kind::task && !call.is_split() && !call.forms->is_const &&
      call.forms->copy == nullptr && !runs_once) {
    throw usage_error(
        "a recorded task must start afresh in each round, but this body is mutable and cannot "
        "safely be copied; leave out `mutable`, or give the body as a std::function");
  }
}

}  // namespace

owned_call::owned_call(const call_view& given, bool runs_once) : call_(given) {
  require_repeatable(given, runs_once);
  for (const std::shared_ptr<access_data>& each : call_.accesses()) {
    keep_answers(*each);
    const bool follows_array = each->whole || (each->relative && each->relative->is_margin());
    if (follows_array && each->array && given.rank > 0 && !is_empty(given.range) &&
        contains(each->array->bounds(), given.range))
      covering_.push_back(each->array.get());
  }
}

void owned_call::take_body() {
  if (!call_.view.is_built_in()) body_.recorded = std::make_shared<recorded_body>(call_.view);
}

void owned_call::borrow_arrays() {
  for (const std::shared_ptr<access_data>& each : call_.accesses())
    each->array = without_owning(each->array.get());
}

call_view owned_call::view() const {
  call_view next = call_.view;
  if (body_.recorded) recorded_body::lend_to(next, body_);
  return next;
}

void owned_call::require_covered() const {
  const call_view& loop = call_.view;
  for (const array_handle* array : covering_) {
    if (array->state->shape.rank != loop.rank || contains(array->bounds(), loop.range)) continue;
    throw usage_error(concat("loop ", loop.name.empty() ? "" : in_quotes(loop.name) + ' ',
                             "was recorded over ", to_string(loop.range, loop.rank),
                             ", but has since been left with ",
                             name_cells(*array->state, array->bounds())));
  }
}

}  // namespace placid::detail
