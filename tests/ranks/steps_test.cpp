// Steps that repeat across ranks run from the cache, with their messages.
#include "ranks/fixtures.hpp"
#include "support/plans.hpp"

namespace placid::testing {

/// Each cell takes the next one's value, and adds to it.
struct pass_on {
  int added;

  PLACID_FUNCTION void operator()(index_t i, view<const int> from, view<int> to) const {
    to(i) = from(i + 1) + added;
  }
};

struct fail_first_cell {
  bool fails;

  PLACID_FUNCTION void operator()([[maybe_unused]] index_t i, view<int> /*cells*/) const {
#ifndef __CUDA_ARCH__
    if (fails && i == 0) throw std::runtime_error("no fuel");
#endif
  }
};

struct add_up {
  PLACID_FUNCTION void operator()(index_t i, view<const int> cells, int& total) const {
    total += cells(i);
  }
};

namespace {

class steps_on_ranks : public on_ranks {
protected:
  void SetUp() override {
    on_ranks::SetUp();
    if (IsSkipped()) return;
    rt.emplace(MPI_COMM_WORLD, each());
    ignore_pauses(*rt);
    x = rt->create<int>(cells());
    y = rt->create<int>(cells());
    total = rt->create<int>();
    rt->fill(x.write(), 0);
  }

  [[nodiscard]] int cells() const { return 12 * size; }

  [[nodiscard]] std::size_t peak_bytes() const {
    return rt->stats().peak_bytes(rt->device_count() > 0 ? data_place::device(0)
                                                         : data_place::host());
  }

  void pass(int added) {
    rt->parallel_for(rt->all_devices(), x.bounds(), x.read(faces(1).periodic()), y.overwrite(piece),
                     pass_on{added});
    std::swap(x, y);
  }

  int sum() {
    rt->parallel_for(rt->all_devices(), x.bounds(), x.read(piece), total.reduce(op::sum), add_up{});
    return rt->get(total);
  }

  std::optional<mpi::runtime> rt;
  logical_data<int> x;
  logical_data<int> y;
  logical_data<int, 0> total;
};
INSTANTIATE_TEST_SUITE_P(on, steps_on_ranks, rank_machines, name_machine);

TEST_P(steps_on_ranks, are_cached_with_their_halos_and_new_captures) {
  constexpr int steps = 1500;
  for (int step = 1; step <= steps; ++step) pass(step);
  EXPECT_EQ(sum(), cells() * steps * (steps + 1) / 2);
  EXPECT_GT(cached_runs(*rt), 3U);
  EXPECT_LE(rt->stats().tasks_replayed(), rt->stats().tasks());
}

TEST_P(steps_on_ranks, are_cached_with_a_reduction_that_every_rank_reads) {
  for (int step = 1; step <= 30; ++step) {
    pass(1);
    pass(step);
    ASSERT_EQ(sum(), cells() * (step + step * (step + 1) / 2));
  }
  EXPECT_GE(cached_runs(*rt), 20U);
}

TEST_P(steps_on_ranks, give_each_temporary_the_memory_of_the_last) {
  std::size_t settled = 0;
  for (int step = 1; step <= 40; ++step) {
    const auto between = rt->create<int>(cells());
    rt->parallel_for(rt->all_devices(), x.bounds(), x.read(faces(1).periodic()),
                     between.overwrite(piece), pass_on{1});
    rt->parallel_for(rt->all_devices(), x.bounds(), between.read(faces(1).periodic()),
                     x.overwrite(piece), pass_on{1});
    ASSERT_EQ(sum(), 2 * step * cells());
    if (step == 1) settled = peak_bytes();
  }
  EXPECT_GE(cached_runs(*rt), 25U);
  EXPECT_LE(peak_bytes(), 2 * settled);
}

TEST_P(steps_on_ranks, tell_every_rank_of_a_failure_in_a_cached_run) {
  if (GetParam().starts_with("cuda")) GTEST_SKIP() << "a kernel cannot throw";
  const auto step = [&](bool fails) {
    rt->parallel_for(rt->all_devices(), x.bounds(), x.rw(piece), fail_first_cell{fails});
    pass(1);
    pass(1);
    return sum();
  };
  for (int i = 0; i < 12; ++i) step(false);
  const std::size_t runs = cached_runs(*rt);
  EXPECT_THAT([&] { step(true); }, throws<task_error>("no fuel"));
  EXPECT_EQ(cached_runs(*rt), runs + 1);
  EXPECT_THROW(rt->wait(), task_error);
  rt->fill(x.write(), 5);
  EXPECT_EQ(step(false), 7 * cells());
}

}  // namespace
}  // namespace placid::testing
