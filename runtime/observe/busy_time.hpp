// How long a processor has been busy, in bounded memory.
#pragma once

#include <utility>
#include <vector>

#include "execute/timing/operation_timer.hpp"

namespace placid::detail {

/// The total time during which at least one of the added spans is running.
class busy_time {
public:
  void add(nanoseconds start, nanoseconds end);
  nanoseconds total();

private:
  void join();

  std::vector<std::pair<nanoseconds, nanoseconds>> recent_;
  // To bound the memory, the earliest spans are *folded*: only their sum and their range are kept.
  nanoseconds folded_ = 0;
  nanoseconds folded_from_ = 0;
  nanoseconds folded_until_ = 0;
};

}  // namespace placid::detail
