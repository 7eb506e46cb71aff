// Runtime.task, and the class Body.
#include <nanobind/stl/string_view.h>

#include "base/text.hpp"
#include "bindings/python/captures.hpp"
#include "bindings/python/python_body.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

/// A Body may be in a cycle, as with `self.body = on_stream(self.step)`.
int visit_forms(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const forms_object& forms = *nb::inst_ptr<forms_object>(self);
  Py_VISIT(forms.device.ptr());
  Py_VISIT(forms.host.ptr());
  return 0;
}

int clear_forms(PyObject* self) {
  if (nb::inst_ready(self)) *nb::inst_ptr<forms_object>(self) = {};
  return 0;
}

forms_object forms_of(nb::handle body) {
  if (nb::isinstance<forms_object>(body)) return nb::cast<forms_object>(body);
  if (PyCallable_Check(body.ptr()) == 0)
    throw usage_error(detail::concat("a task's body comes first, and must be callable, not ",
                                     nb::inst_name(body).c_str()));
  return {{}, nb::borrow(body)};
}

/// `stands_in` says that a body for the host may run on simulated devices.
const detail::task_forms& task_forms_for(const forms_object& forms, bool stands_in) {
  const auto like = [](bool has_host, bool has_device, detail::replay_form replay) {
    detail::task_forms made = detail::untyped_forms<python_body>(has_host, has_device);
    made.portable = has_host;
    made.replay = replay;
    return made;
  };
  static const detail::task_forms standing_in = like(true, false, detail::replay_form::none);
  static const detail::task_forms raw = like(false, true, detail::replay_form::launches);
  static const detail::task_forms raw_or_host = like(true, true, detail::replay_form::launches);
  if (forms.is_raw) return forms.host.is_valid() ? raw_or_host : raw;
  if (stands_in && !forms.device.is_valid()) return standing_in;
  return detail::untyped_forms<python_body>(forms.host.is_valid(), forms.device.is_valid());
}

void submit_task(runtime_object& self, nb::handle body, const nb::args& arguments, nb::handle place,
                 nb::handle box, nb::handle split, std::string_view name, int priority) {
  const running_python scope;
  python_call call(place, box, split, name, priority, arguments.size());
  for (const nb::handle each : arguments) {
    const auto* access = object_as<access_object>(each);
    if (access == nullptr) continue;
    if (access->reduces || access->access.accumulates)
      throw usage_error("only a kernel can reduce or accumulate: use parallel_for()");
    call.add(*access);
  }
  call.view.has_parts |= call.view.rank > 0 || call.view.place.is_grid();
  forms_object forms = forms_of(body);
  forms.device = without_owners(std::move(forms.device));
  forms.host = without_owners(std::move(forms.host));
  call.view.forms = &task_forms_for(forms, self.gpus.empty() && !place.is_none());
  python_body kept(self, std::move(forms), arguments, call.view.rank);
  call.view.body = &kept;
  const unlocked outside(false);
  self.rt->submit(call.view);
}

}  // namespace

void define_tasks(nb::module_& module, runtime_class& runtimes) {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&visit_forms)},
       {Py_tp_clear, reinterpret_cast<void*>(&clear_forms)},
       {0, nullptr}}};
  nb::class_<forms_object>(module, "Body", "A task's body for GPUs, and perhaps one for the host.",
                           nb::type_slots(slots.data()))
      .def(
          "__init__",
          [](forms_object* self, const nb::object& device, bool is_raw) {
            new (self) forms_object{device, {}, is_raw};
          },
          "device"_a, "is_raw"_a = false)
      .def(
          "or_on_host",
          [](const forms_object& self, const nb::callable& host) {
            return forms_object{self.device, host, self.is_raw};
          },
          "host"_a, "Adds a form for the host and for simulated devices.");
  runtimes.def("task", &submit_task, "body"_a.none(), "arguments"_a, "place"_a = nb::none(),
               "box"_a = nb::none(), "partitioner"_a = nb::none(), "name"_a = "", "priority"_a = 0,
               "Calls the body later, with an array for each access and with the plain values. "
               "Over a grid it is called for each part, and may take its piece of the box first.");
}

}  // namespace placid::binding
