// Waits for events to be timed, and passes them to the trace and the tallies.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/ticker.hpp"
#include "execute/failure_log.hpp"
#include "observe/event_pool.hpp"
#include "observe/tallies.hpp"
#include "observe/trace_writer.hpp"

namespace placid::detail {

/// It works on a thread of its own. A submitter that gets far ahead waits for it, which bounds the
/// memory.
class trace_drainer {
public:
  /// `trace` may be null.
  trace_drainer(const topology& machine, operation_timer& timer, const failure_log& failures,
                output_file* trace, bool keeps_tallies);

  event_pointer new_event() { return pool_.take(); }
  /// In the order planned.
  void add(event_pointer planned);
  chain_log& chains() { return chains_; }
  /// Null unless it keeps tallies.
  std::shared_ptr<run_profile> profile();
  void list_unretired(std::unordered_set<serial_number>& named);
  /// After everything has run.
  void finish();
  /// Retires what has been timed. Returns whether any event is left.
  bool catch_up();

private:
  bool keep_up();
  void share_out(const shared_span& together);
  void retire(event& done);

  operation_timer& timer_;
  const failure_log& failures_;
  const bool keeps_tallies_;

  chain_log chains_;
  event_pool pool_;
  alignas(cache_line) spin_mutex fresh_lock_;
  std::vector<event_pointer> fresh_;
  std::atomic<unsigned> drains_ = 0;  // how often fresh_ has been emptied

  alignas(cache_line) std::mutex lock_;
  std::optional<trace_writer> trace_;
  tallies tallies_;
  std::vector<event_pointer> pending_;
  std::vector<event_pointer> taken_;
  std::vector<shared_span> replays_;  // whose rounds are yet to be counted
  ticker ticker_{std::chrono::milliseconds(2), [this] { return keep_up(); }};
};

}  // namespace placid::detail
