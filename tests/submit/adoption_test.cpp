// Adopted memory: when it is handed back, and what happens if two adoptions share it.
#include <numeric>
#include <thread>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

void divide_by_size(runtime& rt, const logical_data<word>& x) {
  rt.parallel_for(
      x.bounds(), x.rw(), PLACID_LAMBDA(index_t i, view<word> v) { v(i) /= x.size(); });
}

/// The host keeps a copy of the handle until the gate opens.
void keep_in_a_body(runtime& rt, const logical_data<word>& x, const gate& until) {
  rt.task([x, until] { until.pass(); });
}

using adopted_memory = on_machine;
INSTANTIATE_TEST_SUITE_P(on, adopted_memory, all_machines, name_machine);

TEST_P(adopted_memory, is_current_when_its_owner_ends_whatever_bodies_have_captured) {
  std::vector<word> own(1000, 1000);
  const gate later;
  {
    const auto x = rt.adopt(own).named("x");
    keep_in_a_body(rt, x, later);
    divide_by_size(rt, x);
  }
  EXPECT_THAT(own, Each(1U));
  std::ranges::fill(own, 7);
  later.open();
  rt = runtime(machine::host());
  EXPECT_THAT(own, Each(7U)) << "it is never touched again";
}

TEST_P(adopted_memory, is_current_when_its_owner_ends_before_an_access_or_a_recording) {
  std::vector<word> own(100, 1);
  auto x = rt.adopt(own);
  const data_access<word> cells = x.rw();
  const recording adding = rt.record([&] { add(rt, far(), cells, 10); });
  adding.replay();
  x = {};
  EXPECT_THAT(own, Each(11U));
  own.back() = 500;
  adding.replay();
  rt.wait();
  EXPECT_EQ(own.back(), 510U);
}

TEST_P(adopted_memory, is_current_when_the_last_copy_ends_that_no_body_has_captured) {
  std::vector<word> own(100, 1);
  const gate later;
  {
    logical_data<word> copy;
    {
      const auto first = rt.adopt(own);
      copy = first;
    }
    keep_in_a_body(rt, copy, later);
    add(rt, far(), copy.rw(), 10);
  }
  EXPECT_THAT(own, Each(11U));
  later.open();
}

TEST_P(adopted_memory, keeps_its_owner_through_moves_and_names_but_not_through_copies) {
  std::vector<word> own(100, 1);
  auto first = rt.adopt(own).named("x").in_plain_memory();
  const auto copy = first;
  add(rt, far(), first.rw(), 1);
  const std::size_t moved = rt.stats().bytes_copied();
  first.named("y");
  first = first.named("z");
  auto second = std::move(first);
  (void)logical_data<word>(second);
  EXPECT_EQ(rt.stats().bytes_copied(), moved);
  second = {};
  EXPECT_THAT(own, Each(2U));
}

TEST_P(adopted_memory, has_no_owner_in_a_body_that_the_handle_was_moved_into) {
  std::vector<word> own(100, 1);
  auto x = rt.adopt(own);
  const data_access<word> cells = x.rw();
  add(rt, far(), cells, 1);
  const gate later;
  rt.task([kept = std::move(x), later] { later.pass(); });
  EXPECT_THAT(own, Each(2U));
  later.open();
}

TEST_P(adopted_memory, is_handed_back_by_the_release_of_a_guard_that_outlives_its_owner) {
  std::vector<word> own(100, 1);
  auto x = rt.adopt(own);
  const auto copy = x;
  add(rt, far(), x.rw(), 1);
  auto first = rt.acquire(x.rw(box<1>(0, 1)));
  x = {};
  first(0) = 9;
  first.release();
  EXPECT_EQ(own.front(), 9U);
  EXPECT_EQ(own.back(), 2U);
}

TEST_P(adopted_memory, goes_back_and_forth_with_wait) {
  std::vector<word> own(100, 1);
  const auto x = rt.adopt(own);
  add(rt, far(), x.rw(), 10);
  rt.wait();
  EXPECT_THAT(own, Each(11U));
  own[3] = 500;
  add(rt, far(), x.rw(), 10);
  x.detach();
  EXPECT_EQ(own[3], 510U);
  EXPECT_EQ(own[4], 21U);
}

TEST_P(adopted_memory, does_not_move_for_other_waits_or_if_it_is_const) {
  std::vector<word> own(100, 1);
  const std::vector<word> fixed(100, 1);
  const auto x = rt.adopt(own);
  const auto c = rt.adopt(fixed);
  const auto flag = rt.create<word>();
  rt.fill(flag.write().at(data_place::host()), 0);
  touch(rt, far(), c.read());
  rt.wait();
  add(rt, far(), x.rw(), 1);
  const std::size_t moved = rt.stats().bytes_copied();
  touch(rt, far(), c.read());
  rt.wait(tasks_only);
  rt.repeat_while(flag, [&] { add(rt, far(), x.rw(), 1); });
  add(rt, far(), x.rw(), 1);
  EXPECT_EQ(rt.stats().bytes_copied(), moved);
}

