// The cache of steps when bodies fail, when it is full, and when the caller stops.
#include <thread>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

TEST(cached_steps, spoil_only_what_follows_a_body_that_fails) {
  for (const char* where : {"host", "sim"}) {
    runtime rt(machine::parse(where));
    ignore_pauses(rt);
    const auto place = exec_place::device(rt.device_count() - 1);
    const auto x = rt.create<word>(8);
    const auto y = rt.create<word>(8);
    write_codes(rt, place, x.write());
    write_codes(rt, place, y.write());
    word steps = 0;
    const auto step = [&](bool fails) {
      rt.parallel_for(place, task_name("doomed"), x.bounds(), x.rw(), [fails](index_t, view<word>) {
        if (fails) throw std::runtime_error("planned");
      });
      for (const auto& each : {x, y, x}) add(rt, place, each.rw(), 1);
      ++steps;
    };
    while (cached_runs(rt) < 3 && steps < 3000) step(false);
    ASSERT_GE(cached_runs(rt), 3U);
    for (int i = 0; i < 100; ++i) step(i == 20);
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("doomed", "planned"));
    EXPECT_THROW(values_of(rt, x), task_error);
    expect_codes(rt, y.read(), steps);
    rt.wait();
  }
}

TEST(cached_steps, copy_at_the_host_if_there_is_no_room_where_held_loops_leave_the_source) {
  constexpr index_t size = 4096;
  runtime rt(machine::simulated(2));
  ignore_pauses(rt);
  rt.set_budget(data_place::device(1), size * sizeof(word) * 3 / 2);
  const auto x = rt.create<word>(size);
  const auto y = rt.create<word>(size);
  const auto step = [&] {
    write_codes(rt, exec_place::device(0), x.write());
    (void)rt.stats();
    add(rt, exec_place::device(1), x.rw(), 1);
    rt.copy(x.read(), y.write());
  };
  rt.fill(y.write(), 7);
  for (int round = 0; round < 5; ++round) step();
  expect_codes(rt, y.read(), 1);
  rt.wait();
}

TEST(cached_steps, keep_no_pile_of_temporaries_that_a_plain_task_uses_first) {
  constexpr index_t size = 1 << 18;
  runtime rt(machine::host());
  ignore_pauses(rt);
  const auto sum = rt.create<word>();
  for (int step = 0; step < 40; ++step) {
    {
      const auto temporary = rt.create<word>(size);
      rt.task(temporary.overwrite(), [](view<word> cells) { cells(0) = 1; });
      rt.single(temporary.read(), sum.overwrite(),
                [](view<const word> cells, view<word, 0> out) { out() = cells(0); });
    }
    ASSERT_EQ(rt.get(sum), 1U);
  }
  EXPECT_LE(rt.stats().peak_bytes(data_place::host()), 4 * size * sizeof(word));
}

TEST(cached_steps, keep_adopted_memory_lent_if_they_use_it_while_it_is_being_handed_back) {
  std::vector<word> own(1);
  std::function<void()> during_next_wait;
  runtime rt(machine::host(), {.before_waiting = [&] {
               if (const auto once = std::exchange(during_next_wait, {})) once();
             }});
  ignore_pauses(rt);
  word loops = 0;
  {
    logical_data<word> copy;
    const auto step = [&] {
      for (int i = 0; i < 5; ++i) {
        rt.parallel_for(copy.bounds(), copy.rw(), [](index_t cell, view<word> cells) {
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
          ++cells(cell);
        });
      }
      loops += 5;
    };
    const auto owner = rt.adopt(own);
    copy = owner;
    for (int i = 0; i < 100 && cached_runs(rt) < 3; ++i) {
      step();
      rt.wait(tasks_only);
    }
    ASSERT_GE(cached_runs(rt), 3U);
    during_next_wait = step;  // as another thread might, while the owner ends
  }
  EXPECT_EQ(own.front(), loops) << "the last handle waits for that step";
}

class host_steps : public ::testing::Test {
protected:
  logical_data<word> zeros() {
    auto made = rt.create<word>(8);
    rt.fill(made.write(), 0);
    return made;
  }

  void add_to(const logical_data<word>& array, int times) {
    for (; times > 0; --times) add(rt, exec_place::host(), array.rw(), 1);
  }

