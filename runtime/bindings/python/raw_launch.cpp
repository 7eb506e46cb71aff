// Packs a raw kernel's arguments.
#include "bindings/python/raw_launch.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <set>

#include "base/text.hpp"
#include "execute/bodies/launching.hpp"

namespace placid::binding {

namespace {

/// Keeps the arguments' sizes for good, since a graph goes on pointing to them. With the GIL.
std::span<const std::size_t> lasting(std::vector<std::size_t> sizes) {
  static auto* const all = new std::set<std::vector<std::size_t>>;
  return *all->insert(std::move(sizes)).first;
}

bool has_gaps(const placid_view& cells) {
  index_t count = 1;
  index_t span = 1;
  for (int d = 0; d < cells.bounds.rank; ++d) {
    const index_t extent = cells.bounds.hi[d] - cells.bounds.lo[d];
    count *= extent;
    span += (extent - 1) * cells.stride[d];
  }
  return count > 0 && span != count;
}

}  // namespace

raw_launch::raw_launch(nb::handle described, const runtime_object& owner, const nb::args& arguments)
    : functions_(nb::cast<decltype(functions_)>(described.attr("functions_on")(owner.gpus))),
      grid_(nb::cast<decltype(grid_)>(described.attr("grid"))),
      block_(nb::cast<decltype(block_)>(described.attr("block"))),
      shared_bytes_(nb::cast<unsigned>(described.attr("shared_bytes"))) {
  std::vector<std::size_t> sizes;
  for (const nb::handle each : arguments) {
    const auto* access = object_as<access_object>(each);
    if (access != nullptr && access->type.is_token()) continue;
    const parameter& added = parameters_.emplace_back(
        access != nullptr ? parameter{access->type.rank} : parameter{{}, number::from(each)});
    sizes.push_back(added.rank ? sizeof(void*) : added.value.dtype.bits / 8U);
  }
  sizes_ = lasting(std::move(sizes));
}

void raw_launch::run(const std::byte* views, stream order) const {
  detail::require_real_stream(order);
  if (std::ranges::count(grid_, 0) > 0) return;
  std::vector<parameter> values = parameters_;
  std::vector<void*> addresses;
  for (parameter& each : values) {
    addresses.push_back(each.value.words.data());
    if (!each.rank) continue;
    placid_view cells{};
    views = detail::read_view(views, *each.rank, cells);
    if (has_gaps(cells)) {
      throw usage_error(detail::concat("a raw kernel gets no strides, but the cells of argument ",
                                       addresses.size(), " have gaps between them"));
    }
    each.value.words[0] = std::bit_cast<index_t>(cells.data);
  }
  detail::launch_or_add_to_spec(
      order,
      {.function = std::bit_cast<void*>(functions_[device_ordinal(order.place())]),
       .grid = grid_,
       .block = block_,
       .arguments = addresses.data(),
       .sizes = sizes_,
       .shared_bytes = shared_bytes_,
       .is_for_one_gpu = true},
      "launch a kernel");
}

}  // namespace placid::binding
