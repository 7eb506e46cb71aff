// Python functions as the bodies of tasks.
#include <nanobind/stl/string_view.h>

#include <bit>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "bindings/python/objects.hpp"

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

/// Making a NumPy array from an address takes much longer than a view of one, and a program
/// mostly sees the same cells again. These own no memory. With the GIL.
nb::object show_on_host(const placid_view& cells, const view_type& type) {
  struct entry {
    placid_view cells;
    view_type type;
    nb::object array;
  };
  struct cache {
    std::array<entry, 256> entries{};
    nb::str view{"view"};
  };
  static auto* const known = new cache;  // never destroyed: the interpreter ends first
  entry& last = known->entries[detail::scrambled(std::bit_cast<std::uintptr_t>(cells.data) +
                                                 (type.is_writable ? 1 : 0)) >>
                               56U];
  const auto same = [](const auto& a, const auto& b) { return std::ranges::equal(a, b); };
  if (!last.array.is_valid() || last.cells.data != cells.data || last.type.dtype != type.dtype ||
      last.type.rank != type.rank || last.type.is_writable != type.is_writable ||
      !same(last.cells.bounds.lo, cells.bounds.lo) ||
      !same(last.cells.bounds.hi, cells.bounds.hi) || !same(last.cells.stride, cells.stride))
    last = {cells, type, show(cells, type, -1, {})};
  return last.array.attr(known->view)();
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
    try {
      nb::list arguments;
      if (gpu >= 0) {
        arguments.append(std::bit_cast<std::uintptr_t>(order));
        arguments.append(gpu);
      }
      for (const view_type& type : types_) {
        placid_view cells{};
        packed = detail::read_view(packed, type.rank, cells);
        arguments.append(gpu >= 0 ? show(cells, type, gpu, {}) : show_on_host(cells, type));
      }
      const nb::object result = nb::steal(PyObject_CallObject(
          (gpu >= 0 ? forms.device : forms.host).ptr(), nb::tuple(arguments).ptr()));
      if (!result.is_valid()) throw nb::python_error();
      if (PyCoro_CheckExact(result.ptr()) || PyGen_CheckExact(result.ptr())) {
        result.attr("close")();
        throw usage_error("its body is a coroutine or a generator, so calling it ran nothing");
      }
    } catch (const nb::python_error& raised) {
      const body_failure failure(raised);
      if (raised.matches(PyExc_KeyboardInterrupt))
        PyErr_SetInterrupt();  // it was meant for the program
      throw body_failure(failure);
    }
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
  if (self.rt.is_inherited()) throw usage_error("a forked child cannot use its parent's runtime");
  std::vector<detail::access_data> accesses;
  std::vector<view_type> types;
  accesses.reserve(given.size());
  types.reserve(given.size());
  for (const nb::handle each : given) {
    if (!nb::isinstance<access_object>(each))
      throw usage_error(detail::concat("a task takes accesses, such as x.read(), not ",
                                       nb::inst_name(each).c_str()));
    const access_object& access = *nb::inst_ptr<access_object>(each);
    accesses.push_back(access.access);
    types.push_back(access.type);
  }
  const detail::argument list{reinterpret_cast<const std::byte*>(accesses.data()), accesses.size(),
                              false, nullptr};
  detail::task_call call;
  call.name = name;
  call.priority = priority;
  call.arguments = {&list, 1};
  if (!place.is_none()) {
    call.place = place_from(place).get_affine_exec_place();
    call.is_automatic = call.place.is_device_auto();
  }
  forms_object forms = forms_of(body);
  call.forms = &detail::untyped_forms<python_body>(forms.host.is_valid(), forms.device.is_valid());
  python_body kept(self, std::move(forms), std::move(types));
  call.body = &kept;
  const unlocked outside(device_bodies > 0);
  self.rt->submit(call);
}

}  // namespace

void define_tasks(nb::module_& module, nb::class_<runtime_object>& runtimes) {
  nb::class_<forms_object>(module, "Body")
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
