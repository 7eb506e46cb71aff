// What runs where, in what order, and what is left unordered.
#include <atomic>
#include <set>
#include <thread>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

using tasks = on_machine;
INSTANTIATE_TEST_SUITE_P(on, tasks, all_machines, name_machine);

TEST_P(tasks, on_disjoint_boxes_and_readers_of_one_box_run_side_by_side) {
  rt = runtime(machine::parse(GetParam()), {.host_threads = 2});
  auto x = rt.create<word>(10, 10);
  const gate writers(3);
  for (const index_t first : {0, 5}) {
    rt.task(x.write(box<2>({0, first}, {10, first + 5})),
            [writers](view<word, 2>) { writers.meet(); });
  }
  EXPECT_NO_THROW(writers.meet()) << "both start though nobody waits for them";
  const gate readers(2);
  for (int i = 0; i < 2; ++i) rt.task(x.read(), [readers](view<const word, 2>) { readers.meet(); });
}

TEST_P(tasks, a_token_orders_them_and_passes_no_argument) {
  const logical_token turn = rt.token();
  std::vector<int> order;
  for (int i = 0; i < 60; ++i) {
    const auto note = [&order, i] { order.push_back(i); };
    rt.task(i % 2 == 0 ? far() : exec_place::host(), turn.rw(),
            either{[note](stream) { note(); }, note});
  }
  rt.wait();
  EXPECT_EQ(order.size(), 60U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
}

TEST_P(tasks, take_lists_of_accesses_made_at_run_time) {
  std::vector<data_access<const word>> inputs;
  for (word i = 1; i <= 40; ++i) {
    auto each = rt.create<word>(i);
    rt.fill(each.write(), i);
    inputs.push_back(each.read());
  }
  auto total = rt.create<word>();
  const std::vector<data_access<word>> no_outputs;
  rt.task(inputs, std::vector{rt.token().rw()}, no_outputs, total.write(),
          [](std::span<const view<const word>> all, std::span<const view<word>> none,
             view<word, 0> sum) {
            sum() = none.size();
            for (const view<const word>& each : all) sum() += each(each.size() - 1);
          });
  EXPECT_EQ(rt.get(total), 820U);
}

TEST_P(tasks, that_name_one_array_twice_see_one_memory) {
  auto x = rt.create<word>(10, 10);
  rt.fill(x.write(), 1);
  rt.task(x.rw(box<2>({4, 0}, {5, 10})), x.rw(box<2>({0, 4}, {10, 5})),
          [](view<word, 2> row, view<word, 2> column) {
            row(4, 4) += 10;
            column(4, 4) += 100;
          });
  EXPECT_EQ(rt.acquire(x.read())(4, 4), 111U);
}

TEST_P(tasks, that_name_a_chain_of_overlapping_boxes_see_one_memory_however_many) {
  for (const index_t count : {5, 500}) {
    auto x = rt.create<word>(count + 1);
    for (index_t i = 0; i <= count; ++i) rt.fill(x.write(box<1>(i, i + 1)), 0);
    std::vector<data_access<word, 1>> pairs;
    for (index_t k = 0; k < count; ++k) {
      const index_t i = k * 3 % count;
      pairs.push_back(x.rw(box<1>(i, i + 2)));
    }
    const auto body = [](std::span<const view<word>> all, view<const word> first) {
      for (const view<word>& each : all) {
        EXPECT_EQ(each.data(), first.data() + each.bounds().lo[0]);
        ++each.data()[0];
        ++each.data()[1];
      }
    };
    rt.task(pairs, x.read(box<1>(0, 1)), body);
    EXPECT_EQ(std::ranges::count(values_of(rt, x), 2U), count - 1);
    pairs.back() = pairs.back().at(data_place::managed());
    EXPECT_THAT([&] { rt.task(pairs, x.read(box<1>(0, 1)), body); },
                throws<usage_error>("at two places"));
  }
}

TEST_P(tasks, keep_large_aligned_and_move_only_bodies_and_destroy_them_by_the_wait) {
  struct alignas(128) bulky {
    std::array<word, 200> values;
  };
  const auto alive = std::make_shared<int>();
  auto result = rt.create<word>();
  bulky extra{};
  extra.values.back() = 5;
  rt.task(result.write(), [alive, extra, own = std::make_unique<word>(2)](view<word, 0> out) {
    out() = reinterpret_cast<std::uintptr_t>(&extra) % 128 + extra.values.back() + *own;
  });
  rt.task(far(), either{[alive](stream) {}, [alive] {}});
  rt.wait();
  EXPECT_EQ(alive.use_count(), 1);
  EXPECT_EQ(rt.get(result), 7U);
}

TEST_P(tasks, can_be_submitted_from_many_threads) {
  constexpr int threads = 6;
  constexpr word rounds = 150;
  auto shared = rt.create<word>(threads + 1, 4);
  rt.fill(shared.write(), 0);
  std::vector<std::jthread> submitters;
  submitters.reserve(threads);
  for (int t = 0; t < threads; ++t) {
    submitters.emplace_back([&, t] {
      const exec_place where = exec_place::device(t % (devices() + 1) - 1);
      const box<2> own({t, 0}, {t + 1, 4});
      for (word round = 1; round <= rounds; ++round) {
        add(rt, where, shared.rw(own), 1);
        add(rt, where, shared.rw(box<2>({threads, 0}, {threads + 1, 4})), 1);
        if (round % 50 == 0) rt.wait();
        if (round % 20 == 0) {
          EXPECT_EQ(rt.acquire(shared.read(own))(t, 3), round);
        }
      }
    });
  }
  submitters.clear();
  EXPECT_EQ(rt.acquire(shared.read())(threads, 0), threads * rounds);
}

TEST_P(tasks, submitted_by_a_body_are_waited_for_too) {
  rt = runtime(machine::parse(GetParam()), {.backlog = 2});
  std::atomic<int> ran = 0;
  const logical_token turn = rt.token();
  const std::function<void(int)> spawn = [&](int depth) {
    const auto body = [&, depth] {
      ++ran;
      for (int i = 0; i < 2 && depth > 0; ++i) spawn(depth - 1);
    };
    rt.task(depth % 3 == 0 ? exec_place::host() : far(), turn.rw(),
            either{[body](stream) { body(); }, body});
  };
  spawn(6);
  rt.wait();
  EXPECT_EQ(ran, 127);
}

TEST_P(tasks, are_not_refused_for_a_get_on_another_thread) {
  auto count = rt.create<word>();
  rt.fill(count.write(), 0);
  constexpr word steps = 300;
  std::jthread poller([&](const std::stop_token& stop) {
    for (word seen = 0; !stop.stop_requested();) {
      const word now = rt.get(count);
      EXPECT_GE(now, std::exchange(seen, now));
    }
  });
  for (word i = 0; i < steps; ++i) {
    rt.task(count.rw(), [](view<word, 0> value) { ++value(); });
    std::this_thread::yield();
  }
  EXPECT_EQ(rt.get(count), steps);
}

TEST_P(tasks, submitted_while_an_acquire_waits_go_before_it) {
  auto x = rt.create<word>(4);
  rt.fill(x.write(), 1);
  rt.task(x.rw(), [this, x](view<word>) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    add(rt, far(), x.rw(), 5);
  });
  EXPECT_EQ(rt.acquire(x.rw())(3), 6);
}

