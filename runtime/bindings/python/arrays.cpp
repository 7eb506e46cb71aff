// Arrays, their regions and accesses, and DLPack in both directions.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "base/text.hpp"
#include "bindings/python/objects.hpp"

namespace placid::python {

using namespace nb::literals;
using detail::access_data;
using detail::access_mode;
using detail::concat;

namespace {

struct region_object {
  array_object array;
  detail::region cells;
};

/// What an exported array keeps: the guard, and until after that the consumer's stream.
struct export_owner {
  nb::object runtime;
  nb::object consumer;
  waiting_pointer<detail::guard_state> held;
};

runtime_object& runtime_of(const array_object& array) {
  return nb::cast<runtime_object&>(array.owner);
}

stream stream_at(std::uintptr_t handle) {
  return std::bit_cast<CUstream_st*>(handle);
}

std::string name_of(const array_object& array) {
  const unlocked outside;
  return detail::name_of(array.handle.get().get());
}

void check_dtype(nb::dlpack::dtype dtype) {
  using code = nb::dlpack::dtype_code;
  const auto is = [&](code kind, int least, int most) {
    return dtype.code == static_cast<std::uint8_t>(kind) && dtype.bits >= least &&
           dtype.bits <= most;
  };
  if (dtype.lanes == 1 && std::has_single_bit(dtype.bits) &&
      (is(code::Int, 8, 64) || is(code::UInt, 8, 64) || is(code::Float, 16, 64) ||
       is(code::Complex, 64, 128) || is(code::Bool, 8, 8)))
    return;
  throw usage_error(
      concat("the dtype is unsupported (DLPack code ", int{dtype.code}, ", ", int{dtype.bits},
             " bits): use one of NumPy's booleans, integers, floats or complex numbers"));
}

array_object make_array(nb::handle owner, detail::array_description array,
                        std::span<const index_t> shape, nb::dlpack::dtype dtype, bool is_writable) {
  check_dtype(dtype);
  if (shape.size() > detail::max_rank)
    throw usage_error(concat("an array has ", shape.size(), " dimensions, but 4 is the most"));
  array.element_bytes = dtype.bits / 8;
  array.rank = static_cast<int>(shape.size());
  std::ranges::copy(shape, array.bounds.hi.begin());
  detail::untyped_runtime& rt = *nb::cast<runtime_object&>(owner).rt;
  const auto make = [&] {
    const unlocked outside;
    return rt.make_array(array);
  };
  return {nb::borrow(owner),
          waiting_reference(make()),
          {dtype, static_cast<std::uint8_t>(array.rank), is_writable}};
}

array_object create(nb::handle owner, const std::vector<index_t>& shape,
                    const nb::ndarray<nb::ro>& like, bool is_column_major) {
  using enum detail::layout_kind;
  return make_array(owner, {.layout = is_column_major ? column_major : row_major}, shape,
                    like.dtype(), true);
}

array_object adopt(nb::handle owner, nb::handle capsule, bool is_read_only) {
  nb::ndarray<> writable;
  const bool is_writable = !is_read_only && nb::try_cast(capsule, writable, false);
  const auto given =
      is_writable ? nb::ndarray<nb::ro>(writable) : nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  detail::array_description array{.layout = detail::layout_kind::strided,
                                  .adopted = true,
                                  .memory = given.data(),
                                  .is_const = !is_writable};
  for (std::size_t d = 0; d < std::min<std::size_t>(given.ndim(), detail::max_rank); ++d)
    array.strides[d] = given.shape(d) == 1 ? 1 : given.stride(d);
  const auto alignment =
      given.itemsize() /
      (given.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex) ? 2 : 1);
  if (given.size() > 0 && alignment > 0 &&
      std::bit_cast<std::uintptr_t>(given.data()) % alignment != 0)
    throw usage_error("cannot adopt an array whose elements are not aligned");
  array.keeper =
      std::shared_ptr<nb::ndarray<nb::ro>>(new nb::ndarray<nb::ro>(given), [](auto* tensor) {
        if (const locked gil; gil) delete tensor;
      });
  return make_array(owner, array, {given.shape_ptr(), given.ndim()}, given.dtype(), is_writable);
}

region_object select(const array_object& array, nb::handle key) {
  const nb::tuple slices =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  const auto refuse = [&] {
    return usage_error(concat("a region of ", name_of(array), " takes at most ",
                              int{array.type.rank}, " slices, each with a step of 1"));
  };
  if (slices.size() > array.type.rank) throw refuse();
  detail::region cells = detail::bounds_of(array.handle.get().get());
  for (std::size_t d = 0; d < slices.size(); ++d) {
    if (!nb::isinstance<nb::slice>(slices[d])) throw refuse();
    const auto [start, stop, step, length] = nb::borrow<nb::slice>(slices[d]).compute(cells.hi[d]);
    if (step != 1) throw refuse();
    cells.lo[d] = start;
    cells.hi[d] = start + static_cast<index_t>(length);
  }
  return {array, cells};
}

access_object access_to(const array_object& array, access_mode mode, const detail::region* cells) {
  const bool writes = mode != access_mode::read;
  if (writes && !array.type.is_writable)
    throw usage_error(name_of(array) + " is read-only, so it cannot be written");
  return {array,
          cells != nullptr ? access_data(array.handle.get(), mode, *cells)
                           : access_data(array.handle.get(), mode),
          {array.type.dtype, array.type.rank, writes}};
}

/// The device that an export is for, or -1.
int device_for(const access_object& self) {
  const auto devices = static_cast<int>(runtime_of(self.array).gpus.size());
  const data_place& place = self.access.place;
  if (devices == 0 || place.is_host()) return -1;
  return place.is_device() ? std::min(device_ordinal(place), devices - 1) : 0;
}

int gpu_for(const access_object& self) {
  const int device = device_for(self);
  return device < 0 ? -1 : runtime_of(self.array).gpus[device];
}

nb::object acquire(const access_object& self, std::optional<std::uintptr_t> on_stream,
                   nb::handle consumer) {
  detail::untyped_runtime& rt = *runtime_of(self.array).rt;
  const int device = on_stream ? device_for(self) : -1;
  std::array<std::byte, detail::most_view_bytes> packed{};
  std::shared_ptr<detail::guard_state> held;
  self.array.catch_up();
  if (const unlocked outside; device < 0) {
    held = rt.acquire_cells(self.access, packed.data(), nullptr);
  } else {
    // In DLPack a default stream is that of the array's device, whichever device is current, and
    // the cells must be where the export says that they are.
    const stream order = stream_at(*on_stream);
    const bool is_placed = !self.access.place.is_affine() && !self.access.place.is_device_auto();
    const access_data cells =
        is_placed ? self.access : detail::placed_at(self.access, data_place::device(device));
    rt.with_device_current(device, [&] { held = rt.acquire_cells(cells, packed.data(), &order); });
  }
  const nb::capsule owner(new export_owner{self.array.owner, nb::borrow(consumer), std::move(held)},
                          [](void* own) noexcept { delete static_cast<export_owner*>(own); });
  placid_view cells{};
  detail::read_view(packed.data(), self.type.rank, cells);
  return show(cells, self.type, device < 0 ? -1 : gpu_for(self), owner);
}

/// Calls function(stream) with that GPU current, and a stream for the producer to make wait.
nb::object on_arrival_stream(runtime_object& self, int gpu, const nb::callable& function) {
  const auto device = std::ranges::find(self.gpus, gpu);
  if (device == self.gpus.end()) {
    throw usage_error(
        concat("cannot adopt an array on GPU ", gpu, ": the machine is ", self.rt->describe()));
  }
  const machine alone{.type = machine::kind::cuda, .gpus = {gpu}};
  CUstream_st* const arrival = self.arrivals.try_emplace(gpu, alone).first->second.get();
  nb::object result;
  const unlocked outside;
  self.rt->with_device_current(static_cast<int>(device - self.gpus.begin()), [&] {
    if (const locked gil; gil) result = function(std::bit_cast<std::uintptr_t>(arrival));
  });
  return result;
}

template <class Framework>
nb::object show_as(const placid_view& cells, const view_type& type, int gpu, nb::handle owner) {
  std::array<std::size_t, detail::max_rank> shape{};
  for (int d = 0; d < type.rank; ++d) shape[d] = cells.bounds.hi[d] - cells.bounds.lo[d];
  const int device = gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value;
  const auto made = [&]<class Array>(std::type_identity<Array> /*which*/) -> nb::object {
    return Array(cells.data, type.rank, shape.data(), owner, cells.stride, type.dtype, device,
                 std::max(gpu, 0))
        .cast(nb::rv_policy::reference);
  };
  return type.is_writable ? made(std::type_identity<nb::ndarray<Framework>>{})
                          : made(std::type_identity<nb::ndarray<Framework, nb::ro>>{});
}

/// NumPy would otherwise wrap the handle itself, in an array of objects.
void refuse_conversion(nb::handle self, const nb::args& /*given*/, const nb::kwargs& /*options*/) {
  throw usage_error(concat("a ", nb::inst_name(self).c_str(),
                           " has no values of its own: rt.get(x) ",
                           "copies them, and x.read().numpy() shows them in place"));
}

template <class Object, class Make>
void define_modes(nb::class_<Object>& type, Make make) {
  using enum access_mode;
  for (const auto& each : {std::pair("read", read), std::pair("write", write),
                           std::pair("overwrite", overwrite), std::pair("rw", read_write)})
    type.def(each.first,
             [make, mode = each.second](const Object& self) { return make(self, mode); });
  type.def("__array__", &refuse_conversion);
}

}  // namespace

