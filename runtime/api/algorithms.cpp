// The compiled half of the algorithms: their checks, and how they divide their work.
#include <limits>
#include <placid/detail/algorithms/redistribute.hpp>
#include <placid/detail/algorithms/team_scan.hpp>
#include <set>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "call/recorder.hpp"
#include "caller/waits.hpp"
#include "engine/session.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

cuts cuts::balanced(index_t total, index_t most) {
  const index_t count = std::clamp<index_t>(total, 1, most);
  return {total, count, total / count, total % count};
}

cuts cuts::full_but_last(index_t total, index_t most) {
  return of_length(total, divide_up(total, most));
}

cuts cuts::of_length(index_t total, index_t length) {
  return {total, total > 0 ? divide_up(total, length) : 1, length};
}

blocks::blocks(const optional_place& given, index_t elements, cuts (&cut)(index_t, index_t))
    : cuts(cut(elements, given && given->is_grid() ? std::ssize(given->as_grid().places()) : 1)),
      places(given) {
  if (!given || !given->is_grid()) return;
  const exec_place_grid grid = given->as_grid();
  const std::vector<exec_place>& all = grid.places();
  if (count == 1) {
    places = all.front();
  } else if (grid.rank() > 1 || count < std::ssize(all)) {
    places = exec_place_grid(std::vector(all.begin(), all.begin() + count));
  }
}

optional_place blocks::place_of(index_t which) const {
  return places && places->is_grid() ? places->as_grid()[which] : places;
}

/// Enough to keep a GPU's multiprocessors busy to the end, but few enough for one team to add up.
segment_cuts::segment_cuts(const cuts& given) : of_blocks(given) {
  constexpr index_t shortest = 4096;
  constexpr index_t most_in_all = 8192;
  per_block = std::clamp<index_t>(given.length / shortest, 1,
                                  std::max<index_t>(most_in_all / given.count, 1024));
}

cuts cuts_for_threads(index_t elements) {
  constexpr index_t shortest = 1 << 16;
  constexpr index_t most = 256;
  return cuts::balanced(elements, std::clamp<index_t>(elements / shortest, 1, most));
}

void for_each_stretch(const cuts& all, const std::function<void(index_t)>& work) {
  const body_scope* const outer = body_scope::current();
  if (outer == nullptr || outer->op().processor.is_device()) {
    for (index_t which = 0; which < all.count; ++which) work(which);
    return;
  }
  operation& op = outer->op();
  op.owner->pool().for_each(all.count, [&](std::size_t which) {
    const body_scope scope(op);
    work(static_cast<index_t>(which));
  });
}

bool is_one_gpu(const runtime& owner, const optional_place& place) {
  const engine& core = runtime_core::of(owner);
  return core.machine.device_count() > 0 && !core.machine.simulation().runs_devices_on_host() &&
         !core.entry->has_ranks() && (!place || place->is_device());
}

data_place in_place_if_linked(const runtime& owner, const optional_place& reader,
                              const optional_place& writer) {
  const engine& core = runtime_core::of(owner);
  const auto is_plain_device = [](const optional_place& place) {
    return place && place->is_device() && !place->has_extension();
  };
  // Other GPUs cannot address the memory of a user's allocator.
  if (core.entry->has_ranks() || core.has_allocators || !is_plain_device(reader) ||
      !is_plain_device(writer))
    return data_place::affine();
  const data_place there = writer->affine_data_place();
  const bool is_linked = core.machine.can_address(core.machine.resolve(reader->affine_data_place()),
                                                  core.machine.resolve(there));
  return is_linked ? there : data_place::affine();
}

std::size_t most_on_any_gpu(const runtime& owner, const optional_place& place,
                            const std::function<std::size_t()>& ask) {
  const topology& machine = runtime_core::of(owner).machine;
  if (machine.simulation().runs_devices_on_host() || (place && place->is_host())) return 0;
  std::size_t most = 0;
  std::set<std::string_view> kinds;
  for (int ordinal = 0; ordinal < machine.device_count(); ++ordinal) {
    const place_id device = place_id::device(ordinal);
    if (!kinds.insert(machine.gpu_driver()->info().gpus[machine.location_of(device)].name).second)
      continue;
    runtime_core::with_device_current(owner, ordinal, [&] { most = std::max(most, ask()); });
  }
  return most;
}

