// Submits the calls of a recording, and checks beforehand that none will be refused.
#pragma once

#include "call/call_list.hpp"
#include "engine/session.hpp"

namespace placid::detail {

/// A round is rehearsed at most this often, until it makes and frees no copy. A copy may have to
/// grow to hold a halo, so one round is not always enough.
inline constexpr int most_rehearsals = 4;

/// Which cells had been written, in the arrays where a recording can change that.
class saved_writes {
public:
  saved_writes(const session& locked, const call_list& calls);

  [[nodiscard]] bool is_empty() const { return saved_.empty(); }
  /// Puts that back, and leaves this empty.
  void restore(const session& locked);

private:
  std::vector<std::pair<array_handle*, cell_set>> saved_;
};

/// Throws what a round would be refused with, and changes nothing. If it `is_repeated`, that
/// includes a round that follows another.
void check_round(const call_list& calls, bool is_repeated, check_mode mode = {});

struct round_submitter {
  /// Runs a nested recording, and returns true; or returns false to have its calls submitted here.
  using nested_runner = bool (*)(const repeated_calls& nested);

  void submit_rounds(const call_list& list, index_t rounds);

  submit_context context{.is_replay = true};
  nested_runner run_nested = nullptr;
  // What it has submitted.
  std::uint64_t calls = 0;
  std::size_t tasks = 0;
};

}  // namespace placid::detail
