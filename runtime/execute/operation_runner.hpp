// Does the work of one operation, once the executor has found its time and place.
#pragma once

#include "execute/failure_log.hpp"
#include "execute/graphs/graph_spec.hpp"
#include "execute/host/cache_tiler.hpp"
#include "execute/host/host_pool.hpp"
#include "execute/streams/device_set.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

/// No method throws: a failure goes to the log. Work whose inputs are spoiled is skipped. A body
/// is destroyed as soon as it has run or been skipped.
class operation_runner {
public:
  operation_runner(const topology& machine, failure_log& failures, device_set& devices,
                   host_pool& pool)
      : machine_(machine),
        failures_(failures),
        devices_(devices),
        pool_(pool),
        transfers_(machine, devices, pool),
        tiler_(failures, pool) {}

  void run_on_host(operation& op);
  /// Runs operations that have not been started, in turn, up to `times` times over, and returns how
  /// often it got through them all. It stops at a failure, or when one pass outlasts `patience`.
  /// Starting them then completes one more pass.
  std::size_t run_ahead(std::span<operation* const> operations, std::size_t times,
                        clock::duration patience);
  /// The lane is held, and already waits for the operation's predecessors. With `into`, the work is
  /// added to that graph spec instead, and the lane only says which device it is for.
  void enqueue(operation& op, lane& order, const context_scope& context,
               graph_spec* into = nullptr);
  /// Writes what a device operation would launch, as at least one node.
  void write_launches(operation& op, graph_spec& into);
  /// The same for an operation that the executor gets later, so its body is kept.
  void write_launches_ahead(operation& op, graph_spec& into);

  /// Runs a task for a simulated device, and keeps its body. Returns false if it failed or was
  /// skipped.
  bool run_host_form(operation& op);
  /// Destroys the body without running it.
  static void skip(operation& op);
  /// Enqueues the work into a caller's capture. The executor still gets the operation later, so its
  /// body is kept.
  void enqueue_captured(operation& op, lane& order);
  /// Fails an operation whose status word, now on the host, is not zero.
  void check_status(operation& op);

  void release() { transfers_.release(); }

  transfer_runner& transfers() { return transfers_; }
  cache_tiler& tiler() { return tiler_; }

private:
  template <class Work>
  void attempt(operation& op, Work&& work);
  void run_work(operation& op);
  static void enqueue_poison(const operation& op, lane& order, graph_spec* into);
  void enqueue_work(operation& op, lane& order, graph_spec* into);

  const topology& machine_;
  failure_log& failures_;
  device_set& devices_;
  host_pool& pool_;
  transfer_runner transfers_;
  cache_tiler tiler_;
};

}  // namespace placid::detail
