// Divides a program's calls into steps, and tells when one has come before.
#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "steady/known_call.hpp"

namespace placid::detail {

/// A *step* here is a run of calls that suit caching, such as one time step of a simulation. (The
/// type `step` is something else: what one processor does for one call.) It ends at anything else
/// that the caller does, or else once it is long enough. The first time, only hashes are kept. From
/// the second, its calls are known, and can be held until it ends. A wrong guess costs only time.
class step_matcher {
public:
  /// A graph of 64 calls costs no more for each than a longer one. A step may be four times that
  /// long, but takes at most half of the backlog.
  explicit step_matcher(std::size_t backlog)
      : enough_calls_(std::clamp<std::size_t>(backlog / 8, 1, 64)) {}

  [[nodiscard]] bool has_begun() const { return calls_ > 0; }

  /// Makes this the call at hand. Returns false if it cannot be part of a step.
  bool read(const call_view& call, const call_checks& checks) {
    return (rest_ == 0 || --rest_ == 0) && key_.read(call, checks, key_memory_);
  }
  /// Whether the step should end before the call at hand.
  [[nodiscard]] bool is_complete();
  /// Adds that call to the step. Returns null unless the step so far has come before.
  known_call* follow(const call_view& call);
  /// The rest of this step is only counted, so that the next one still begins where it used to.
  void lose_track() { last_ = nullptr; }
  void restart();

  /// How a step that was held has ended. One that is seldom run from the cache is held ever less
  /// often.
  void note_outcome(known_call& first, bool was_cached);

  [[nodiscard]] bool is_full() const;
  /// Forgets all calls. No step may have begun.
  void clear();

private:
  /// Returns whether the hash had been noted before.
  bool note_seen(std::uint64_t hash);
  [[nodiscard]] std::uint32_t& slot_for(std::uint64_t hash);
  known_call* find(const call_view& call);

  const std::size_t enough_calls_;
  call_key key_;
  std::vector<std::uint64_t> key_memory_;
  std::unordered_map<std::uint64_t, std::unique_ptr<known_call>> known_;  // by path_hash
  std::size_t known_accesses_ = 0;
  known_call* last_first_ = nullptr;  // of the last step that was known
  std::vector<std::uint32_t> seen_;   // a hash table of path hashes
  std::size_t seen_count_ = 0;
  bool has_paid_ = false;  // a step has been cached since that table was last cleared
  std::size_t rest_ = 0;   // the calls still to be ignored, in a program that does not repeat

  // Of the step so far.
  std::size_t calls_ = 0;
  std::size_t parts_ = 0;
  std::uint64_t hash_ = 0;
  std::uint64_t first_hash_ = 0;
  known_call* last_ = nullptr;  // null unless all of its calls are known
};

}  // namespace placid::detail
