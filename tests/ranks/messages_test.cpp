// Sends, receives and collectives as tasks.
#include <future>

#include "ranks/fixtures.hpp"
#include "ranks/kernels.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

class messages : public on_ranks {
protected:
  void start(const runtime_options& options = {}) {
    rt = runtime(mpi::machine_for(MPI_COMM_WORLD, each()), options);
    post.emplace(rt);
  }
  [[nodiscard]] int left() const { return (rank + size - 1) % size; }
  [[nodiscard]] int right() const { return (rank + 1) % size; }

  words numbered_by(int seed, index_t rows, index_t columns) {
    words made = rt.create<word>(rows, columns).named("u");
    rt.parallel_for(made.bounds(), made.write(), number_cells{static_cast<word>(seed)});
    return made;
  }

  runtime rt{machine::host()};
  std::optional<mpi::communicator> post;
};
INSTANTIATE_TEST_SUITE_P(on, messages, rank_machines, name_machine);

TEST_P(messages, a_receive_may_wait_for_the_next_round_of_a_steady_loop) {
  start();
  constexpr word rounds = 400;
  const words u = numbered_by(0, 1, 1);
  const words late = numbered_by(0, 1, 1);
  for (word round = 0; round <= rounds; ++round) {
    for (int i = 0; i < 4; ++i) rt.parallel_for(u.bounds(), u.write(), number_cells{round});
    if (round > 0) post->send(u.read(), right());
    if (round < rounds) post->receive(late.write(), left());
  }
  EXPECT_EQ(rt.acquire(late.read())(0, 0), rounds);
}

TEST_P(messages, a_region_of_any_size_can_be_replaced_by_a_neighbours) {
  start();
  for (const index_t rows : {0, 1, 30, 3000}) {
    const words u = numbered_by(rank, 3000, 9);
    const box<2> strided({0, 2}, {rows, 6});
    post->send(u.read(strided), right());
    post->receive(u.write(strided), left());
    const auto found = rt.acquire(u.read());
    index_t wrong = 0;
    for (index_t i = 0; i < 3000; ++i) {
      for (index_t j = 0; j < 9; ++j) {
        const word seed = i < rows && j >= 2 && j < 6 ? left() : rank;
        wrong += found(i, j) == number_cells{seed}.at(i, j) ? 0 : 1;
      }
    }
    EXPECT_EQ(wrong, 0) << rows;
  }
  EXPECT_EQ(post->bytes_sent(), sizeof(word) * 3031 * 4);
}

TEST_P(messages, they_meet_in_the_order_submitted_whichever_is_ready_first) {
  start({.host_threads = 1});
  const auto early = rt.create<int>(3);
  const auto late = rt.create<int>(3);
  const auto got = rt.create<int>(9);
  std::promise<completion> held;
  rt.task(late.write(), [&](view<int> to) {
    to(0) = to(1) = to(2) = 1;
    held.set_value(complete_later());
  });
  rt.fill(early.write(), 2);
  post->send(late.read(), right(), 5);
  post->send(early.read(), right(), 5);
  post->send(early.read(), right(), 6);
  post->receive(got.write(box<1>(6, 9)), left(), 6);
  post->receive(got.write(box<1>(0, 3)), left(), 5);
  post->receive(got.write(box<1>(3, 6)), left(), 5);
  // The one worker is not held by the receive that must wait.
  EXPECT_EQ(rt.acquire(got.read(box<1>(3, 9)))(3), 2);
  held.get_future().get().finish();
  EXPECT_EQ(rt.acquire(got.read())(0), 1);
}

TEST_P(messages, a_sender_that_never_waits_is_held_to_its_receivers_pace) {
  start({.backlog = 32});
  const auto x = rt.create<int>();
  const auto sum = rt.create<int>();
  rt.fill(x.write(), 1);
  rt.fill(sum.write(), 0);
  const int count = GetParam() == "host" ? 6000 : 200;
  for (int i = 0; i < count && size > 1; ++i) {
    if (rank == 0) post->send(x.read(), 1);
    if (rank != 1) continue;
    post->receive(x.write(), 0);
    rt.task(x.read(), sum.rw(), [](view<const int, 0> a, view<int, 0> b) { b() += a(); });
  }
  EXPECT_EQ(rt.get(sum), rank == 1 ? count : 0);
}

TEST_P(messages, broadcasts_and_all_reduces_reach_every_rank) {
  start();
  const box<2> part({1, 1}, {900, 3});
  for (int root = 0; root < size; ++root) {
    const words u = rank == root ? numbered_by(root, 900, 4) : rt.create<word>(900, 4);
    post->broadcast(u.write(part), root);
    EXPECT_EQ(rt.acquire(u.read(part))(899, 2), number_cells{static_cast<word>(root)}.at(899, 2));
  }
  const words sums = numbered_by(rank, 900, 4);
  const words bits = numbered_by(1 << rank, 1, 1);
  post->all_reduce(sums.rw(part), op::sum);
  post->all_reduce(bits.rw(), [](word a, word b) { return a | b; });
  EXPECT_EQ(rt.acquire(bits.read())(0, 0), (1U << size) - 1);
  const auto found = rt.acquire(sums.read());
  EXPECT_EQ(found(5, 2), static_cast<word>(size * 5002 + size * (size - 1) / 2));
  EXPECT_EQ(found(5, 3), static_cast<word>(5003 + rank));
}

