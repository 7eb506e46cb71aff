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
#include "submit/adoptions.hpp"
#include "submit/length_history.hpp"

namespace placid::detail {

class engine;
namespace across {
class directory;
}

/// Admission's record of an array, around the planner's. All that can change is guarded by the
/// engine's lock.
class array_handle : public std::enable_shared_from_this<array_handle> {
public:
  /// Which accesses admission must tell the engine's adoptions of.
  enum class notice : std::uint8_t { none, writes, all };

  array_handle(std::shared_ptr<engine> core, const array_shape& shape, const label& name)
      : owner(std::move(core)),
        written(shape.bounds, shape.rank, shape.order),
        state(std::make_shared<array_state>(shape, name)),
        lengths(shape.bounds, shape.order.front()) {}
  array_handle(const array_handle&) = delete;
  array_handle& operator=(const array_handle&) = delete;

  /// It needs no lock.
  [[nodiscard]] region bounds() const { return lengths.bounds(); }
  /// Takes on a state of another length, keeping what was written. Returns the one before. `by` is
  /// the operation whose body asks, or 0.
  std::shared_ptr<array_state> reshape(const array_shape& shape, serial_number by);
  /// A copy of `written`, cut to a shape.
  cell_set writes_within(const array_shape& shape);
  void forget_writes();

  const std::shared_ptr<engine> owner;
  std::shared_ptr<void> keeper;  // of adopted memory
  bool was_adopted = false;
  bool detached = false;
  notice notices = notice::none;
  std::uint64_t last_admission = 0;  // finds an array that one task names twice
  std::vector<hold*> holds;
  cell_set written;
  /// Each length has its own. The window keeps those that held tasks still name.
  std::shared_ptr<array_state> state;
  /// In a runtime over several ranks. It is the distributor's, and not under the lock.
  std::shared_ptr<across::directory> spread;
  length_history lengths;

  std::shared_ptr<adoption> memory;  // null unless it was adopted and has cells
  /// How many array_references an adopted array has, but for captured ones. It needs no lock.
  std::atomic<std::size_t> callers_handles{0};
  /// The caller has interrupted the wait for its memory, so its end does not wait again.
  std::atomic<bool> is_abandoned{false};
};

/// The caller's handle to an adopted array has ended: hands its memory back.
void end_use(array_handle& array) noexcept;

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
  std::thread::id thread = std::this_thread::get_id();
  std::optional<host_access_scope> access{};
  // For checking the guard's indices.
  std::string name{};
  std::unique_ptr<index_record> record{};
};

/// Checks a description, and throws usage_error naming what is wrong with it.
array_shape shape_of(const array_description& array);
/// The same, for a new length of the slowest dimension.
array_shape resized(const array_state& array, index_t length);
/// The copy that adopted memory is. Throws usage_error if this machine cannot use that memory.
instance adopted_copy(const topology& machine, const array_description& array,
                      const array_shape& shape);

}  // namespace placid::detail
