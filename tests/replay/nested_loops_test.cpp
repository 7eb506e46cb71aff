// Loops on a flag inside one another, and side by side.
#include <thread>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

struct remainder_of {
  word divisor;

  PLACID_FUNCTION void operator()(view<const word, 0> from, view<word, 0> to) const {
    to() = from() % divisor;
  }
};

struct mix_neighbours {
  PLACID_FUNCTION void operator()(index_t i, view<const word> from, view<const word, 0> salt,
                                  view<word> to, word& sum) const {
    sum += to(i) = 3 * from(i - 1) + from(i + 1) + salt();
  }
};

/// Its inner loop has halos, a reduction, a fill and a copy, and often no round at all.
struct nested_solver {
  nested_solver(runtime& owner, exec_place over) : rt(owner), grid(std::move(over)) {
    write_codes(rt, exec_place::host(), u.write());
    rt.fill(total.write(), 1);
  }

  void mix(const logical_data<word>& from, const logical_data<word>& to,
           const logical_data<word, 0>& salt, const logical_data<word, 0>& sum) const {
    rt.parallel_for(grid, from.bounds(), from.read(halo(1).periodic()), salt.read(),
                    to.overwrite(piece), sum.reduce(op::sum), mix_neighbours{});
  }

  /// `loop` stands for repeat_while.
  template <class Loop>
  index_t run(word rounds, Loop loop) {
    rt.fill(outer.write(), rounds);
    return loop(outer, [&] {
      rt.single(outer.read(), inner.write(), remainder_of{4});
      rt.fill(v.write(), 5);
      loop(inner, [&] {
        mix(u, w, total, partial);
        mix(v, u, partial, total);
        rt.copy(w.read(), v.write());
        count_down(rt, inner);
      });
      mix(v, w, total, partial);
      mix(w, u, partial, total);
      count_down(rt, outer);
    });
  }
  index_t run_by_repeat_while(word rounds) {
    return run(rounds,
               [this](const auto& flag, auto round) { return rt.repeat_while(flag, round); });
  }
  index_t run_by_get(word rounds) {
    return run(rounds, [this](const auto& flag, auto round) {
      index_t count = 0;
      for (; rt.get(flag) != 0; ++count) round();
      return count;
    });
  }

  runtime& rt;
  exec_place grid;
  logical_data<word> u = rt.create<word>(90);
  logical_data<word> v = rt.create<word>(90);
  logical_data<word> w = rt.create<word>(90);
  logical_data<word, 0> outer = rt.create<word>();
  logical_data<word, 0> inner = rt.create<word>();
  logical_data<word, 0> partial = rt.create<word>();
  logical_data<word, 0> total = rt.create<word>();
};

class nested_loops : public on_machine {};
INSTANTIATE_TEST_SUITE_P(on, nested_loops, all_machines, name_machine);

TEST_P(nested_loops, match_loops_that_the_host_tests) {
  const exec_place first = rt.all_devices()[0];
  for (const exec_place& grid :
       {first, exec_place(exec_place_grid{first, first, first}), exec_place(rt.all_devices())}) {
    nested_solver solver(rt, grid);
    nested_solver plain(rt, grid);
    for (const word rounds : {4, 0, 1, 30}) {
      const std::size_t before = rt.stats().tasks();
      EXPECT_EQ(solver.run_by_repeat_while(rounds), rounds);
      const std::size_t between = rt.stats().tasks();
      plain.run_by_get(rounds);
      EXPECT_EQ(between - before, rt.stats().tasks() - between);
      EXPECT_EQ(values_of(rt, solver.u), values_of(rt, plain.u));
      EXPECT_EQ(rt.get(solver.total), rt.get(plain.total));
    }
  }
}

