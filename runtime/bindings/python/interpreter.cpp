// Takes and releases the GIL, and carries exceptions across the library.
#include "bindings/python/interpreter.hpp"

#include <atomic>
#include <chrono>
#include <mutex>
#include <placid/error.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "api/process_hooks.hpp"
#include "bindings/python/messages.hpp"

namespace placid::binding {

namespace {

/// Python ends a thread that asks for the GIL during its exit, so the exit waits for these.
std::atomic<int> will_ask{0};
std::atomic<bool> has_shut_down{false};

thread_local unlocked* innermost = nullptr;

/// Objects that are waiting for a thread with the GIL to release them.
struct graveyard {
  std::mutex lock;
  std::vector<PyObject*> objects;
  std::atomic<bool> has_any{false};

  static graveyard& instance() {
    static auto* const kept = new graveyard;  // never destroyed: threads may outlive the exit
    return *kept;
  }

  void add(PyObject* object) {
    const std::scoped_lock held(lock);
    objects.push_back(object);
    has_any = true;
  }

  void clear() {
    if (!has_any.load(std::memory_order_relaxed)) return;
    std::unique_lock held(lock);
    const std::vector<PyObject*> taken = std::exchange(objects, {});
    has_any = false;
    held.unlock();
    for (PyObject* each : taken) nb::handle(each).dec_ref();
  }
};

/// Making a thread's Python state takes longer than a task, so it lasts as long as the thread.
struct kept_thread_state : immovable {
  kept_thread_state() { PyGILState_Ensure(); }
  ~kept_thread_state() {
    if (const locked gil; gil) PyGILState_Release(PyGILState_LOCKED);
  }
};

void check_signals() {
  using clock = std::chrono::steady_clock;
  thread_local clock::time_point next;
  if (clock::now() < next) return;
  next = clock::now() + std::chrono::milliseconds(20);
  const locked gil;
  if (!gil) return;
  if (gil.was_held()) {
    // Another module waits with the GIL, which the tasks may need.
    const unlocked outside;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  const nb::error_scope being_raised;  // a destructor may run while an exception unwinds
  if (PyErr_CheckSignals() == 0) return;
  if (!deferring_signals::is_on()) throw nb::python_error();
  const auto raise_it = [](void* kept) {
    std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(kept))->restore();
    return -1;
  };
  Py_AddPendingCall(raise_it, new nb::python_error());
  throw std::runtime_error("the wait was interrupted");
}

std::string summary_of(const nb::python_error& raised) {
  const nb::object lines =
      nb::module_::import_("traceback").attr("format_exception_only")(raised.value());
  return nb::bytes(nb::str("").attr("join")(lines).attr("strip")().attr("encode")(
                       "utf-8", "backslashreplace"))
      .c_str();
}

struct error_classes {
  nb::handle any, usage, task, memory, device;

  [[nodiscard]] nb::handle of(const error& problem) const {
    if (dynamic_cast<const usage_error*>(&problem) != nullptr) return usage;
    if (dynamic_cast<const out_of_memory*>(&problem) != nullptr) return memory;
    if (dynamic_cast<const device_error*>(&problem) != nullptr) return device;
    return dynamic_cast<const task_error*>(&problem) != nullptr ? task : any;
  }
} classes;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& problem) {
    const nb::object made = to_python(problem);
    PyErr_SetObject(made.type().ptr(), made.ptr());
  }
}

}  // namespace

nb::object to_python(const error& problem) {
  const nb::bytes message(in_python_terms(problem.what()).c_str());
  nb::object made = classes.of(problem)(message.attr("decode")("utf-8", "replace"));
  try {
    if (const auto* nested = dynamic_cast<const std::nested_exception*>(&problem))
      nested->rethrow_nested();
  } catch (const body_failure& cause) {
    made.attr("__cause__") = cause.exception();
  } catch (const kernel_failure& cause) {
    helper("_kernels", "add_cause")(made, nb::bytes(cause.pickled.data(), cause.pickled.size()));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is in the message
  }
  return made;
}

unlocked::unlocked(bool at_once) : outer_(std::exchange(innermost, this)) {
  if (at_once || gil_hazards > 0) let_go();
}

void unlocked::let_go() {
  if (saved_ != nullptr || has_shut_down) return;
  ++will_ask;
  saved_ = PyEval_SaveThread();
}

unlocked::~unlocked() {
  innermost = outer_;
  if (saved_ == nullptr) return;
  PyEval_RestoreThread(saved_);
  --will_ask;
  graveyard::instance().clear();
}

runtime_options unlocked::options() {
  return {.before_waiting =
              [] {
                if (innermost != nullptr) innermost->let_go();
              },
          .while_waiting = &check_signals,
          .on_unreported = &detail::fail_process_for};
}

locked::locked() {
  ++will_ask;
  if (has_shut_down) return;
  const bool is_foreign = PyGILState_GetThisThreadState() == nullptr;
  state_ = PyGILState_Ensure();
  is_held_ = true;
  if (is_foreign) thread_local const kept_thread_state kept;
}

locked::~locked() {
  if (is_held_) PyGILState_Release(state_);
  --will_ask;
}

running_python::running_python() {
  if (!gil_) throw usage_error("the interpreter is exiting");
}

std::shared_ptr<PyObject> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* own) { graveyard::instance().add(own); }};
}

std::shared_ptr<void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* own) {
            if (const locked gil; gil) nb::handle(own).dec_ref();
          }};
}

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_((std::string("placid.") + module).c_str()).attr(name);
}

void note_fork() {
  will_ask = live_bodies = 0;
}

void shut_down() {
  const auto wait_for_none = [](const std::atomic<int>& count) {
    const nb::gil_scoped_release released;
    while (count > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  };
  wait_for_none(live_bodies);
  has_shut_down = true;
  wait_for_none(will_ask);
}

bool is_shut_down() {
  return has_shut_down;
}

body_failure::body_failure(const nb::python_error& raised)
    : std::runtime_error(summary_of(raised)), exception_(share(raised.value())) {
  helper("_bodies", "forget_views")(raised.value());
}

void define_errors(nb::module_& module) {
  const auto define = [&](const std::string& name, nb::handle base, const char* meaning) {
    const nb::handle made =
        PyErr_NewExceptionWithDoc(("placid." + name).c_str(), meaning, base.ptr(), nullptr);
    module.attr(name.c_str()) = made;
    return made;
  };
  classes.any = define("Error", PyExc_RuntimeError, "The base of all that Placid raises.");
  classes.usage = define("UsageError", classes.any, "A call was refused, and nothing has changed.");
  classes.task = define("TaskError", classes.any, "A task has failed, and spoiled what it writes.");
  classes.memory = define("OutOfMemory", classes.any, "Some data does not fit at its place.");
  classes.device = define("DeviceError", classes.any, "The CUDA driver has reported a failure.");
  nb::register_exception_translator(&translate);
}

}  // namespace placid::binding
