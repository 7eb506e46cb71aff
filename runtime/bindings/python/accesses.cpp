// Slices of arrays, and what a call declares that it does with them.
#include <nanobind/stl/string.h>

#include "base/text.hpp"
#include "bindings/python/boxes.hpp"
#include "bindings/python/regions.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::access_mode;
using detail::concat;

namespace {

struct region_object {
  array_object array;
  detail::region cells;
  std::uint8_t dropped = 0;  // as in view_type
};

/// One for each dimension, as far as the key goes.
nb::list without_ellipsis(nb::handle key, int rank) {
  const nb::tuple given =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  nb::list all;
  bool has_spread = false;
  for (const nb::handle each : given) {
    if (!each.is(nb::ellipsis()) || std::exchange(has_spread, true)) {
      all.append(each);
      continue;
    }
    for (auto d = static_cast<int>(given.size()) - 1; d < rank; ++d)
      all.append(nb::slice(nb::none(), nb::none(), nb::none()));
  }
  return all;
}

region_object slice_of(const array_object& array, nb::handle key) {
  const nb::list slices = without_ellipsis(key, array.type.rank);
  const auto refuse = [&] {
    return usage_error(concat("a region of ", array.name(), " takes at most ", int{array.type.rank},
                              " integers or slices, each with a step of 1"));
  };
  if (slices.size() > array.type.rank) throw refuse();
  region_object made{array, array.bounds()};
  for (unsigned d = 0; d < slices.size(); ++d) {
    const nb::object each = slices[d];
    index_t& lo = made.cells.lo[d];
    index_t& hi = made.cells.hi[d];
    if (const std::optional<index_t> index = integer_from(each)) {
      if (*index < lo - hi || *index >= hi - lo) {
        throw nb::index_error(concat("index ", *index, " is outside dimension ", d, " of ",
                                     array.name(), ", whose extent is ", hi - lo)
                                  .c_str());
      }
      lo = *index + (*index < 0 ? hi : lo);
      hi = lo + 1;
      made.dropped |= 1U << d;
      continue;
    }
    if (!nb::isinstance<nb::slice>(each)) throw refuse();
    const auto [start, stop, step, length] = nb::borrow<nb::slice>(each).compute(hi - lo);
    if (step != 1) throw refuse();
    lo += start;
    hi = lo + static_cast<index_t>(length);
  }
  return made;
}

access_object access_to_all(const array_object& array, access_mode mode) {
  const bool writes = mode != access_mode::read;
  if (writes && !array.type.is_writable)
    throw usage_error(array.name() + " is read-only, so it cannot be written");
  return {array, {array.handle.get(), mode}, {array.type.dtype, array.type.rank, writes}};
}

access_object access_to(const region_object& part, access_mode mode) {
  access_object made = access_to_all(part.array, mode);
  made.access.whole = false;
  made.access.cells = part.cells;
  made.type.dropped = part.dropped;
  return made;
}

/// `cells` is None, a box, a Relative or a function.
access_object access_to(const array_object& array, access_mode mode, nb::handle cells) {
  if (cells.is_none()) return access_to_all(array, mode);
  if (array.type.rank == 0) throw usage_error(array.name() + " is a scalar, so it has no regions");
  if (nb::isinstance<relative_object>(cells) || PyCallable_Check(cells.ptr()) != 0) {
    access_object made = access_to_all(array, mode);
    set_relative_region(made, cells);
    return made;
  }
  const ranked_box given = box_from(cells);
  if (given.rank != array.type.rank) {
    throw usage_error(concat("the box ", nb::repr(cells).c_str(), " does not suit ", array.name(),
                             ", which has ", int{array.type.rank}, " dimensions"));
  }
  return access_to({array, given.cells}, mode);
}

access_object accumulating(access_object made, nb::handle combine) {
  const nb::dlpack::dtype dtype = made.type.dtype;
  if ((dtype.bits != 32 && dtype.bits != 64) || kind_of(dtype) > nb::dlpack::dtype_code::Float) {
    throw usage_error(concat("accumulate() needs integers or floats of 32 or 64 bits, but ",
                             made.array.name(), " is of ", name_of(dtype)));
  }
  made.access.combines = operator_from(combine);
  made.access.accumulates = true;
  return made;
}

access_object reducing(const array_object& array, nb::handle combine) {
  if (array.type.rank != 0 || array.type.is_token())
    throw usage_error(concat("reduce() needs a scalar, as from create(()), not ", array.name()));
  access_object made = access_to_all(array, access_mode::overwrite);
  made.access.combines = operator_from(combine);
  made.reduces = true;
  if (made.access.combines >= detail::operator_code::min &&
      kind_of(array.type.dtype) == nb::dlpack::dtype_code::Complex)
    throw usage_error("complex numbers have no min or max");
  return made;
}

/// NumPy would otherwise wrap the handle itself, and `while flag:` would never end.
void refuse_conversion(nb::handle self, const nb::args& /*given*/, const nb::kwargs& /*options*/) {
  throw usage_error(concat("a ", nb::inst_name(self).c_str(),
                           " has no values of its own: rt.get(x) ",
                           "copies them, and x.read().numpy() shows them in place"));
}

struct mode_method {
  const char* name;
  access_mode mode;
  const char* meaning;
};

constexpr std::array<mode_method, 4> mode_methods{{
    {"read", access_mode::read, "Declares that a call reads the cells."},
    {"write", access_mode::write, "Declares that it writes them. Those that it skips are kept."},
    {"overwrite", access_mode::overwrite, "Promises that it sets them all, so none is fetched."},
    {"rw", access_mode::read_write, "Declares that it reads and writes them."},
}};

/// For the garbage collector. An Access may be in a cycle, through its Relative's function.
int visit_access(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<access_object>(self)->rule.ptr());
  return 0;
}

