// What every logical_data of one array shares, and what a guard holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <placid/guard.hpp>
#include <placid/logical_data.hpp>
#include <vector>

#include "coherence/array_state.hpp"
#include "driver/scopes.hpp"
#include "geometry/cell_set.hpp"

namespace placid::detail {

class engine;
namespace across {
class directory;
}

/// Admission's record of an array, around the planner's. All that can change is guarded by the
/// engine's lock.
class array_handle {
public:
  array_handle(std::shared_ptr<engine> core, const array_shape& shape, const label& name)
      : owner(std::move(core)),
        written(shape.bounds, shape.rank, shape.order),
        state(std::make_shared<array_state>(shape, name)),
        first_bounds_(shape.bounds),
        slowest_(shape.order.front()),
        end_(shape.bounds.hi[slowest_]) {}
  array_handle(const array_handle&) = delete;
  array_handle& operator=(const array_handle&) = delete;
  /// Writes adopted memory back, and frees the copies.
  ~array_handle();

  /// It needs no lock.
  [[nodiscard]] region bounds() const {
    region cells = first_bounds_;
    cells.hi[slowest_] = end_.load(std::memory_order_relaxed);
    return cells;
  }
  /// Takes on a state of another length, keeping what was written. Returns the one before.
  std::shared_ptr<array_state> reshape(const array_shape& shape);
  /// A copy of `written`, cut to a shape.
  cell_set writes_within(const array_shape& shape);
  void forget_writes();

  const std::shared_ptr<engine> owner;
  std::shared_ptr<void> keeper;  // of adopted memory
  bool was_adopted = false;
  bool detached = false;
  std::uint64_t last_admission = 0;  // finds an array that one task names twice
  std::vector<hold*> holds;
  cell_set written;
  /// Each length has its own. The window keeps those that held tasks still name.
  std::shared_ptr<array_state> state;
  /// In a runtime over several ranks. It is the distributor's, and not under the lock.
  std::shared_ptr<across::directory> spread;

private:
  const region first_bounds_;
  const int slowest_;
  std::atomic<index_t> end_;
};

struct hold {
  std::shared_ptr<array_handle> array;
  region cells;
  bool writes = false;
  bool is_for_graph = false;
  /// While its acquire still waits, a task that conflicts with it goes first, and it starts again.
  bool yields = false;
  bool overtaken = false;
  bool is_granted = false;  // the caller has its copy
  instance* copy = nullptr;
  crossing way{};  // if it is for a stream
  std::optional<host_access_scope> access{};
};

/// Checks a description, and throws usage_error naming what is wrong with it.
array_shape shape_of(const array_description& array);
/// The same, for a new length of the slowest dimension.
array_shape resized(const array_state& array, index_t length);
/// The copy that adopted memory is. Throws usage_error if this machine cannot use that memory.
instance adopted_copy(const topology& machine, const array_description& array,
                      const array_shape& shape);

}  // namespace placid::detail
