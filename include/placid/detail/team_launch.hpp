// The agreement between a team loop and the library code that gives it threads and memory.
#pragma once

#include <cstddef>
#include <functional>
#include <placid/detail/call_view.hpp>
#include <placid/detail/index_check.hpp>
#include <placid/detail/loop_launch.hpp>
#include <placid/team.hpp>
#include <span>

namespace placid::detail {

/// One shared<T>(count), within a team's memory.
struct shared_part {
  std::size_t offset;
  index_t count;
  std::size_t element_bytes;
};

/// Appends it to the shape. Throws usage_error if the count is negative.
shared_part add_shared_part(team_shape& shape, index_t count, std::size_t element_bytes);

/// Where a team finds its shared parts.
struct team_memory {
  std::byte* base;
  index_record* records = nullptr;  // one for each part, if its views are checked
};

struct team_internals {
  PLACID_FUNCTION static team make(int rank, int size, simulated_team* threads = nullptr) {
    return {rank, size, threads};
  }
  static simulated_team* threads_of(const team& member) { return member.threads_; }
};

/// The barrier that ends an iteration, after which the shared memory is undefined again.
void end_iteration(simulated_team& threads);

/// For the running loop: calls run() for each thread of one team. That is one thread on the host,
/// and several that take turns on a simulated device.
void run_team(const team_shape& shape, std::span<const shared_part> parts, bool is_checked,
              const std::function<void(team, team_memory)>& run);

/// A team kernel's first argument.
struct team_tile {
  index_t lo[max_rank];
  index_t extents[max_rank];
  index_t iterations;
  index_t first;  // the number of this launch's first team
  index_t teams;  // in all launches
  std::size_t shared_bytes;
};

struct team_kernel {
  kernel_entry entry;
  int most_threads;       // that its registers allow
  std::size_t own_bytes;  // of shared memory, for its reductions
};

/// The library points the first argument at its tile. A loop that reduces has a block for each of
/// its `shares`, and others have none. Throws device_error.
void launch_teams(stream order, const team_kernel& kernel, std::span<void*> arguments,
                  std::span<const std::size_t> sizes, const team_shape& shape, const region& range,
                  index_t shares);

}  // namespace placid::detail
