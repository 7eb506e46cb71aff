// What every logical_data of one array shares, and what a guard holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <placid/guard.hpp>
#include <placid/logical_data.hpp>

#include "arrays/adoptions.hpp"
#include "arrays/derivations.hpp"
#include "arrays/length_history.hpp"
#include "base/slots.hpp"
#include "coherence/array_state.hpp"
#include "driver/scopes.hpp"
#include "geometry/cell_set.hpp"

namespace placid::detail {

class engine;
namespace across {
class directory;
}

class array_handle;

/// The cells that a guard, or a captured graph, keeps for the caller.
struct guard_state {
  std::shared_ptr<array_handle> array;
  region cells;
  bool writes = false;
  bool is_for_graph = false;
  /// While its acquire still waits, a task that conflicts with it goes first, and it starts again.
  bool yields = false;
  bool overtaken = false;
  bool is_granted = false;  // the caller has its copy
  instance* copy = nullptr;
  interval_index<guard_state*>::position position{};
  stream_bridge way{};  // if it is for a stream
  std::thread::id thread = std::this_thread::get_id();
  std::optional<host_access_scope> access{};
  // For checking the guard's indices.
  std::string name{};
  std::unique_ptr<index_record> record{};
};

/// Lowering's record of an array, around the planner's. All that can change is guarded by the
/// engine's lock.
class array_handle : public std::enable_shared_from_this<array_handle>, immovable {
public:
  /// Which accesses lowering must tell the engine's adoptions of.
  enum class notice : std::uint8_t { none, writes, all };

  array_handle(std::shared_ptr<engine> core, const array_shape& shape, const label& name)
      : owner(std::move(core)),
        state(std::make_shared<array_state>(shape, name)),
        written(shape.bounds, shape.rank, shape.order),
        lengths(shape.bounds, shape.order.front()) {}

  [[nodiscard]] bool needs_notice(bool writes) const {
    return notices != notice::none && (notices == notice::all || writes);
  }

  /// It needs no lock.
  [[nodiscard]] region bounds() const { return lengths.bounds(); }
  /// Takes on a state of another length, keeping what was written. Returns the one before. `by` is
  /// the operation whose body asks, or 0.
  std::shared_ptr<array_state> reshape(const array_shape& shape, serial_number by) {
    written = writes_within(shape);
    const auto next = std::make_shared<array_state>(shape, state->name);
    lengths.resize(shape.bounds.hi[lengths.slowest()], next.get(), by);
    next->is_plain = state->is_plain;
    return std::exchange(state, next);
  }
  /// A copy of `written`, cut to a shape.
  cell_set writes_within(const array_shape& shape) {
    cell_set kept(shape.bounds, shape.rank, shape.order);
    kept.add_from(written, intersection(shape.bounds, state->shape.bounds));
    return kept;
  }
  void forget_writes() { written = {state->shape.bounds, state->shape.rank, state->shape.order}; }
  /// The bytes around some cells, if the array were dense.
  [[nodiscard]] byte_range span_of(const region& cells) const {
    return is_empty(cells) ? byte_range{} : state->shape.dense(state->shape.bounds).span_of(cells);
  }
  /// Its cells have been set.
  void add_guard(guard_state& held) {
    const byte_range span = span_of(held.cells);
    held.position = guards.add(span.begin, span.end, &held);
  }

  // Every access reads these, so they are kept together.
  const std::shared_ptr<engine> owner;
  /// Each length has its own. The pending queue keeps those that its tasks still name.
  std::shared_ptr<array_state> state;
  /// The number of the last lowered `step` that named its cells, or 0. It shows that one step names
  /// the array twice, or that it has been used. A run of a cached step does not change it.
  std::uint64_t last_step = 0;
  bool detached = false;
  notice notices = notice::none;
  /// In a runtime over several ranks, it hears only of the changes that all of them see.
  mutable change_watch changes;
  interval_index<guard_state*> guards;  // by span_of() their cells
  cell_set written;

  std::shared_ptr<void> keeper;  // of adopted memory
  bool was_adopted = false;
  std::uint64_t number = 0;    // unique in its engine
  std::size_t slot = no_slot;  // in the engine's list
  /// Stands for it in the keys of calls. An array may have that of one which has been dropped.
  std::uint64_t identity = 0;
  bool is_in_keys = false;  // a call_key has named it, so cached plans may point to its state
  /// No call on it is part of a cached step, so its memory is freed as soon as it is dropped.
  bool avoids_steps = false;
  bool is_used = false;  // a call of this engine, and not just of another rank, has named cells
  cell_set* written_on_any_rank = nullptr;  // in a runtime over several ranks
  /// In a runtime over several ranks. It is the coordinator's, and not under the lock.
  std::shared_ptr<across::directory> spread;
  length_history lengths;
  derivations derived;  // from its values, if it serves as indices or starts

  std::shared_ptr<adoption> memory;  // null unless it was adopted and has cells
  /// How many array_references an adopted array has, but for captured ones. It needs no lock.
  std::atomic<std::size_t> callers_handles{0};
  /// The caller has interrupted the wait for its memory, so its end does not wait again.
  std::atomic<bool> is_abandoned{false};
};

/// A shared_ptr that owns nothing, for an array or the like that something else keeps alive.
template <class T>
std::shared_ptr<T> without_owning(T* object) {
  return {std::shared_ptr<void>(), object};
}

/// The end of a refusal to change an array that is held.
inline const char* holder_of(const array_handle& array) {
  return array.guards.values().front()->is_for_graph
             ? ": a captured graph holds it until release_captured()"
             : ": a live guard holds it";
}

/// Checks a description, and throws usage_error naming what is wrong with it.
array_shape shape_of(const array_description& array);
/// The same, for a new length of the slowest dimension.
array_shape resized(const array_state& array, index_t length);
/// The copy that adopted memory is. Throws usage_error if this machine cannot use that memory.
instance adopted_copy(const topology& machine, const array_description& array,
                      const array_shape& shape);

}  // namespace placid::detail
