// The kernels by which a simulated device runs the host form of a body.
#pragma once

#include <vector>

#include "execute/graphs/recorded_body.hpp"

namespace placid::detail {

/// Launches a kernel that touches the operation's footprints. Unless the operation has a stream
/// body, that kernel also runs it, and then destroys its body if it `is_last_use`. A host form can
/// throw long after it was issued, so the kernel looks at the operation's inputs again when its
/// turn comes.
void enqueue_simulated(operation& op, lane& order, bool is_last_use);

/// A task in a caller's graph, which may be launched long after the operation has gone.
class captured_host_form {
public:
  /// Takes the operation's body, and launches it into the capture.
  captured_host_form(operation& op, lane& order);

private:
  static bool run(void* self);

  const task_forms& forms_;
  failure_log& failures_;
  body_holder body_;
  std::vector<index_t> views_;
  std::vector<footprint> footprints_;
  index_t iterations_;
};

}  // namespace placid::detail
