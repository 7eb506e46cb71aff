// What goes wrong on one rank is told to all, and nothing hangs.
#include <thread>

#include "ranks/fixtures.hpp"

namespace placid::testing {
namespace {

class faults : public on_ranks {
protected:
  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "it takes two ranks";
  }

  /// Each rank's cell takes in its neighbours'.
  static void step(runtime& rt, const logical_data<int>& from, const logical_data<int>& to,
                   const char* name) {
    rt.parallel_for(rt.all_devices(), task_name(name), from.bounds(), from.read(halo(1).periodic()),
                    to.write(piece),
                    [](index_t i, view<const int> a, view<int> b) { b(i) = a(i - 1) + a(i + 1); });
  }

  [[nodiscard]] bool is_last() const { return rank == size - 1; }
};
INSTANTIATE_TEST_SUITE_P(on, faults, ::testing::Values<std::string>("host", "sim", "sim+direct"),
                         name_machine);

TEST_P(faults, a_failure_on_one_rank_is_thrown_once_on_every_rank) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto u = rt.create<int>(size).named("u");
  const auto v = rt.create<int>(size);
  const auto sum = rt.create<int>();
  rt.parallel_for(rt.all_devices(), task_name("start"), u.bounds(), u.write(piece),
                  [](index_t i, view<int> to) {
                    if (i == 1) throw std::runtime_error("no fuel");
                    to(i) = 1;
                  });
  step(rt, u, v, "there");
  rt.parallel_for(rt.all_devices(), v.bounds(), v.read(piece), sum.reduce(op::sum),
                  [](index_t i, view<const int> from, int& total) { total += from(i); });
  EXPECT_THAT([&] { rt.get(sum); }, throws<task_error>("\"start\"", "no fuel"));
  EXPECT_THAT([&] { rt.wait(); },
              throws<task_error>(rank == 1 ? "" : "on rank 1", "\"start\"", "no fuel"));
  rt.wait();
  EXPECT_EQ(rt.acquire(u.read(box<1>(0, 1)))(0), 1);
  rt.fill(u.write(), 2);
  step(rt, u, v, "again");
  EXPECT_EQ(rt.acquire(v.read())(size - 1), 4);
}

TEST_P(faults, a_piece_that_one_rank_has_no_room_for_fails_on_all) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  if (rt.device_count() == 0) GTEST_SKIP() << "the host has no limit";
  if (is_last()) rt.set_budget(data_place::device(0), 2);  // less than any tile
  const auto u = rt.create<int>(size * 10'000);
  const auto v = rt.create<int>(size * 10'000);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.write(piece),
                  [](index_t i, view<int> to) { to(i) = 1; });
  EXPECT_THROW(rt.wait(), out_of_memory);
  rt.set_budget(data_place::device(0), no_budget);
  step(rt, u, v, "after");
  EXPECT_THROW((void)rt.acquire(v.read()), task_error);
}

TEST_P(faults, a_task_of_every_ranks_that_one_has_no_room_for_fails_on_all) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  if (rt.device_count() == 0) GTEST_SKIP() << "the host has no limit";
  if (is_last()) rt.set_budget(data_place::device(0), 1024);
  const auto u = rt.create<int>(10'000);
  const auto v = rt.create<int>(10'000);
  rt.fill(u.write(), 4);
  rt.parallel_for(u.bounds(), u.read(), v.write(),
                  [](index_t i, view<const int> a, view<int> b) { b(i) = a(i); });
  EXPECT_THROW((void)rt.acquire(v.read()), task_error);
  EXPECT_THROW(rt.wait(), out_of_memory);
  EXPECT_EQ(rt.acquire(u.read())(9999), 4);
}

TEST_P(faults, one_rank_may_keep_a_guard_through_a_failure) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto u = rt.create<index_t>(size);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.write(piece),
                  [](index_t i, view<index_t> to) { to(i) = i; });
  auto kept = rt.acquire(u.read());
  if (rank > 0) kept.release();
  rt.task(mpi::on_rank(1), [] { throw std::runtime_error("no fuel"); });
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_EQ(rt.acquire(u.read())(1), 1);
}

TEST_P(faults, a_wait_that_one_rank_interrupts_throws_on_all) {
  std::atomic<bool> is_interrupted = false;
  const auto interrupt = [&] {
    if (is_last() && !is_interrupted.exchange(true)) throw std::runtime_error("interrupted");
  };
  mpi::runtime rt(MPI_COMM_WORLD, each(), {.while_waiting = interrupt});
  rt.task(mpi::on_rank(size - 1), [&] {
    while (!is_interrupted) std::this_thread::yield();
  });
  EXPECT_THAT([&] { rt.wait(); }, throws<std::runtime_error>("interrupted"));
  rt.wait();
}