TEST_P(nested_loops, match_them_side_by_side_and_in_turn) {
  const exec_place first = rt.all_devices()[0];
  std::vector<nested_solver> solvers;
  solvers.reserve(4);
  for (int i = 0; i < 4; ++i) solvers.emplace_back(rt, first);
  nested_solver plain(rt, first);
  const recording all = rt.record([&] {
    for (nested_solver& each : solvers) each.run_by_repeat_while(6);
  });
  const auto always = rt.create<word>();
  rt.fill(always.write(), 1);
  all.replay(3);
  rt.repeat_while(always, 2, [&] { all.replay(); });
  for (int i = 0; i < 5; ++i) plain.run_by_get(6);
  for (const nested_solver& each : solvers)
    EXPECT_EQ(values_of(rt, each.u), values_of(rt, plain.u));
}

TEST_P(nested_loops, do_not_ask_the_host) {
  if (devices() == 0 || GetParam().find("driver") != std::string::npos) GTEST_SKIP();
  const bool shares_a_gpu = GetParam() == "cuda:devices=4";
  nested_solver solver(rt, shares_a_gpu ? rt.all_devices() : rt.all_devices()[0]);
  const auto bytes_to_host = [&](word rounds) {
    const auto so_far = [&] {
      return rt.stats().bytes_copied(data_place::device(0), data_place::host());
    };
    const std::size_t before = so_far();
    solver.run_by_repeat_while(rounds);
    return so_far() - before;
  };
  bytes_to_host(2);
  EXPECT_EQ(bytes_to_host(200), bytes_to_host(2));
}

