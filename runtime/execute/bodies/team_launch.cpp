// Gives a team loop its threads and its shared memory: on the host, simulated devices and GPUs.
#include <algorithm>
#include <bit>
#include <memory>
#include <placid/detail/team_launch.hpp>
#include <placid/error.hpp>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/bodies/index_checks.hpp"
#include "execute/bodies/launching.hpp"
#include "execute/bodies/race_watch.hpp"
#include "execute/bodies/simulated_team.hpp"
#include "geometry/region.hpp"

namespace placid::detail {

namespace {

/// A block may have this much without asking.
constexpr std::size_t usual_shared_bytes = 48 * kib;
constexpr std::size_t shared_alignment = 16;
static_assert(shared_alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);

/// How many teams share a block, given `room` for their shared memory. A block that reduces acts as
/// one team at its end, so several teams must make whole warps.
unsigned teams_that_fit(unsigned threads, std::size_t shared_bytes, std::size_t room) {
  const std::size_t fitting = std::bit_floor(room / std::max<std::size_t>(shared_bytes, 1));
  return fitting * threads < warp_threads ? 1
                                          : std::min<std::size_t>(fitting, teams_in_block(threads));
}

}  // namespace

unsigned teams_in_block(unsigned threads) {
  return threads <= warp_threads && std::has_single_bit(threads) ? loop_block_threads / threads : 1;
}

shared_part add_shared_part(team_shape& shape, index_t count, std::size_t element_bytes) {
  constexpr std::size_t beyond_any_device = std::size_t{1} << 30;
  if (count < 0 || static_cast<std::size_t>(count) > beyond_any_device / element_bytes)
    throw usage_error(
        concat("a team cannot share ", count, " elements of ", element_bytes, " bytes"));
  shape.shared_layout = scrambled(shape.shared_layout) + count + 1;
  const std::size_t bytes = round_up(count * element_bytes, shared_alignment);
  return {std::exchange(shape.shared_bytes, shape.shared_bytes + bytes), count, element_bytes};
}

void run_team(const team_shape& shape, std::span<const shared_part> parts, bool is_checked,
              const std::function<void(team, team_memory)>& run) {
  const bool is_simulated = body_scope::current()->op().processor.is_device();
  const auto shared = std::make_unique_for_overwrite<std::byte[]>(shape.shared_bytes);
  // One more than is needed, so that there is an address to say that the loop is checked.
  std::vector<index_record> records(is_checked || is_simulated ? parts.size() + 1 : 0);
  race_watch* const watch = is_simulated ? race_watch::current() : nullptr;
  for (std::size_t i = 0; i + 1 < records.size(); ++i) {
    const region cells = line(0, parts[i].count);
    records[i] = record_for(cells, 1);
    if (watch == nullptr) continue;
    records[i].watched =
        watch->add_view({{shared.get() + parts[i].offset, cells, {1}, parts[i].element_bytes},
                         1,
                         label("the team's shared memory"),
                         true});
  }
  const team_memory memory{shared.get(), records.empty() ? nullptr : records.data()};
  try {
    if (!is_simulated) return run(team_internals::make(0, 1), memory);
    const auto size =
        static_cast<int>(std::min<index_t>(shape.threads, simulated_team::most_threads));
    simulated_team(size, {shared.get(), shape.shared_bytes}).run([&](team member) {
      run(member, memory);
    });
  } catch (const stray_index&) {
    const auto hit = std::ranges::find(records, 1, &index_record::is_hit);
    if (hit == records.end()) throw;
    throw std::out_of_range(concat("index (", hit->at[0], ") is outside the team's shared memory ",
                                   to_string(line(0, hit->hi[0]), 1)));
  }
}

void launch_teams(stream order, const team_kernel& kernel, std::span<void*> arguments,
                  std::span<const std::size_t> sizes, const team_shape& shape, const region& range,
                  index_t shares) {
  const auto threads = static_cast<unsigned>(std::min<index_t>(shape.threads, kernel.most_threads));
  const std::size_t room = usual_shared_bytes - kernel.own_bytes;
  const unsigned together = teams_that_fit(threads, shape.shared_bytes, room);
  const auto shared_bytes = static_cast<unsigned>(shape.shared_bytes);
  if (shared_bytes > room) allow_shared_memory(order, kernel.entry.handle, shared_bytes);
  team_tile tile{};
  for (int d = 0; d < max_rank; ++d) {
    tile.lo[d] = range.lo[d];
    tile.extents[d] = extent(range, d);
  }
  tile.iterations = volume(range);
  const index_t teams = tile.teams = shares > 0 ? shares * together : tile.iterations;
  tile.shared_bytes = shared_bytes;
  arguments[0] = &tile;
  for (; tile.first < teams; tile.first += most_x_blocks * together) {
    const auto blocks = static_cast<unsigned>(
        std::min(divide_up(teams - tile.first, index_t{together}), most_x_blocks));
    launch_or_add_to_spec(order,
                          {kernel.entry.handle,
                           {blocks, 1, 1},
                           {threads, together, 1},
                           arguments.data(),
                           sizes,
                           together * shared_bytes,
                           kernel.entry.may_start_early},
                          "launch a team loop");
  }
}

}  // namespace placid::detail
