// placid._mpi, for placid.mpi.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <placid/mpi.hpp>
#include <placid/python.hpp>

#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

/// The Runtime that takes the capsule keeps it alive.
struct ranks_object {
  std::weak_ptr<mpi::runtime> rt;
};

/// `handle` is the communicator's in Fortran, which is a plain integer in every MPI.
nb::tuple start(MPI_Fint handle, const std::optional<std::string>& text) {
  const runtime_options options = detail::python_interface::get().options();
  MPI_Comm ranks = MPI_Comm_f2c(handle);
  std::shared_ptr<mpi::runtime> made;
  python::without_gil([&] {
    made = text ? std::make_shared<mpi::runtime>(ranks, machine::parse(*text), options)
                : std::make_shared<mpi::runtime>(ranks, options);
  });
  return nb::make_tuple(given_runtime{made, true}.into_capsule(), ranks_object{made});
}

std::size_t bytes_sent(const ranks_object& self) {
  std::size_t bytes = 0;
  python::without_gil([&] { bytes = std::shared_ptr(self.rt)->bytes_sent(); });
  return bytes;
}

}  // namespace
}  // namespace placid::binding

NB_MODULE(_mpi, module) {
  using namespace placid;
  using namespace placid::binding;
  nb::class_<ranks_object>(module, "Ranks").def("bytes_sent", &bytes_sent);
  module.def("start", &start, "handle"_a, "machine"_a.none());
  module.def("on_rank", [](int rank, const grid_object& one) {
    return place_object{mpi::on_rank(rank, one.runs.as_grid()[0])};
  });
}
