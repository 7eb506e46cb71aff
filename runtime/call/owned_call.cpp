// Copies everything that a call points to.
#include "call/owned_call.hpp"

#include <map>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

namespace {

/// The function may refer to the caller's variables. It is called only under the engine's lock.
void keep_answers(access_data& access) {
  if (!access.relative || !access.relative->function) return;
  std::shared_ptr<const region_function>& function = access.relative->function;
  const auto remembering = [function, answers = std::map<std::pair<indices, indices>, region>{}](
                               const region& part) mutable {
    const auto known = answers.find({part.lo, part.hi});
    return known != answers.end() ? known->second
                                  : answers[{part.lo, part.hi}] = function->cells_for(part);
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

owned_call::owned_call(const call_view& given, bool runs_once)
    : call_(given),
      name_(given.name),
      arguments_(given.arguments.begin(), given.arguments.end()),
      element_(given.element.begin(), given.element.end()) {
  require_repeatable(given, runs_once);
  call_.name = name_;
  call_.arguments = arguments_;
  call_.element = element_;
  if (given.split != nullptr) call_.split = &split_.emplace(*given.split);
  if (given.share != nullptr) {
    share_numbers_.assign(given.share->numbers.begin(), given.share->numbers.end());
    call_.share = &share_.emplace(*given.share);
    share_->numbers = share_numbers_;
  }
  accesses_.reserve(arguments_.size());
  for (argument& list : arguments_) {
    if (list.count == 0) continue;
    const access_data& first = *list.first;
    std::span<access_data> kept;
    if (list.count == 1) {
      const std::shared_ptr<access_data> clone = list.finisher != nullptr
                                                     ? list.finisher->clone(first)
                                                     : std::make_shared<access_data>(first);
      kept = {clone.get(), 1};
      accesses_.push_back(clone);
    } else {
      const auto clones = std::make_shared<std::vector<access_data>>(&first, &first + list.count);
      kept = *clones;
      accesses_.push_back(clones);
    }
    for (access_data& each : kept) {
      keep_answers(each);
      const bool follows_array = each.whole || (each.relative && each.relative->is_margin());
      if (follows_array && each.array && call_.rank > 0 && !is_empty(call_.range) &&
          contains(each.array->bounds(), call_.range))
        covering_.push_back(each.array.get());
    }
    list.first = kept.data();
  }
}

void owned_call::take_body() {
  if (!call_.is_built_in()) body_.recorded = std::make_shared<recorded_body>(call_);
}

void owned_call::borrow_arrays() {
  call_.for_each_access([](const access_data& each) {
    // It is one of the clones.
    const_cast<access_data&>(each).array = {std::shared_ptr<void>(), each.array.get()};
  });
}

call_view owned_call::view() const {
  call_view next = call_;
  if (body_.recorded) recorded_body::lend_to(next, body_);
  return next;
}

void owned_call::require_covered() const {
  for (const array_handle* array : covering_) {
    if (array->state->shape.rank != call_.rank || contains(array->bounds(), call_.range)) continue;
    throw usage_error(concat("loop ", name_.empty() ? "" : in_quotes(name_) + ' ',
                             "was recorded over ", to_string(call_.range, call_.rank),
                             ", but has since been left with ",
                             name_cells(*array->state, array->bounds())));
  }
}

}  // namespace placid::detail
