// The part of admission that resolves places.
#include <algorithm>
#include <placid/error.hpp>
#include <placid/extension.hpp>

#include "base/text.hpp"
#include "places/place_ranks.hpp"
#include "submit/admission.hpp"
#include "submit/refusals.hpp"

namespace placid::detail {

namespace {

std::string name_of_data(const request& access) {
  return access.array != nullptr ? access.array->name.text() : "scratch";
}

}  // namespace

place_id admission::default_processor() const {
  return machine_.device_count() > 0 ? place_id::device(0) : place_id::host();
}

const std::vector<place_id>& admission::members_of(const data_place& composite) {
  if (last_composite_ != composite) last_members_ = machine_.members_of(composite);
  last_composite_ = composite;  // the same value again is then the quickest to compare
  return last_members_;
}

admission::memory admission::resolve(const data_place& place, memory affine,
                                     const array_handle* array) {
  if (place.is_affine() || place.is_device_auto()) return affine;
  try {
    if (!place.is_composite())
      return {machine_.resolve(place), place.is_extension() ? &place : nullptr};
    const std::vector<place_id>& members = members_of(place);
    const auto device = std::ranges::find_if(members, &place_id::is_device);
    return {device != members.end() ? *device : place_id::host(), &place};
  } catch (const usage_error& problem) {
    const bool is_ours = array != nullptr && array->owner.get() == &owner_;
    refuse(concat("cannot ", is_ours ? "keep " + array->state->name.text() + " at " : "use ",
                  place.to_string(), ": ", problem.what()));
  }
}

admission::memory admission::run_at(const exec_place& place, const task_forms& forms,
                                    data_place& affine) {
  const bool has_device_form = forms.suits_devices(machine_.simulated());
  memory own{has_device_form ? default_processor() : place_id::host()};
  if (!place.is_device_auto()) {
    if (place_ranks::of(place) != every_rank)
      refuse(concat("is for ", place.to_string(), ", which needs an mpi::runtime"));
    affine = place.affine_data_place();
    own = resolve(affine, own, nullptr);
  }
  const place_id processor = own.place.processor();
  if (processor.is_device() && !has_device_form) {
    refuse(
        concat("has no form for ", processor.name(), ": ",
               forms.portable ? "a loop runs on a GPU only if nvcc compiled it" : takes_no_stream));
  }
  if (!processor.is_device() && forms.host == nullptr) {
    refuse(concat("has no form for the host: its body takes a stream; use either{...}",
                  place.is_host() ? "" : ", since the machine is " + machine_.describe()));
  }
  task_.processor = processor;
  task_.extended = place.has_extension() ? &place : nullptr;
  placed_ = true;
  return own;
}

void admission::check_reach(const request& made, place_id place) const {
  if (machine_.can_address(made.user, place)) return;
  refuse(concat("cannot address ", name_of_data(made), " at ", made.place_name()));
}

void admission::settle_in_extension(request& made, const data_place& extension) {
  if (!extension.get_extension()->holds_copies()) return;
  made.space = &extension;
  // Its memory is not opened to other GPUs.
  if (made.place.is_device() &&
      machine_.location_of(made.place) != machine_.location_of(made.user)) {
    check_reach(made, made.place);
    refuse(concat("cannot address ", name_of_data(made), " at ", made.place_name(),
                  ", on another GPU"));
  }
}

/// An array whose pages all have one owner is simply at that place.
void admission::settle_in_composite(request& made, const data_place& composite) {
  made.space = &composite;
  if (made.array == nullptr) refuse("cannot keep scratch at " + composite.to_string());
  const std::vector<place_id>& members = members_of(composite);
  if (!made.user.is_device() || std::ranges::find(members, made.user) == members.end()) {
    for (const place_id member : members) check_reach(made, member);
  }
  made.space = nullptr;
  array_state& array = *made.array;
  if (members.size() == 1 || array.is_empty) return;

  const bool is_named_again = std::ranges::find(composed_, &array) != composed_.end();
  if (array.composite != composite) {
    if (is_named_again) refuse(concat("has ", array.name.text(), " at two composites"));
    const array_shape& shape = array.shape;
    try {
      array.composite_owners = std::make_shared<page_owners>(
          machine_, composite, shape.dense(shape.bounds), shape.rank, shape.order);
    } catch (const usage_error& problem) {
      refuse(concat("cannot keep ", array.name.text(), " at ", composite.to_string(), ": ",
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

void admission::settle(request& made, const data_place* space) {
  if (space != nullptr && !made.is_token()) {
    space->is_composite() ? settle_in_composite(made, *space) : settle_in_extension(made, *space);
  }
  if (made.place != made.user) check_reach(made, made.place);
  if (__builtin_add_overflow(total_bytes_, made.bytes, &total_bytes_) ||
      total_bytes_ > machine_.capacity(made.place)) {
    may_not_fit_ = true;
  }
}

}  // namespace placid::detail
