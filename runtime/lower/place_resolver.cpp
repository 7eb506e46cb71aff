// Places, composites and extensions, as one machine has them.
#include "lower/place_resolver.hpp"

#include <algorithm>
#include <placid/error.hpp>
#include <placid/extension.hpp>

#include "base/text.hpp"
#include "places/place_ranks.hpp"

namespace placid::detail {

namespace {

std::string name_of_data(const request& access) {
  return access.array != nullptr ? access.array->name.text() : "scratch";
}

}  // namespace

const std::vector<place_id>& place_resolver::members_of(const data_place& composite) {
  if (last_composite_ != composite) last_members_ = machine_.members_of(composite);
  last_composite_ = composite;  // the same value again is then the quickest to compare
  return last_members_;
}

resolved_place place_resolver::resolve(const data_place& place, resolved_place affine,
                                       const array_handle* array) {
  if (place.is_affine() || place.is_device_auto()) return affine;
  try {
    if (!place.is_composite())
      return {machine_.resolve(place), place.is_extension() ? &place : nullptr};
    const std::vector<place_id>& members = members_of(place);
    const auto device = std::ranges::find_if(members, &place_id::is_device);
    return {device != members.end() ? *device : place_id::host(), &place};
  } catch (const usage_error& problem) {
    checks_.refuse(concat(
        "cannot ", checks_.owns(array) ? "keep " + array->state->name.text() + " at " : "use ",
        place.to_string(), ": ", problem.what()));
  }
}

resolved_place place_resolver::resolve(const exec_place& place, const task_forms& forms,
                                       data_place& affine) {
  const bool has_device_form = machine_.simulation().suits_devices(forms);
  resolved_place own{has_device_form ? default_processor() : place_id::host()};
  if (!place.is_device_auto()) {
    if (place_ranks::of(place) != every_rank)
      checks_.refuse(concat("is for ", place.to_string(), ", which needs an mpi::runtime"));
    affine = place.affine_data_place();
    own = resolve(affine, own);
  }
  const place_id processor = own.place.processor();
  if (processor.is_device() && !has_device_form) {
    checks_.refuse(
        concat("has no form for ", processor.name(), ": ",
               forms.portable ? "a loop runs on a GPU only if nvcc compiled it" : takes_no_stream));
  }
  if (!processor.is_device() && forms.host == nullptr) {
    checks_.refuse(concat("has no form for the host: its body takes a stream; use either{...}",
                          place.is_host() ? "" : ", since the machine is " + machine_.describe()));
  }
  return own;
}

void place_resolver::check_reach(const request& made, place_id place) const {
  if (machine_.can_address(made.user, place)) return;
  checks_.refuse(concat("cannot address ", name_of_data(made), " at ", made.place_name()));
}

void place_resolver::settle_in_extension(request& made, const data_place& extension) const {
  if (!extension.get_extension()->holds_copies()) return;
  made.space = &extension;
  // Its memory is not opened to other GPUs.
  if (made.place.is_device() &&
      machine_.location_of(made.place) != machine_.location_of(made.user)) {
    check_reach(made, made.place);
    checks_.refuse(concat("cannot address ", name_of_data(made), " at ", made.place_name(),
                          ", on another GPU"));
  }
}

/// An array whose pages all have one owner is simply at that place.
void place_resolver::settle_in_composite(request& made, const data_place& composite) {
  made.space = &composite;
  if (made.array == nullptr) checks_.refuse("cannot keep scratch at " + composite.to_string());
  const std::vector<place_id>& members = members_of(composite);
  if (!made.user.is_device() || std::ranges::find(members, made.user) == members.end()) {
    for (const place_id member : members) check_reach(made, member);
  }
  made.space = nullptr;
  array_state& array = *made.array;
  if (members.size() == 1 || array.is_empty) return;

  if (made.is_packed && !made.is_empty &&
      !is_laid_out_as(array.shape.dense(array.shape.bounds), array.shape.dense(made.room)))
    checks_.refuse(concat("cannot pack ", name_cells(array, made.room), " in a composite"));
  const bool is_named_again = std::ranges::find(composed_, &array) != composed_.end();
  if (array.composite != composite) {
    if (is_named_again) checks_.refuse(concat("has ", array.name.text(), " at two composites"));
    const array_shape& shape = array.shape;
    try {
      array.composite_owners = std::make_shared<page_owners>(
          machine_, composite, shape.dense(shape.bounds), shape.rank, shape.order);
    } catch (const usage_error& problem) {
      checks_.refuse(concat("cannot keep ", array.name.text(), " at ", composite.to_string(), ": ",
                            problem.what()));
    }
  }
  array.composite = composite;
  if (!is_named_again) composed_.push_back(&array);
  const std::vector<page_owners::run>& runs = array.composite_owners->runs();
  if (runs.size() == 1) {
    made.place = runs.front().place;
  } else {
    made.space = &composite;
    made.owners = array.composite_owners.get();
  }
}

}  // namespace placid::detail
