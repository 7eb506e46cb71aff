// Orders the tasks of several ranks that share a token.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "places/place_ranks.hpp"

namespace placid::detail::across {

/// Which ranks have used a token, and so must be heard from before its next task.
class token_users {
public:
  /// Sorted, or else just every_rank.
  using ranks = std::vector<int>;

  static bool includes(const ranks& some, int rank) {
    return some.front() == every_rank || std::ranges::binary_search(some, rank);
  }

  /// Notes a task on the ranks `next`, and returns those of the tasks that it must follow. Between
  /// two tasks that every rank has a part in, each rank orders only its own parts.
  std::vector<ranks> add(const ranks& next, bool writes) {
    const ranks all{every_rank};
    std::vector<ranks> earlier{writers_};
    if (writes) {
      earlier.push_back(std::exchange(readers_, {}));
      if (std::exchange(is_read_everywhere_, false)) earlier.push_back(all);
      writers_ = next;
    } else if (next == all) {
      is_read_everywhere_ = true;
    } else {
      const ranks before = std::exchange(readers_, {});
      std::ranges::set_union(before, next, std::back_inserter(readers_));
    }
    std::erase_if(earlier,
                  [&](const ranks& each) { return each.empty() || (each == all && next == all); });
    return earlier;
  }

private:
  ranks writers_;  // of the last task that wrote it
  ranks readers_;  // since then
  bool is_read_everywhere_ = false;
};

}  // namespace placid::detail::across
