// piece, halo, via and the rest.
#include "bindings/python/regions.hpp"

#include <nanobind/stl/optional.h>

#include "base/text.hpp"
#include "bindings/python/boxes.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::concat;

namespace {

/// `radius` is one number, or one for each dimension.
relative_object grown_by(nb::handle radius, bool has_corners) {
  const auto refuse = [&] {
    return usage_error(concat(nb::repr(radius).c_str(),
                              " is no radius: give an integer, or one for each dimension"));
  };
  detail::region_margin grown{.has_corners = has_corners};
  if (const std::optional<index_t> one = integer_from(radius)) {
    grown.radii.fill(*one);
    return {{grown}};
  }
  if (!nb::isinstance<nb::iterable>(radius)) throw refuse();
  for (const nb::handle each : radius) {
    const std::optional<index_t> length = integer_from(each);
    if (!length || grown.rank == detail::max_rank) throw refuse();
    grown.radii[grown.rank++] = *length;
  }
  if (grown.rank == 0) throw refuse();
  return {{grown}};
}

relative_object relative_from(nb::handle cells) {
  if (const auto* given = object_as<relative_object>(cells)) return *given;
  if (PyCallable_Check(cells.ptr()) != 0) return {.rule = {}, .function = nb::borrow(cells)};
  throw usage_error(
      concat(nb::repr(cells).c_str(), " is neither a relative region nor a function"));
}

relative_object wrapped(nb::handle cells, std::optional<int> dimension) {
  relative_object made = relative_from(cells);
  if (made.rule.through) throw usage_error("via() and segments() cannot be periodic");
  if (dimension) {
    made.rule.grown.wrap(*dimension);
  } else {
    made.rule.grown.wraps_everywhere = true;
  }
  return made;
}

detail::index_array as_numbers(const array_object& array, const char* what, int most_rank) {
  using enum nb::dlpack::dtype_code;
  const auto code = kind_of(array.type.dtype);
  if ((code != Int && code != UInt) || array.type.rank < 1 || array.type.rank > most_rank) {
    throw usage_error(concat(
        what, " are integers in ", most_rank == 1 ? "1 dimension" : "1 or 2 dimensions", ", but ",
        array.name(), " is of ", array.dtype_name(), " in ", int{array.type.rank}));
  }
  return {array.handle.get(), code == Int};
}

/// One of the two may be null.
relative_object through(const array_object* indices, const array_object* starts) {
  using enum detail::indirection::kind;
  relative_object made{{.through = std::make_shared<detail::indirection>(
                            detail::indirection{indices == nullptr  ? segments
                                                : starts == nullptr ? rows
                                                                    : segmented_rows})}};
  if (indices != nullptr)
    made.rule.through->indices = as_numbers(made.indices.emplace_back(*indices), "indices", 2);
  if (starts != nullptr)
    made.rule.through->starts = as_numbers(made.indices.emplace_back(*starts), "starts", 1);
  return made;
}

auto region_function_for(nb::handle function, int part_rank, int array_rank) {
  const auto cells_for = [=, kept = locked_callback(function)](const detail::region& part) {
    return kept.call("a region function", [&](nb::handle own) {
      const ranked_box given = box_from(own(box_of(part, part_rank)));
      if (given.rank == array_rank) return given.cells;
      throw usage_error(concat("a region function returned a box of ", given.rank,
                               " dimensions for an array of ", array_rank));
    });
  };
  return std::make_shared<const detail::region_function>(
      detail::region_function{cells_for, part_rank});
}

/// It may be in a cycle, as with `self.around = periodic(self.cells)`. Another member breaks that.
int visit_relative(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<relative_object>(self)->function.ptr());
  return 0;
}

}  // namespace

void locked_callback::refuse(const char* what, const nb::python_error& raised) {
  try {
    throw body_failure(raised);
  } catch (const body_failure& cause) {
    std::throw_with_nested(usage_error(concat(what, " raised ", cause.what())));
  }
}

void set_relative_region(access_object& access, nb::handle cells) {
  const auto* given = object_as<relative_object>(cells);
  access.access.whole = false;
  access.access.relative = given != nullptr ? given->rule : detail::relative_rule{};
  if (given == nullptr) {
    access.rule = nb::cast(relative_from(cells));
  } else if (given->function.is_valid() || given->rule.through) {
    access.rule = nb::borrow(cells);
  }
}

void prepare_for_call(const access_object& given, int rank, detail::access_data& own) {
  given.array.catch_up();
  if (!given.rule.is_valid()) return;
  const relative_object& cells = *nb::inst_ptr<relative_object>(given.rule);
  for (const array_object& each : cells.indices) each.catch_up();
  if (cells.function.is_valid())
    own.relative->function = region_function_for(cells.function, rank, given.type.rank);
}

void define_regions(nb::module_& module) {
  constexpr const char* periodic_meaning =
      "The region passes the array's edge and shows the far side, in one dimension or in all.";
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&visit_relative)}, {0, nullptr}}};
  nb::class_<relative_object>(module, "Relative",
                              "A region that follows the part of a call that each place runs.",
                              nb::type_slots(slots.data()))
      .def("periodic", &wrapped, "dimension"_a = nb::none(), periodic_meaning);
  module.attr("piece") = relative_object{{piece}};
  module
      .def(
          "halo", [](nb::handle radius) { return grown_by(radius, true); }, "radius"_a,
          "The part, grown by one radius, or by one for each dimension.")
      .def(
          "faces", [](nb::handle radius) { return grown_by(radius, false); }, "radius"_a,
          "A halo without its corners.")
      .def(
          "clipped",
          [](relative_object cells) {
            cells.rule.grown.must_fit = false;
            return cells;
          },
          "cells"_a, "clipped(piece) is for a loop whose box passes the array's edge on purpose.")
      .def("periodic", &wrapped, "cells"_a, "dimension"_a = nb::none(), periodic_meaning)
      .def(
          "via",
          [](const array_object& indices, const array_object* starts) {
            return through(&indices, starts);
          },
          "indices"_a, "starts"_a = nb::none(),
          "The cells that the part's rows of indices name. With starts, row i is "
          "indices[starts[i]:starts[i + 1]].")
      .def(
          "segments", [](const array_object& starts) { return through(nullptr, &starts); },
          "starts"_a, "The cells starts[lo]:starts[hi], for the part lo:hi.");
}

}  // namespace placid::binding
