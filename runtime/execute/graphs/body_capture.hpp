// Captures what a recorded stream body enqueues, so that it need not be called again.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "driver/graph_driver.hpp"
#include "driver/scopes.hpp"
#include "execute/streams/lane.hpp"

namespace placid::detail {

/// A graph captured from a body. It retains its context, since a recording may outlive its runtime.
struct captured_part {
  captured_part(driver& gpu, int location, graph_handle taken);

  retained_context context;
  owned_graph graph;
  std::uint64_t number;  // unique in the process
  /// Work that allocates memory, say, cannot be part of another graph, and is launched by itself.
  bool can_nest;
};

struct captured_work {
  std::vector<std::shared_ptr<captured_part>> parts;  // in order
  /// Bodies that share a stream's locals must not overlap.
  bool uses_locals = false;
};

/// The stream capture of one call of a body, on a lane that runs nothing else.
class capture {
public:
  /// Calls body(stream) for the operation whose graph spec is being written. Throws what the body
  /// throws, or usage_error if the body did what a capture forbids.
  static captured_work of(const std::function<void(stream)>& body);

  /// As lane::local. What the factory enqueues runs once, so the capture stops meanwhile.
  void* local(const void* key, const std::function<void*()>& make, void (*destroy)(void*));

private:
  explicit capture(lane& order) : order_(order) {}

  void resume();
  void suspend();

  lane& order_;
  bool is_on_ = false;
  captured_work work_;
};

}  // namespace placid::detail
