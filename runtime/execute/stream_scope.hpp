// Where the task graph meets a caller's stream.
#pragma once

#include <thread>
#include <vector>

#include "execute/op_ref.hpp"
#include "places/caller_stream.hpp"

namespace placid::detail {

/// A caller's stream, and the lane on which operations meet it. Without devices there is no lane.
struct stream_bridge {
  caller_stream order{};
  lane* bridge = nullptr;
};

/// The operations that one thread plans between two points of a caller's stream.
struct stream_scope {
  stream_bridge way{};
  op_ref entry{};  // each of them follows it
  std::vector<op_ref> members{};
  std::thread::id thread = std::this_thread::get_id();
  /// Some of its tasks are in the pending queue, which any thread may plan.
  bool takes_all = false;
  /// Adopted memory that has gone back to the stream since `entry`, and the last signal for that.
  std::vector<footprint> handed_back{};
  op_ref last_handing_back{};

  void follow_handing_back() {
    entry = last_handing_back;
    handed_back.clear();
  }
};

}  // namespace placid::detail
