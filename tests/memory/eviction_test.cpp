// What does not fit is evicted, nothing is lost, and what can never fit is refused at once.
#include <random>

#include "base/arithmetic.hpp"
#include "places/raw_memory.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::mib;

class eviction : public on_machine {
protected:
  logical_data<word> coded(index_t cells) {
    auto made = rt.create<word>(cells);
    write_codes(rt, gpu, made.write());
    return made;
  }

  const exec_place gpu = exec_place::device(0);
  const data_place there = data_place::device(0);
  const data_place home = data_place::host();
};
INSTANTIATE_TEST_SUITE_P(on, eviction, machines_with_devices, name_machine);

TEST_P(eviction, makes_host_space_for_dirty_data_that_the_runtime_owns) {
  rt.set_budget(there, 4 * mib);
  const auto x = coded(words_in(4));
  EXPECT_EQ(rt.stats().bytes_in_use(home), 0U);
  const auto y = coded(words_in(4));
  const statistics after = rt.stats();
  EXPECT_EQ(after.bytes_in_use(home), 4 * mib);
  EXPECT_EQ(after.bytes_copied(there, home), 4 * mib);
  EXPECT_EQ(after.peak_bytes(there), 4 * mib);
  EXPECT_EQ(after.evictions(there), 1U);
  expect_codes(rt, x.read());
  expect_codes(rt, y.read());
}

TEST_P(eviction, keeps_one_of_two_replicas_that_are_both_candidates) {
  const auto x = coded(words_in(2));
  touch(rt, far(), x.read());
  rt.set_budget(there, 1);
  EXPECT_EQ(rt.stats().bytes_copied(there, home), 0U) << "the other replica is enough";
  rt.set_budget(far().affine_data_place(), 1);
  EXPECT_EQ(rt.stats().bytes_in_use(far().affine_data_place()), 0U);
  EXPECT_EQ(rt.stats().bytes_in_use(home), 2 * mib);
  expect_codes(rt, x.read());
}

TEST_P(eviction, drops_clean_data_without_copying_it) {
  auto x = rt.create<word>(words_in(2));
  write_codes(rt, exec_place::host(), x.write());
  touch(rt, gpu, x.read());
  rt.set_budget(there, mib);
  EXPECT_EQ(rt.stats().bytes_in_use(there), 0U);
  EXPECT_EQ(rt.stats().bytes_copied(there, home), 0U);
}

TEST_P(eviction, takes_part_of_an_array_when_a_budget_is_lowered) {
  const auto x = rt.create<word>(words_in(64));
  for_each_window(x, words_in(4),
                  [&](const box<1>& cells) { write_codes(rt, gpu, x.write(cells)); });
  rt.set_budget(there, 48 * mib);
  EXPECT_LE(rt.stats().bytes_in_use(there), 48 * mib);
  EXPECT_GE(rt.stats().bytes_in_use(there), 32 * mib);
  rt.wait();
  rt.trim();
  EXPECT_LE(rt.stats().bytes_held(there), 48 * mib);
  for_each_window(x, words_in(4), [&](const box<1>& cells) { add(rt, gpu, x.rw(cells), 1); });
  EXPECT_LE(rt.stats().bytes_in_use(there), 48 * mib);
  expect_codes(rt, x.read(), 1);
}

TEST_P(eviction, writes_back_to_adopted_memory) {
  std::vector<word> own(words_in(8));
  auto x = rt.adopt(own);
  rt.set_budget(there, 3 * mib);
  for_each_window(x, words_in(1),
                  [&](const box<1>& cells) { write_codes(rt, gpu, x.write(cells)); });
  EXPECT_EQ(rt.stats().bytes_in_use(home), 0U);
  x.detach();
  for (index_t i = 0; i < std::ssize(own); ++i) ASSERT_EQ(own[i], code_of(i));
}

