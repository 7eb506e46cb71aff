// A user's own module, which shares Placid's runtimes and arrays with Python in both directions.
#include <nanobind/nanobind.h>

#include <placid/python.hpp>

namespace nb = nanobind;
using namespace placid;

namespace {

/// Runs a loop on Python's runtime and array.
void scale(nb::handle owner, nb::handle array, double factor) {
  const std::shared_ptr<runtime> rt = python::runtime_of(owner.ptr());
  const logical_data<double> x = python::array_of<double>(array.ptr());
  python::without_gil([&] {
    rt->parallel_for(
        rt->all_devices(), x.bounds(), x.rw(piece),
        PLACID_LAMBDA(index_t i, view<double> cells) { cells(i) *= factor; });
  });
}

/// Gives Python a runtime and an array of its own.
nb::tuple make_model() {
  const auto rt = std::make_shared<runtime>();
  const auto field = rt->create<double>(box<1>(-2, 6)).named("field");
  rt->fill(field.write(), 1.0);
  const nb::object owner = nb::steal(python::to_python(rt));
  return nb::make_tuple(owner, nb::steal(python::to_python(owner.ptr(), field)));
}

/// It wrongly keeps the GIL.
void wait_rudely(nb::handle owner) {
  python::runtime_of(owner.ptr())->wait();
}

}  // namespace

NB_MODULE(physics, module) {
  module.def("scale", &scale).def("make_model", &make_model).def("wait_rudely", &wait_rudely);
}