TEST_P(nested_loops, keep_their_limits_at_any_depth_and_round_replays) {
  const auto always = rt.create<word>();
  const auto left = rt.create<word>();
  rt.fill(always.write(), 1);
  rt.fill(left.write(), 10'000);
  const recording one = rt.record([&] { count_down(rt, left); });
  const auto middle = [&] { rt.repeat_while(always, 5, [&] { one.replay(7); }); };
  EXPECT_EQ(rt.repeat_while(always, 2, [&] { rt.repeat_while(always, 3, middle); }), 2);
  EXPECT_EQ(rt.get(left), 10'000U - 2 * 3 * 5 * 7);
}

TEST_P(nested_loops, leave_unwritten_what_a_loop_without_rounds_would_write) {
  const auto never = rt.create<word>();
  const auto left = rt.create<word>();
  const auto x = rt.create<word>(10).named("x");
  const auto y = rt.create<word>(10);
  rt.fill(never.write(), 0);
  rt.fill(left.write(), 1);
  rt.record([&] {
      rt.repeat_while(never, [&] { write_codes(rt, rt.all_devices()[0], x.write()); });
      rt.repeat_while(left, 1, [&] { write_codes(rt, rt.all_devices()[0], y.write()); });
    }).replay();
  expect_codes(rt, y.read());
  EXPECT_THAT([&] { (void)rt.acquire(x.read()); }, throws<usage_error>("\"x\"", "never written"));
}

TEST_P(nested_loops, refuse_to_read_what_a_loop_without_rounds_would_write) {
  const auto inner = rt.create<word>();
  const auto outer = rt.create<word>();
  const auto unset = rt.create<word>().named("unset");
  rt.fill(inner.write(), 0);
  rt.fill(outer.write(), 7);
  const auto round = [&] {
    rt.repeat_while(inner, [&] { rt.single(inner.read(), unset.write(), remainder_of{2}); });
    rt.single(unset.read(), outer.write(), remainder_of{2});
  };
  EXPECT_THAT([&] { rt.repeat_while(outer, 3, round); },
              throws<usage_error>("unset", "never written"));
  EXPECT_EQ(rt.get(outer), 7U);
}

TEST_P(nested_loops, wait_for_uploads_of_adopted_memory) {
  for (int i = 0; i < 20; ++i) {
    std::vector<word> values(90, 1);
    nested_solver solver(rt, rt.all_devices()[0]);
    nested_solver plain(rt, rt.all_devices()[0]);
    solver.u = rt.adopt(values);
    rt.fill(plain.u.write(), 1);
    solver.run_by_repeat_while(2);
    plain.run_by_get(2);
    EXPECT_EQ(values_of(rt, solver.u), values_of(rt, plain.u));
  }
}

TEST_P(nested_loops, leave_spoiled_what_a_loop_without_rounds_would_write) {
  const auto never = rt.create<word>();
  const auto x = rt.create<word>(10);
  rt.fill(never.write(), 0);
  const recording nest = rt.record([&] {
    rt.repeat_while(never, [&] { write_codes(rt, rt.all_devices()[0], x.overwrite()); });
  });
  rt.task(exec_place::host(), x.write(), [](view<word> /*cells*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    throw std::runtime_error("planned");
  });
  nest.replay();
  EXPECT_THAT([&] { (void)rt.acquire(x.read()); }, throws<task_error>("planned"));
  EXPECT_THROW(rt.wait(), task_error);
}

TEST(nested_loops_on_a_device, run_side_by_side_if_they_share_no_data) {
  const simulation sim({.gpus = 1});
  runtime rt = sim.start();
  nested_solver first(rt, exec_place::device(0));
  nested_solver second(rt, exec_place::device(0));
  const recording both = rt.record([&] {
    first.run_by_repeat_while(9);
    second.run_by_repeat_while(6);
  });
  both.replay();
  EXPECT_EQ(sim.driver->calls_to("launch_graph"), 1U);
  EXPECT_EQ(sim.driver->loops_side_by_side(), 1U);
  rt.record([&] {
      first.run_by_repeat_while(9);
      first.run_by_repeat_while(6);
    }).replay();
  EXPECT_EQ(sim.driver->loops_side_by_side(), 1U);
  // Inside another loop, they could hang a GPU.
  const auto always = rt.create<word>();
  rt.fill(always.write(), 1);
  EXPECT_EQ(rt.repeat_while(always, 2, [&] { both.replay(); }), 2);
  EXPECT_EQ(sim.driver->calls_to("launch_graph"), 3U);
  EXPECT_EQ(sim.driver->loops_side_by_side(), 1U);
}

TEST(nested_loops_on_a_device, are_left_to_the_host_if_the_driver_refuses_them) {
  runtime reference(machine::host());
  nested_solver plain(reference, exec_place::host());
  plain.run_by_get(7);
  for (const char* call : {"create_graph", "add_loop", "add_node", "instantiate", "launch_graph"}) {
    const simulation sim({.gpus = 1});
    runtime rt = sim.start();
    nested_solver solver(rt, exec_place::device(0));
    sim.driver->inject([call](std::string_view made) {
      return made == call ? detail::result::out_of_memory : detail::result::success;
    });
    EXPECT_EQ(solver.run_by_repeat_while(7), 7) << call;
    EXPECT_EQ(values_of(rt, solver.u), values_of(reference, plain.u)) << call;
  }
}

struct fail_at_three {
  PLACID_FUNCTION void operator()(view<word, 0> left) const {
#ifndef __CUDA_ARCH__
    if (--left() == 3) throw std::runtime_error("planned");
#endif
  }
};

TEST(nested_loops_on_a_device, spoil_all_that_they_write_if_a_kernel_fails) {
  runtime rt(machine::simulated());
  const auto always = rt.create<word>();
  const auto left = rt.create<word>();
  const auto apart = rt.create<word>();
  for (const auto& each : {always, left, apart}) rt.fill(each.write(), 20);
  const auto round = [&] {
    count_down(rt, apart);
    rt.repeat_while(always, 2, [&] { rt.single(left.rw(), fail_at_three{}); });
  };
  EXPECT_THAT([&] { rt.repeat_while(always, 15, round); }, throws<task_error>("planned"));
  EXPECT_THROW(rt.get(apart), task_error);
  EXPECT_EQ(rt.get(always), 20U);
  EXPECT_THROW(rt.wait(), task_error);
  rt.wait();
}

}  // namespace
}  // namespace placid::testing