TEST_P(eviction, refuses_a_task_that_cannot_fit_at_once_and_loses_nothing) {
  rt.set_budget(there, 5 * mib);
  const auto x = coded(words_in(3)).named("pressure");
  const auto y = coded(words_in(3)).named("density");
  const std::size_t submitted = rt.stats().tasks();
  EXPECT_THAT(
      [&] {
        rt.task(gpu, task_name("flux"), x.read(), y.rw(), [](stream, auto, auto) { FAIL(); });
      },
      throws<out_of_memory>("flux", "pressure", "density", "6291456 bytes", "budget is 5 MiB"));
  EXPECT_EQ(rt.stats().tasks(), submitted);
  add(rt, gpu, y.rw(), 2);
  expect_codes(rt, x.read());
  expect_codes(rt, y.read(), 2);
}

TEST_P(eviction, refuses_a_task_that_cannot_fit_beside_a_guard) {
  for (const data_place& place : {home, data_place::managed()}) {
    SCOPED_TRACE(place.to_string());
    rt.set_budget(place, 8 * mib);
    const auto x = coded(words_in(6));
    const auto y = coded(words_in(4)).named("density");
    const box<1> half(0, words_in(2));
    {
      const auto guard = rt.acquire(x.read().at(place));
      EXPECT_THAT([&] { add(rt, gpu, y.rw().at(place), 1); },
                  throws<out_of_memory>("density", "budget is 8 MiB", "guards hold 6 MiB"));
      rt.task(gpu, x.read(half).at(place), y.rw(half).at(place), [](stream, auto, auto) {});
      rt.wait();
    }
    add(rt, gpu, y.rw().at(place), 1);
    expect_codes(rt, y.read(), 1);
    rt.wait();
  }
}

TEST_P(eviction, past_the_pinned_budget_data_is_pageable) {
  rt.set_budget(there, 4 * mib);
  rt.set_budget(home, 3 * mib);
  auto x = rt.create<word>(words_in(16));
  for_each_window(x, words_in(1),
                  [&](const box<1>& cells) { write_codes(rt, gpu, x.write(cells)); });
  for_each_window(x, words_in(1), [&](const box<1>& cells) { add(rt, gpu, x.rw(cells), 3); });
  EXPECT_GT(rt.stats().bytes_pinned(), 0U);
  EXPECT_LE(rt.stats().bytes_pinned(), 3 * mib);
  EXPECT_GE(rt.stats().bytes_in_use(home), 12 * mib);
  expect_codes(rt, x.read(), 3);
}

TEST_P(eviction, temporaries_of_changing_sizes_leave_a_bounded_pool) {
  const auto kept = coded(1000);
  const std::size_t baseline = rt.stats().bytes_in_use(there);
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same sizes every time
  std::size_t most_held = 0;
  for (int round = 0; round < 1000; ++round) {
    const auto cells = static_cast<index_t>(1 + random() % (words_in(16) >> random() % 12));
    const auto temporary = rt.create<word>(cells);
    rt.task(gpu, temporary.write(), [](stream, view<word>) {});
    most_held = std::max(most_held, rt.stats().bytes_held(there));
  }
  rt.wait();
  EXPECT_EQ(rt.stats().bytes_in_use(there), baseline);
  EXPECT_LE(most_held, 256 * mib) << "of some 1,300 MiB in all";
  rt.trim();
  EXPECT_LE(rt.stats().bytes_held(there), 2 * mib);
  expect_codes(rt, kept.read());
}

TEST(eviction_on_a_full_gpu, follows_when_another_library_takes_most_of_it) {
  const simulation sim({.gpus = 1, .memory = 128 * mib});
  runtime rt = sim.start();
  const exec_place gpu = exec_place::device(0);
  auto x = rt.create<word>(words_in(64));
  write_codes(rt, gpu, x.write(box<1>(0, words_in(4))));

  const detail::topology same_gpu(sim.driver, {0});
  void* const taken = allocate_raw(same_gpu, detail::place_id::device(0), 100 * mib, {});
  for_each_window(x, words_in(4),
                  [&](const box<1>& cells) { write_codes(rt, gpu, x.write(cells)); });
  for_each_window(x, words_in(4), [&](const box<1>& cells) { add(rt, gpu, x.rw(cells), 1); });
  expect_codes(rt, x.read(), 1);
  rt.wait();
  EXPECT_GT(rt.stats().evictions(data_place::device(0)), 0U);

  deallocate_raw(same_gpu, detail::place_id::device(0), taken, {});
  const auto sweep = [&] {
    for_each_window(x, words_in(4), [&](const box<1>& cells) { touch(rt, gpu, x.read(cells)); });
    rt.wait();
  };
  sweep();
  sweep();
  EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(0)), 64 * mib) << "it is used again";
}

