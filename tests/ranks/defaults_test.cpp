// Across ranks too, values that differ are found, failures are told, and memory comes back whole.
#include <cmath>
#include <cstring>

#include "ranks/fixtures.hpp"

namespace placid::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class on_every_rank : public on_ranks {
protected:
  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "it takes two ranks";
  }

  static int sum_of(runtime& rt, const logical_data<int>& x) {
    const auto sum = rt.create<int>();
    rt.parallel_for(rt.all_devices(), x.bounds(), x.read(piece), sum.reduce(op::sum),
                    [](index_t i, view<const int> cells, int& total) { total += cells(i); });
    return rt.get(sum);
  }

  static void set_to(runtime& rt, const data_access<int>& cells, int value) {
    rt.parallel_for(rt.all_devices(), box<1>(0, 100), cells,
                    [value](index_t i, view<int> to) { to(i) = value; });
  }
};
INSTANTIATE_TEST_SUITE_P(on, on_every_rank, ::testing::Values<std::string>("host", "sim"),
                         name_machine);

TEST_P(on_every_rank, values_that_differ_are_a_usage_error) {
  const int own = rank == 0 ? 1 : 0;
  std::vector<int> memory(100, own);
  const std::array<std::function<logical_data<int>(runtime&)>, 4> ways{
      [&](runtime& rt) { return rt.adopt(memory); },
      [&](runtime& rt) {
        auto x = rt.adopt(memory);
        set_to(rt, x.write(piece), 5);
        rt.wait();
        memory[99] = own;
        return x;
      },
      [&](runtime& rt) {
        auto x = rt.create<int>(100);
        rt.fill(x.write(), 0);
        rt.acquire(x.rw())(7) = own;
        return x;
      },
      [&](runtime& rt) {
        auto x = rt.create<int>(100);
        rt.fill(x.write(), own);
        return x;
      }};
  for (const auto& make : ways) {
    mpi::runtime rt(MPI_COMM_WORLD, each());
    EXPECT_THAT([&] { sum_of(rt, make(rt)); }, throws<usage_error>("value"));
  }
}

TEST_P(on_every_rank, padding_and_cells_that_nothing_reads_may_differ) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  std::vector<int> output(100, rank);
  const auto x = rt.adopt(output);
  set_to(rt, x.write(piece), 2);
  EXPECT_EQ(sum_of(rt, x), 200);

  struct padded {
    char tag;
    double value;
  };
  std::array<padded, 1> element{};
  std::memset(element.data(), rank, sizeof element);
  element[0].tag = 'a';
  element[0].value = 1;
  const auto y = rt.create<padded>(2);
  rt.fill(y.write(box<1>(0, 1)), element[0]);
  rt.copy(rt.adopt(element).read(), y.write(box<1>(1, 2)));
  EXPECT_EQ(rt.acquire(y.read())(1).value, 1);
}

TEST_P(on_every_rank, wait_gives_back_the_sound_cells_before_it_throws) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  std::vector<int> memory(100, 1);
  const auto x = rt.adopt(memory);
  set_to(rt, x.write(piece), 2);
  rt.task(mpi::on_rank(size - 1), x.rw(box<1>(99, 100)),
          [](view<int>) { throw std::runtime_error("no fuel"); });
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_THAT(std::span(memory).first(99), ::testing::Each(2));
  const auto seen = rt.create<int>();
  rt.task(mpi::on_rank(0), x.read(), seen.write(), [](view<const int>, view<int, 0>) {});
  EXPECT_THROW(rt.get(seen), task_error);
}

TEST_P(on_every_rank, a_copy_sees_the_callers_change_to_filled_memory) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  std::vector<int> memory(100);
  const auto x = rt.adopt(memory);
  const auto y = rt.create<int>(100);
  rt.fill(x.write(), 1);
  rt.wait();
  memory[7] = 6;
  rt.copy(x.read(), y.write());
  EXPECT_EQ(sum_of(rt, y), 105);
}

TEST_P(on_every_rank, a_failure_is_told_at_the_end_unless_a_consequence_was_thrown) {
  for (const bool is_read : {false, true}) {
    std::vector<std::string> told;
    {
      mpi::runtime rt(MPI_COMM_WORLD, each(), {.on_unreported = [&](const error& lost) {
                        told.emplace_back(lost.what());
                      }});
      const auto x = rt.create<int>();
      rt.task(mpi::on_rank(0), x.write(),
              [](view<int, 0>) { throw std::runtime_error("no fuel"); });
      rt.task(mpi::on_rank(1), x.rw(), [](view<int, 0>) {});
      if (is_read) {
        EXPECT_THROW(rt.get(x), task_error);
      }
    }
    EXPECT_EQ(told.size(), is_read ? 0U : 1U);
    EXPECT_THAT(told, ::testing::Each(HasSubstr("no fuel")));
  }
}

TEST_P(on_every_rank, a_difference_that_no_call_has_thrown_is_told_at_the_end) {
  std::vector<std::string> told;
  {
    mpi::runtime rt(MPI_COMM_WORLD, each(),
                    {.on_unreported = [&](const error& lost) { told.emplace_back(lost.what()); }});
    const auto x = rt.create<int>();
    MPI_Barrier(MPI_COMM_WORLD);
    rt.fill(x.write(), rank);
  }
  EXPECT_THAT(told, Contains(HasSubstr("different programs")));
}

TEST_P(on_every_rank, a_nan_survives_an_all_reduce) {
  runtime rt(each());
  mpi::communicator ranks(rt);
  const auto x = rt.create<double>();
  rt.fill(x.write(), rank == 1 ? std::nan("") : 1.0);
  ranks.all_reduce(x.rw(), op::max);
  EXPECT_TRUE(std::isnan(rt.get(x)));
}

TEST_P(on_every_rank, the_report_names_a_wait_that_keeps_sending) {
  mpi::runtime rt(MPI_COMM_WORLD, each(), {.observe = {.profile = true}});
  std::vector<int> memory(100, 1);
  const auto x = rt.adopt(memory).named("x");
  for (int step = 0; step < 20; ++step) {
    set_to(rt, x.write(piece), step);
    rt.wait();
  }
  EXPECT_THAT(
      rt.stats().profile().warnings,
      Contains(::testing::AllOf(HasSubstr("handing \"x\" back"), HasSubstr("other ranks"))));
}

}  // namespace
}  // namespace placid::testing
