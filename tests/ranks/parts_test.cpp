// The parts of placid::mpi that need no second rank.
#include <gmock/gmock.h>

#include <deque>
#include <map>

#include "ranks/messages/process.hpp"
#include "ranks/messages/trees.hpp"

namespace placid::detail::across {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

TEST(ranks_of_a_node, take_different_gpus_until_there_are_too_few) {
  EXPECT_THAT(deal_gpus(8, 1, 3), ElementsAre(2, 3, 4));
  EXPECT_THAT(deal_gpus(8, 2, 3), ElementsAre(5, 6, 7));
  for (int turn = 0; turn < 4; ++turn) {
    EXPECT_THAT(deal_gpus(4, turn, 4), ElementsAre(turn));
    EXPECT_THAT(deal_gpus(2, turn, 4), ElementsAre(turn / 2));
  }
}

/// Each rank starts with its number plus one, and combining adds.
std::vector<int> play(int size, const std::function<std::vector<hop>(int)>& hops_of) {
  std::vector<int> values(size);
  std::vector<std::deque<hop>> left(size);
  std::map<std::pair<int, int>, int> in_flight;
  for (int rank = 0; rank < size; ++rank) {
    values[rank] = rank + 1;
    std::ranges::copy(hops_of(rank), std::back_inserter(left[rank]));
  }
  for (int turn = 0; turn < 40 * size; ++turn) {
    const int rank = turn % size;
    if (left[rank].empty()) continue;
    hop& next = left[rank].front();
    if (std::exchange(next.sends, false)) in_flight[{rank, next.peer}] = values[rank];
    if (next.takes != hop::intake::none) {
      const auto came = in_flight.extract({next.peer, rank});
      if (!came) continue;
      values[rank] = came.mapped() + (next.takes == hop::intake::combines ? values[rank] : 0);
    }
    left[rank].pop_front();
  }
  EXPECT_TRUE(in_flight.empty());
  return values;
}

TEST(trees, reach_every_rank_of_any_count) {
  for (int size = 1; size < 70; ++size) {
    EXPECT_THAT(play(size, [=](int rank) { return all_reduce_hops(rank, size); }),
                Each(size * (size + 1) / 2));
    EXPECT_THAT(play(size, [=](int rank) { return broadcast_hops(rank, size, size / 3); }),
                Each(size / 3 + 1));
  }
}

}  // namespace
}  // namespace placid::detail::across
