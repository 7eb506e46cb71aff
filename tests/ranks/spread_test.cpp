// One program over several ranks: what it sends, what it stores, and what it refuses.
#include <numeric>
#include <thread>

#include "ranks/fixtures.hpp"
#include "ranks/kernels.hpp"

namespace placid::testing {
namespace {

using spread = on_ranks;
INSTANTIATE_TEST_SUITE_P(on, spread, rank_machines, name_machine);

words numbered_array(runtime& rt, index_t rows, index_t columns) {
  words made = rt.create<word>(rows, columns).named("u");
  rt.parallel_for(rt.all_devices(), made.bounds(), made.write(piece), number_cells{0});
  return made;
}

TEST_P(spread, a_steady_stencil_sends_its_halo_once_and_nothing_else) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  words u = numbered_array(rt, 48, 100);
  words v = rt.create<word>(48, 100);
  const blend body{2, 2, false, u.bounds().grown(2)};
  for (int step = 0; step < 5; ++step) {
    const std::size_t before = rt.bytes_sent();
    for (int again = 0; again < 2; ++again)
      rt.parallel_for(rt.all_devices(), u.bounds(), u.read(faces(2).periodic()), v.write(piece),
                      body);
    EXPECT_EQ(rt.bytes_sent() - before, size == 1 ? 0 : sizeof(word) * 2 * 2 * 100);
    std::swap(u, v);
  }
  rt.wait();
}

TEST_P(spread, a_large_piece_whose_edges_run_apart_gives_the_same_cells) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const index_t rows = index_t{300} * size;
  const words u = numbered_array(rt, rows, 900);
  const words v = rt.create<word>(rows, 900);
  const blend body{1, 0, true, u.bounds()};
  rt.parallel_for(rt.all_devices(), u.bounds(), u.read(halo({1, 0})), v.write(piece), body);
  const auto found = rt.acquire(v.read(box<2>({0, 7}, {rows, 8})));
  for (index_t i = 0; i < rows; ++i)
    EXPECT_EQ(found(i, 7),
              body.at(i, 7, [](index_t a, index_t b) { return number_cells{0}.at(a, b); }));
}

TEST_P(spread, a_rank_stores_only_its_piece_of_a_filled_and_copied_array) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const words u = rt.create<word>(240, 256);
  const words v = rt.create<word>(240, 256);
  rt.fill(u.write(), 1);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.read(halo(1)), v.write(piece),
                  blend{1, 1, true, u.bounds()});
  rt.copy(v.read(), u.write());
  rt.wait();
  std::size_t stored = 0;
  for (int device = -1; device < rt.device_count(); ++device)
    stored += rt.stats().bytes_in_use(data_place::device(device));
  const std::size_t piece_bytes = sizeof(word) * 240 / size * 256;
  EXPECT_GE(stored, 2 * piece_bytes);
  if (rt.device_count() < 2) {
    EXPECT_LE(stored, 2 * piece_bytes + 8192);
  }
  EXPECT_EQ(rt.bytes_sent(), 0U);
}

TEST_P(spread, repartitioning_moves_only_what_changes_rank) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const words u = numbered_array(rt, 48, 48);
  const words v = rt.create<word>(48, 48);
  const blend body{0, 0, true, u.bounds()};
  rt.parallel_for(blocked{1}, rt.all_devices(), u.bounds(), u.read(piece), v.write(piece), body);
  EXPECT_EQ(rt.bytes_sent(), sizeof(word) * (48 / size) * (48 - 48 / size));
  EXPECT_EQ(rt.acquire(v.read())(47, 1),
            body.at(47, 1, [](index_t i, index_t j) { return number_cells{0}.at(i, j); }));
}

struct harmonic {
  PLACID_FUNCTION void operator()(index_t i, double& sum) const {
    sum += 1.0 / static_cast<double>(i);
  }
};

TEST_P(spread, a_reduction_gives_every_rank_the_same_bits_on_every_run) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto sum = rt.create<double>();
  std::array<double, 2> runs{};
  for (double& run : runs) {
    rt.parallel_for(rt.all_devices(), box<1>(1, 100'001), sum.reduce(op::sum), harmonic{});
    run = rt.get(sum);
  }
  MPI_Bcast(runs.data(), 1, MPI_DOUBLE, size - 1, MPI_COMM_WORLD);
  EXPECT_EQ(runs[0], runs[1]);
  EXPECT_NEAR(runs[1], 12.0901461298634, 1e-11);
}

TEST_P(spread, a_task_runs_on_the_rank_that_it_names_or_else_on_each) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  std::atomic<int> runs = 0;
  const auto x = rt.create<int>();
  rt.task(mpi::on_rank(size - 1), x.write(), [&](view<int, 0> to) { to() = 100 * ++runs + rank; });
  rt.task(x.rw(), [&](view<int, 0> to) { to() += runs++ * 0 + 1; });
  EXPECT_EQ(rt.get(x), 100 + size);
  EXPECT_EQ(runs, rank == size - 1 ? 2 : 1);
  EXPECT_EQ(mpi::rank_of(rt.all_devices().places().back()), size - 1);
}

