// A step: what a call becomes at one processor, once its places are resolved and its checks passed.
#pragma once

#include <cstddef>
#include <placid/detail/call_view.hpp>
#include <string_view>
#include <vector>

#include "base/section.hpp"
#include "residency/request.hpp"

namespace placid::detail {

enum class transfer_reason : std::uint8_t {
  needed,  // by a task; an observer can tell the next four apart
  first_use,
  halo,
  stale,   // the place had the cells, but they were written elsewhere
  reload,  // the place had these very values, and lost them
  kept,    // by a write(), in case its body skips them
  eviction,
  prefetch,
  migration,
  acquire,
  write_back,     // to adopted memory
  wait,           // the same for wait(), and from there again afterwards
  rearrangement,  // into another copy at the same place, or a composite's
  managed_move,
};

/// A body that was made before its operation, which later takes over its memory.
struct held_body {
  std::vector<std::byte> memory;
  std::byte* payload = nullptr;
  void* body = nullptr;
};

/// The share of a call that one processor does in one go. It becomes at most one operation, after
/// the transfers that its requests need.
struct step {
  enum class action : std::uint8_t {
    run,        // a body
    join,       // nothing, but it stands as the writer of the cells that earlier steps shared
    fill,       // with the element at `source`; if it names rows, their list comes second
    note_fill,  // the same, but no copy is written until one is needed
    drop,       // the cells lose their values, and keep their memory
    copy,       // the requests are the source, the destination, and scratch if those overlap
    gather,     // the requests are some rows, the box that they are packed into, and their list
    prefetch,   // nothing follows the transfers
    migrate,    // the same, and then the array's other copies are freed
    discard,    // the values of the array that its one empty request names
  };
  /// How the operation's body is made from `source`.
  enum class body_origin : std::uint8_t { moved, copied, copied_for_part };

  action kind = action::run;
  body_origin origin = body_origin::moved;
  bool waits_for_memory = false;  // a copy had to be made for it, or brought up to date
  bool cuts_no_map = false;       // every request is for all of an undivided array
  bool is_combining = false;      // the results of a loop's parts
  transfer_reason fetches_for = transfer_reason::needed;
  place_id processor = place_id::host();
  int priority = 0;
  /// The place that it runs at, if that is an extension's.
  const exec_place* extended = nullptr;
  std::string_view name{};
  index_t iterations = 1;
  std::vector<request> requests{};  // first one for each access, in order

  const task_forms* forms = nullptr;
  std::span<const argument> arguments{};  // may be left out if none is a counted list
  const void* source = nullptr;
  held_body held{};           // only while it is in the pending queue
  section::pointer within{};  // only if the runtime is observed
  loop_part part{};
  region piece{};  // of a loop, if a request has a margin

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = 0;
    for (const request& each : requests) sum += each.bytes;
    return sum;
  }
  /// If so, it is a slice of a chain, whose work is already in the best order. Pacing it would only
  /// add a wait for the host.
  [[nodiscard]] bool has_windows() const {
    return std::ranges::any_of(requests, &request::is_window);
  }
  /// Of a fill.
  [[nodiscard]] std::span<const std::byte> element() const {
    return {static_cast<const std::byte*>(source), requests.front().array->shape.element_bytes};
  }
  /// Whether it only changes what is known of some cells, and so needs no copy of them.
  [[nodiscard]] bool only_notes() const {
    return kind == action::note_fill || kind == action::drop;
  }

  void make_body(void* to) const {
    if (origin == body_origin::moved) return forms->move(to, const_cast<void*>(source));
    origin == body_origin::copied ? forms->copy(to, source) : forms->make_part(to, source, part);
  }
};

}  // namespace placid::detail
