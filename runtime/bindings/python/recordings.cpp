// record() and repeat_while().
#include "base/text.hpp"
#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

struct recording_object {
  nb::object owner;                                   // its Runtime
  std::unique_ptr<waiting_pointer<recording>> calls;  // until that is closed
  std::vector<kept_functions::reference> functions{};

  void drop() {
    functions.clear();
    calls = nullptr;
  }
};

/// It may be in a cycle, as with `self.steps = rt.record(self.step)`.
int visit_recording(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  for (const auto& [holder, function] : nb::inst_ptr<recording_object>(self)->functions) {
    if (!holder.expired()) Py_VISIT(function.ptr());
  }
  return 0;
}

/// The collector then sees whether queued tasks still refer to the functions.
void finalize_recording(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<recording_object>(self)->drop();
}

/// For a call that has let go of the GIL.
auto with_gil(const nb::callable& function) {
  return [&function] {
    if (const locked gil; gil) function();
  };
}

recording_object record(nb::handle owner, const nb::callable& function) {
  detail::untyped_runtime& rt = *nb::cast<runtime_object&>(owner).rt;
  std::vector<kept_functions::reference> functions;
  const auto make = [&] {
    const kept_functions listening(functions);
    const unlocked outside;
    return std::make_shared<recording>(rt.record(with_gil(function)));
  };
  return {nb::borrow(owner), std::make_unique<waiting_pointer<recording>>(make()),
          std::move(functions)};
}

void replay(const recording_object& self, index_t times) {
  if (!self.calls) throw usage_error("this recording's runtime has been closed");
  const waiting_pointer<recording> kept(std::shared_ptr<recording>{*self.calls});
  nb::cast<runtime_object&>(self.owner).catch_up();
  const unlocked outside;
  kept->replay(times);
}

index_t repeat_while(runtime_object& self, const array_object& flag, const nb::callable& function,
                     index_t most_rounds) {
  using enum nb::dlpack::dtype_code;
  const nb::dlpack::dtype dtype = flag.type.dtype;
  const auto code = kind_of(dtype);
  if (flag.type.rank != 0 || flag.type.is_token() || code == Complex)
    throw usage_error(
        detail::concat("a flag is a real scalar, as from create(()), not ", flag.name()));
  flag.catch_up();
  const unlocked outside;
  return self.rt->repeat(detail::loop_flag::of({flag.handle.get(), detail::access_mode::read},
                                               dtype.bits / 8U, code == Float),
                         most_rounds, with_gil(function));
}

}  // namespace

void define_recordings(nb::module_& module, runtime_class& runtimes) {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&visit_recording)},
       {Py_tp_finalize, reinterpret_cast<void*>(&finalize_recording)},
       {0, nullptr}}};
  nb::class_<recording_object>(module, "Recording", "Calls that were written down once.",
                               nb::is_weak_referenceable(), nb::type_slots(slots.data()))
      .def("replay", &replay, "times"_a = 1, "As if the calls were made this many times.")
      .def("_drop", &recording_object::drop);
  runtimes.def("_record", &record).def("_repeat_while", &repeat_while);
}

}  // namespace placid::binding
