// placid._hdf5, for placid.hdf5.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <placid/hdf5.hpp>
#include <placid/python.hpp>

#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;

namespace {

/// By name: what is held, and whether that is a list.
using plain_attributes =
    std::map<std::string, std::pair<decltype(detail::attribute_value::held), bool>>;

detail::element_type element_type_of(nb::dlpack::dtype dtype, const std::string& name) {
  using enum nb::dlpack::dtype_code;
  using kind = detail::element_type::kind;
  const auto code = static_cast<nb::dlpack::dtype_code>(dtype.code);
  const std::size_t bytes = dtype.bits / 8U;
  if (bytes == 0 || (code == Float && bytes == 2))
    throw usage_error("dataset \"" + name + "\" is a token or of float16, which files do not take");
  if (code == Complex) {
    return bytes == 8 ? detail::element_type_of<std::complex<float>>()
                      : detail::element_type_of<std::complex<double>>();
  }
  return {code == Bool    ? kind::boolean
          : code == Float ? kind::real
          : code == Int   ? kind::signed_integer
                          : kind::unsigned_integer,
          bytes};
}

/// The values are accesses that read.
std::vector<hdf5::dataset> datasets_from(const nb::dict& arrays) {
  std::vector<hdf5::dataset> all;
  for (const auto& [key, value] : arrays) {
    const auto name = nb::cast<std::string>(key);
    const auto& given = nb::cast<const access_object&>(value);
    if (given.type.dropped != 0)
      throw usage_error("dataset \"" + name + "\" has an integer index: write i:i + 1 instead");
    all.emplace_back(detail::named_array{name, given.access, given.type.rank,
                                         element_type_of(given.type.dtype, name),
                                         !given.array.type.is_writable});
  }
  return all;
}

std::filesystem::path path_from(const nb::bytes& file) {
  return std::string(file.c_str(), file.size());
}

void save(runtime_object& owner, const nb::bytes& file, const nb::dict& arrays,
          const plain_attributes& given) {
  const std::vector<hdf5::dataset> all = datasets_from(arrays);
  const std::filesystem::path path = path_from(file);
  hdf5::attributes values;
  for (const auto& [name, plain] : given) {
    detail::attribute_value value;
    std::tie(value.held, value.is_list) = plain;
    values.set(name, std::move(value));
  }
  python::without_gil([&] { hdf5::save(*owner.rt, path, all, values); });
}

/// Text comes as bytes, since a file may hold any.
nb::object plain_form_of(const detail::attribute_value& value) {
  const auto* text = std::get_if<std::string>(&value.held);
  return nb::make_tuple(
      text != nullptr ? nb::bytes(text->data(), text->size()) : nb::cast(value.held),
      value.is_list);
}

nb::dict load(runtime_object& owner, const nb::bytes& file, const nb::dict& arrays,
              const grid_object* grid, const partitioner& split) {
  const std::vector<hdf5::dataset> all = datasets_from(arrays);
  const std::filesystem::path path = path_from(file);
  hdf5::attributes values;
  python::without_gil([&] {
    values = grid != nullptr ? hdf5::load(*owner.rt, split, grid->runs, path, all)
                             : hdf5::load(*owner.rt, path, all);
  });
  nb::dict plain;
  for (const auto& [name, value] : values)
    plain[nb::bytes(name.data(), name.size())] = plain_form_of(value);
  return plain;
}

std::vector<index_t> extents_of(runtime_object& owner, const nb::bytes& file,
                                const std::string& name) {
  const std::filesystem::path path = path_from(file);
  std::vector<index_t> extents;
  python::without_gil([&] { extents = hdf5::extents_of(*owner.rt, path, name); });
  return extents;
}

}  // namespace
}  // namespace placid::binding

NB_MODULE(_hdf5, module) {
  using namespace placid::binding;
  module.def("save", &save)
      .def("load", &load, "runtime"_a, "file"_a, "arrays"_a, "grid"_a.none(), "partitioner"_a)
      .def("extents_of", &extents_of);
}