constexpr const char* accumulating_meaning =
    "Declares that a kernel updates the cells with combine(), from any iteration.";

}  // namespace

detail::operator_code operator_from(nb::handle name) {
  constexpr std::array names{"sum", "product", "min", "max"};
  for (std::size_t code = 0; code < names.size() && nb::isinstance<nb::str>(name); ++code) {
    if (PyUnicode_CompareWithASCIIString(name.ptr(), names[code]) == 0)
      return static_cast<detail::operator_code>(code);
  }
  throw usage_error(
      concat(nb::repr(name).c_str(), R"( is no operator: give "sum", "product", "min" or "max")"));
}

nb::class_<access_object> define_accesses(nb::module_& module, nb::class_<array_object>& arrays) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&visit_access)}, {0, nullptr}}};
  nb::class_<access_object> accesses(module, "Access", "What a call does with some cells.",
                                     nb::type_slots(slots.data()));
  accesses
      .def(
          "at",
          [](access_object self, nb::handle place) {
            self.access.place = data_place_from(place);
            return self;
          },
          "place"_a, "The same access, with its copy at that place.")
      .def(
          "packed",
          [](access_object self) {
            if (self.reduces || self.access.accumulates)
              throw usage_error("a reduction or an accumulation cannot be packed");
            self.access.is_packed = true;
            return self;
          },
          "The same access, whose cells have no gaps between them. That may take a copy.")
      .def("_catch_up", [](const access_object& self) { self.array.catch_up(); })
      .def("__array__", &refuse_conversion);

  nb::class_<region_object> regions(module, "Region", "Some cells of an array, such as x[2:5, 0].");
  for (const auto& [name, mode, meaning] : mode_methods) {
    regions.def(
        name, [how = mode](const region_object& self) { return access_to(self, how); }, meaning);
    // Two forms without named parameters are quicker to call than one with a default.
    arrays.def(
        name, [how = mode](const array_object& self) { return access_to_all(self, how); }, meaning);
    arrays.def(name, [how = mode](const array_object& self, nb::handle cells) {
      return access_to(self, how, cells);
    });
  }
  regions
      .def(
          "accumulate",
          [](const region_object& self, nb::handle combine) {
            return accumulating(access_to(self, access_mode::read_write), combine);
          },
          "operator"_a, accumulating_meaning)
      .def("__array__", &refuse_conversion)
      .def("__bool__", &refuse_conversion)
      .def("__repr__", [](const region_object& self) {
        return concat("<placid.Region ", to_string(self.cells, self.array.type.rank), " of ",
                      self.array.name(), '>');
      });
  arrays.def("__getitem__", &slice_of, "key"_a.none())
      .def(
          "accumulate",
          [](const array_object& self, nb::handle combine, nb::handle cells) {
            return accumulating(access_to(self, access_mode::read_write, cells), combine);
          },
          "operator"_a, "cells"_a = nb::none(), accumulating_meaning)
      .def("reduce", &reducing, "operator"_a,
           "Overwrites this scalar with what a kernel's iterations return, combined.")
      .def("__array__", &refuse_conversion)
      .def("__bool__", [](nb::handle self) {
        if (nb::cast<const array_object&>(self).type.rank == 0) refuse_conversion(self, {}, {});
        return true;
      });
  return accesses;
}

}  // namespace placid::binding
