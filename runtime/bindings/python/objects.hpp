// What the Python classes hold.
#pragma once

#include <nanobind/ndarray.h>

#include <atomic>
#include <map>
#include <memory>
#include <new>

#include "bindings/python/interpreter.hpp"
#include "bindings/untyped.hpp"

namespace placid::python {

/// A library object whose destruction may wait for tasks. With the GIL.
template <class T>
class waiting_pointer : public std::shared_ptr<T> {
public:
  waiting_pointer(std::shared_ptr<T> given) : std::shared_ptr<T>(std::move(given)) {}
  waiting_pointer(const waiting_pointer&) = delete;
  waiting_pointer& operator=(const waiting_pointer&) = delete;
  waiting_pointer(waiting_pointer&&) noexcept = default;
  ~waiting_pointer() {
    if (is_inherited())
      new (std::nothrow) std::shared_ptr<T>(std::move(*this));  // it can never end here
    if (!*this) return;
    const unlocked outside;
    this->reset();
  }

  [[nodiscard]] bool is_inherited() const { return made_after_ != forks(); }

private:
  int made_after_ = forks();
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
};

/// What it takes to show some cells to Python.
struct view_type {
  nb::dlpack::dtype dtype;
  std::uint8_t rank;
  bool is_writable;
};

struct array_object {
  nb::object owner;  // its Runtime
  waiting_pointer<detail::array_handle> handle;
  view_type type;
};

struct access_object {
  nb::object array;  // so that `access` never holds the last handle
  detail::access_data access;
  view_type type;
};

data_place place_from(nb::handle place);

/// A NumPy array for gpu -1, and else an object with __dlpack__. `owner` may be null.
nb::object show(const placid_view& cells, const view_type& type, int gpu, nb::handle owner);

void define_arrays(nb::module_& module, nb::class_<runtime_object>& runtimes);
void define_tasks(nb::module_& module, nb::class_<runtime_object>& runtimes);

}  // namespace placid::python