TEST_P(spread, a_token_orders_tasks_on_different_ranks) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const logical_token turn = rt.token();
  // The ranks share a node, and so this clock.
  std::array<std::int64_t, 6> times{};
  const auto mark = [&times](int step) {
    return [&times, step] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20 - 4 * step));
      times[step] = std::chrono::steady_clock::now().time_since_epoch().count();
    };
  };
  rt.task(mpi::on_rank(size - 1), turn.write(), mark(0));
  rt.task(mpi::on_rank(0), turn.read(), mark(1));
  rt.task(mpi::on_rank(size / 2), turn.rw(), mark(2));
  rt.task(turn.read(), mark(3));
  rt.task(mpi::on_rank(0), turn.write(), mark(4));
  rt.task(mpi::on_rank(size - 1), turn.read(), mark(5));
  rt.wait();
  MPI_Allreduce(MPI_IN_PLACE, times.data(), times.size(), MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  EXPECT_TRUE(std::ranges::is_sorted(times)) << ::testing::PrintToString(times);
}

TEST_P(spread, repeat_while_ends_alike_on_all_ranks) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const auto left = rt.create<int>();
  rt.fill(left.write(), 3 * size);
  const index_t rounds = rt.repeat_while(left, [&] {
    for (int turn = 0; turn < size; ++turn)
      rt.task(mpi::on_rank(turn), left.rw(), [](view<int, 0> n) { --n(); });
  });
  EXPECT_EQ(rounds, 3);
}

TEST_P(spread, adopted_memory_is_whole_on_every_rank_when_the_runtime_ends) {
  std::vector<word> memory(1000UL * 7);
  words kept;
  {
    mpi::runtime rt(MPI_COMM_WORLD, each());
    kept = rt.adopt(memory.data(), 7, 1000);
    rt.parallel_for(rt.all_devices(), kept.bounds(), kept.write(piece), number_cells{0});
  }
  std::vector<word> wanted(memory.size());
  std::iota(wanted.begin(), wanted.end(), 0);
  EXPECT_EQ(memory, wanted);
}

TEST_P(spread, every_rank_refuses_a_bad_call_though_only_one_would_meet_the_cause) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const exec_place_grid grid = rt.all_devices();
  const words u = numbered_array(rt, 16, 4);
  const words v = rt.create<word>(16, 4).named("v");
  const blend body{1, 1, true, u.bounds()};
  const auto loop = [&](const exec_place& place, const data_access<const word, 2>& from,
                        const data_access<word, 2>& to) {
    return [&rt, &u, body, place, from, to] { rt.parallel_for(place, u.bounds(), from, to, body); };
  };
  rt.fill(v.write(box<2>({0, 0}, {15, 4})), 1);
  EXPECT_THAT(loop(grid, v.read(halo(1)), u.write(piece)),
              throws<usage_error>("[15,16)x[0,4) was never written"));
  {
    const auto first_row = rt.acquire(v.read(box<2>({0, 0}, {1, 4})));
    EXPECT_THAT(loop(grid, u.read(halo(1)), v.write(piece)), throws<usage_error>("a live guard"));
  }
  EXPECT_THAT(loop(mpi::on_rank(size), u.read(), v.write()),
              throws<usage_error>("the last rank is"));
  EXPECT_THAT(loop(mpi::on_rank(0, exec_place::device(9)), u.read(), v.write()),
              throws<usage_error>("dev9@rank0"));
  EXPECT_THAT(loop(exec_place_grid{grid[0], exec_place::host()}, u.read(), v.write(piece)),
              throws<usage_error>("only some of which name a rank"));
  EXPECT_THAT(loop(grid, u.read().at(data_place::composite(blocked{}, grid)), v.write(piece)),
              throws<usage_error>("cannot name ranks"));
  if (size > 1) {
    EXPECT_THAT(loop(grid, u.read(), v.write()), throws<usage_error>("write(piece)"));
    EXPECT_THAT(loop(grid, u.read(), v.write(halo(1))), throws<usage_error>("from two places"));
  }
  loop(grid, u.read(halo(1)), v.write(piece))();
  rt.wait();
}

TEST_P(spread, a_body_cannot_submit_and_an_ordinary_runtime_knows_no_ranks) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  rt.task(mpi::on_rank(0), [&] { rt.task([] {}); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("cannot be inside a task"));
  runtime alone(machine::host());
  EXPECT_THAT([&] { alone.task(mpi::on_rank(0), [] {}); },
              throws<usage_error>("needs an mpi::runtime"));
}

}  // namespace
}  // namespace placid::testing
