// Under pressure, the runtime looks ahead, and what it holds back still runs by itself.
#include <atomic>
#include <thread>

#include "base/arithmetic.hpp"
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::mib;

class look_ahead : public on_machine {
protected:
  static constexpr std::size_t data_mib = 48;

  /// The array is 1.5 times the budget.
  logical_data<word> start_with_one_array() {
    rt.set_budget(there, data_mib * mib * 2 / 3);
    auto x = rt.create<word>(words_in(data_mib));
    write_codes(rt, exec_place::host(), x.write());
    return x;
  }

  void sweep(const logical_data<word>& x) {
    for_each_window(x, words_in(1), [&](const box<1>& cells) { add(rt, gpu, x.rw(cells), 1); });
  }

  /// The share of the data that each of four sweeps uploads, after two to settle.
  template <class Sweep>
  double share_uploaded(Sweep one_sweep) {
    const auto uploaded_after = [&](int sweeps) {
      for (int i = 0; i < sweeps; ++i) one_sweep();
      rt.wait();
      return static_cast<double>(rt.stats().bytes_copied(data_place::host(), there));
    };
    const double before = uploaded_after(2);
    return (uploaded_after(4) - before) / (4 * data_mib * mib);
  }

  const exec_place gpu = exec_place::device(0);
  const data_place there = data_place::device(0);
};
INSTANTIATE_TEST_SUITE_P(on, look_ahead, machines_with_devices, name_machine);

const auto a_third_to_a_half = ::testing::AllOf(::testing::Ge(0.33), ::testing::Le(0.5));

TEST_P(look_ahead, a_cyclic_sweep_uploads_at_most_half_its_data) {
  const auto x = start_with_one_array();
  EXPECT_THAT(share_uploaded([&] { sweep(x); }), a_third_to_a_half);
  EXPECT_LE(rt.stats().peak_bytes(there), 32 * mib);
  expect_codes(rt, x.read(), 6);
}

TEST_P(look_ahead, so_does_one_that_waits_after_every_task) {
  const auto x = start_with_one_array();
  const auto slow_sweep = [&] {
    for_each_window(x, words_in(1), [&](const box<1>& cells) {
      add(rt, gpu, x.rw(cells), 1);
      rt.wait();
    });
  };
  EXPECT_THAT(share_uploaded(slow_sweep), a_third_to_a_half);
  expect_codes(rt, x.read(), 6);
}

TEST_P(look_ahead, so_does_one_whose_windows_share_a_halo) {
  const auto x = start_with_one_array();
  const auto sweep_with_halo = [&] {
    for_each_window(x, words_in(1), [&](const box<1>& cells) {
      const box<1> wider(std::max<index_t>(cells.lo[0] - 1, 0),
                         std::min(cells.hi[0] + 1, x.size()));
      rt.task(gpu, x.read(wider), x.rw(cells), [](stream, view<const word>, view<word>) {});
    });
  };
  EXPECT_THAT(share_uploaded(sweep_with_halo), a_third_to_a_half);
  expect_codes(rt, x.read());
}

TEST_P(look_ahead, so_does_one_over_separate_arrays) {
  rt.set_budget(there, 32 * mib);
  std::vector<logical_data<word>> arrays;
  for (std::size_t i = 0; i < data_mib / 2; ++i)
    write_codes(rt, gpu, arrays.emplace_back(rt.create<word>(words_in(2))).write());
  const auto sweep_all = [&] {
    for (const auto& each : arrays) add(rt, gpu, each.rw(), 1);
  };
  EXPECT_THAT(share_uploaded(sweep_all), a_third_to_a_half);
  for (const auto& each : arrays) expect_codes(rt, each.read(), 6);
}

TEST_P(look_ahead, held_tasks_run_though_nothing_more_is_submitted) {
  const auto x = start_with_one_array();
  sweep(x);
  const gate ran;
  rt.task(gpu, x.read(box<1>(0, 8)), [ran](stream, view<const word>) { ran.open(); });
  EXPECT_NO_THROW(ran.pass());
}

TEST_P(look_ahead, a_held_task_that_fails_is_reported_by_name) {
  const auto x = start_with_one_array();
  sweep(x);
  rt.task(gpu, task_name("late"), x.read(box<1>(0, 8)),
          [](stream, view<const word>) { throw std::runtime_error("no good"); });
  sweep(x);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("late", "no good"));
  expect_codes(rt, x.read(), 2);
}

TEST_P(look_ahead, threads_share_one_budget) {
  rt.set_budget(there, 5 * mib);
  std::vector<std::jthread> threads(3);
  for (std::jthread& each : threads) {
    each = std::jthread([&] {
      auto x = rt.create<word>(words_in(4));
      write_codes(rt, gpu, x.write());
      for (word round = 1; round <= 3; ++round) {
        sweep(x);
        EXPECT_EQ(rt.acquire(x.read(box<1>(9, 10)))(9), code_of(9) + round);
      }
      expect_codes(rt, x.read(), 3);
    });
  }
  threads.clear();
  EXPECT_LE(rt.stats().peak_bytes(there), 5 * mib);
}

TEST(closing_under_pressure, runs_a_task_that_the_timer_is_finding_memory_for) {
  constexpr int rounds = 100;
  std::atomic<int> ran = 0;
  for (int round = 0; round < rounds; ++round) {
    runtime rt(machine::parse("sim:devices=1"));
    rt.set_budget(data_place::device(0), 8 * mib);
    const auto x = rt.create<word>(words_in(6));
    const auto y = rt.create<word>(words_in(4));
    rt.parallel_for(box<1>(0, 1), x.write(), [](index_t, view<word>) {
      std::this_thread::sleep_for(std::chrono::milliseconds(7));
    });
    rt.discard(x);
    rt.task(y.write(), [&ran](stream, view<word>) { ++ran; });
    std::this_thread::sleep_for(std::chrono::milliseconds(6));
  }
  EXPECT_EQ(ran, rounds);
}

TEST(a_chain_of_loops, starts_by_itself_when_the_program_falls_silent) {
  runtime rt(machine::simulated(1));
  rt.set_budget(data_place::device(0), 16 * detail::kib);
  const auto x = rt.create<double>(10000);
  const auto iterations = std::make_shared<std::atomic<index_t>>(0);
  rt.parallel_for(x.bounds(), x.overwrite(piece), [iterations](index_t i, view<double> cells) {
    cells(i) = static_cast<double>(++*iterations);
  });
  while (*iterations < x.size()) std::this_thread::yield();
  rt.wait();
  EXPECT_EQ(iterations.use_count(), 1) << "every copy of the body has ended";
}

}  // namespace
}  // namespace placid::testing
