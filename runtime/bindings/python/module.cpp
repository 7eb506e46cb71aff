// placid._core, and its Runtime.
#include <nanobind/stl/string.h>

#include "base/scope_exit.hpp"
#include "bindings/python/objects.hpp"

namespace placid::python {

using namespace nb::literals;

namespace {

std::shared_ptr<detail::untyped_runtime> start(const machine& where) {
  if (is_shut_down()) throw usage_error("no runtime can be made while the interpreter exits");
  const unlocked outside;
  return std::make_shared<detail::untyped_runtime>(where, unlocked::options());
}

/// A method that calls action(runtime, arguments...) without the GIL.
template <class... Arguments, class Action>
auto released(Action action) {
  return [action](runtime_object& self, Arguments... arguments) {
    const unlocked outside;
    return action(*self.rt, arguments...);
  };
}

/// Returns the failures that no call has raised.
nb::list close(runtime_object& self) {
  nb::list failures;
  for (const std::exception_ptr& each :
       released([](detail::untyped_runtime& rt) { return rt.close(); })(self)) {
    try {
      std::rethrow_exception(each);
    } catch (const error& failure) {
      failures.append(to_python(failure));
    }
  }
  return failures;
}

void define_runtime(nb::class_<runtime_object>& runtimes) {
  using untyped = detail::untyped_runtime;
  runtimes
      .def(
          "__init__",
          [](runtime_object* self, nb::handle text) {
            new (self) runtime_object(!text.is_none() ? machine::parse(nb::str(text).c_str())
                                                      : machine::from_environment());
          },
          "machine"_a = nb::none())
      .def_prop_ro("device_count",
                   [](const runtime_object& self) { return self.rt->device_count(); })
      .def("describe", [](const runtime_object& self) { return self.rt->describe(); })
      .def(
          "wait",
          [](runtime_object& self, bool only_tasks) {
            const detail::scope_exit count([&] { self.waits += only_tasks ? 0 : 1; });
            const unlocked outside;
            only_tasks ? self.rt->wait(tasks_only) : self.rt->wait();
          },
          "tasks_only"_a = false)
      .def("trim", released([](untyped& rt) { rt.trim(); }))
      .def("bytes_copied", released([](untyped& rt) { return rt.stats().bytes_copied(); }))
      .def("_finish", released([](untyped& rt) { rt.finish_tasks(); }))
      .def("_close", &close)
      .def("_cancel", [](runtime_object& self) { *self.is_cancelled = true; })
      .def(
          "set_budget",
          [](runtime_object& self, nb::handle place, std::size_t bytes) {
            const data_place where = place_from(place);
            const unlocked outside;
            self.rt->set_budget(where, bytes);
          },
          "place"_a, "bytes"_a);
}

}  // namespace

runtime_object::runtime_object(const machine& where) : rt(start(where)) {
  for (int device = 0; device < rt->device_count() && rt->gpu_of(device) >= 0; ++device)
    gpus.push_back(rt->gpu_of(device));
}

}  // namespace placid::python

NB_MODULE(_core, module) {
  using namespace placid::python;
  nb::set_leak_warnings(false);  // a body may be in a cycle with its runtime
  define_errors(module);
  nb::class_<runtime_object> runtimes(module, "Runtime");
  define_runtime(runtimes);
  define_arrays(module, runtimes);
  define_tasks(module, runtimes);
  module.attr("__version__") = placid::version();
  module.def("_fail_exit_status", &placid::detail::fail_exit_status);
  module.def("_shut_down", &shut_down);
  module.def("_note_fork", &note_fork);
}