TEST_P(messages, spoiled_cells_fail_the_tasks_that_receive_them) {
  start();
  const auto x = rt.create<int>(5000);
  const auto y = rt.create<int>(5000);
  rt.task(task_name("make"), x.write(), [this](view<int> /*cells*/) {
    if (rank == 0) throw std::runtime_error("no fuel");
  });
  post->send(x.read(), right());
  post->receive(y.write(), left());
  post->all_reduce(x.rw(), op::max);
  EXPECT_THAT([&] { (void)rt.acquire(x.read()); }, throws<task_error>("\"make\"", "no fuel"));
  if (left() == 0) {
    EXPECT_THAT([&] { (void)rt.acquire(y.read()); }, throws<task_error>("on rank 0", "no fuel"));
  }
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("no fuel"));
}

TEST_P(messages, a_receive_of_another_size_or_layout_fails) {
  start();
  const words u = numbered_by(0, 100, 100);
  post->send(u.read(), right());
  post->receive(rt.create<word>(10).write(), left());
  EXPECT_THAT([&] { rt.wait(); },
              throws<task_error>("sent 10000 cells of 4 bytes", "has 10 cells"));
  post->send(u.read(), right());
  post->receive(rt.create<word>(column_major, 100, 100).write(), left());
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("row-major"));
}

TEST_P(messages, a_receive_fails_once_its_sender_has_gone) {
  start();
  if (rank == 0) return post->send(numbered_by(0, 100, 100).read(), right(), 1);  // never received
  post->receive(rt.create<int>().write(), 0);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("rank 0 ended its communicator"));
}

TEST_P(messages, collectives_that_differ_are_named) {
  if (size == 1) GTEST_SKIP() << "it takes two ranks";
  start();
  const words u = numbered_by(0, 2, 2);
  // Or a slow rank could hear of the difference in the call itself.
  const gate all_submitted;
  rt.task(u.rw(), [all_submitted](view<word, 2> /*cells*/) { all_submitted.pass(); });
  rank == 0 ? post->all_reduce(u.rw(), op::sum) : post->all_reduce(u.rw(), op::max);
  MPI_Barrier(MPI_COMM_WORLD);
  all_submitted.open();
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("a sum of 4 cells", "a maximum of 4 cells"));
}

TEST_P(messages, bad_calls_are_refused_and_take_no_turn) {
  start();
  const words u = numbered_by(rank, 2, 2);
  EXPECT_THAT([&] { post->send(u.read(), size); }, throws<usage_error>("names rank"));
  EXPECT_THAT([&] { post->receive(u.write(), MPI_ANY_SOURCE); },
              throws<usage_error>("MPI_ANY_SOURCE"));
  EXPECT_THAT(
      [&] {
        post->send(u.read(box<2>({0, 0}, {3, 2})), right());
      },
      throws<usage_error>("out of its bounds"));
  EXPECT_THAT([&] { post->send(rt.create<int>().read(), right()); },
              throws<usage_error>("never written"));
  EXPECT_THAT([&] { post->all_reduce(u.write(), op::sum); }, throws<usage_error>("rw()"));
  EXPECT_THAT([&] { (void)rt.record([&] { post->send(u.read(), right()); }); },
              throws<usage_error>("recording"));
  post->send(u.read(), MPI_PROC_NULL);
  post->send(u.read(), right());
  post->receive(u.write(), left());
  EXPECT_EQ(rt.acquire(u.read())(0, 0), static_cast<word>(left()));
}

TEST(huge_message, of_over_2_gib_arrives_whole) {
  runtime rt(machine::host());
  mpi::communicator post(rt);
  if (post.size() != 2) GTEST_SKIP() << "it is run on two ranks";
  const auto x = rt.create<std::uint64_t>((index_t{1} << 28) + 1001);
  const auto wrong = rt.create<int>();
  if (post.rank() == 0) {
    rt.task(x.write(), [](view<std::uint64_t> to) {
      for (index_t i = 0; i < to.size(); ++i) to(i) = ~i;
    });
    return post.send(x.read(), 1);
  }
  post.receive(x.write(), 0);
  rt.task(x.read(), wrong.write(), [](view<const std::uint64_t> from, view<int, 0> count) {
    count() = 0;
    for (index_t i = 0; i < from.size(); ++i)
      count() += from(i) == static_cast<std::uint64_t>(~i) ? 0 : 1;
  });
  EXPECT_EQ(rt.get(wrong), 0);
}

}  // namespace
}  // namespace placid::testing
