// The rules for the GIL, Ctrl-C and the interpreter's exit.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>
#include <placid/runtime_options.hpp>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "base/immovable.hpp"

namespace placid::binding {

namespace nb = nanobind;
using detail::immovable;

/// Around each call into the library. Handing the GIL to a worker and back costs more than a task,
/// so a call that cannot block may keep it until the library says that it is about to wait.
class unlocked : immovable {
public:
  explicit unlocked(bool at_once = true);
  ~unlocked();

  /// With these, a runtime lets go of the GIL before it waits, and notices Ctrl-C.
  static runtime_options options();

private:
  void let_go();

  unlocked* outer_;
  PyThreadState* saved_ = nullptr;
};

/// Around a wait in a destructor, which cannot raise. Ctrl-C ends the wait, and its exception is
/// raised by the Python code that runs next.
class deferring_signals : immovable {
public:
  deferring_signals() { ++depth_; }
  ~deferring_signals() { --depth_; }

  static bool is_on() { return depth_ > 0; }

private:
  static inline thread_local int depth_ = 0;
};

/// Takes the GIL on any thread, unless the interpreter is exiting.
class locked : immovable {
public:
  locked();
  ~locked();

  explicit operator bool() const { return is_held_; }
  /// Whether this thread had it already.
  [[nodiscard]] bool was_held() const { return state_ == PyGILState_LOCKED; }

private:
  bool is_held_ = false;
  PyGILState_STATE state_{};
};

/// Around a call that may run Python code. The interpreter's exit would end a daemon thread in
/// there, which C++ does not survive. So the exit waits for it, and later ones throw usage_error.
class running_python {
public:
  running_python();

private:
  locked gil_;
};

/// Counts something that will need the GIL, for as long as it lives.
class counted {
public:
  explicit counted(std::atomic<int>* count) : count_(count) {
    if (count != nullptr) ++*count;
  }

private:
  struct uncount {
    void operator()(std::atomic<int>* count) const { --*count; }
  };

  std::unique_ptr<std::atomic<int>, uncount> count_;
};

/// Bodies that exist. The exit waits for them, as their runtime may be closing on another thread.
inline std::atomic<int> live_bodies{0};

/// Things that may wait for the GIL while they hold a stream or a runtime's lock: bodies for
/// devices, and region functions. Any call may need those, so none keeps the GIL while there is
/// one.
inline std::atomic<int> gil_hazards{0};

/// A reference whose end takes no GIL, and so may come under a runtime's lock. The object goes
/// after a later call.
std::shared_ptr<PyObject> share(nb::handle object);

/// A reference whose end takes the GIL, so that the object goes at once.
std::shared_ptr<void> keep_alive(nb::handle object);

/// A function of the package's own Python code, such as helper("_bodies", "with_cells").
nb::object helper(const char* module, const char* name);

/// While one lives, it hears of the references to functions that this thread's calls keep. So a
/// Recording can show the garbage collector what its calls refer to.
class kept_functions : immovable {
public:
  struct reference {
    std::weak_ptr<const void> holder;
    nb::handle function;
  };

  explicit kept_functions(std::vector<reference>& into) : outer_(std::exchange(list_, &into)) {}
  ~kept_functions() { list_ = outer_; }

  template <class Holder>
  static void note(const std::shared_ptr<Holder>& holder, nb::handle function) {
    if (list_ != nullptr && function.is_valid()) list_->push_back({holder, function});
  }

private:
  static inline thread_local std::vector<reference>* list_ = nullptr;
  std::vector<reference>* outer_;
};

/// In a forked child, which has none of the threads that its exit would wait for.
void note_fork();

/// With the GIL. Returns once no body is left and no other thread is `locked` or `unlocked`. None
/// will be again.
void shut_down();
bool is_shut_down();

/// A body's exception. The library may destroy it with its own lock held, so it never takes the
/// GIL.
class body_failure : public std::runtime_error {
public:
  explicit body_failure(const nb::python_error& raised);

  [[nodiscard]] nb::handle exception() const { return exception_.get(); }

private:
  std::shared_ptr<PyObject> exception_;
};

/// What a compiled kernel has raised, as Numba has pickled it.
struct kernel_failure : std::runtime_error {
  explicit kernel_failure(std::string_view bytes)
      : std::runtime_error("its kernel raised an exception"), pickled(bytes) {}

  std::string_view pickled;  // among the kernel's constants
};

/// The Python exception for one of the library's.
nb::object to_python(const error& problem);

/// Adds the exception classes, and the translation into them.
void define_errors(nb::module_& module);

}  // namespace placid::binding
