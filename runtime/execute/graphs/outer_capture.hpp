// Writes planned operations into a capture that the caller has begun.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "execute/bodies/simulated_kernels.hpp"
#include "places/caller_stream.hpp"

namespace placid::detail {

/// The operations go to streams that fork from the caller's and join it again, so the graph has
/// their own edges. It must live for as long as that graph may be launched.
class outer_capture {
public:
  /// Under the engine's lock. The operations are all on devices, in the order planned, and have not
  /// been started.
  outer_capture(const topology& machine, executor& runner, std::span<operation* const> operations);

  /// Without that lock. It calls their stream bodies. Throws device_error.
  void write(const caller_stream& origin);

private:
  struct node {
    operation* op;
    std::vector<std::size_t> after{};
    lane* order = nullptr;
    event_handle end = nullptr;
  };

  void choose_lane(std::size_t which, std::vector<std::size_t>& turns);
  event_handle record(int gpu, stream_handle order);
  void write(node& next, event_handle fork);
  void enqueue(operation& op, lane& order);

  const topology& machine_;
  executor& executor_;
  std::vector<node> nodes_;
  std::unordered_map<lane*, std::size_t> last_on_;
  std::vector<event_handle> events_;
  std::deque<captured_host_form> host_forms_;
  std::vector<table_lease> tables_;
};

}  // namespace placid::detail
