// A submission with its types erased: what the templates hand to the library.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <placid/access.hpp>
#include <placid/detail/loop_part.hpp>
#include <placid/places.hpp>
#include <span>
#include <string_view>

namespace placid::detail {

struct combiner;

/// One access, or a run-time list of them.
struct argument {
  const access_data* first;
  std::size_t count;
  bool counted;              // the body's views begin with `count`, to become a span
  const combiner* finisher;  // for a loop's reduction or accumulation

  [[nodiscard]] std::span<const access_data> accesses() const { return {first, count}; }
};

/// How a device form can become part of a graph.
enum class replay_form : std::uint8_t {
  none,
  launches,  // it only launches kernels through the library
  captured,  // it stands for a recorded stream body
  own,       // as `launches`, and it is the runtime's own, so no task of the user's
};

/// How to keep and run one type of body. `views` are the body's views, packed in order.
struct task_forms {
  std::size_t bytes;
  std::size_t alignment;
  void (*move)(void* to, void* from);
  /// Makes a copy that runs one part. Null if the body is not for grids.
  void (*make_part)(void* to, const void* from, const loop_part& part);
  void (*destroy)(void* body);
  /// Runs iterations [begin, end) of a loop; other tasks ignore the two. Null without a host form.
  void (*host)(void* body, const std::byte* views, index_t begin, index_t end);
  /// Null without a device form.
  void (*device)(void* body, const std::byte* views, stream order);
  /// Whether `host` stands in for `device` on simulated devices.
  bool portable;
  /// Loops only: nanoseconds that an iteration last took on the host, or 0 if none has run.
  std::atomic<float>* iteration_cost;
  replay_form replay = replay_form::none;
  /// Calling it does not change it, so a recording may call one object in every round.
  bool is_const = false;
  /// Otherwise each round calls a copy. Null if the body is not known to be copyable.
  void (*copy)(void* to, const void* from) = nullptr;
  index_checking checks = index_checking::never;
  /// It sends or receives through MPI, so its data may be where the host cannot reach.
  bool is_message = false;
  /// It runs even if some of the cells that it reads are spoiled.
  bool takes_spoiled_cells = false;
  /// A loop whose body holds only values, so that its iterations may run in tiles with another's.
  bool has_plain_body = false;
  /// For a body that only points to a recorded one: the forms of that.
  const task_forms* (*stands_for)(const void* body) = nullptr;
  /// Loops only: two calls that are otherwise alike launch the same kernels if these bytes are
  /// equal.
  std::span<const std::byte> (*captures)(const void* body) = nullptr;

  [[nodiscard]] bool is_loop() const { return iteration_cost != nullptr; }
  /// Whether it is a message that a runtime over several ranks sends by itself.
  [[nodiscard]] bool is_own_message() const { return is_message && replay == replay_form::own; }
};

/// The loop that combines what the parts leave. Its make_part() copies from the access_data.
struct combiner {
  task_forms forms;
  const void* (*identity)(const access_data& access) = nullptr;
  std::shared_ptr<access_data> (*clone)(const access_data& access) = nullptr;
  /// On the host, as combine_bytes().
  void (*combine)(const access_data& access, const std::byte* low, const std::byte* high,
                  std::span<std::byte> into) = nullptr;
  /// The bytes that tell one operator of this type from another. Null if bytes cannot.
  std::span<const std::byte> (*operator_of)(const access_data& access) = nullptr;
};

/// Says that a call's grid is just one rank's places in a larger one.
struct grid_share {
  coordinates extents;
  int rank;
  std::span<const std::size_t> numbers;  // of those places, in the larger grid
};

/// What each iteration of a team_for gets. Other calls have no threads.
struct team_shape {
  index_t threads = 0;
  std::size_t shared_bytes = 0;
  std::uint64_t shared_layout = 0;  // a hash of how those are divided
};

/// All but tasks and loops are *built-ins*, which have no body. A drop is the end of an array
/// whose memory the next step will use again.
enum class call_kind : std::uint8_t { task, loop, fill, copy, prefetch, migrate, discard, drop };

/// Every call that submits work has this one form. It borrows all that it points to.
struct call_view {
  call_kind kind = call_kind::task;
  /// It has relative regions, reductions, or a body that takes its piece.
  bool has_parts = false;
  /// It has via() or segments().
  bool is_indirect = false;
  /// The caller named device_auto(). For a built-in, that is the place of an access.
  bool is_automatic = false;
  /// The body is a recording's, so it is copied. Otherwise it is moved from, unless the call
  /// throws.
  bool keeps_body = false;
  int priority = 0;
  exec_place place = exec_place::device_auto();  // then the default, unless `is_automatic`
  std::string_view name{};
  std::span<const argument> arguments{};
  region range{};  // of a loop, or a task over a grid
  int rank = 0;    // of `range`; 0 if there is none
  team_shape team{};
  const partitioner* split = nullptr;
  const grid_share* share = nullptr;
  const task_forms* forms = nullptr;
  void* body = nullptr;
  std::span<const std::byte> element{};  // of a fill

  [[nodiscard]] bool is_built_in() const { return forms == nullptr; }
  /// Whether it is divided into parts, even if there turns out to be only one.
  [[nodiscard]] bool is_split() const { return has_parts || split != nullptr || place.is_grid(); }

  /// For each access, as it is added.
  void note_region_of(const access_data& access) {
    if (!access.relative) return;
    has_parts = true;
    is_indirect |= access.relative->through != nullptr;
  }

  [[nodiscard]] std::size_t access_count() const {
    std::size_t count = 0;
    for (const argument& list : arguments) count += list.count;
    return count;
  }
  template <class Visit>
  void for_each_access(Visit visit) const {
    for (const argument& list : arguments) {
      for (const access_data& each : list.accesses()) visit(each);
    }
  }
};

}  // namespace placid::detail
