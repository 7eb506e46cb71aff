// The part of the driver interface that builds and launches graphs.
#pragma once

#include <cstdint>
#include <span>

#include "driver/driver.hpp"

namespace placid::detail {

enum class graph_handle : std::uintptr_t {};
enum class node_handle : std::uintptr_t {};
enum class executable_handle : std::uintptr_t {};

/// What one node does. Copies and fills are kernels, so that any of them can be updated in place.
struct graph_work {
  enum class kind : std::uint8_t {
    nothing,
    kernel,
    copy,       // of `shapes`
    fill,       // of `shapes`, with `pattern`
    child,      // a clone of `child`
    condition,  // the loop `loop` has another round if `*goes_on` is not zero
    loop,       // only graph_driver::add_loop makes one
  };

  kind type = kind::nothing;
  int gpu = 0;
  kernel_launch kernel{};
  shape_list shapes{};
  std::span<const std::byte> pattern{};
  graph_handle child{};
  std::uint64_t loop = 0;
  const std::uint64_t* goes_on = nullptr;
  /// Its only predecessor is a kernel, a copy or a fill on the same GPU, and nothing competes with
  /// the two. So a driver may start it early, if it can.
  bool continues_chain = false;
  /// Its blocks go before those of other kernels that are ready, as on an urgent stream.
  bool is_urgent = false;
};

/// The state of a loop whose rounds end with the kernel that find_round_test() gives.
struct round_count {
  std::uint64_t rounds = 0;
  std::uint64_t goes_on = 0;
  std::uint64_t all_rounds = 0;  // however often the loop has been started
};

/// That kernel's one argument. It counts the round, and goes on if there have been fewer than
/// `most` and the flag has a bit of `mask` set. Without a mask, the flag does not count.
struct round_test {
  const void* flag;
  round_count* count;
  std::uint64_t flag_bytes;
  std::uint64_t mask;
  std::uint64_t most;
  /// 1 at the end of a round. 0 starts the loop, and its count, afresh.
  std::uint64_t ended;
};

/// What graph_driver::add_loop has made.
struct loop_handles {
  node_handle node{};
  graph_handle body{};
  std::uint64_t loop = 0;  // for its condition nodes
};

/// Every call is made in some GPU's context. No two threads may use one graph at once.
class graph_driver : immovable {
public:
  virtual ~graph_driver() = default;

  virtual result create(graph_handle* graph) = 0;
  /// Adds a node that runs its body again while a condition node in that says so. The first round
  /// runs unless `starts` points to a zero. The body belongs to the graph, and all its work must be
  /// on this GPU.
  virtual result add_loop(graph_handle graph, std::span<const node_handle> after, int gpu,
                          const std::uint64_t* starts, loop_handles* made) = 0;
  virtual result add(graph_handle graph, std::span<const node_handle> after, const graph_work& work,
                     node_handle* node) = 0;
  virtual result destroy(graph_handle graph) = 0;

  /// A captured graph may allocate, so each launch first frees what the one before left.
  virtual result instantiate(graph_handle graph, bool is_captured,
                             executable_handle* executable) = 0;
  /// For later launches. The node's graph is still alive, and its kind and GPU stay.
  virtual result update(executable_handle executable, node_handle node, const graph_work& work) = 0;
  virtual result launch(stream_handle order, executable_handle executable) = 0;
  /// Counts those that succeeded in `*launched`.
  virtual result launch_repeatedly(stream_handle order, executable_handle executable,
                                   std::size_t times, std::size_t* launched) {
    for (*launched = 0; *launched < times; ++*launched) {
      if (const result code = launch(order, executable); code != result::success) return code;
    }
    return result::success;
  }
  /// Launches that are under way go on.
  virtual result destroy(executable_handle executable) = 0;

  // Capture, which holds up no other thread's calls.
  virtual result begin_capture(stream_handle order) = 0;
  virtual result end_capture(stream_handle order, graph_handle* graph) = 0;
  /// Whether it can be a child, in a loop too: it has only kernels, copies and fills.
  virtual bool can_nest(graph_handle graph) = 0;
  virtual result find_round_test(void** /*function*/) { return result::not_supported; }

  /// For a kernel that could not be launched after all: releases its host form, in stream order.
  virtual void abandon(stream_handle /*order*/, const kernel_launch& /*kernel*/) {}
};

/// Launches a kernel, a copy or a fill outside any graph, in the stream's context.
result launch_alone(driver& gpu, stream_handle order, const graph_work& work);

/// Owns a graph, and the executable made from it. Its methods throw as driver::check does.
class owned_graph : immovable {
public:
  /// Creates an empty graph.
  explicit owned_graph(driver& owner) : driver_(owner) {
    owner.check(owner.graphs().create(&graph_), "create a graph");
  }
  /// Takes ownership of a captured graph.
  owned_graph(driver& owner, graph_handle taken)
      : driver_(owner), graph_(taken), is_captured_(true) {}
  ~owned_graph() {
    if (executable_ != executable_handle{}) (void)driver_.graphs().destroy(executable_);
    (void)driver_.graphs().destroy(graph_);
  }

  [[nodiscard]] graph_handle handle() const { return graph_; }

  /// Instantiates the graph on first use.
  executable_handle executable() {
    if (executable_ == executable_handle{}) {
      executable_handle made{};
      driver_.check(driver_.graphs().instantiate(graph_, is_captured_, &made),
                    "instantiate a graph");
      executable_ = made;
    }
    return executable_;
  }

  void launch(stream_handle order) {
    driver_.check(driver_.graphs().launch(order, executable()), "launch a graph");
  }

private:
  driver& driver_;
  graph_handle graph_{};
  bool is_captured_ = false;
  executable_handle executable_{};
};

}  // namespace placid::detail
