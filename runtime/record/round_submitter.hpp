// Submits the calls of a recording, and checks beforehand that none will be refused.
#pragma once

#include "call/call_list.hpp"
#include "engine/session.hpp"

namespace placid::detail {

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