void array_object::wait_for_source() const {
  runtime_object& runtime = runtime_of(*this);
  if (source->waits == runtime.waits) return;
  const int gpu = nb::cast<int>(
      nb::module_::import_("placid._dlpack").attr("order_after")(owner, source->array));
  source->waits = runtime.waits;
  const owned_stream& arrival = runtime.arrivals.at(gpu);
  const unlocked outside;
  arrival.synchronize();
}

data_place place_from(nb::handle place) {
  if (int ordinal = 0;
      !nb::isinstance<nb::bool_>(place) && nb::try_cast(place, ordinal) && ordinal >= 0)
    return data_place::device(ordinal);
  if (place.equal(nb::str("host"))) return data_place::host();
  if (place.equal(nb::str("managed"))) return data_place::managed();
  if (place.equal(nb::str("auto"))) return data_place::device_auto();
  throw usage_error(concat(nb::repr(place).c_str(),
                           R"( is no place: give a device's number, "host", "managed" or "auto")"));
}

nb::object show(const placid_view& cells, const view_type& type, int gpu, nb::handle owner) {
  nb::object made = gpu < 0 ? show_as<nb::numpy>(cells, type, gpu, owner)
                            : show_as<nb::array_api>(cells, type, gpu, owner);
  if (!made.is_valid()) throw nb::python_error();
  return made;
}

