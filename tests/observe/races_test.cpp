// PLACID_CHECK finds iterations, threads and calls that race, and lets the others pass.
#include <placid/core.hpp>

#include "support/gate.hpp"
#include "support/machines.hpp"

namespace placid::testing {
namespace {

class races : public ::testing::TestWithParam<std::string> {
protected:
  using numbers = view<double>;

  races() {
    rt.fill(x.write(), 0.0);
    rt.parallel_for(ramp.bounds(), ramp.write(),
                    [](index_t i, numbers to) { to(i) = static_cast<double>(i * i); });
  }

  template <class... Parts>
  void expect_race(Parts... parts) {
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>(parts...));
  }

  runtime rt{machine::parse(GetParam()), {.observe = {.check = true}}};
  const exec_place_grid pair{rt.all_devices()[0], exec_place::device(rt.device_count() - 1)};
  logical_data<double> x = rt.create<double>(64).named("x");
  logical_data<double> ramp = rt.create<double>(64).named("ramp");
};
INSTANTIATE_TEST_SUITE_P(on, races, ::testing::Values("host", "sim:devices=2"), name_machine);

TEST_P(races, are_found_in_a_histogram_even_of_two) {
  const auto bins = rt.create<int>(8).named("bins");
  for (const int amount : {1, 2, 3}) {
    rt.fill(bins.write(), 0);
    rt.parallel_for(box<1>(0, 9), bins.rw(), [=](index_t i, view<int> to) { to(i % 8) += amount; });
    expect_race("iteration (0) and iteration (8) race", "cell (0) of \"bins\"");
  }
}

TEST_P(races, are_found_in_a_stencil_in_place_whichever_way_it_looks) {
  for (const index_t way : {-1, 1}) {
    rt.copy(ramp.read(), x.write());
    rt.parallel_for(x.bounds().shrunk(1), x.rw(), [=](index_t i, numbers v) { v(i) = v(i + way); });
    expect_race("iteration (1)", "iteration (2)", "of \"x\"");
  }
  const auto u = rt.create<double>(column_major, 6, 6).named("u");
  rt.fill(u.write(), 1.0);
  rt.parallel_for(pair, u.bounds().shrunk(1), u.read(faces(1)), u.write(piece),
                  [](index_t i, index_t j, view<const double, 2> a, view<double, 2> b) {
                    b(i, j) = a(i, j - 1) + a(i, j);
                  });
  expect_race(", 1) and iteration (", ", 2) race", "of \"u\"");
}

TEST_P(races, are_found_in_loops_that_reduce_or_are_dealt_in_turn) {
  const auto sum = rt.create<double>();
  rt.parallel_for(x.bounds(), x.rw(), sum.reduce(op::sum),
                  [](index_t i, numbers v, double& all) { all += v(i == 41 ? 40 : i) += 1; });
  expect_race("iteration (40) and iteration (41)");
  rt.parallel_for(cyclic{}, pair, ramp.bounds(), ramp.rw(),
                  [](index_t i, numbers v) { v(i == 33 ? 20 : i) += 1; });
  expect_race("iteration (20)", "iteration (33)", "cell (20) of \"ramp\"");
}

TEST_P(races, are_not_seen_in_red_black_sweeps_flags_or_atomics) {
  const auto flag = rt.create<int>();
  const auto truth = rt.create<bool>();
  const auto count = rt.create<int>();
  rt.fill(flag.write(), 0);
  rt.fill(truth.write(), false);
  rt.fill(count.write(), 0);
  const recording sweeps = rt.record([&] {
    for (const index_t colour : {0, 1}) {
      rt.parallel_for(pair, ramp.bounds().shrunk(1), ramp.rw(), [=](index_t i, numbers v) {
        if (i % 2 == colour) v(i) = (v(i - 1) + v(i + 1)) / 2;
      });
    }
    rt.parallel_for(x.bounds(), flag.rw(), truth.rw(), count.rw(),
                    [](index_t i, view<int, 0> set, view<bool, 0> found, view<int, 0> next) {
                      if (i % 3 == 0) set() = 1, found() = true;
                      next.fetch_add(1);
                    });
  });
  sweeps.replay(20);
  EXPECT_EQ(rt.get(flag), 1);
  EXPECT_TRUE(rt.get(truth));
  EXPECT_EQ(rt.get(count), 20 * 64);
}

TEST_P(races, are_found_between_different_stores_and_beside_fetch_add) {
  rt.parallel_for(box<1>(0, 2), x.rw(), [](index_t i, numbers v) { v(5) = i == 0 ? 1 : 2; });
  expect_race("iteration (0) and iteration (1)", "cell (5)");
  rt.parallel_for(box<1>(0, 2), ramp.rw(),
                  [](index_t i, numbers v) { i == 0 ? v.fetch_add(3, 1.0) : v(4) = v(3); });
  expect_race("adds to cell (3) of \"ramp\"");
}

TEST_P(races, go_by_the_fields_of_a_struct) {
  struct body {
    float position, speed;
  };
  const auto all = rt.create<body>(8).named("bodies");
  rt.fill(all.write(), {1, 0});
  rt.parallel_for(all.bounds(), all.rw(), [](index_t i, view<body> v) {
    for (index_t j = 0; j < 8; ++j) v(i).speed += v(j).position;
  });
  EXPECT_EQ(rt.acquire(all.read())(7).speed, 8);
  rt.parallel_for(all.bounds(), all.rw(), [](index_t /*i*/, view<body> v) { v(2).speed += 1; });
  expect_race("cell (2) of \"bodies\"");
}

TEST_P(races, are_found_between_the_parts_of_a_task) {
  const auto nothing = [](stream /*order*/, numbers /*cells*/) {};
  rt.task(pair, x.bounds(), x.rw(), either{nothing, [](numbers v) { v(0) += 1; }});
  expect_race("part 0", "part 1", "cell (0) of \"x\"");
  if (rt.device_count() == 0) return;
  rt.parallel_for(pair, ramp.bounds(), ramp.rw(),
                  [](index_t /*i*/, numbers v) { v.fetch_add(0, 1.0); });
  expect_race("fetch_add is atomic only at one place");
}

TEST(races_in_teams, are_found_unless_a_barrier_comes_between) {
  runtime rt(machine::simulated(), {.observe = {.check = true}});
  const auto x = rt.create<int>(3).named("x");
  const auto run = [&](bool syncs, bool all_store) {
    rt.team_for(x.bounds(), team_size(4), x.write(), shared<int>(4),
                [=](team t, index_t i, view<int> out, view<int> tile) {
                  tile(t.rank()) = t.rank();
                  if (syncs) t.sync();
                  const int next = tile((t.rank() + 1) % 4);
                  if (all_store || t.rank() == 0) out(i) = next;
                });
    rt.wait();
  };
  run(true, false);
  EXPECT_THAT([&] { run(false, false); },
              throws<task_error>("thread", "shared memory", "no barrier between"));
  EXPECT_THAT([&] { run(true, true); }, throws<task_error>("thread", "cell (0) of \"x\""));
}

TEST_P(races, are_found_between_a_bodys_call_and_the_programs_next) {
  const auto submit_from_a_body = [this](const gate& start, const gate& end) {
    rt.task(exec_place::host(), task_name("parent"), [=, this] {
      start.pass();
      rt.fill(x.write(), 1.0);
      end.open();
    });
  };
  const gate late;
  submit_from_a_body(late, gate());
  rt.fill(x.write(), 2.0);
  late.open();
  expect_race("\"parent\"", "conflict over \"x\"");

  const gate early;
  submit_from_a_body(gate(0), early);
  early.pass();
  rt.fill(ramp.write(), 2.0);
  EXPECT_THAT([&] { rt.fill(x.write(), 2.0); }, throws<usage_error>("\"parent\"", "\"x\""));
  rt.wait();

  const gate after_refusal;
  submit_from_a_body(after_refusal, gate());
  EXPECT_THROW(rt.fill(x.write(box<1>(0, 99)), 2.0), usage_error);
  after_refusal.open();
  rt.wait();
  rt.fill(x.write(), 3.0);
  EXPECT_EQ(rt.acquire(x.read())(0), 3);
}

}  // namespace
}  // namespace placid::testing