TEST_P(adopted_memory, has_its_sound_cells_before_wait_throws) {
  std::vector<word> own(4, 1);
  const auto x = rt.adopt(own);
  add(rt, far(), x.rw(), 1);
  const auto give_up = [](auto&&... /*anything*/) { throw std::runtime_error("no fuel"); };
  rt.task(far(), x.rw(box<1>(0, 1)), either{give_up, give_up});
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_THAT(std::span(own).subspan(1), Each(2U));
  EXPECT_THROW((void)rt.acquire(x.read()), task_error);
  EXPECT_EQ(rt.acquire(x.read(box<1>(1, 4)))(1), 2U);
}

TEST_P(adopted_memory, is_never_left_stale_in_silence_by_a_failure_that_has_been_caught) {
  std::vector<word> own(4, 1);
  auto x = rt.adopt(own).named("x");
  const auto give_up = [](auto&&... /*anything*/) { throw std::runtime_error("no fuel"); };
  rt.task(far(), x.rw(), either{give_up, give_up});
  add(rt, far(), x.rw(), 1);
  EXPECT_THROW(rt.wait(), task_error);
  rt.wait();

  for (int attempt = 0; attempt < 2; ++attempt) {
    rt.record([&] { add(rt, far(), x.rw(), 1); }).replay(1 + 50 * attempt);
    add(rt, far(), x.rw(), 1);
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("\"x\", was skipped", "no fuel"));
    rt.wait();
  }

  std::ranges::fill(own, 5);
  x = rt.adopt(own);
  add(rt, far(), x.rw(), 1);
  rt.wait();
  EXPECT_THAT(own, Each(6U));
}

TEST_P(adopted_memory, is_handed_back_by_owners_that_were_swapped_through_a_copy) {
  std::vector<word> first(100, 0);
  std::vector<word> second(100, 0);
  logical_data<word> latest;
  {
    auto u = rt.adopt(first);
    auto v = rt.adopt(second);
    std::size_t moved = 0;
    for (int step = 0; step < 8; ++step) {
      if (step == 4) moved = rt.stats().bytes_copied();
      add(rt, far(), u.rw(), 1);
      latest = u;
      u = v;
      v = latest;
    }
    EXPECT_EQ(rt.stats().bytes_copied(), moved);
  }
  EXPECT_THAT(first, Each(4U));
  EXPECT_THAT(second, Each(4U));
}

TEST_P(adopted_memory, must_not_be_let_go_by_the_function_that_is_recorded) {
  const auto use_a_local_vector = [&] {
    std::vector<word> own(100, 1);
    add(rt, far(), rt.adopt(own).named("local").rw(), 1);
  };
  EXPECT_THAT([&] { (void)rt.record(use_a_local_vector); },
              throws<usage_error>("let go of \"local\"", "Adopt it before"));

  std::vector<word> own(100, 1);
  logical_data<word> kept;
  rt.record([&] {
      kept = rt.adopt(own);
      add(rt, far(), kept.rw(), 1);
    }).replay(2);
  rt.wait();
  EXPECT_THAT(own, Each(3U));
}

TEST_P(adopted_memory, is_handed_back_with_what_bodies_submit_during_the_wait) {
  std::vector<word> own(4, 1);
  const auto x = rt.adopt(own);
  add(rt, far(), x.rw(), 1);
  rt.task([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    add(rt, far(), x.rw(), 10);
  });
  rt.wait();
  EXPECT_THAT(own, Each(12U));
}

TEST_P(adopted_memory, stays_with_a_guard_or_another_thread_through_a_wait) {
  std::vector<word> guarded(4, 1);
  std::vector<word> others(4, 1);
  const gate waiting;
  rt = runtime(machine::parse(GetParam()), {.while_waiting = [waiting] { waiting.open(); }});
  const auto x = rt.adopt(guarded);
  const auto y = rt.adopt(others);
  add(rt, far(), x.rw(), 1);
  add(rt, far(), y.rw(), 1);
  auto held = rt.acquire(x.rw(box<1>(0, 1)));
  const gate submitted;
  rt.task([submitted] { submitted.pass(); });
  const std::jthread other([&] {
    waiting.pass();
    add(rt, far(), y.rw(), 10);
    submitted.open();
  });
  rt.wait();
  held(0) = 7;
  held.release();
  EXPECT_THAT(values_of(rt, x), ElementsAre(7, 2, 2, 2));
  EXPECT_THAT(values_of(rt, y), Each(12U));
}