// A slow rank may hear of a difference in any earlier call, so these expect it of whole programs.

TEST_P(faults, a_call_that_only_one_rank_refuses_or_reduces_otherwise_is_named) {
  for (const bool is_refusal : {false, true}) {
    mpi::runtime rt(MPI_COMM_WORLD, each());
    const auto program = [&] {
      const auto x = rt.create<int>();
      rt.fill(x.write(), 1);
      auto kept = rt.acquire(x.read());
      if (!is_refusal || !is_last()) kept.release();
      const auto count = [](index_t /*i*/, int& n) { ++n; };
      try {
        rt.discard(x);
      } catch (const usage_error&) {
        kept.release();
      }
      !is_refusal&& is_last()
          ? rt.parallel_for(rt.all_devices(), box<1>(0, 9), x.reduce(op::max), count)
          : rt.parallel_for(rt.all_devices(), box<1>(0, 9), x.reduce(op::sum), count);
      rt.get(x);
    };
    EXPECT_THAT(program,
                throws<usage_error>(is_refusal ? "the refusal (cannot discard" : "has another"));
  }
}

TEST_P(faults, ranks_that_differ_hear_of_the_first_difference) {
  mpi::runtime rt(MPI_COMM_WORLD, each(), {.backlog = 16});
  const auto program = [&] {
    const auto u = rt.create<int>(size).named("u");
    const auto v = rt.create<int>(size).named("v");
    rt.fill(u.write(), 0);
    step(rt, u, v, "both");
    step(rt, v, u, is_last() ? "odd" : "usual");
    for (int i = 0; i < 500; ++i) step(rt, i % 2 == 0 ? u : v, i % 2 == 0 ? v : u, "later");
    rt.wait();
  };
  const auto names_it = throws<usage_error>("call 5 is loop \"usual\"", "but loop \"odd\"",
                                            "on rank " + std::to_string(size - 1));
  EXPECT_THAT(program, names_it);
  EXPECT_THAT([&] { rt.wait(); }, names_it);
}

TEST_P(faults, a_message_that_only_one_side_expects_does_not_hang) {
  for (const bool lacks_sender : {false, true}) {
    mpi::runtime rt(MPI_COMM_WORLD, each());
    const auto program = [&] {
      const auto u = rt.create<char>(100 << 20).named("u");  // too large to be buffered
      rt.task(mpi::on_rank(0), u.write(), [](view<char> /*cells*/) {});
      if ((rank == 0) != lacks_sender)
        rt.task(mpi::on_rank(1), task_name("use"), u.read(), [](view<const char> /*cells*/) {});
      rt.wait();
    };
    EXPECT_THAT(program, throws<usage_error>("call 3", "task \"use\"", "wait()"));
  }
}

TEST_P(faults, a_rank_that_leaves_early_is_named) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto program = [&] {
    const auto x = rt.create<int>().named("x");
    rt.fill(x.write(), 1);
    if (!is_last()) rt.get(x);
  };
  if (is_last()) return program();
  EXPECT_THAT(program, throws<usage_error>("get() of \"x\"", "the end of the runtime on rank"));
}

TEST_P(faults, a_difference_is_found_however_long_a_rank_goes_on_alone) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto program = [&] {
    for (int i = 0; i < 70'000; ++i)
      rt.task(task_name(is_last() && i == 40'000 ? "odd" : "usual"), [] {});
    rt.wait();
  };
  EXPECT_THAT(program, throws<usage_error>("\"odd\""));
}

TEST_P(faults, a_slow_rank_is_not_taken_for_one_that_differs) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto x = rt.create<int>();
  if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  rt.task(mpi::on_rank(0), x.write(), [](view<int, 0> to) { to() = 3; });
  EXPECT_EQ(rt.get(x), 3);
}

TEST_P(faults, a_rank_that_cannot_start_stops_the_others) {
  const auto start = [&] {
    const mpi::runtime rt(MPI_COMM_WORLD, each(), {.backlog = is_last() ? 0U : 1U});
  };
  EXPECT_THAT(start, throws<usage_error>("backlog must be at least 1"));
  EXPECT_THAT([] { const mpi::runtime rt(MPI_COMM_NULL); }, throws<usage_error>("MPI_COMM_NULL"));
}

}  // namespace
}  // namespace placid::testing