TEST(host_tasks, may_hold_the_last_owner_of_their_runtime) {
  const gate let_go;
  const gate rest_ran;
  auto rt = std::make_shared<runtime>(machine::host());
  {
    const logical_token turn = rt->token();
    rt->task(turn.rw(), [rt, let_go] { let_go.pass(); });
    rt->task(turn.rw(), [rest_ran] { rest_ran.open(); });
  }
  rt.reset();
  let_go.open();
  EXPECT_NO_THROW(rest_ran.pass());
}

TEST(host_tasks, start_by_priority_then_in_order) {
  runtime rt(machine::host(), {.host_threads = 1});
  const gate started;
  const gate release;
  std::vector<int> order;
  rt.task([=] {
    started.open();
    release.pass();
  });
  started.pass();
  for (const int each : {0, 21, -10, 50, 22}) {
    rt.task(task_priority(each / 10), [&order, each] { order.push_back(each); });
  }
  release.open();
  rt.wait();
  EXPECT_THAT(order, ElementsAre(50, 21, 22, 0, -10));
}

TEST(host_tasks, start_unaided_however_long_the_only_thread_has_been_idle) {
  runtime rt(machine::host(), {.host_threads = 1});
  for (int idle = 0; idle < 300; ++idle) {
    const int batch = 1 + idle % 20;
    const gate ran(batch);
    for (int i = 0; i < batch; ++i) rt.task([ran] { ran.open(); });
    ASSERT_NO_THROW(ran.pass()) << "after " << idle << " us";
    const auto next = std::chrono::steady_clock::now() + std::chrono::microseconds(idle);
    while (std::chrono::steady_clock::now() < next) std::this_thread::yield();
  }
}

