// One node of the task graph: a task, a transfer, a fill, a signal or a whole cached step.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <placid/detail/call_view.hpp>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/label.hpp"
#include "base/spin.hpp"
#include "geometry/footprint.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

class executor;
class index_checks;
class lane;
class poison;
struct large_loop;
struct operation;
struct run_record;
struct status_word;

/// Operations are numbered from 1 in the order planned.
using serial_number = std::uint64_t;

/// The moment when a lane has run its first `sequence` operations.
struct lane_point {
  lane* where = nullptr;
  std::uint64_t sequence = 0;
};

/// One dependency, stored in the operation that waits and linked into the one it waits for.
struct edge {
  edge* next = nullptr;
  operation* successor = nullptr;
  lane_point after{};  // where the predecessor was issued; nowhere if it is known to be over
};

enum class operation_kind : std::uint8_t {
  task,      // payload: the views, then the body
  transfer,  // see struct transfer
  fill,      // see fill_work
  signal,    // payload: a waiter*. On a device it does nothing, and signals once it is issued.
  step,  // body: a step_run. It stands for that step's operations, and has their serial numbers.
  step_end,  // body: the step's own operation, which ends once this one's predecessors have
};

/// Which of a device's streams suit an operation.
enum class lane_class : std::uint8_t { compute, urgent, upload, download, borrowed };

/// What a task's time is taken to grow with: a loop's iterations, and otherwise its bytes.
inline index_t work_of(const task_forms* forms, index_t iterations, std::size_t bytes) {
  const bool is_loop = forms != nullptr && forms->is_loop();
  return is_loop ? iterations : std::max<index_t>(static_cast<index_t>(bytes), 1);
}

/// An operation is *resolved* once its successors may go ahead: on the host when it has run, on a
/// device when it has been issued. It is *finished* once the host has seen it complete, and then
/// its record is reused. Whoever resolves it must not touch it afterwards.
struct alignas(cache_line) operation {
  // The planner's own line: the host's threads read it only to describe a failure.
  serial_number occupant = 0;     // `serial`, until the record is reclaimed
  serial_number last_waiter = 0;  // the latest operation to depend on this one
  std::vector<label> labels;      // the arrays it writes, or else those it reads
  bool labels_are_written = false;
  bool writes_adopted = false;
  bool is_due = false;  // a virtual clock has yet to finish it
  /// Equal for the same work on the same arrays. 0 if automatic replay is not for it.
  std::uint32_t pattern = 0;
  std::uint64_t round = 0;      // the batcher's number for it, if a recording submitted it
  std::size_t task_number = 0;  // counted from 1; 0 if coherence made it

  // What resolving and scheduling touch.
  alignas(cache_line) std::atomic<edge*> successors{nullptr};
  std::atomic<std::uint32_t> blockers{0};
  int priority = 0;
  lane_point issued;
  serial_number serial = 0;
  operation* next_ready = nullptr;
  const task_forms* forms = nullptr;
  place_id processor = place_id::host();
  operation_kind kind = operation_kind::task;
  lane_class lanes = lane_class::compute;
  bool is_small : 1 = false;  // it touches so few bytes that its cost is latency
  /// It is issued only once its predecessors have finished, so that it holds up nothing on its
  /// lane.
  bool is_paced : 1 = false;
  bool checked : 1 = false;   // it has `footprints`, for the simulated driver's check of races
  bool has_run : 1 = false;   // it ran ahead of its turn, or is not to run at all
  bool is_timed : 1 = false;  // its time is wanted for placement
  // A reused record keeps its old `seen`, `checks` and `poisons`. These say that they are current.
  bool is_seen : 1 = false;
  bool has_checks : 1 = false;
  bool has_poison : 1 = false;
  /// It has been issued, and the host has yet to see its status. This is no bit-field, since it is
  /// set while a simulated device may be reading those.
  bool awaits_status = false;

  // What running it touches.
  alignas(cache_line) std::byte* payload = nullptr;
  void* body = nullptr;
  index_t iterations = 0;
  std::vector<edge> edges;
  status_word* status = nullptr;
  executor* owner = nullptr;
  /// After complete_later(): of its body and its completion, how many have yet to end.
  std::atomic<int> endings{0};
  alignas(cache_line) std::array<std::byte, 4 * cache_line> inline_payload;

  /// Those whose results it reads: if one of them failed or was skipped, so is this.
  std::vector<serial_number> inputs;
  /// Marks an input whose values it does not read: see task_graph::keep_result_of.
  static constexpr serial_number only_kept = serial_number{1} << 63U;
  lane* borrowed_lane = nullptr;  // for lane_class::borrowed
  std::vector<footprint> footprints;
  std::string name;
  std::vector<std::byte> large_payload;
  std::size_t bytes = 0;                            // of a task's accesses
  index_t work = 0;                                 // see work_of()
  std::shared_ptr<const large_loop> as_large_loop;  // see large_loop::of()

  // For the graph's observers.
  std::size_t timed_as = 0;
  std::uint32_t forecast_slot = 0;
  std::uint32_t timeline_slot = 0;
  std::shared_ptr<run_record> seen;
  std::shared_ptr<index_checks> checks;
  std::vector<std::shared_ptr<poison>> poisons;

  void set_pattern(std::uint64_t hash) {
    pattern = static_cast<std::uint32_t>(scrambled(hash) >> 32U) | 1U;
  }

  /// Records are reused in turn, so the next one has left the nearest cache by the time it is
  /// needed.
  void prefetch() const {
    for (const void* line : std::initializer_list<const void*>{
             this, &successors, &payload, inline_payload.data(), &inline_payload[cache_line],
             &inline_payload[2 * cache_line], &inputs, &name, &work})
      prefetch_for_writing(line);
  }
  /// What `successors` holds once resolved.
  static edge* closed() {
    static edge mark;
    return &mark;
  }

  /// Whether it belongs to a cached step, and not to the task graph's own records.
  [[nodiscard]] bool is_stored() const { return occupant == 0; }
  /// Whether it is a transfer or a fill that coherence made.
  [[nodiscard]] bool is_fetch() const {
    return (kind == operation_kind::transfer || kind == operation_kind::fill) && task_number == 0;
  }

  [[nodiscard]] bool is_resolved() const {
    return successors.load(std::memory_order_acquire) == closed();
  }

  /// Points `payload` at this many bytes.
  void reserve_payload(std::size_t size, std::size_t alignment) {
    void* start = inline_payload.data();
    if (size > inline_payload.size() || alignment > cache_line) {
      std::size_t room = size + alignment;
      large_payload.resize(room);
      start = large_payload.data();
      std::align(alignment, size, start, room);
    }
    payload = static_cast<std::byte*>(start);
  }

  template <class T>
  [[nodiscard]] T& payload_as() const {
    return *std::launder(reinterpret_cast<T*>(payload));
  }
};

/// An entry of a heap of ready operations: higher priority first, then in the order planned.
struct ready_operation {
  int priority;
  serial_number serial;
  operation* op;

  explicit ready_operation(operation& ready)
      : priority(ready.priority), serial(ready.serial), op(&ready) {}

  friend bool operator<(const ready_operation& a, const ready_operation& b) {
    return a.priority != b.priority ? a.priority < b.priority : a.serial > b.serial;
  }
};

}  // namespace placid::detail
