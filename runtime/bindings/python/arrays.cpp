// Makes and adopts arrays.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "bindings/python/boxes.hpp"
#include "bindings/python/objects.hpp"
#include "engine/engine.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::concat;

namespace {

stream stream_at(std::uintptr_t handle) {
  return std::bit_cast<CUstream_st*>(handle);
}

void check_dtype(nb::dlpack::dtype dtype) {
  using code = nb::dlpack::dtype_code;
  const auto is = [&](code kind, int least, int most) {
    return kind_of(dtype) == kind && dtype.bits >= least && dtype.bits <= most;
  };
  if (dtype.lanes == 1 && std::has_single_bit(dtype.bits) &&
      (is(code::Int, 8, 64) || is(code::UInt, 8, 64) || is(code::Float, 16, 64) ||
       is(code::Complex, 64, 128) || is(code::Bool, 8, 8)))
    return;
  throw usage_error(
      concat("the dtype is unsupported (DLPack code ", int{dtype.code}, ", ", int{dtype.bits},
             " bits): use one of NumPy's booleans, integers, floats or complex numbers"));
}

/// The runtime's own copies have their dimensions in the order of the adopted strides. That order
/// is not defined if an extent is 1.
std::int8_t unit_dimension_of(const detail::array_description& array) {
  if (!array.adopted)
    return static_cast<std::int8_t>(array.layout == detail::layout_kind::row_major ? array.rank - 1
                                                                                   : 0);
  int found = -1;
  for (int d = 0; d < array.rank; ++d) {
    if (array.bounds.hi[d] <= 1) return -1;
    if (array.strides[d] == 1) found = d;
  }
  return static_cast<std::int8_t>(found);
}

array_object make_array(nb::handle owner, const detail::array_description& array,
                        const view_type& type) {
  detail::untyped_runtime& rt = *nb::cast<runtime_object&>(owner).rt;
  const auto make = [&] {
    const unlocked outside;
    return rt.make_array(array);
  };
  return {
      nb::borrow(owner), {make(), waiting_reference::role::owner}, type, unit_dimension_of(array)};
}

array_object make_array(nb::handle owner, detail::array_description array,
                        std::span<const index_t> shape, nb::dlpack::dtype dtype) {
  check_dtype(dtype);
  if (shape.size() > detail::max_rank)
    throw usage_error(concat("an array has ", shape.size(), " dimensions, but 4 is the most"));
  array.element_bytes = dtype.bits / 8;
  array.rank = static_cast<int>(shape.size());
  std::ranges::copy(shape, array.bounds.hi.begin());
  return make_array(owner, array, {dtype, static_cast<std::uint8_t>(array.rank), !array.is_const});
}

array_object create(nb::handle owner, const std::vector<index_t>& shape,
                    const nb::ndarray<nb::ro>& like, bool is_column_major) {
  using enum detail::layout_kind;
  return make_array(owner, {.layout = is_column_major ? column_major : row_major}, shape,
                    like.dtype());
}

/// The description has the memory, its keeper, and whether it is const.
array_object adopt_memory(nb::handle owner, detail::array_description array,
                          std::span<const index_t> shape, std::span<const index_t> strides,
                          nb::dlpack::dtype dtype) {
  array.layout = detail::layout_kind::strided;
  array.adopted = true;
  for (std::size_t d = 0; d < std::min<std::size_t>(shape.size(), detail::max_rank); ++d)
    array.strides[d] = shape[d] == 1 ? 1 : strides[d];
  const bool is_complex = kind_of(dtype) == nb::dlpack::dtype_code::Complex;
  const unsigned alignment = dtype.bits / (is_complex ? 16 : 8);
  if (std::ranges::count(shape, 0) == 0 && alignment > 0 &&
      std::bit_cast<std::uintptr_t>(array.memory) % alignment != 0)
    throw usage_error("cannot adopt an array whose elements are not aligned");
  return make_array(owner, std::move(array), shape, dtype);
}

array_object adopt(nb::handle owner, nb::handle capsule, bool is_read_only) {
  nb::ndarray<> writable;
  const bool is_writable = !is_read_only && nb::try_cast(capsule, writable, false);
  const auto given =
      is_writable ? nb::ndarray<nb::ro>(writable) : nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  const auto drop = [](auto* tensor) {
    if (const locked gil; gil) delete tensor;
  };
  const std::shared_ptr<nb::ndarray<nb::ro>> keeper(new nb::ndarray<nb::ro>(given), drop);
  return adopt_memory(owner, {.memory = given.data(), .is_const = !is_writable, .keeper = keeper},
                      {given.shape_ptr(), given.ndim()}, {given.stride_ptr(), given.ndim()},
                      given.dtype());
}

/// For __cuda_array_interface__. The strides count elements.
array_object adopt_address(nb::handle owner, nb::handle source, std::uintptr_t address,
                           const std::vector<index_t>& shape, const std::vector<index_t>& strides,
                           const nb::ndarray<nb::ro>& like, bool is_read_only) {
  const runtime_object& own = nb::cast<runtime_object&>(owner);
  if (own.gpus.empty())
    throw usage_error("cannot adopt an array on a GPU: the machine is " + own.rt->describe());
  return adopt_memory(owner,
                      {.memory = std::bit_cast<const void*>(address),
                       .is_const = is_read_only,
                       .keeper = keep_alive(source)},
                      shape, strides, like.dtype());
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

/// Each GPU has default streams of its own, and their handles do not say which is meant.
void wait_for_stream(const runtime_object& self, std::uintptr_t handle) {
  detail::driver& gpu = *detail::runtime_core::of(*self.rt).machine.gpu_driver();
  const unlocked outside;
  for (int device = 0; device < (handle <= 2 ? self.rt->device_count() : 1); ++device) {
    self.rt->with_device_current(device, [&] {
      gpu.check(gpu.synchronize(std::bit_cast<detail::stream_handle>(handle)), "wait for a stream");
    });
  }
}

nb::tuple shape_of(const array_object& self) {
  const detail::region cells = self.bounds();
  nb::list extents;
  for (int d = 0; d < self.type.rank; ++d) extents.append(cells.hi[d] - cells.lo[d]);
  return nb::tuple(extents);
}

void define_attributes(nb::class_<array_object>& arrays) {
  arrays.def_prop_ro("shape", &shape_of, "The extent of each dimension.")
      .def_prop_ro(
          "ndim", [](const array_object& self) { return self.type.rank; },
          "The number of dimensions.")
      .def_prop_ro(
          "size", [](const array_object& self) { return volume(self.bounds()); },
          "The number of cells.")
      .def_prop_ro(
          "dtype",
          [](const array_object& self) {
            return nb::module_::import_("numpy").attr("dtype")(self.dtype_name());
          },
          "The type of the elements.")
      .def(
          "bounds", [](const array_object& self) { return box_of(self.bounds(), self.type.rank); },
          "The box of all its cells.")
      .def("__len__",
           [](const array_object& self) {
             if (self.type.rank == 0) throw nb::type_error("a scalar has no len()");
             return extent(self.bounds(), 0);
           })
      .def("__repr__", [](const array_object& self) {
        if (self.type.is_token()) return concat("<placid.Array ", self.name(), ", a token>");
        return concat("<placid.Array ", self.name(), ", shape ", nb::repr(shape_of(self)).c_str(),
                      ", ", self.dtype_name(), self.type.is_writable ? ">" : ", read-only>");
      });
}

}  // namespace

std::string name_of(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = kind_of(dtype);
  if (code == Bool || dtype.bits == 0) return code == Bool ? "bool" : "void";
  const char* const kind = code == Int     ? "int"
                           : code == UInt  ? "uint"
                           : code == Float ? "float"
                                           : "complex";
  return concat(kind, int{dtype.bits});
}

std::string array_object::name() const {
  const unlocked outside;
  return detail::name_of(handle.get().get());
}

std::string array_object::dtype_name() const {
  return name_of(type.dtype);
}

void producer::catch_up(runtime_object& owner) {
  if (waits == owner.waits) return;
  const std::uint64_t now = owner.waits;
  helper("_dlpack", "wait_for_library")(nb::find(owner), array);
  waits = now;
}

void runtime_object::catch_up() {
  // By number, since other threads may add some meanwhile.
  for (std::size_t i = 0; i < producers.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (const std::shared_ptr<producer> each = producers[i].lock()) each->catch_up(*this);
  }
}

nb::class_<array_object> define_arrays(nb::module_& module, runtime_class& runtimes) {
  nb::class_<array_object> arrays(module, "Array",
                                  "A handle to an array, which may have copies at many places.");
  define_attributes(arrays);
  arrays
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
          "name"_a, "Labels the array in errors and reports, and returns it.")
      .def(
          "resize",
          [](const array_object& self, index_t length) {
            if (self.type.rank == 0) throw usage_error("a scalar has no dimension to resize");
            const unlocked outside;
            detail::resize(self.handle.get().get(), length);
          },
          "length"_a, "Sets the extent of the slowest dimension, in task order.")
      .def(
          "detach",
          [](const array_object& self) {
            const unlocked outside;
            detail::detach(self.handle.get().get(), nullptr);
          },
          "Waits, and gives adopted memory back for good.")
      .def("_after", [](array_object& self, nb::handle source, std::uintptr_t arrival) {
        self.source =
            std::make_shared<producer>(producer{nb::borrow(source), self.runtime().waits});
        std::vector<std::weak_ptr<producer>>& all = self.runtime().producers;
        const auto unused = std::ranges::find_if(all, &std::weak_ptr<producer>::expired);
        (unused != all.end() ? *unused : all.emplace_back()) = self.source;
        const unlocked outside;
        detail::follow_producer(self.handle.get().get(), stream_at(arrival));
      });

  runtimes.def("_create", &create)
      .def("_adopt", &adopt)
      .def("_adopt_address", &adopt_address)
      .def("_wait_for_stream", &wait_for_stream)
      .def("_on_arrival_stream", &on_arrival_stream)
      .def(
          "token",
          [](nb::handle self) {
            return make_array(self, {}, view_type{{}, 0, true});
          },
          "An array without cells. Its accesses order tasks, and pass no argument.");
  return arrays;
}

}  // namespace placid::binding