TEST(backlog, holds_submission_back_but_is_not_clogged_by_one_slow_task) {
  runtime rt(machine::host(), {.host_threads = 2, .backlog = 100});
  const gate release;
  const logical_token turn = rt.token();
  std::atomic<int> ran = 0;
  const gate started;
  rt.task([started, release] {
    started.open();
    release.pass();
  });
  started.pass();  // or else this thread, held back, might run that task itself
  int most_ahead = 0;
  for (int submitted = 1; submitted <= 3000; ++submitted) {
    rt.task(turn.rw(), [&] {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      ++ran;
    });
    most_ahead = std::max(most_ahead, submitted - ran);
  }
  release.open();
  rt.wait();
  EXPECT_LE(most_ahead, 100);
}

using stream_tasks = on_machine;
INSTANTIATE_TEST_SUITE_P(on, stream_tasks, machines_with_devices, name_machine);

TEST_P(stream_tasks, know_their_place_and_default_to_device_0) {
  std::array<std::string, 2> places;
  rt.task([&](stream s) { places[0] = s.place().to_string(); });
  rt.task(far(), [&](stream) { places[1] = data_place::current_device().to_string(); });
  rt.wait();
  EXPECT_THAT(places, ElementsAre("dev0", "dev1"));
}

TEST_P(stream_tasks, have_one_local_for_each_stream_and_never_overlap_on_it) {
  struct occupancy {
    std::shared_ptr<int> alive;
    std::atomic<int> inside = 0;
  };
  const auto alive = std::make_shared<int>();
  std::mutex lock;
  std::vector<stream> streams;
  std::vector<std::jthread> submitters(4);
  for (std::jthread& each : submitters) {
    each = std::jthread([&] {
      for (int i = 0; i < 100; ++i) {
        rt.task([&](stream s) {
          auto& own = s.local<occupancy>([&] { return occupancy{alive}; });
          EXPECT_EQ(++own.inside, 1);
          std::this_thread::yield();
          --own.inside;
          const std::scoped_lock held(lock);
          if (std::ranges::find(streams, s) == streams.end()) streams.push_back(s);
        });
      }
    });
  }
  submitters.clear();
  rt.wait();
  EXPECT_GT(streams.size(), 1U) << "independent tasks spread over streams";
  EXPECT_EQ(alive.use_count(), 1 + std::ssize(streams));
  rt = runtime(machine::host());
  EXPECT_EQ(alive.use_count(), 1);
}

TEST_P(stream_tasks, get_scratch_that_goes_back_afterwards) {
  std::atomic<int> sized = 0;
  for (int i = 0; i < 200; ++i) {
    rt.task(scratch<double>(1 << 17), [&](stream, view<double> space) {
      sized += static_cast<int>(space.size() == 1 << 17 && space.data() != nullptr);
    });
  }
  rt.wait();
  EXPECT_EQ(sized, 200);
  EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(0)), 0U);
  EXPECT_EQ(rt.stats().peak_bytes(data_place::device(0)), 1U << 20U);
}

TEST(lanes, a_chain_needs_no_waits_and_few_events) {
  const simulation sim;
  runtime rt = sim.start({}, {.automatic_replay = false});
  auto x = rt.create<word>(4);
  rt.fill(x.write(), 0);
  for (int i = 0; i < 2000; ++i) add(rt, exec_place::device(0), x.rw(), 1);
  EXPECT_THAT(values_of(rt, x), Each(2000U));
  EXPECT_EQ(sim.driver->calls_to("wait"), 0U);
  EXPECT_LT(sim.driver->calls_to("record"), 300U);
}

TEST(lanes, copies_and_other_kernels_pass_a_kernel_that_is_stuck) {
  runtime rt(machine::simulated());
  const gate release;
  auto stuck = rt.create<word>(4);
  rt.task(stuck.write(),
          either{[](stream, view<word>) {}, [release](view<word>) { release.pass(); }});
  auto x = rt.create<word>(100'000);
  write_codes(rt, exec_place::host(), x.write());
  for (word round = 1; round <= 10; ++round) {
    add(rt, exec_place::device(0), x.rw(), 1);
    EXPECT_EQ(rt.acquire(x.rw())(5), code_of(5) + round);
  }
  release.open();
  EXPECT_NO_THROW(rt.wait());
}

}  // namespace
}  // namespace placid::testing
