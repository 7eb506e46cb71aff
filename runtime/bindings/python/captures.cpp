// Looks through closures for adopted arrays.
#include "bindings/python/captures.hpp"

#include "arrays/array_handle.hpp"

namespace placid::python {

namespace {

/// Enough for a wrapper such as with_cupy, the body, and a local function that it calls.
constexpr int deepest_closure = 3;

/// Null if the value leads to no adopted Array.
nb::object stand_in_for(nb::handle value, int depth) {  // NOLINT(misc-no-recursion): to that depth
  if (!PyFunction_Check(value.ptr())) {
    if (!nb::isinstance<array_object>(value)) return {};
    const array_object& array = *nb::inst_ptr<array_object>(value);
    return array.handle.get()->was_adopted ? nb::cast(array, nb::rv_policy::copy) : nb::object();
  }
  PyObject* closure = PyFunction_GetClosure(value.ptr());
  if (closure == nullptr || depth == 0) return {};
  nb::object by_cell;
  for (Py_ssize_t cell = 0; cell < PyTuple_GET_SIZE(closure); ++cell) {
    const nb::object held = nb::steal(PyCell_Get(PyTuple_GET_ITEM(closure, cell)));
    const nb::object other = held.is_valid() ? stand_in_for(held, depth - 1) : nb::object();
    if (!other.is_valid()) continue;
    if (!by_cell.is_valid()) by_cell = nb::dict();
    by_cell[nb::int_(cell)] = other;
  }
  if (!by_cell.is_valid()) return {};
  return nb::module_::import_("placid._bodies").attr("with_cells")(value, by_cell);
}

}  // namespace

nb::object without_owners(nb::object function) {
  if (!function.is_valid()) return function;
  nb::object other = stand_in_for(function, deepest_closure);
  return other.is_valid() ? std::move(other) : std::move(function);
}

}  // namespace placid::python
