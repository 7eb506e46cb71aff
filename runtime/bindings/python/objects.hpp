// What the Python classes hold.
#pragma once

#include <nanobind/ndarray.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/immovable.hpp"
#include "bindings/python/interpreter.hpp"
#include "bindings/untyped.hpp"

namespace placid::binding {

/// A library object whose destruction may wait for tasks. With the GIL.
template <class T>
class waiting_pointer : public std::shared_ptr<T>, immovable {
public:
  waiting_pointer(std::shared_ptr<T> given) : std::shared_ptr<T>(std::move(given)) {}
  ~waiting_pointer() {
    if (!*this) return;
    const deferring_signals in_destructor;
    const unlocked outside;
    this->reset();
  }
};

/// The same for a handle to an array.
class waiting_reference : public detail::array_reference {
public:
  waiting_reference(std::shared_ptr<detail::array_handle> array, role kind)
      : array_reference(std::move(array), kind) {}
  waiting_reference(const waiting_reference&) = default;
  waiting_reference(waiting_reference&&) noexcept = default;
  waiting_reference& operator=(const waiting_reference&) = delete;
  ~waiting_reference() {
    if (!get()) return;
    const deferring_signals in_destructor;
    const unlocked outside(may_wait_at_end());
    array_reference::operator=({});
  }
};

/// A runtime that another module has made, on its way into a Runtime. It goes in a capsule.
struct given_runtime {
  static constexpr const char* capsule_name = "placid.given_runtime";

  std::shared_ptr<runtime> rt;
  /// It has unlocked::options(), and ends with its Runtime.
  bool is_pythons;

  nb::capsule into_capsule() && {
    return {new given_runtime(std::move(*this)), capsule_name,
            [](void* own) noexcept { delete static_cast<given_runtime*>(own); }};
  }
};

struct runtime_object;

/// The library's own array behind adopted GPU memory.
struct producer {
  nb::object array;
  std::uint64_t waits;  // the runtime's count when its stream was last waited for

  /// After a wait() the caller may have changed the memory, with work that is still on its
  /// library's stream.
  void catch_up(runtime_object& owner);
};

struct runtime_object {
  runtime_object(std::shared_ptr<detail::untyped_runtime> made, bool is_own);

  waiting_pointer<detail::untyped_runtime> rt;
  /// False if it belongs to C++. Such a runtime does not say when it is about to wait, so it counts
  /// among the gil_hazards.
  bool is_pythons;
  counted hazard;
  /// The CUDA ordinal of each device; none unless they are real.
  std::vector<int> gpus;
  /// Once it is set, bodies fail without running.
  std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>();
  /// By GPU: what the producers of adopted arrays are asked to make wait.
  std::map<int, owned_stream> arrivals;
  /// How many calls of wait() have handed memory back.
  std::uint64_t waits = 0;
  /// Of the arrays that it has adopted from GPUs.
  std::vector<std::weak_ptr<producer>> producers;

  /// As array_object::catch_up, before a replay, which may name any of them.
  void catch_up();
};

/// Whether it is an integer, a float and so on, whatever its size.
inline nb::dlpack::dtype_code kind_of(nb::dlpack::dtype dtype) {
  return static_cast<nb::dlpack::dtype_code>(dtype.code);
}

/// What it takes to show some cells to Python.
struct view_type {
  nb::dlpack::dtype dtype;  // a token's has no bits
  std::uint8_t rank;
  bool is_writable;
  /// A bit for each dimension that an integer has indexed, and that NumPy therefore leaves out.
  std::uint8_t dropped = 0;

  [[nodiscard]] bool is_token() const { return dtype.bits == 0; }
  friend bool operator==(const view_type&, const view_type&) = default;
};

/// The copy in a Python Array is the owner. Regions and accesses have others.
struct array_object {
  nb::object owner;  // its Runtime
  waiting_reference handle;
  view_type type;
  /// A dimension in which every copy has a stride of 1, or -1.
  std::int8_t unit_dimension = -1;
  std::shared_ptr<producer> source{};

  [[nodiscard]] runtime_object& runtime() const { return nb::cast<runtime_object&>(owner); }
  [[nodiscard]] detail::region bounds() const { return detail::bounds_of(handle.get().get()); }
  [[nodiscard]] std::string name() const;
  /// Such as "float64".
  [[nodiscard]] std::string dtype_name() const;

  /// Before a call that names it.
  void catch_up() const {
    if (source) source->catch_up(runtime());
  }
};

struct access_object {
  array_object array;  // so that `access` never holds the last handle
  detail::access_data access;
  view_type type;
  /// Its Relative, if that has a function or arrays of indices.
  nb::object rule{};
  bool reduces = false;

  /// Whether it names an array or slices of it, and needs no loop.
  [[nodiscard]] bool is_plain() const {
    return !type.is_token() && !reduces && !access.accumulates && !access.relative;
  }
};

/// A Place or a Grid.
struct place_object {
  exec_place runs;
  data_place holds = data_place::affine();  // unless it is a composite
};

struct grid_object : place_object {};

/// An object of that class, or null.
template <class T>
T* object_as(nb::handle given) {
  static const nb::handle type = nb::type<T>();
  auto* const wanted = reinterpret_cast<PyTypeObject*>(type.ptr());
  return PyObject_TypeCheck(given.ptr(), wanted) && nb::inst_ready(given) ? nb::inst_ptr<T>(given)
                                                                          : nullptr;
}

data_place data_place_from(nb::handle place);
exec_place exec_place_from(nb::handle place);
/// "sum", "product", "min" or "max".
detail::operator_code operator_from(nb::handle name);
std::string name_of(nb::dlpack::dtype dtype);

/// A NumPy array for gpu -1, and else an object with __dlpack__. `owner` may be null.
nb::object show(const placid_view& cells, const view_type& type, int gpu, nb::handle owner);

using runtime_class = nb::class_<runtime_object>;

void define_places(nb::module_& module, runtime_class& runtimes);
void define_regions(nb::module_& module);
nb::class_<array_object> define_arrays(nb::module_& module, runtime_class& runtimes);
nb::class_<access_object> define_accesses(nb::module_& module, nb::class_<array_object>& arrays);
void define_exports(nb::class_<access_object>& accesses);
void define_built_ins(runtime_class& runtimes);
void define_tasks(nb::module_& module, runtime_class& runtimes);
void define_loops(nb::module_& module, runtime_class& runtimes);
void define_recordings(nb::module_& module, runtime_class& runtimes);
void define_statistics(nb::module_& module, runtime_class& runtimes);
void define_interface(nb::module_& module);

}  // namespace placid::binding
