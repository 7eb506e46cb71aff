// placid._core, and its Runtime.
#include <nanobind/stl/string.h>

#include "api/runtime_core.hpp"
#include "base/scope_exit.hpp"
#include "bindings/python/objects.hpp"
#include "engine/engine.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

/// `given` is None, a machine's text, or a capsule from another module.
void start(runtime_object* self, nb::handle given) {
  if (is_shut_down()) throw usage_error("no runtime can be made while the interpreter exits");
  if (nb::isinstance<nb::capsule>(given)) {
    const auto& [lent, is_pythons] = *static_cast<const given_runtime*>(
        nb::borrow<nb::capsule>(given).data(given_runtime::capsule_name));
    const auto end = [kept = lent](detail::untyped_runtime* own) {
      own->let_go();
      delete own;
    };
    auto* const own =
        new detail::untyped_runtime(detail::runtime_core::of(*lent).shared_from_this());
    new (self) runtime_object({own, end}, is_pythons);
    return;
  }
  const machine where =
      given.is_none() ? machine::from_environment() : machine::parse(nb::str(given).c_str());
  const auto make = [&] {
    const unlocked outside;
    return std::make_shared<detail::untyped_runtime>(where, unlocked::options());
  };
  new (self) runtime_object(make(), true);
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
  if (!self.is_pythons) return failures;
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

void wait(runtime_object& self, bool only_tasks) {
  const detail::scope_exit count([&] { self.waits += only_tasks ? 0 : 1; });
  const unlocked outside;
  only_tasks ? self.rt->wait(tasks_only) : self.rt->wait();
}

void set_budget(runtime_object& self, nb::handle place, nb::handle size) {
  const data_place where = data_place_from(place);
  std::size_t bytes = 0;
  if (!nb::try_cast(size, bytes)) bytes = parse_size(nb::str(size).c_str());
  const unlocked outside;
  self.rt->set_budget(where, bytes);
}

void define_runtime(runtime_class& runtimes) {
  using untyped = detail::untyped_runtime;
  runtimes.def("__init__", &start, "machine"_a = nb::none())
      .def_prop_ro(
          "device_count", [](const runtime_object& self) { return self.rt->device_count(); },
          "The number of devices, real or simulated.")
      .def(
          "describe", [](const runtime_object& self) { return self.rt->describe(); },
          "The machine, in words.")
      .def("wait", &wait, "tasks_only"_a = false,
           "Waits for everything submitted, hands adopted memory back unless it is for the tasks "
           "only, and raises the earliest failure.")
      .def("set_budget", &set_budget, "place"_a, "bytes"_a,
           R"(Limits the memory in use at a place, to a number of bytes or a size such as "8G".)")
      .def("trim", released([](untyped& rt) { rt.trim(); }), "Returns idle memory to the driver.")
      .def("bytes_copied", released([](untyped& rt) { return rt.stats().bytes_copied(); }),
           "As in stats().")
      .def("seconds", released([](untyped& rt) { return rt.seconds(); }),
           "Since the runtime was made, by the machine's virtual clock if it has one.")
      .def("_finish", released([](untyped& rt) { rt.finish_tasks(); }))
      .def("_close", &close)
      .def("_cancel", [](runtime_object& self) { *self.is_cancelled = true; });
}

}  // namespace

runtime_object::runtime_object(std::shared_ptr<detail::untyped_runtime> made, bool is_own)
    : rt(std::move(made)), is_pythons(is_own), hazard(is_own ? nullptr : &gil_hazards) {
  for (int device = 0; device < rt->device_count() && rt->gpu_of(device) >= 0; ++device)
    gpus.push_back(rt->gpu_of(device));
}

}  // namespace placid::binding

NB_MODULE(_core, module) {
  using namespace placid::binding;
  nb::set_leak_warnings(false);  // a body may be in a cycle with its runtime
  define_errors(module);
  runtime_class runtimes(module, "Runtime");
  define_runtime(runtimes);
  define_places(module, runtimes);
  nb::class_<array_object> arrays = define_arrays(module, runtimes);
  define_regions(module);
  nb::class_<access_object> accesses = define_accesses(module, arrays);
  define_exports(accesses);
  define_built_ins(runtimes);
  define_tasks(module, runtimes);
  define_loops(module, runtimes);
  define_recordings(module, runtimes);
  define_statistics(module, runtimes);
  define_interface(module);
  module.attr("__version__") = placid::version();
  module.def("_fail_exit_status", &placid::detail::fail_exit_status);
  module.def("_shut_down", &shut_down);
  module.def("_note_fork", &note_fork);
}
