// Replay that nobody asked for: when it starts, and that it changes no result.
#include <random>

#include "driver/host_copy.hpp"
#include "execute/graphs/repeat_detector.hpp"
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::repeat_detector;

/// How many of the last half of `count` patterns would be held.
template <class Pattern>
int held_of(repeat_detector& seen, int count, Pattern pattern) {
  int held = 0;
  for (int i = 0; i < count; ++i) held += seen.note(pattern(i)) && i >= count / 2 ? 1 : 0;
  return held;
}

TEST(finding_repetition, finds_each_period_and_cuts_batches_at_whole_ones) {
  for (const int period : {1, 2, 7, 100, 1024}) {
    repeat_detector seen;
    EXPECT_EQ(held_of(seen, 8000, [=](int i) { return 1 + i % period; }), 4000) << period;
    EXPECT_EQ(seen.batch_size() % period, 0U);
  }
}

TEST(finding_repetition, sees_past_a_run_within_the_period) {
  repeat_detector seen;
  EXPECT_EQ(held_of(seen, 4000, [](int i) { return i % 201 == 0 ? 1 : 2; }), 2000);
  EXPECT_EQ(seen.batch_size(), 201U);
}

TEST(finding_repetition, finds_none_in_noise) {
  repeat_detector seen;
  std::mt19937 random(1);
  EXPECT_EQ(held_of(seen, 100'000, [&](int) { return 1 + random() % 4; }), 0);
}

TEST(finding_repetition, gives_up_for_longer_when_graphs_are_never_used_again) {
  repeat_detector seen;
  int held = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    if (seen.note(1) && ++held % 64 == 0) seen.count_batch(64, true, false);
  }
  EXPECT_GT(held, 0);
  EXPECT_LT(held, 3000);
}

class graph_specs : public ::testing::Test {
protected:
  void append_copy(int to, int from, const std::vector<std::uint32_t>& after, int device = 0) {
    auto* first = reinterpret_cast<std::byte*>(cells.data());
    detail::graph_spec work;
    work.begin(detail::place_id::device(device), 0);
    work.add_strided(detail::copy_shape{first + to, first + from, 2});
    batch.append(work, after);
  }

  std::array<std::uint8_t, 12> cells{1, 2, 3, 4, 5, 6};
  detail::graph_spec batch;
};

TEST_F(graph_specs, join_the_copies_to_one_device_unless_one_follows_the_other) {
  append_copy(6, 0, {});
  append_copy(10, 4, {});
  ASSERT_EQ(batch.size(), 1U);
  std::ranges::for_each(batch.work_of(0).shapes, detail::copy_on_host);
  EXPECT_THAT(cells, ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 1, 2, 0, 0, 5, 6));
  append_copy(8, 6, {0});
  append_copy(2, 0, {}, 1);
  append_copy(2, 0, {1}, 2);
  append_copy(4, 0, {2}, 2);
  ASSERT_EQ(batch.size(), 4U);
  EXPECT_THAT(batch.predecessors_of(3), ::testing::UnorderedElementsAre(1, 2));
}

TEST_F(graph_specs, leave_out_the_edges_that_others_imply) {
  append_copy(0, 2, {});
  for (std::uint32_t node = 1; node < 200; ++node) {
    append_copy(0, 2, node < 2 ? std::vector{0U} : std::vector{(node - 1) / 2, node - 1});
    ASSERT_THAT(batch.predecessors_of(node), ::testing::ElementsAre(node - 1));
    ASSERT_TRUE(batch.work_of(node).continues_chain);
  }
  append_copy(0, 2, {150}, 1);
  append_copy(0, 2, {100, 199, 200});
  EXPECT_FALSE(batch.work_of(200).continues_chain);
  EXPECT_THAT(batch.predecessors_of(201), ::testing::UnorderedElementsAre(199, 200));
}