TEST_P(adopted_memory, that_is_adopted_twice_is_used_in_turns) {
  std::vector<word> own(100, 1);
  const auto all = rt.adopt(own);
  const auto tail = rt.adopt(std::span(own).last(10));
  const auto fixed = rt.adopt(std::as_const(own));
  const auto seen = rt.create<word>(100);
  rt.copy(fixed.read(), seen.write());
  add(rt, far(), all.rw(), 10);
  add(rt, far(), tail.rw(), 100);
  rt.record([&] { add(rt, far(), all.rw(), 1000); }).replay(2);
  rt.copy(fixed.read(), seen.write());
  EXPECT_EQ(values_of(rt, seen).back(), 2111U);
  rt.wait();
  EXPECT_EQ(own.front(), 2011U);
}

TEST_P(adopted_memory, that_is_adopted_twice_cannot_be_written_by_one_call_or_under_a_guard) {
  std::vector<word> own(100, 1);
  const auto a = rt.adopt(own).named("a");
  const auto b = rt.adopt(own).named("b");
  rt.task(a.read(), b.read(), [](view<const word>, view<const word>) {});
  EXPECT_THAT([&] { rt.copy(a.read(), b.write()); }, throws<usage_error>("\"b\"", "with \"a\""));
  const auto both = [&] {
    add(rt, far(), a.rw(), 1);
    add(rt, far(), b.rw(), 1);
  };
  EXPECT_THAT([&] { rt.record(both).replay(); }, throws<usage_error>("shares adopted memory"));
  const auto held = rt.acquire(a.read());
  EXPECT_THAT([&] { add(rt, far(), b.rw(), 1); }, throws<usage_error>("shares adopted memory"));
  EXPECT_EQ(held(0), 1U);
}

TEST_P(adopted_memory, may_be_adopted_again_and_again_or_by_columns) {
  std::vector<word> own(12, 1);
  logical_data<word> x;
  for (int i = 0; i < 5; ++i) add(rt, far(), (x = rt.adopt(own)).rw(), 1);
  x = {};
  const auto even = rt.adopt(own.data(), strided{2}, 6);
  const auto odd = rt.adopt(own.data() + 1, strided{2}, 6);
  add(rt, far(), even.rw(), 1);
  rt.copy(even.read(), odd.write());
  rt.wait();
  EXPECT_THAT(own, Each(7U));
}

TEST_P(adopted_memory, whose_last_handle_ended_in_a_body_comes_before_its_next_adoption) {
  std::vector<word> own(100, 1);
  const gate dropped;
  rt.task([&, dropped] {
    {
      const auto x = rt.adopt(own);
      slow_increment(rt, far(), x.read(box<1>(0, 50)), x.write(box<1>(50, 100)));
    }
    dropped.open();
  });
  dropped.pass();
  add(rt, far(), rt.adopt(own).rw(), 10);
  EXPECT_EQ(own.back(), 12U);
}

using captured_handles = on_machine;
INSTANTIATE_TEST_SUITE_P(on, captured_handles, all_machines, name_machine);

TEST_P(captured_handles, have_the_size_that_their_task_was_submitted_with) {
  const auto x = rt.create<word>(8);
  const auto sizes = rt.create<index_t>(2);
  const gate later;
  rt.task(x.write(), sizes.write(), [&x, later](view<word> cells, view<index_t> seen) {
    later.pass();
    seen(0) = x.size();
    for (index_t i = 0; i < 8; ++i) cells(i) = 80;
  });
  divide_by_size(rt, x);
  x.resize(16);
  rt.task(sizes.write(),
          [all = std::vector{x}](view<index_t> seen) { seen(1) = all[0].extent(0); });
  x.resize(32);
  later.open();
  EXPECT_EQ(rt.acquire(x.read(box<1>(0, 8)))(7), 10U);
  EXPECT_THAT(values_of(rt, sizes), ElementsAre(8, 16));
}

TEST_P(captured_handles, show_a_body_its_own_resize) {
  const auto x = rt.create<word>(8);
  const auto size = rt.create<index_t>();
  rt.task(size.write(), [x](view<index_t, 0> seen) {
    x.resize(3);
    seen() = x.size();
  });
  EXPECT_EQ(rt.get(size), 3);
}

/// As a matrix library's block has.
struct block_with_gaps {
  word* data();
  [[nodiscard]] std::size_t size() const;
};

template <class Memory>
constexpr bool can_adopt =
    requires(runtime& rt, Memory&& memory) { rt.adopt(std::forward<Memory>(memory)); };

static_assert(can_adopt<std::vector<word>&> && can_adopt<const device_buffer<word>&>);
static_assert(!can_adopt<block_with_gaps&> && !can_adopt<std::vector<word>> &&
              !can_adopt<device_buffer<word>>);

}  // namespace
}  // namespace placid::testing