untyped_sequence::untyped_sequence(const char* call, const access_data& given)
    : call_(call), access_(given) {
  if (!given.array) throw usage_error(concat(call, " was given an empty handle, or scratch"));
  const region bounds = bounds_of(given.array.get());
  const region cells = given.whole ? bounds : given.cells;
  cells_ = to_box<1>(cells);
  if (given.relative) {
    throw usage_error(concat(call, " divides ", name_of(given.array.get()),
                             " by itself, so give it the whole array or a box"));
  }
  if (cells.lo[0] > cells.hi[0] || (!is_empty(cells) && !contains(bounds, cells))) {
    throw usage_error(
        concat(call, " was given ", describe(), ", which is not within ", to_string(bounds, 1)));
  }
  if (call_list* open = recorder::of(*given.array->owner); open != nullptr && given.whole)
    open->fixed_lengths.push_back({given.array, bounds, call});
}

std::string untyped_sequence::describe() const {
  return concat(name_of(access_.array.get()), ' ', to_string(to_region(cells_), 1));
}

bool untyped_sequence::has_gaps() const {
  const array_handle& array = *access_.array;
  if (!array.was_adopted) return false;
  const session locked(*array.owner, session::within_step);
  return array.state->adopted != nullptr && array.state->adopted->memory.strides[0] != 1;
}

bool untyped_sequence::overlaps(const untyped_sequence& other) const {
  return access_.array == other.access_.array &&
         overlap(to_region(cells_), to_region(other.cells_));
}

void untyped_sequence::require_size_of(const untyped_sequence& other) const {
  if (size() == other.size()) return;
  throw usage_error(concat(call_, " needs arrays of one length, but ", other.describe(), " has ",
                           other.size(), " elements and ", describe(), " has ", size()));
}

void untyped_sequence::require_room_for(const untyped_sequence& other) const {
  if (size() >= other.size()) return;
  throw usage_error(concat(call_, " may keep all ", other.size(), " elements of ", other.describe(),
                           ", but ", describe(), " has room for only ", size()));
}

void untyped_sequence::require_parallel(std::span<const untyped_sequence> all) {
  for (const untyped_sequence& each : all) {
    if (each.mode() != access_mode::read_write)
      throw usage_error(concat(each.call_, " reads and writes ", each.describe(), "; use rw()"));
    each.require_size_of(all.front());
    for (const untyped_sequence& earlier : all.first(&each - all.data())) {
      if (each.overlaps(earlier))
        throw usage_error(concat(each.call_, " was given cells of ", each.describe(), " twice"));
    }
  }
}

void untyped_sequence::refuse_key_at(index_t position, index_t places) const {
  throw usage_error(concat(call_, " finds a key that names no place at (", origin() + position,
                           ") of ", name_of(access_.array.get()), "; the places are 0 to ",
                           places - 1));
}

void check_redistribution(const runtime& owner, std::span<const index_t> offsets,
                          const exec_place_grid& grid, const box<1>& cells) {
  constexpr const char* call = "redistribute()";
  require_may_wait(owner, call);
  constexpr std::size_t most_places = 4096;
  static_assert(most_places <= std::numeric_limits<destination>::max());
  if (grid.size() > most_places)
    throw usage_error(concat(call, " takes at most ", most_places, " places, not ", grid.size()));
  if (offsets.size() != grid.size() + 1) {
    throw usage_error(concat(call, " needs ", grid.size() + 1, " offsets for ", grid.size(),
                             " places, but was given ", offsets.size()));
  }
  if (offsets.front() != cells.lo[0] || offsets.back() != cells.hi[0] ||
      !std::ranges::is_sorted(offsets))
    throw usage_error(
        concat(call, " needs offsets that rise from ", cells.lo[0], " to ", cells.hi[0]));
}

}  // namespace placid::detail
