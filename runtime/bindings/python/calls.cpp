// Gathers a call's parts.
#include "bindings/python/calls.hpp"

#include <bit>
#include <cstring>

#include "bindings/python/boxes.hpp"
#include "bindings/python/regions.hpp"

namespace placid::binding {

python_call::python_call(nb::handle place, nb::handle box, nb::handle split, std::string_view name,
                         int priority, std::size_t most_accesses) {
  view.name = name;
  view.priority = priority;
  if (!place.is_none()) {
    view.place = exec_place_from(place);
    view.is_automatic = view.place.is_device_auto();
  }
  if (!box.is_none()) {
    const ranked_box given = box_from(box);
    view.range = given.cells;
    view.rank = given.rank;
  }
  if (!split.is_none()) view.split = &split_.emplace(partitioner_from(split));
  accesses_.reserve(most_accesses);
  arguments_.reserve(most_accesses);
}

void python_call::add(const access_object& access) {
  if (access.reduces || access.access.accumulates) combining_.push_back(accesses_.size());
  detail::access_data& own = accesses_.emplace_back(access.access);
  prepare_for_call(access, view.rank, own);
  view.note_region_of(own);
  view.has_parts |= access.reduces;
  arguments_.push_back({&own, 1, false, nullptr});
  view.arguments = arguments_;
}

void python_call::set_combiners(std::span<const compiled_combiner* const> combiners) {
  for (std::size_t i = 0; i < combining_.size(); ++i) {
    accesses_[combining_[i]].finisher = combiners[i];
    arguments_[combining_[i]].finisher = &combiners[i]->form;
  }
}

number number::from(nb::handle given) {
  if (PyFloat_Check(given.ptr()) != 0)
    return {nb::dtype<double>(), {std::bit_cast<index_t>(PyFloat_AsDouble(given.ptr()))}};
  if (index_t value = 0; PyLong_CheckExact(given.ptr()) && nb::try_cast(given, value))
    return {nb::dtype<index_t>(), {value}};
  static const nb::handle convert = helper("_kernels", "as_scalar").release();
  const auto scalar = nb::cast<nb::ndarray<nb::ro>>(convert(given));
  number made{scalar.dtype()};
  std::memcpy(made.words.data(), scalar.data(), scalar.itemsize());
  return made;
}

}  // namespace placid::binding
