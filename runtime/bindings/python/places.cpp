// Places, grids and partitioners.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/text.hpp"
#include "bindings/python/boxes.hpp"
#include "bindings/python/calls.hpp"
#include "bindings/python/regions.hpp"
#include "places/place_ranks.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::concat;

namespace {

/// Returns use(N) for a std::integral_constant N that equals `rank`.
template <class Use>
auto with_rank(std::size_t rank, const char* what, Use use) {
  if (rank == 1) return use(std::integral_constant<int, 1>{});
  if (rank == 2) return use(std::integral_constant<int, 2>{});
  if (rank == 3) return use(std::integral_constant<int, 3>{});
  if (rank == 4) return use(std::integral_constant<int, 4>{});
  throw usage_error(concat(what, " takes 1 to 4 integers, not ", rank));
}

/// Returns use(integers...), which are the arguments or the one tuple among them.
template <class Use>
auto with_integers(const nb::args& given, const char* what, Use use) {
  const bool is_tuple = given.size() == 1 && nb::isinstance<nb::tuple>(given[0]);
  std::vector<index_t> all;
  if (!nb::try_cast(is_tuple ? given[0] : nb::handle(given), all))
    throw usage_error(concat(what, " takes integers, not ", nb::repr(given).c_str()));
  return with_rank(all.size(), what, [&](auto rank) {
    std::array<index_t, rank> each{};
    std::ranges::copy(all, each.begin());
    return std::apply(use, each);
  });
}

nb::object place_in_grid(const grid_object& self, index_t number) {
  const exec_place_grid grid = self.runs.as_grid();
  const index_t size = std::ssize(grid.places());
  if (number < -size || number >= size) throw nb::index_error("the grid has no such place");
  const exec_place& place = grid[number < 0 ? number + size : number];
  if (detail::place_ranks::of(place) != detail::every_rank) return nb::cast(place_object{place});
  return place.is_host() ? nb::cast("host") : nb::cast(device_ordinal(place));
}

void define_grids(nb::module_& module) {
  nb::class_<place_object>(module, "Place", "A grid, a composite, or a place on one rank.")
      .def("__repr__", [](const place_object& self) {
        return concat("<placid.Place ",
                      self.holds.is_affine() ? self.runs.to_string() : self.holds.to_string(), '>');
      });
  nb::class_<grid_object, place_object>(module, "Grid", "Places, in 1 to 4 dimensions.")
      .def(
          "__init__",
          [](grid_object* self, const nb::iterable& places) {
            std::vector<exec_place> all;
            for (const nb::handle each : places) all.push_back(exec_place_from(each));
            new (self) grid_object{{exec_place_grid(std::move(all))}};
          },
          "places"_a)
      .def(
          "reshape",
          [](const grid_object& self, const nb::args& extents) {
            return with_integers(extents, "reshape()", [&](auto... each) {
              return grid_object{{self.runs.as_grid().reshape(each...)}};
            });
          },
          "The same places in another shape.")
      .def_prop_ro(
          "shape",
          [](const grid_object& self) {
            const exec_place_grid grid = self.runs.as_grid();
            const index_t* const first = grid.extents().data();
            return nb::tuple(nb::cast(std::vector(first, first + grid.rank())));
          },
          "The number of places in each dimension.")
      .def("__len__", [](const grid_object& self) { return self.runs.as_grid().size(); })
      .def("__getitem__", &place_in_grid);
}

void define_partitioners(nb::module_& module) {
  nb::class_<partitioner>(module, "Partitioner", "A rule that deals a box's cells over a grid.")
      .def(
          "over",
          [](const partitioner& self, nb::handle box) {
            const ranked_box given = box_from(box);
            return with_rank(given.rank, "over()", [&](auto rank) {
              return self.over(detail::to_box<rank>(given.cells));
            });
          },
          "box"_a, "Splits this box, whatever the loop's own, so that several loops agree.")
      .def("__repr__", [](const partitioner& self) {
        return concat("<placid.Partitioner ", self.to_string(), '>');
      });
  module
      .def(
          "blocked",
          [](std::optional<int> dimension) -> partitioner {
            return dimension ? blocked(*dimension) : blocked();
          },
          "dimension"_a = nb::none(), "One block for each place. A 1-D grid splits the dimension.")
      .def(
          "blocked_at",
          [](const std::vector<index_t>& offsets) -> partitioner { return blocked_at(offsets); },
          "offsets"_a, "Place p gets offsets[p]:offsets[p + 1] of the first dimension.")
      .def(
          "cyclic", []() -> partitioner { return cyclic(); }, "Deals the indices out in turn.")
      .def(
          "tiled",
          [](const nb::args& lengths) {
            return with_integers(lengths, "tiled()",
                                 [](auto... each) -> partitioner { return tiled(each...); });
          },
          "Deals tiles out in turn: of one length, or of one for each dimension of the grid.");
}

}  // namespace

data_place data_place_from(nb::handle place) {
  if (const auto* given = object_as<place_object>(place))
    return given->holds.is_affine() ? given->runs.affine_data_place() : given->holds;
  if (const std::optional<index_t> number = integer_from(place);
      number && *number >= 0 && std::in_range<int>(*number))
    return data_place::device(static_cast<int>(*number));
  if (nb::isinstance<nb::str>(place)) {
    if (place.equal(nb::str("host"))) return data_place::host();
    if (place.equal(nb::str("managed"))) return data_place::managed();
    if (place.equal(nb::str("auto"))) return data_place::device_auto();
  }
  throw usage_error(
      concat(nb::repr(place).c_str(),
             R"( is no place: give a device's number, "host", "managed", "auto" or a Grid)"));
}

exec_place exec_place_from(nb::handle place) {
  const auto* given = object_as<place_object>(place);
  return given != nullptr ? given->runs : data_place_from(place).get_affine_exec_place();
}

partitioner partitioner_from(nb::handle given) {
  if (const auto* split = object_as<partitioner>(given)) return *split;
  if (PyCallable_Check(given.ptr()) == 0)
    throw usage_error(concat(nb::repr(given).c_str(), " is no partitioner, such as blocked()"));
  return [kept = locked_callback(given)](coordinates cell, coordinates extents, coordinates grid) {
    return kept.call("a partitioning function", [&](nb::handle function) {
      const auto as_tuple = [](const coordinates& at) {
        return nb::make_tuple(at[0], at[1], at[2], at[3]);
      };
      const std::optional<index_t> number =
          integer_from(function(as_tuple(cell), as_tuple(extents), as_tuple(grid)));
      if (!number) throw usage_error("a partitioning function returns the number of a place");
      return *number;
    });
  };
}

void define_places(nb::module_& module, runtime_class& runtimes) {
  define_grids(module);
  define_partitioners(module);
  module.def(
      "composite",
      [](const partitioner& split, const grid_object& grid) {
        return place_object{grid.runs, data_place::composite(split, grid.runs)};
      },
      "partitioner"_a, "grid"_a, "One range of addresses, whose pages are dealt over a grid.");
  runtimes.def(
      "all_devices",
      [](const runtime_object& self) { return grid_object{{self.rt->all_devices()}}; },
      "A grid of every device, or of the host alone if there is none.");
}

}  // namespace placid::binding
