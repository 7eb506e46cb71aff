// What a recording holds.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <placid/recording.hpp>
#include <unordered_set>
#include <vector>

#include "base/section.hpp"
#include "call/owned_call.hpp"

namespace placid::detail {

/// A replay, or with a flag a repeat_while, of at most this many rounds.
struct repeated_calls {
  std::shared_ptr<const call_list> body;
  index_t rounds = 0;
  std::optional<loop_flag> flag{};
};

/// Calls are kept as they were made, and lowered again at each replay. So a replay is right
/// whatever has become of the data's copies, length or budgets.
struct call_list {
  /// A call, or else a nested recording.
  struct item {
    std::unique_ptr<owned_call> call;
    std::unique_ptr<const repeated_calls> nested{};
    section::pointer within = section::current();
  };

  std::shared_ptr<engine> owner;
  /// The stream whose capture it is for.
  std::optional<stream_handle> capture_of{};
  std::vector<item> items{};
  section::pointer outer_section = section::current();  // when it was begun

  /// An algorithm was given all of this array, and has divided it by the length that it had.
  struct fixed_length {
    std::shared_ptr<array_handle> array;
    region bounds;
    const char* algorithm;
  };
  std::vector<fixed_length> fixed_lengths{};

  // These cover nested recordings too.
  /// The lowered `step`s in one round, so about its kernels. It stops counting at a large number.
  std::size_t steps = 0;
  std::unordered_set<array_handle*> arrays{};
  std::unordered_set<array_handle*> written{};
  std::unordered_set<array_handle*> indices{};  // and starts
  bool uses_host = false;
  bool discards = false;
  bool waits = false;    // it has a repeat_while
  bool chooses = false;  // it has device_auto(), so its places may differ from round to round
  /// Where its first task runs, and whether all could be nodes of one graph on that GPU.
  std::optional<place_id> first_device{};
  bool suits_device_loop = true;
  bool suits_steps = true;  // every call could be part of a cached step

  /// If so, what a round reads is known only once the one before it has run.
  [[nodiscard]] bool rewrites_indices() const {
    return std::ranges::any_of(indices,
                               [this](array_handle* each) { return written.contains(each); });
  }

  // What earlier replays have found. The engine's lock guards all of these.

  /// The engine's epoch when a round last passed its checks: alone, and after another round.
  mutable std::uint64_t checked[2]{};
  mutable std::size_t replays = 0;      // short ones, which could go through the cache of steps
  mutable std::size_t cached_runs = 0;  // step_cache::runs at the last of those
  mutable std::size_t misses = 0;       // those in a row that added no run
  /// The replays that have wanted its nested loops as one graph, since that last succeeded.
  mutable std::size_t tries_at_nest = 0;
};

}  // namespace placid::detail