TEST(eviction_on_a_full_gpu, outlasts_two_refusals_even_after_the_task_gave_up_its_own_copies) {
  const simulation sim({.gpus = 1});
  runtime rt = sim.start();
  const exec_place gpu = exec_place::device(0);
  rt.set_budget(data_place::device(0), 16 * mib);
  const auto x = rt.create<word>(words_in(14));
  const auto y = rt.create<word>(words_in(8));
  write_codes(rt, gpu, x.write());
  rt.prefetch(x.read().at(data_place::host()));
  rt.wait();
  int to_refuse = 2;
  sim.driver->inject([&](std::string_view call) {
    const bool refuses = call == "create_pages" && to_refuse-- > 0;
    return refuses ? detail::result::out_of_memory : detail::result::success;
  });
  rt.task(gpu, x.read(box<1>(0, 8)), y.write(), [](stream, view<const word>, view<word>) {});
  EXPECT_NO_THROW(rt.wait());
  sim.driver->inject({});
  EXPECT_LT(to_refuse, 0);
  expect_codes(rt, x.read());
}

TEST(eviction_on_a_full_gpu, never_oversubscribes_managed_memory) {
  const simulation sim({.gpus = 1, .memory = 128 * mib});
  runtime rt = sim.start();
  const exec_place gpu = exec_place::device(0);
  rt.set_budget(data_place::device(0), 16 * mib);
  auto x = rt.create<word>(words_in(48));
  auto y = rt.create<word>(words_in(6));
  write_codes(rt, exec_place::host(), x.write().at(data_place::managed()));
  write_codes(rt, gpu, y.write());
  for (int sweep = 0; sweep < 2; ++sweep) {
    for_each_window(x, words_in(4), [&](const box<1>& cells) {
      add(rt, gpu, x.rw(cells).at(data_place::managed()), 1);
      add(rt, gpu, y.rw(), 1);
    });
  }
  expect_codes(rt, x.read(), 2);
  expect_codes(rt, y.read(), 24);
  rt.wait();
  EXPECT_GE(sim.driver->peak_bytes(0), 10 * mib) << "it is prefetched";
  EXPECT_LE(sim.driver->peak_bytes(0), 18 * mib);
  EXPECT_THAT([&] { add(rt, gpu, x.rw().at(data_place::managed()), 1); },
              throws<out_of_memory>("48 MiB", "dev0", "budget is 16 MiB"));
}

TEST(eviction_on_a_full_gpu, leaves_room_for_managed_memory_beside_another_library) {
  const simulation sim({.gpus = 1, .memory = 128 * mib});
  runtime rt = sim.start();
  const exec_place gpu = exec_place::device(0);
  auto x = rt.create<word>(words_in(48));
  write_codes(rt, exec_place::host(), x.write().at(data_place::managed()));
  const detail::topology same_gpu(sim.driver, {0});
  void* const taken = allocate_raw(same_gpu, detail::place_id::device(0), 100 * mib, {});
  for_each_window(x, words_in(4), [&](const box<1>& cells) {
    add(rt, gpu, x.rw(cells).at(data_place::managed()), 1);
  });
  rt.wait();
  EXPECT_GE(sim.driver->peak_bytes(0), 120 * mib) << "it is prefetched";
  EXPECT_LE(sim.driver->peak_bytes(0), 128 * mib);
  expect_codes(rt, x.read(), 1);

  touch(rt, gpu, x.read().at(data_place::managed()));
  EXPECT_THAT([&] { rt.wait(); }, throws<out_of_memory>("managed memory at dev0"));
  EXPECT_LE(sim.driver->peak_bytes(0), 128 * mib);
  deallocate_raw(same_gpu, detail::place_id::device(0), taken, {});
  touch(rt, gpu, x.read().at(data_place::managed()));
  EXPECT_NO_THROW(rt.wait());
}

}  // namespace
}  // namespace placid::testing
