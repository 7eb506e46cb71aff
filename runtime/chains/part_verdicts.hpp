// Makes a failure in a chain spoil what it would have spoiled without tiles.
#pragma once

#include <vector>

#include "chains/loop_outline.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

/// A slice that fails spoils only its own cells, but a part would have spoiled all of its own, and
/// the parts that read any of them. So each part gets a *verdict*: a signal that is spoiled if one
/// of its slices is, or the verdict of a part that it reads from. The cells that the part leaves
/// then depend on that as well as on their writer.
class part_verdicts {
public:
  explicit part_verdicts(std::span<const loop_outline> loops);

  void note_slice(std::size_t loop, std::size_t part, op_ref planned) {
    loops_[loop][part].slices.push_back(planned);
  }
  /// For each loop in turn, once every slice of the chain and this loop's results are planned.
  void plan(planner& plans, std::size_t loop);

private:
  struct part_record {
    std::vector<op_ref> slices;
    std::vector<const part_record*> sources;
    std::vector<std::pair<array_state*, region>> left;  // that no later part writes
    op_ref verdict;
  };

  std::vector<std::vector<part_record>> loops_;
};

}  // namespace placid::detail
