// Shows an access's cells to NumPy, and through DLPack.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <bit>

#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

/// What an exported array keeps: the guard, and until after that the consumer's stream.
struct export_owner {
  nb::object runtime;
  nb::object consumer;
  waiting_pointer<detail::guard_state> held;
};

/// The device that an export is for, or -1.
int device_for(const access_object& self) {
  const auto devices = static_cast<int>(self.array.runtime().gpus.size());
  const data_place& place = self.access.place;
  if (devices == 0 || place.is_host()) return -1;
  return place.is_device() ? std::min(device_ordinal(place), devices - 1) : 0;
}

int gpu_for(const access_object& self) {
  const int device = device_for(self);
  return device < 0 ? -1 : self.array.runtime().gpus[device];
}

nb::object acquire(const access_object& self, std::optional<std::uintptr_t> on_stream,
                   nb::handle consumer) {
  if (!self.is_plain())
    throw usage_error("only a plain access to an array, or to slices of it, can be shown");
  detail::untyped_runtime& rt = *self.array.runtime().rt;
  const int device = on_stream ? device_for(self) : -1;
  std::array<std::byte, detail::most_view_bytes> packed{};
  std::shared_ptr<detail::guard_state> held;
  self.array.catch_up();
  if (const unlocked outside; device < 0) {
    held = rt.acquire_cells(self.access, packed.data(), nullptr);
  } else {
    // In DLPack a default stream is that of the array's device, whichever device is current, and
    // the cells must be where the export says that they are.
    const stream order = std::bit_cast<CUstream_st*>(*on_stream);
    const bool is_placed = !self.access.place.is_affine() && !self.access.place.is_device_auto();
    const detail::access_data cells =
        is_placed ? self.access : detail::placed_at(self.access, data_place::device(device));
    rt.with_device_current(device, [&] { held = rt.acquire_cells(cells, packed.data(), &order); });
  }
  const nb::capsule owner(new export_owner{self.array.owner, nb::borrow(consumer), std::move(held)},
                          [](void* own) noexcept { delete static_cast<export_owner*>(own); });
  placid_view cells{};
  detail::read_view(packed.data(), self.type.rank, cells);
  return show(cells, self.type, device < 0 ? -1 : gpu_for(self), owner);
}

template <class Framework>
nb::object show_as(const placid_view& cells, const view_type& type, int gpu, nb::handle owner) {
  std::array<std::size_t, detail::max_rank> shape{};
  detail::indices strides{};
  std::size_t rank = 0;
  for (unsigned d = 0; d < type.rank; ++d) {
    if ((type.dropped >> d & 1U) != 0) continue;
    shape[rank] = cells.bounds.hi[d] - cells.bounds.lo[d];
    strides[rank++] = cells.stride[d];
  }
  const int device = gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value;
  const auto made = [&]<class Array>(std::type_identity<Array> /*which*/) -> nb::object {
    return Array(cells.data, rank, shape.data(), owner, strides.data(), type.dtype, device,
                 std::max(gpu, 0))
        .cast(nb::rv_policy::reference);
  };
  return type.is_writable ? made(std::type_identity<nb::ndarray<Framework>>{})
                          : made(std::type_identity<nb::ndarray<Framework, nb::ro>>{});
}

}  // namespace

nb::object show(const placid_view& cells, const view_type& type, int gpu, nb::handle owner) {
  nb::object made = gpu < 0 ? show_as<nb::numpy>(cells, type, gpu, owner)
                            : show_as<nb::array_api>(cells, type, gpu, owner);
  if (!made.is_valid()) throw nb::python_error();
  return made;
}

void define_exports(nb::class_<access_object>& accesses) {
  accesses
      .def(
          "numpy", [](const access_object& self) { return acquire(self, {}, nb::none()); },
          "Waits for the cells, and shows them in place. Tasks that conflict are refused until the "
          "result is dropped.")
      .def("_on_stream", &acquire, "stream"_a, "consumer"_a.none())
      .def("__dlpack_device__",
           [](const access_object& self) {
             const int gpu = gpu_for(self);
             return std::pair(gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value,
                              std::max(gpu, 0));
           })
      .def("__dlpack__", [](nb::handle self, const nb::kwargs& options) {
        return helper("_dlpack", "export")(self, **options);
      });
}

}  // namespace placid::binding
