// Tells the user's own calls from those of a replay, a rehearsal or a capture.
#pragma once

#include <cstdint>

namespace placid::detail {

enum class planning : std::uint8_t {
  as_usual,
  rehearsal,  // tasks do nothing, and so what they write is fetched too
  capture,    // the operations go to a caller's graph, so freed memory is kept
};

class held_plan;

/// How a call is submitted. A call from the user has the default, and a recording's have others.
struct submit_context {
  bool is_replay = false;   // so the call must not be interrupted half way through a round
  std::uint64_t round = 0;  // the graph batcher's number for the rounds that it belongs to
  planning mode = planning::as_usual;
  std::uint64_t capture = 0;  // the number of the caller's capture that it is for
  /// If set, the operations go there instead of starting, and nothing may wait for them.
  held_plan* held = nullptr;
  bool may_be_cached = false;  // as part of a step that repeats
};

inline constexpr submit_context from_user{.may_be_cached = true};

}  // namespace placid::detail