void define_arrays(nb::module_& module, nb::class_<runtime_object>& runtimes) {
  nb::class_<access_object>(module, "Access")
      .def(
          "at",
          [](const access_object& self, nb::handle place) {
            return access_object{self.array, detail::placed_at(self.access, place_from(place)),
                                 self.type};
          },
          "place"_a)
      .def("numpy", [](const access_object& self) { return acquire(self, {}, nb::none()); })
      .def("__array__", &refuse_conversion)
      .def("_on_stream", &acquire, "stream"_a, "consumer"_a.none())
      .def("__dlpack_device__",
           [](const access_object& self) {
             const int gpu = gpu_for(self);
             return std::pair(gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value,
                              std::max(gpu, 0));
           })
      .def("__dlpack__", [](nb::handle self, const nb::kwargs& options) {
        return nb::module_::import_("placid._dlpack").attr("export")(self, **options);
      });

  nb::class_<region_object> regions(module, "Region");
  define_modes(regions, [](const region_object& part, access_mode mode) {
    return access_to(part.array, mode, &part.cells);
  });

  nb::class_<array_object> arrays(module, "Array");
  define_modes(arrays, [](const array_object& self, access_mode mode) {
    return access_to(self, mode, nullptr);
  });
  arrays.def("__getitem__", &select, "key"_a.none())
      .def_prop_ro(
          "shape",
          [](const array_object& self) {
            const detail::indices ends = detail::bounds_of(self.handle.get().get()).hi;
            return nb::tuple(nb::cast(std::vector(ends.begin(), ends.begin() + self.type.rank)));
          })
      .def(
          "named",
          [](nb::handle self, const std::string& name) {
            detail::array_handle* array = nb::cast<array_object&>(self).handle.get().get();
            {
              const unlocked outside;
              detail::rename(array, name);
            }
            return nb::borrow(self);
          },
          "name"_a)
      .def(
          "resize",
          [](const array_object& self, index_t length) {
            if (self.type.rank == 0) throw usage_error("a scalar has no dimension to resize");
            const unlocked outside;
            detail::resize(self.handle.get().get(), length);
          },
          "length"_a)
      .def("detach",
           [](const array_object& self) {
             const unlocked outside;
             detail::detach(self.handle.get().get(), nullptr);
           })
      .def("_after", [](array_object& self, nb::handle source, std::uintptr_t arrival) {
        self.source =
            std::make_shared<producer>(producer{nb::borrow(source), runtime_of(self).waits});
        const unlocked outside;
        detail::follow_producer(self.handle.get().get(), stream_at(arrival));
      });

  runtimes.def("_create", &create)
      .def("_adopt", &adopt)
      .def("_on_arrival_stream", &on_arrival_stream)
      .def("_fill",
           [](runtime_object& self, const access_object& to, const nb::callable& encode) {
             if (!to.type.is_writable) throw usage_error("fill needs write() or rw()");
             to.array.catch_up();
             std::array<std::byte, 16> element{};
             const placid_view scalar{element.data(), 0, {}, {}, 0};
             encode(show(scalar, {to.type.dtype, 0, true}, -1, {}));
             const unlocked outside;
             self.rt->submit_built_in(detail::call_kind::fill, to.access, nullptr,
                                      std::span(element).first(to.type.dtype.bits / 8));
           })
      .def(
          "copy",
          [](runtime_object& self, const access_object& source, const access_object& target) {
            if (source.type.is_writable || !target.type.is_writable ||
                source.type.dtype != target.type.dtype || source.type.rank != target.type.rank)
              throw usage_error(
                  "a copy reads its source and writes its target, which have one dtype and rank");
            source.array.catch_up();
            target.array.catch_up();
            const unlocked outside;
            self.rt->submit_built_in(detail::call_kind::copy, source.access, &target.access);
          },
          "source"_a, "target"_a);
}

}  // namespace placid::python
