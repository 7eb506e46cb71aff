// What <placid/python.hpp> calls.
#include <placid/python.hpp>

#include "api/runtime_core.hpp"
#include "arrays/array_handle.hpp"
#include "base/text.hpp"
#include "bindings/python/objects.hpp"

namespace placid::binding {

using detail::concat;
using detail::python_array_type;

namespace {

template <class Object>
Object& require_object(PyObject* given, const char* type) {
  if (Object* found = given != nullptr ? object_as<Object>(given) : nullptr) return *found;
  throw usage_error(concat("a ", type, " is needed, not ",
                           given != nullptr ? nb::inst_name(given).c_str() : "null"));
}

nb::dlpack::dtype dtype_of(const python_array_type& type) {
  return {static_cast<std::uint8_t>(type.number), static_cast<std::uint8_t>(type.bits), 1};
}

std::shared_ptr<runtime> shared_runtime(PyObject* object) {
  runtime* const own = require_object<runtime_object>(object, "placid.Runtime").rt.get();
  return {keep_alive(object), own};
}

const detail::array_reference& shared_array(PyObject* object, const python_array_type& wanted) {
  const auto& array = require_object<array_object>(object, "placid.Array");
  if (array.type.dtype != dtype_of(wanted) || array.type.rank != wanted.rank) {
    throw usage_error(concat("an array of ", name_of(dtype_of(wanted)), " in ", wanted.rank,
                             " dimensions is needed, but ", array.name(), " is of ",
                             array.dtype_name(), " in ", int{array.type.rank}));
  }
  if (wanted.is_writable && !array.type.is_writable)
    throw usage_error(array.name() + " is read-only, so its elements must be const");
  array.catch_up();
  return array.handle;
}

PyObject* show_runtime(std::shared_ptr<runtime> lent) {
  if (!lent) throw usage_error("a runtime is needed, not null");
  const nb::capsule given = given_runtime{std::move(lent), false}.into_capsule();
  return helper("_runtime", "Runtime")(given).release().ptr();
}

PyObject* show_array(PyObject* owner, const detail::access_data& all,
                     const python_array_type& type) {
  const runtime& rt = *require_object<runtime_object>(owner, "placid.Runtime").rt;
  if (!all.array || all.array->owner.get() != &detail::runtime_core::of(rt))
    throw usage_error("the array is not one of that runtime's");
  const int fastest = all.array->lengths.slowest() == 0 ? type.rank - 1 : 0;
  array_object made{nb::borrow(owner),
                    {all.array, waiting_reference::role::copy},
                    {dtype_of(type), static_cast<std::uint8_t>(type.rank), type.is_writable},
                    static_cast<std::int8_t>(all.array->was_adopted ? -1 : fastest)};
  return nb::cast(std::move(made)).release().ptr();
}

void call_without_gil(const std::function<void()>& call) {
  const unlocked outside;
  call();
}

}  // namespace

void define_interface(nb::module_& module) {
  static constexpr detail::python_interface all{
      PLACID_VERSION, &shared_runtime,   &shared_array,     &show_runtime,
      &show_array,    &call_without_gil, &unlocked::options};
  module.attr("_interface") = nb::capsule(&all, "placid._core._interface");
}

}  // namespace placid::binding
