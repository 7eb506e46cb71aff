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
  nb::object array;
  detail::region cells;
};

/// What an exported array keeps: the guard, and until after that the consumer's stream.
struct export_owner {
  nb::object array;
  nb::object consumer;
  waiting_pointer<detail::hold> held;
};

array_object& array_of(nb::handle array) {
  return nb::cast<array_object&>(array);
}

runtime_object& runtime_of(const array_object& array) {
  return nb::cast<runtime_object&>(array.owner);
}

stream stream_at(std::uintptr_t handle) {
  return std::bit_cast<CUstream_st*>(handle);
}

std::string name_of(const array_object& array) {
  const unlocked outside;
  return detail::name_of(array.handle.get());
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
  return {nb::borrow(owner), make(), {dtype, static_cast<std::uint8_t>(array.rank), is_writable}};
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
  detail::array_description array{
      .layout = detail::layout_kind::strided, .adopted = true, .memory = given.data()};
  for (std::size_t d = 0; d < std::min<std::size_t>(given.ndim(), detail::max_rank); ++d)
    array.strides[d] = given.shape(d) == 1 ? 1 : given.stride(d);
  const auto alignment =
      given.itemsize() /
      (given.dtype().code == std::uint8_t(nb::dlpack::dtype_code::Complex) ? 2 : 1);
  if (given.size() > 0 && alignment > 0 &&
      std::bit_cast<std::uintptr_t>(given.data()) % alignment != 0)
    throw usage_error("cannot adopt an array whose elements are not aligned");
  array.keeper =
      std::shared_ptr<nb::ndarray<nb::ro>>(new nb::ndarray<nb::ro>(given), [](auto* tensor) {
        if (const locked gil; gil) delete tensor;
      });
  return make_array(owner, array, {given.shape_ptr(), given.ndim()}, given.dtype(), is_writable);
}

region_object select(nb::handle self, nb::handle key) {
  const array_object& array = array_of(self);
  const nb::tuple slices =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  const auto refuse = [&] {
    return usage_error(concat("a region of ", name_of(array), " takes at most ",
                              int{array.type.rank}, " slices, each with a step of 1"));
  };
  if (slices.size() > array.type.rank) throw refuse();
  detail::region cells = detail::bounds_of(array.handle.get());
  for (std::size_t d = 0; d < slices.size(); ++d) {
    if (!nb::isinstance<nb::slice>(slices[d])) throw refuse();
    const auto [start, stop, step, length] = nb::borrow<nb::slice>(slices[d]).compute(cells.hi[d]);
    if (step != 1) throw refuse();
    cells.lo[d] = start;
    cells.hi[d] = start + static_cast<index_t>(length);
  }
  return {nb::borrow(self), cells};
}

access_object access_to(nb::handle self, access_mode mode, const detail::region* cells) {
  const array_object& array = array_of(self);
  const bool writes = mode != access_mode::read;
  if (writes && !array.type.is_writable)
    throw usage_error(name_of(array) + " is read-only, so it cannot be written");
  return {
      nb::borrow(self),
      cells != nullptr ? access_data(array.handle, mode, *cells) : access_data(array.handle, mode),
      {array.type.dtype, array.type.rank, writes}};
}

/// The GPU that an export is for, or -1.
int gpu_for(const access_object& self) {
  const std::vector<int>& gpus = runtime_of(array_of(self.array)).gpus;
  const data_place& place = self.access.place;
  if (gpus.empty() || place.is_host()) return -1;
  return gpus[place.is_device() ? std::min<std::size_t>(device_ordinal(place), gpus.size() - 1)
                                : 0];
}

nb::object acquire(const access_object& self, std::optional<std::uintptr_t> on_stream,
                   nb::handle consumer) {
  detail::untyped_runtime& rt = *runtime_of(array_of(self.array)).rt;
  const stream order = stream_at(on_stream.value_or(0));
  std::array<std::byte, detail::most_view_bytes> packed{};
  const auto hold = [&]() -> std::shared_ptr<detail::hold> {
    const unlocked outside;
    return rt.hold(self.access, packed.data(), on_stream ? &order : nullptr);
  };
  const nb::capsule owner(new export_owner{self.array, nb::borrow(consumer), hold()},
                          [](void* own) noexcept { delete static_cast<export_owner*>(own); });
  placid_view cells{};
  detail::read_view(packed.data(), self.type.rank, cells);
  return show(cells, self.type, on_stream ? gpu_for(self) : -1, owner);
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

template <class Class, class Make>
void define_modes(Class& type, Make make) {
  type.def("read", [make](nb::handle self) { return make(self, access_mode::read); })
      .def("write", [make](nb::handle self) { return make(self, access_mode::write); })
      .def("rw", [make](nb::handle self) { return make(self, access_mode::read_write); });
}

}  // namespace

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
  define_modes(regions, [](nb::handle self, access_mode mode) {
    const auto& part = nb::cast<const region_object&>(self);
    return access_to(part.array, mode, &part.cells);
  });

  nb::class_<array_object> arrays(module, "Array");
  define_modes(arrays,
               [](nb::handle self, access_mode mode) { return access_to(self, mode, nullptr); });
  arrays.def("__getitem__", &select, "key"_a.none())
      .def_prop_ro(
          "shape",
          [](const array_object& self) {
            const detail::indices ends = detail::bounds_of(self.handle.get()).hi;
            return nb::tuple(nb::cast(std::vector(ends.begin(), ends.begin() + self.type.rank)));
          })
      .def(
          "named",
          [](nb::handle self, const std::string& name) {
            detail::array_handle* array = array_of(self).handle.get();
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
            detail::resize(self.handle.get(), length);
          },
          "length"_a)
      .def("detach",
           [](const array_object& self) {
             const unlocked outside;
             detail::detach(self.handle.get(), nullptr);
           })
      .def("_after", [](const array_object& self, std::uintptr_t producer) {
        const unlocked outside;
        detail::follow_producer(self.handle.get(), stream_at(producer));
      });

  runtimes.def("_create", &create)
      .def("_adopt", &adopt)
      .def("_arrival_stream",
           [](runtime_object& self, int gpu) {
             if (std::ranges::count(self.gpus, gpu) == 0)
               throw usage_error(concat("cannot adopt an array on GPU ", gpu, ": the machine is ",
                                        self.rt->describe()));
             const machine alone{.type = machine::kind::cuda, .gpus = {gpu}};
             return std::bit_cast<std::uintptr_t, CUstream_st*>(
                 self.arrivals.try_emplace(gpu, alone).first->second.get());
           })
      .def("_fill",
           [](runtime_object& self, const access_object& to, const nb::callable& encode) {
             if (!to.type.is_writable) throw usage_error("fill needs write() or rw()");
             std::array<std::byte, 16> element{};
             const placid_view scalar{element.data(), 0, {}, {}};
             encode(show(scalar, {to.type.dtype, 0, true}, -1, {}));
             const unlocked outside;
             self.rt->submit_fill(to.access, std::span(element).first(to.type.dtype.bits / 8));
           })
      .def(
          "copy",
          [](runtime_object& self, const access_object& source, const access_object& target) {
            if (source.type.is_writable || !target.type.is_writable ||
                source.type.dtype != target.type.dtype || source.type.rank != target.type.rank)
              throw usage_error(
                  "a copy reads its source and writes its target, which have one dtype and rank");
            const unlocked outside;
            self.rt->submit_copy(source.access, target.access);
          },
          "source"_a, "target"_a);
}

}  // namespace placid::python