  /// Returns whether the step has come to run from the cache.
  template <class Step>
  bool settles(Step step) {
    ignore_pauses(rt);
    const std::size_t enough = cached_runs(rt) + 3;
    for (int i = 0; i < 5000 && cached_runs(rt) < enough; ++i) {
      step();
      rt.wait();
    }
    return cached_runs(rt) >= enough;
  }

  runtime rt{machine::host(), {.host_threads = 2}};
  logical_data<word> x = zeros();
};

TEST_F(host_steps, leave_out_a_very_long_loop) {
  const auto step = [&] {
    rt.parallel_for(box<1>(0, index_t{1} << 26), x.read(), [](index_t, view<const word>) {});
    add_to(x, 5);
  };
  ignore_pauses(rt);
  for (int i = 0; i < 4; ++i) step();
  rt.wait();
  EXPECT_EQ(cached_runs(rt), 2U);
  EXPECT_EQ(rt.stats().tasks_replayed(), 10U);
}

TEST_F(host_steps, are_cached_again_once_a_failure_is_over) {
  rt.task(zeros().write(), [](view<word>) { throw std::runtime_error("planned"); });
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_TRUE(settles([&] { add_to(x, 5); }));
}

TEST_F(host_steps, are_joined_again_once_the_caller_stops_pausing) {
  for (int i = 0; i < 10; ++i) {
    add_to(x, 2);
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    add_to(x, 3);
    rt.wait();
  }
  EXPECT_TRUE(settles([&] { add_to(x, 5); }));
}

TEST_F(host_steps, do_not_wait_as_a_whole_for_a_host_task_that_one_call_needs) {
  const auto saved = zeros();
  const auto step = [&] {
    add_to(x, 4);
    add_to(saved, 1);
  };
  ASSERT_TRUE(settles(step));
  const word before = values_of(rt, x).front();
  const gate started;
  const gate held;
  rt.task(saved.read(), [=](view<const word>) {
    started.open();
    held.pass();
  });
  started.pass();
  for (word i = 1; i <= 3; ++i) {
    step();
    EXPECT_EQ(values_of(rt, x).front(), before + 4 * i);
  }
  held.open();
  EXPECT_TRUE(settles(step));
}

TEST_F(host_steps, report_a_failure_with_the_names_that_arrays_have_now) {
  for (const bool is_temporary : {false, true}) {
    const auto step = [&](const char* name, bool fails) {
      const auto array = is_temporary ? rt.create<word>(8).named(name) : x;
      rt.fill(array.write(), 0);
      add_to(array, 4);
      rt.parallel_for(array.bounds(), array.rw(), [fails](index_t, view<word>) {
        if (fails) throw std::runtime_error("planned");
      });
    };
    ASSERT_TRUE(settles([&] { step("early", false); }));
    x.named("late");
    step("late", true);
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("\"late\""));
    x = zeros();
  }
}

TEST(cached_steps, stay_right_when_there_are_more_than_the_cache_holds) {
  runtime rt(machine::host());
  ignore_pauses(rt);
  const auto x = rt.create<word>(400);
  rt.fill(x.write(), 0);
  for (index_t length = x.size(); length > 0; --length) {
    for (int round = 0; round < 4; ++round) {
      for (int i = 0; i < 25; ++i) add(rt, exec_place::host(), x.rw(box<1>(0, length)), 1);
      rt.wait();
    }
  }
  EXPECT_GT(cached_runs(rt), 0U);
  const std::vector<word> found = values_of(rt, x);
  for (index_t i = 0; i < x.size(); ++i) ASSERT_EQ(found[i], 100 * word(x.size() - i));
}

TEST(cached_steps, run_without_a_wait_once_the_caller_falls_silent) {
  runtime rt(machine::host());
  const auto x = rt.create<word>(1);
  const auto captured = std::make_shared<int>();
  const auto submit = [&] {
    rt.parallel_for(x.bounds(), x.overwrite(), [captured](index_t i, view<word> v) { v(i) = 1; });
  };
  for (int i = 0; i < 100'000 && cached_runs(rt) < 3; ++i) submit();
  ASSERT_GE(cached_runs(rt), 3U);
  for (int i = 0; i < 5; ++i) submit();
  for (int i = 0; i < 20'000 && captured.use_count() > 1; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(captured.use_count(), 1);
}

}  // namespace
}  // namespace placid::testing
