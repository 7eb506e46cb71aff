// Looks through closures for adopted arrays.
#include "bindings/python/captures.hpp"

#include "arrays/array_handle.hpp"

namespace placid::binding {

namespace {

/// Enough for a wrapper such as with_cupy, the body, and a local function that it calls.
constexpr int deepest_closure = 3;

/// Null if the value leads to no adopted Array.
nb::object stand_in_for(nb::handle value, int depth) {  // NOLINT(misc-no-recursion): to that depth
  static const nb::handle function_type =
      nb::object(nb::module_::import_("types").attr("FunctionType")).release();
  static const nb::handle closure_name = nb::str("__closure__").release();
  static const nb::handle contents_name = nb::str("cell_contents").release();
  if (!value.type().is(function_type)) {
    if (!nb::isinstance<array_object>(value)) return {};
    const array_object& array = *nb::inst_ptr<array_object>(value);
    return array.handle.get()->was_adopted ? nb::cast(array, nb::rv_policy::copy) : nb::object();
  }
  const nb::object closure = value.attr(closure_name);
  if (closure.is_none() || depth == 0) return {};
  const auto cells = nb::borrow<nb::tuple>(closure);
  nb::object by_cell;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const nb::object held = nb::getattr(cells[cell], contents_name, nb::none());
    const nb::object other = stand_in_for(held, depth - 1);
    if (!other.is_valid()) continue;
    if (!by_cell.is_valid()) by_cell = nb::dict();
    by_cell[nb::int_(cell)] = other;
  }
  if (!by_cell.is_valid()) return {};
  return helper("_bodies", "with_cells")(value, by_cell);
}

}  // namespace

nb::object without_owners(nb::object function) {
  if (!function.is_valid()) return function;
  nb::object other = stand_in_for(function, deepest_closure);
  return other.is_valid() ? std::move(other) : std::move(function);
}

}  // namespace placid::binding
