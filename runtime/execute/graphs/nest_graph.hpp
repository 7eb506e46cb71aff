// Runs held operations as one graph, in which some stretches of them are loops.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "execute/plan.hpp"

namespace placid::detail {

/// The operations [first, end) of a plan. They run for as long as `*goes_on` is not zero, or once
/// if that is null. The tasks among [rehearsed, first) do nothing.
struct planned_loop {
  std::size_t rehearsed = 0;
  std::size_t first = 0;
  std::size_t end = 0;
  const std::uint64_t* goes_on = nullptr;
  std::vector<planned_loop> inner{};
};

/// A loop waits for what any of its operations does, so outermost loops that share no data run side
/// by side. The round of a loop with others inside is a chain instead: on an H200 with driver 580,
/// loops that are side by side in another's body sometimes never end, in plain CUDA too.
class nest_graph {
public:
  /// Everything outside the plan that it follows has finished.
  nest_graph(const topology& machine, executor& runner, const held_plan& held)
      : machine_(machine), executor_(runner), held_(held) {}

  /// Returns once it has run that many times. Returns false, with nothing run, if the operations
  /// cannot be one graph or the driver refuses that.
  bool run(const planned_loop& whole, std::size_t times);

private:
  using node_list = std::vector<std::uint32_t>;

  /// The spec of one loop, as it is being written.
  struct level {
    graph_spec& work;
    std::size_t first;
    bool is_chain;
    std::vector<node_list> ends{};  // for each operation from `first` on, the nodes that end it
    std::optional<std::uint32_t> last_user_of_locals{};
  };

  [[nodiscard]] bool suits_graph(const operation& op) const;
  /// Returns whether any of its nodes uses stream::local.
  bool write(const planned_loop& loop, graph_spec& into);
  /// The nodes of `at` that the operations [first, end) follow.
  [[nodiscard]] node_list nodes_before(const level& at, std::size_t first, std::size_t end) const;
  void write_operation(level& at, std::size_t which, bool is_rehearsal);
  void append_next(level& at, std::size_t first, std::size_t end, bool uses_locals);
  bool launch(graph_spec& work, std::size_t times);

  const topology& machine_;
  executor& executor_;
  const held_plan& held_;
  lane* order_ = nullptr;
  std::deque<loop_spec> loops_;
  graph_spec next_;
  bool can_nest_ = true;
};

}  // namespace placid::detail
