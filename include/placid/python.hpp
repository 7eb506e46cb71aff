// Shares runtimes and arrays between Python and an extension module of your own. It needs only
// Python's stable C interface, so it suits nanobind, pybind11 and plain modules alike.
#pragma once

#include <Python.h>
#include <placid/version.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <placid/core.hpp>
#include <string_view>

namespace placid::detail {

/// What Python knows of an array beside its handle.
struct python_array_type {
  /// As DLPack numbers them.
  enum class kind : std::uint8_t {
    signed_integer = 0,
    unsigned_integer = 1,
    real = 2,
    complex = 5,
    truth = 6
  };

  kind number;
  int bits;
  int rank;
  bool is_writable;

  template <class T, int N>
  static constexpr python_array_type of() {
    using plain = std::remove_const_t<T>;
    constexpr bool is_complex =
        std::is_same_v<plain, std::complex<float>> || std::is_same_v<plain, std::complex<double>>;
    static_assert(is_complex || (std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double)),
                  "Python takes arrays of booleans, integers, floats and complex numbers");
    const kind number = is_complex                    ? kind::complex
                        : std::is_same_v<plain, bool> ? kind::truth
                        : std::is_floating_point_v<T> ? kind::real
                        : std::is_signed_v<T>         ? kind::signed_integer
                                                      : kind::unsigned_integer;
    return {number, 8 * sizeof(T), N, !std::is_const_v<T>};
  }
};

/// The functions of the package's own module.
struct python_interface {
  const char* version;
  std::shared_ptr<runtime> (*runtime_of)(PyObject* object);
  const array_reference& (*array_of)(PyObject* object, const python_array_type& wanted);
  PyObject* (*show_runtime)(std::shared_ptr<runtime> lent);
  PyObject* (*show_array)(PyObject* owner, const access_data& all, const python_array_type& type);
  void (*without_gil)(const std::function<void()>& call);
  /// Those of a runtime that Python makes.
  runtime_options (*options)();

  static const python_interface& get() {
    const auto* found =
        static_cast<const python_interface*>(PyCapsule_Import("placid._core._interface", 0));
    if (found == nullptr) {
      PyErr_Clear();
      throw usage_error("the Python package placid cannot be imported");
    }
    if (std::string_view(found->version) != PLACID_VERSION)
      throw usage_error("this module was built for another version of placid: " PLACID_VERSION);
    return *found;
  }
};

}  // namespace placid::detail

/// Call these with the GIL. They throw usage_error for an object of the wrong kind.
namespace placid::python {

/// That of a placid.Runtime, which it keeps alive.
[[nodiscard]] inline std::shared_ptr<runtime> runtime_of(PyObject* object) {
  return detail::python_interface::get().runtime_of(object);
}

/// A handle to a placid.Array of that dtype and rank. T must be const if the array is read-only.
template <class T, int N = 1>
[[nodiscard]] logical_data<T, N> array_of(PyObject* object) {
  return logical_data<T, N>(
      detail::python_interface::get().array_of(object, detail::python_array_type::of<T, N>()));
}

/// A new reference to a placid.Runtime. Closing that only waits for the tasks.
[[nodiscard]] inline PyObject* to_python(std::shared_ptr<runtime> lent) {
  return detail::python_interface::get().show_runtime(std::move(lent));
}

/// A new reference to a placid.Array. `owner` is the placid.Runtime of the array's own runtime.
template <class T, int N>
[[nodiscard]] PyObject* to_python(PyObject* owner, const logical_data<T, N>& array) {
  return detail::python_interface::get().show_array(owner, array.read(),
                                                    detail::python_array_type::of<T, N>());
}

/// Make your calls of a shared runtime in here, since its Python tasks need the GIL.
inline void without_gil(const std::function<void()>& call) {
  detail::python_interface::get().without_gil(call);
}

}  // namespace placid::python
