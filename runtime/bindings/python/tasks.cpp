// Python functions as the bodies of tasks.
#include <nanobind/stl/string_view.h>

#include <bit>

#include "base/text.hpp"
#include "bindings/python/body_views.hpp"
#include "bindings/python/captures.hpp"

namespace placid::python {

using namespace nb::literals;

namespace {

struct forms_object {
  nb::object device;
  nb::object host;
};

/// Such a body can hold a stream while it waits for the GIL. Any call may need that stream, so
/// none keeps the GIL while there is one.
std::atomic<int> device_bodies{0};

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

class python_body {
public:
  python_body(const runtime_object& owner, forms_object forms, std::vector<view_type> types)
      : forms_(std::move(forms)),
        types_(std::move(types)),
        is_cancelled_(owner.is_cancelled),
        for_device_(forms_.device.is_valid() ? &device_bodies : nullptr) {
    if (forms_.device.is_valid()) gpus_ = owner.gpus;
  }
  python_body(python_body&&) noexcept = default;
  ~python_body() {
    if (!forms_.device.is_valid() && !forms_.host.is_valid()) return;
    if (const locked gil; gil) {
      forms_ = {};
    } else {
      forms_.device.release();
      forms_.host.release();
    }
  }

  void run_on_host(const std::byte* packed) { run(packed, nullptr, -1); }
  void run_on_device(const std::byte* packed, stream order) {
    CUstream_st* handle = order;  // which throws on a simulated device
    run(packed, handle, gpus_[device_ordinal(order.place())]);
  }

private:
  void run(const std::byte* packed, CUstream_st* order, int gpu) {
    const locked gil;
    if (!gil || *is_cancelled_) throw std::runtime_error("it was cancelled");
    const forms_object forms = std::move(forms_);  // released with this same hold on the GIL
    body_views views;
    std::exception_ptr failure;
    try {
      views.drop_result(call(gpu >= 0 ? forms.device : forms.host, views, packed, order, gpu));
    } catch (const nb::python_error& raised) {
      failure = std::make_exception_ptr(body_failure(raised));
      if (raised.matches(PyExc_KeyboardInterrupt))
        PyErr_SetInterrupt();  // it was meant for the program
    } catch (const usage_error&) {
      failure = std::current_exception();
    }
    const bool has_let_go = views.take_back();
    if (failure) std::rethrow_exception(failure);
    if (!has_let_go) {
      throw usage_error(
          "its body kept a view of an array, whose memory is the task's only until the body "
          "returns; keep a copy instead");
    }
  }

  /// A body for a GPU first gets the stream, the GPU, and whether each array may be written.
  nb::object call(nb::handle function, body_views& views, const std::byte* packed,
                  CUstream_st* order, int gpu) const {
    nb::list arguments;
    if (gpu >= 0) {
      nb::list writable;
      for (const view_type& type : types_) writable.append(type.is_writable);
      arguments.extend(nb::make_tuple(std::bit_cast<std::uintptr_t>(order), gpu, writable));
    }
    for (const view_type& type : types_) {
      placid_view cells{};
      packed = detail::read_view(packed, type.rank, cells);
      arguments.append(views.add(cells, type, gpu));
    }
    nb::object result = nb::steal(PyObject_CallObject(function.ptr(), nb::tuple(arguments).ptr()));
    if (!result.is_valid()) throw nb::python_error();
    if (PyCoro_CheckExact(result.ptr()) || PyGen_CheckExact(result.ptr())) {
      result.attr("close")();
      throw usage_error("its body is a coroutine or a generator, so calling it ran nothing");
    }
    return result;
  }

  forms_object forms_;
  std::vector<view_type> types_;
  std::shared_ptr<std::atomic<bool>> is_cancelled_;
  std::vector<int> gpus_;
  counted for_device_;
  counted alive_{&live_bodies};
};

forms_object forms_of(nb::handle body) {
  if (nb::isinstance<forms_object>(body)) return nb::cast<forms_object>(body);
  if (PyCallable_Check(body.ptr()) == 0)
    throw usage_error(detail::concat("a task's body comes first, and must be callable, not ",
                                     nb::inst_name(body).c_str()));
  return {{}, nb::borrow(body)};
}

void submit(runtime_object& self, nb::handle body, const nb::args& given, nb::handle place,
            std::string_view name, int priority) {
  std::vector<detail::access_data> accesses;
  std::vector<view_type> types;
  accesses.reserve(given.size());
  types.reserve(given.size());
  for (const nb::handle each : given) {
    if (!nb::isinstance<access_object>(each))
      throw usage_error(detail::concat("a task takes accesses, such as x.read(), not ",
                                       nb::inst_name(each).c_str()));
    const access_object& access = *nb::inst_ptr<access_object>(each);
    access.array.catch_up();
    accesses.push_back(access.access);
    types.push_back(access.type);
  }
  const detail::argument list{accesses.data(), accesses.size(), false, nullptr};
  detail::call_view call;
  call.name = name;
  call.priority = priority;
  call.arguments = {&list, 1};
  if (!place.is_none()) {
    call.place = place_from(place).get_affine_exec_place();
    call.is_automatic = call.place.is_device_auto();
  }
  forms_object forms = forms_of(body);
  forms = {without_owners(std::move(forms.device)), without_owners(std::move(forms.host))};
  call.forms = &detail::untyped_forms<python_body>(forms.host.is_valid(), forms.device.is_valid());
  python_body kept(self, std::move(forms), std::move(types));
  call.body = &kept;
  const unlocked outside(device_bodies > 0);
  self.rt->submit(call);
}

}  // namespace

void define_tasks(nb::module_& module, nb::class_<runtime_object>& runtimes) {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&visit_forms)},
       {Py_tp_clear, reinterpret_cast<void*>(&clear_forms)},
       {0, nullptr}}};
  nb::class_<forms_object>(module, "Body", nb::type_slots(slots.data()))
      .def("__init__",
           [](forms_object* self, const nb::callable& device) {
             new (self) forms_object{device, {}};
           })
      .def(
          "or_on_host",
          [](const forms_object& self, const nb::callable& host) {
            return forms_object{self.device, host};
          },
          "host"_a);
  runtimes.def("task", &submit, "body"_a.none(), "accesses"_a, "place"_a = nb::none(),
               "name"_a = "", "priority"_a = 0);
}

}  // namespace placid::python
