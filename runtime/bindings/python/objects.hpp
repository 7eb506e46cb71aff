// What the Python classes hold.
#pragma once

#include <nanobind/ndarray.h>

#include <atomic>
#include <map>
#include <memory>

#include "base/immovable.hpp"
#include "bindings/python/interpreter.hpp"
#include "bindings/untyped.hpp"

namespace placid::python {

/// A library object whose destruction may wait for tasks. With the GIL.
template <class T>
class waiting_pointer : public std::shared_ptr<T>, immovable {
public:
  waiting_pointer(std::shared_ptr<T> given) : std::shared_ptr<T>(std::move(given)) {}
  waiting_pointer(waiting_pointer&&) noexcept = default;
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
  explicit waiting_reference(std::shared_ptr<detail::array_handle> made)
      : array_reference(std::move(made), role::owner) {}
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

struct runtime_object {
  explicit runtime_object(const machine& where);

  waiting_pointer<detail::untyped_runtime> rt;
  /// The CUDA ordinal of each device; none unless they are real.
  std::vector<int> gpus;
  /// Once it is set, bodies fail without running.
  std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>();
  /// By GPU: what the producers of adopted arrays are asked to make wait.
  std::map<int, owned_stream> arrivals;
  /// How many calls of wait() have handed memory back.
  std::uint64_t waits = 0;
};

/// What it takes to show some cells to Python.
struct view_type {
  nb::dlpack::dtype dtype;
  std::uint8_t rank;
  bool is_writable;
};

/// The library's own array behind adopted GPU memory.
struct producer {
  nb::object array;
  std::uint64_t waits;  // the runtime's count when its stream was last waited for
};

/// The copy in a Python Array is the owner. Regions and accesses have others.
struct array_object {
  nb::object owner;  // its Runtime
  waiting_reference handle;
  view_type type;
  std::shared_ptr<producer> source{};

  /// Before a call that names it. After a wait() the caller may have changed the memory, with work
  /// that is still on its library's stream.
  void catch_up() const {
    if (source) wait_for_source();
  }

private:
  void wait_for_source() const;
};

struct access_object {
  array_object array;  // so that `access` never holds the last handle
  detail::access_data access;
  view_type type;
};

data_place place_from(nb::handle place);

/// A NumPy array for gpu -1, and else an object with __dlpack__. `owner` may be null.
nb::object show(const placid_view& cells, const view_type& type, int gpu, nb::handle owner);

void define_arrays(nb::module_& module, nb::class_<runtime_object>& runtimes);
void define_tasks(nb::module_& module, nb::class_<runtime_object>& runtimes);

}  // namespace placid::python
