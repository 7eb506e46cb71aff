// The calls that have no body: fills, copies, steering, scans and sorts.
#include <nanobind/stl/string.h>

#include "base/text.hpp"
#include "bindings/python/algorithms/algorithms.hpp"
#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::call_kind;
using detail::concat;

namespace {

/// Throws usage_error for what only a loop can take.
detail::access_data plain(const access_object& given, const char* call) {
  if (!given.is_plain())
    throw usage_error(concat(call, "() takes a plain access to an array, or to slices of it"));
  given.array.catch_up();
  return given.access;
}

void fill(runtime_object& self, const access_object& to, const nb::callable& encode) {
  if (!to.type.is_writable) throw usage_error("fill needs write() or rw()");
  const detail::access_data cells = plain(to, "fill");
  std::array<std::byte, 16> element{};
  const placid_view scalar{element.data(), 0, {}, {}, 0};
  encode(show(scalar, {to.type.dtype, 0, true}, -1, {}));
  const unlocked outside;
  self.rt->submit_built_in(call_kind::fill, cells, nullptr,
                           std::span(element).first(to.type.dtype.bits / 8));
}

void copy(runtime_object& self, const access_object& source, const access_object& target) {
  if (source.type.is_writable || !target.type.is_writable ||
      source.type.dtype != target.type.dtype || source.type.rank != target.type.rank)
    throw usage_error(
        "a copy reads its source and writes its target, which have one dtype and rank");
  const detail::access_data from = plain(source, "copy");
  const detail::access_data to = plain(target, "copy");
  const unlocked outside;
  self.rt->submit_built_in(call_kind::copy, from, &to);
}

void steer(runtime_object& self, call_kind kind, const char* call, nb::handle access) {
  const detail::access_data cells = plain(nb::cast<const access_object&>(access), call);
  const unlocked outside;
  self.rt->submit_built_in(kind, cells);
}

/// An algorithm's array, which it must be able to write, or else only to read.
sequence_argument sequence_from(const access_object& given, const char* call, bool writes) {
  if (given.type.rank != 1)
    throw usage_error(
        concat(call, "() takes arrays of one dimension, unlike ", given.array.name()));
  if (given.type.is_writable != writes)
    throw usage_error(
        concat(call, "() must ", writes ? "write " : "only read ", given.array.name()));
  return {plain(given, call), given.array.dtype_name(), given.type.dtype.bits / 8U};
}

detail::optional_place optional_place_from(nb::handle place) {
  return place.is_none() ? detail::optional_place() : exec_place_from(place);
}

template <bool Inclusive>
void scan_arrays(runtime_object& self, const access_object& source, const access_object& target,
                 nb::handle combine, nb::handle place) {
  const char* const call = Inclusive ? "inclusive_scan" : "exclusive_scan";
  const sequence_argument from = sequence_from(source, call, false);
  const sequence_argument to = sequence_from(target, call, true);
  if (from.dtype != to.dtype)
    throw usage_error(concat(call, "() takes one dtype, not ", from.dtype, " and ", to.dtype));
  const detail::operator_code code = operator_from(combine);
  const detail::optional_place where = optional_place_from(place);
  const unlocked outside;
  scan(*self.rt, where, from, to, code, Inclusive);
}

void sort_arrays(runtime_object& self, const access_object& keys, const access_object* values,
                 nb::handle place) {
  const sequence_argument by = sequence_from(keys, "sort", true);
  std::optional<sequence_argument> carried;
  if (values != nullptr) carried = sequence_from(*values, "sort", true);
  const detail::optional_place where = optional_place_from(place);
  const unlocked outside;
  sort(*self.rt, where, by, carried);
}

}  // namespace

void define_built_ins(runtime_class& runtimes) {
  runtimes.def("_fill", &fill)
      .def("copy", &copy, "source"_a, "target"_a, "Copies between two regions of one shape.")
      .def(
          "prefetch",
          [](runtime_object& self, nb::handle_t<access_object> access) {
            steer(self, call_kind::prefetch, "prefetch", access);
          },
          "access"_a, "Starts bringing the cells to the access's place, by default device 0.")
      .def(
          "migrate",
          [](runtime_object& self, nb::handle_t<array_object> array, nb::handle place) {
            steer(self, call_kind::migrate, "migrate", array.attr("read")().attr("at")(place));
          },
          "array"_a, "place"_a, "Moves every written cell to a place, and frees the other copies.")
      .def(
          "discard",
          [](runtime_object& self, nb::handle_t<array_object> array) {
            steer(self, call_kind::discard, "discard", array.attr("write")());
          },
          "array"_a, "Frees the array's copies without saving them.")
      .def("inclusive_scan", &scan_arrays<true>, "source"_a, "target"_a, "operator"_a = "sum",
           nb::kw_only(), "place"_a = nb::none(),
           "Gives each cell of the target the source's cells up to its own, combined.")
      .def("exclusive_scan", &scan_arrays<false>, "source"_a, "target"_a, "operator"_a = "sum",
           nb::kw_only(), "place"_a = nb::none(),
           "Gives each cell of the target the source's cells before its own, combined.")
      .def("sort", &sort_arrays, "keys"_a, "values"_a = nb::none(), nb::kw_only(),
           "place"_a = nb::none(), "A stable, ascending sort. The values move with their keys.");
}

}  // namespace placid::binding