TEST_F(graph_specs, keep_the_urgency_of_each_node_as_part_of_their_shape) {
  detail::graph_spec other;
  for (const bool is_urgent : {false, true}) {
    detail::graph_spec work;
    work.begin(detail::place_id::device(0), 0, is_urgent);
    work.add_nothing();
    (is_urgent ? batch : other).append(work, {});
  }
  EXPECT_TRUE(batch.work_of(0).is_urgent);
  EXPECT_FALSE(other.work_of(0).is_urgent);
  EXPECT_NE(batch.shape(), other.shape());
}

using automatic_replay = on_machine;
INSTANTIATE_TEST_SUITE_P(on, automatic_replay, machines_with_devices, name_machine);

TEST_P(automatic_replay, uses_the_current_captures_of_a_loop_that_swaps_its_buffers) {
  auto x = rt.create<word>(100);
  auto y = rt.create<word>(100);
  write_codes(rt, far(), x.write());
  word added = 0;
  replay_log log;
  for (word step = 0; step < 600; ++step) {
    rt.copy(x.read(), y.write());
    add(rt, far(), y.rw(), step);
    added += step;
    std::swap(x, y);
    log.note_step(rt);
  }
  EXPECT_EQ(log.first_whole_step(), 2U);
  expect_codes(rt, x.read(), added);
}

TEST_P(automatic_replay, is_right_when_the_sequence_changes_or_the_host_looks_in_mid_step) {
  auto x = rt.create<word>(100);
  write_codes(rt, far(), x.write());
  int bodies = 0;
  replay_log log;
  for (word step = 1; step <= 1500; ++step) {
    add(rt, far(), x.rw(), 1);
    if (step % 211 == 0) {
      EXPECT_EQ(values_of(rt, x)[0], code_of(0) + 2 * step - 1);
    }
    if (step % 307 == 0) rt.wait();
    if (step % 100 == 0) rt.task(far(), x.rw(), [&bodies](stream, view<word>) { ++bodies; });
    add(rt, step % 401 == 0 ? exec_place::device(0) : far(), x.rw(), 1);
    log.note_step(rt);
  }
  expect_codes(rt, x.read(), 3000);
  rt.wait();
  EXPECT_EQ(bodies, 15);
  EXPECT_EQ(log.first_whole_step(), 2U);
}

struct open_gate {
  const gate* reached;

  void operator()(view<word> /*cells*/) const { reached->open(); }
};

TEST(automatic_replay_in_simulation, issues_held_work_when_nothing_more_comes) {
  runtime rt(machine::simulated());
  const auto x = rt.create<word>(1);
  int submitted = 0;
  const gate all_ran(150);
  replay_log log;
  for (; submitted < 150; ++submitted) {
    rt.single(x.write(), open_gate{&all_ran});
    log.note_step(rt);
  }
  EXPECT_EQ(log.first_whole_step(), 1U);
  EXPECT_NO_THROW(all_ran.pass());
  rt.wait();
}

std::size_t replayed_with(const runtime_options& options) {
  runtime rt(machine::simulated(), options);
  const auto x = rt.create<word>(1);
  for (int i = 0; i < 36; ++i) rt.fill(x.write().at(data_place::device(0)), i);
  EXPECT_EQ(values_of(rt, x)[0], 35U);
  return rt.stats().tasks_replayed();
}

TEST(automatic_replay_in_simulation, is_switched_off_by_an_option_or_the_environment) {
  const environment_variable unset("PLACID_REPLAY", "");
  EXPECT_EQ(replayed_with({}), 3U) << "it begins after 33 of a kind";
  EXPECT_EQ(replayed_with({.automatic_replay = false}), 0U);
  for (const char* off : {"off", " OFF\r", "\"0\""}) {
    const environment_variable given("PLACID_REPLAY", off);
    EXPECT_EQ(replayed_with({}), 0U);
  }
  const environment_variable misspelt("PLACID_REPLAY", "of");
  EXPECT_THAT([] { runtime{machine::host()}; }, throws<usage_error>("PLACID_REPLAY", "\"of\""));
}

}  // namespace
}  // namespace placid::testing
