// Each call to the driver fails in turn, in programs that between them use every feature.
#include <set>

#include "base/scope_exit.hpp"
#include "driver/scopes.hpp"
#include "execute/driver_faults.hpp"
#include "places/stream_internals.hpp"
#include "places/topology.hpp"
#include "support/algorithm_program.hpp"
#include "support/chain_program.hpp"
#include "support/machines.hpp"
#include "support/mesh_program.hpp"
#include "support/patch_program.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::result;
using ::testing::Each;
using ::testing::IsSupersetOf;

/// Uses every kind of memory and copy. Returns how many distinct errors its waits reported.
int run_through_failure(const simulation& sim, bool& reached_the_end) {
  std::vector<word> own(600, 1);
  std::set<std::string> errors;
  bool got_all = true;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const error&) {
      got_all = false;
    }
  };
  runtime rt =
      sim.start({}, {.on_unreported = [&](const error& last) { errors.insert(last.what()); }});
  logical_data<word, 2> x;
  try {
    x = rt.adopt(own.data(), 3, 200);
  } catch (const error&) {
    return 1;
  }
  auto large = rt.create<word>(1 << 20);
  const box<1> window(1000, 141'000);
  add(rt, exec_place::device(0), x.rw(), 1);
  add(rt, exec_place::device(1), x.rw(box<2>({0, 0}, {3, 5})), 0);
  add(rt, exec_place::device(1), x.rw(box<2>({0, 0}, {3, 100})).at(data_place::managed()), 0);
  rt.task(x.rw(), scratch<word>(9), [](stream s, view<word, 2>, view<word>) { (void)s.status(); });
  rt.fill(large.write(window).at(data_place::device(0)), 5);
  add(rt, exec_place::device(1), large.rw(window), 1);
  attempt([&] { EXPECT_EQ(rt.acquire(large.read(window))(140'999), 6U); });
  attempt([&] {
    x.detach();
    EXPECT_THAT(own, Each(2U));
  });
  for (int i = 0; i < 3; ++i) {
    try {
      rt.wait();
    } catch (const error& problem) {
      errors.insert(problem.what());
    }
  }
  rt = runtime(machine::host());
  reached_the_end = got_all;
  return errors.empty() && !got_all ? 1 : static_cast<int>(errors.size());
}

/// Fails the first call of this name, then the second, and so on. Returns how many there were.
int fail_each_in_turn(std::string_view name, result code, bool peers) {
  // How often events are polled depends on timing, so only the first few polls take a turn.
  const int most = name == "query" ? 10 : 1000;
  int victim = 0;
  for (; victim < most && !::testing::Test::HasFailure(); ++victim) {
    const simulation sim({.gpus = 2, .memory = 8 << 20, .peers = peers});
    bool has_failed = false;
    sim.driver->inject([&, seen = 0](std::string_view call) mutable {
      if (call != name || seen++ != victim) return result::success;
      has_failed = true;
      return code;
    });
    bool reached_the_end = false;
    const int errors = run_through_failure(sim, reached_the_end);
    sim.driver->inject({});
    // A refused allocation is tried again, and the runtime's last calls have nobody to tell.
    const bool may_pass = !has_failed || code == result::out_of_memory || name == "synchronize";
    EXPECT_TRUE(errors == 1 || (errors == 0 && may_pass && reached_the_end))
        << errors << " errors after failing " << name << " number " << victim;
    if (!has_failed) break;
  }
  return victim;
}

TEST(driver_failures, each_in_turn_gives_one_error_and_leaks_nothing) {
  for (const result code : {result::unknown, result::out_of_memory, result::illegal_address}) {
    for (const std::string_view name :
         {"retain_context", "reserve", "create_pages", "map", "grant", "allocate", "inspect",
          "create_stream", "create_event", "record", "wait", "query", "synchronize", "copy",
          "copy_rows", "copy_strided", "fill", "launch"}) {
      const int failed = fail_each_in_turn(name, code, true) + fail_each_in_turn(name, code, false);
      // No stream waits for work that the host happens to have seen finish.
      EXPECT_TRUE(failed > 0 || name == "wait") << name << " was never called";
    }
  }
}

/// Its seed gives it a driver that no other test has.
machine machine_that_fails(const std::string& more = "") {
  machine made = machine::parse("sim:devices=2,memory=64M,seed=404" + more);
  made.node.replays_as_gpus = true;
  return made;
}

/// The program checks each value that it gets. It may end with an error that names the driver's.
/// Fails `most` calls of each kind, from the runtime's start to its end, and returns those kinds.
std::set<std::string_view> fail_calls_of(const std::function<void(runtime&)>& program, int most,
                                         runtime_options options = {},
                                         const std::string& more_of_machine = "") {
  const machine where = machine_that_fails(more_of_machine);
  driver_call_counts counts{};
  const auto run = [&](const driver_fault& fault) {
    const failing_driver driver(where, fault);
    const auto check = [&](const error& problem) {
      EXPECT_TRUE(driver.has_failed()) << problem.what();
      EXPECT_THAT(problem.what(), ::testing::HasSubstr(detail::name_of(fault.code)));
    };
    try {
      options.on_unreported = check;
      runtime rt(where, options);
      ignore_pauses(rt);
      program(rt);
      rt.wait();
    } catch (const error& problem) {
      check(problem);
    }
    if (fault.call.empty()) counts = driver.counts();
    return driver.has_failed();
  };
  run({});
  return fail_counted_calls(counts, most, run);
}

TEST(driver_failures, each_in_turn_is_survived_by_recordings_and_loops_on_a_flag) {
  const auto program = [](runtime& rt) {
    const auto x = rt.create<word>(100);
    const auto left = rt.create<word>();
    const auto inner = rt.create<word>();
    write_codes(rt, exec_place::device(0), x.write());
    const auto across = [&] {
      for (int device = 0; device < 2; ++device) add(rt, exec_place::device(device), x.rw(), 1);
      rt.task(x.read(), [](stream, view<const word>) {});
    };
    rt.record(across).replay(5);
    // These have one shape, so the first graph is updated for the second.
    for (const word amount : {10, 20})
      rt.record([&] {
          for (int i = 0; i < 2; ++i) add(rt, exec_place::device(0), x.rw(), amount);
        }).replay(3);
    rt.fill(left.write(), 3);
    const auto round = [&] {
      rt.fill(inner.write().at(data_place::device(0)), 2);
      rt.repeat_while(inner, [&] {
        add(rt, exec_place::device(0), x.rw(), 1);
        count_down(rt, inner);
      });
      count_down(rt, left);
    };
    EXPECT_EQ(rt.repeat_while(left, round), 3);
    rt.fill(left.write(), 6);
    EXPECT_EQ(rt.repeat_while(left, [&] { count_down(rt, left); }), 6);
    EXPECT_EQ(values_of(rt, x)[3], code_of(3) + 196);
  };
  EXPECT_THAT(fail_calls_of(program, 30),
              IsSupersetOf({"create_graph", "update_node", "add_node", "add_loop", "instantiate",
                            "launch_graph"}));
}

void take_steps_with_halos(runtime& rt, word steps) {
  const auto x = rt.create<word>(8, 8);
  write_codes(rt, blocked{}, rt.all_devices(), x.bounds(), x.overwrite(piece));
  for (word step = 1; step <= steps; ++step) {
    add(rt, blocked{}, rt.all_devices(), x.bounds(), x.rw(piece), step);
    read_halos(rt, rt.all_devices(), x);
  }
  const auto cells = rt.acquire(x.read());
  for (index_t row = 0; row < 8; ++row)
    EXPECT_EQ(cells(row, 7), code_of(row, 7) + steps * (steps + 1) / 2);
}

TEST(driver_failures, each_in_turn_is_survived_by_cached_steps) {
  std::size_t cached = 0;
  const auto program = [&](runtime& rt) {
    take_steps_with_halos(rt, 60);
    cached += cached_runs(rt);
  };
  // A short backlog makes short steps.
  EXPECT_THAT(fail_calls_of(program, 9, {.backlog = 64}),
              IsSupersetOf({"instantiate", "launch_graph"}));
  EXPECT_GT(cached, 0U);
}

TEST(driver_failures, each_in_turn_is_survived_by_trials_and_traces) {
  EXPECT_THAT(
      fail_calls_of([](runtime& rt) { take_steps_with_halos(rt, 4); }, 6,
                    {.observe = {.trace = "/dev/null", .profile = true}}, ",node=2,links=pcie"),
      IsSupersetOf({"copy_and_wait", "create_timer", "elapsed"}));
}

TEST(driver_failures, each_in_turn_is_survived_by_green_contexts_and_managed_memory) {
  const auto program = [](runtime& rt) {
    const exec_place green = exec_place::green_ctx(rt.split_device(1, 60).at(0));
    const auto x = rt.create<word>(words_in(1));
    write_codes(rt, green, x.write());
    for (const exec_place& where : {exec_place::device(0), green})
      add(rt, where, x.rw().at(data_place::managed()), 1);
    EXPECT_EQ(rt.acquire(x.read())(999), code_of(999) + 2);
  };
  EXPECT_THAT(fail_calls_of(program, 6),
              IsSupersetOf({"split_multiprocessors", "create_green", "create_green_stream",
                            "free_memory", "prefetch"}));
}

TEST(driver_failures, each_in_turn_is_survived_by_a_callers_stream_and_capture) {
  const auto program = [](runtime& rt) {
    detail::driver& gpu = *detail::topology(machine_that_fails()).gpu_driver();
    const detail::retained_context kept(gpu, 0);
    const detail::context_scope current(gpu, 0);
    detail::stream_handle handle = nullptr;
    gpu.check(gpu.create_stream(false, &handle), "create a stream");
    const detail::scope_exit destroy([&] { (void)gpu.destroy_stream(handle); });
    const stream own(handle);
    const auto x = rt.create<word>(100);
    const auto across = [&] {
      for (int device = 0; device < 2; ++device) add(rt, exec_place::device(device), x.rw(), 1);
    };
    write_codes(rt, exec_place::device(0), x.write());
    rt.run_on(own, across);
    std::optional<detail::owned_graph> graph;
    gpu.check(gpu.graphs().begin_capture(handle), "begin a capture");
    {
      const detail::scope_exit end([&] {
        detail::graph_handle made{};
        // It may fail only if run_on() throws.
        if (gpu.graphs().end_capture(handle, &made) == result::success) graph.emplace(gpu, made);
      });
      rt.run_on(own, across);
    }
    // release_captured() need not have waited if it throws.
    const detail::scope_exit finish([&] { (void)gpu.synchronize(handle); });
    graph.value().launch(handle);
    rt.release_captured(own);
    EXPECT_EQ(values_of(rt, x)[3], code_of(3) + 4);
  };
  EXPECT_THAT(fail_calls_of(program, 12),
              IsSupersetOf({"look_up_stream", "begin_capture", "wait"}));
}

TEST(driver_failures, each_in_turn_is_survived_by_scans_and_redistribution) {
  const auto program = [](runtime& rt) {
    expect_repeatable_scans(rt, rt.all_devices(), 50);
    (void)bytes_to_redistribute(rt, 400, [] { return std::size_t{0}; });
  };
  EXPECT_THAT(fail_calls_of(program, 6), IsSupersetOf({"launch", "copy"}));
}

// The seeds of these give short programs.

TEST(driver_failures, each_in_turn_is_survived_by_meshes) {
  const auto program = [](runtime& rt) { run_mesh_program(rt, 5, false); };
  EXPECT_THAT(fail_calls_of(program, 6), IsSupersetOf({"launch", "copy", "fill"}));
}

TEST(driver_failures, each_in_turn_is_survived_by_patches) {
  const auto program = [](runtime& rt) { run_patch_program(rt, 4); };
  EXPECT_THAT(fail_calls_of(program, 6), IsSupersetOf({"launch", "copy_strided"}));
}

TEST(driver_failures, each_in_turn_is_survived_by_chains) {
  bool has_chained = false;
  const auto program = [&](runtime& rt) {
    limit_for_chain_program(rt, 8, 2);
    run_chain_program(rt, 8);
    has_chained |= !chains_of(rt).empty();
  };
  EXPECT_THAT(fail_calls_of(program, 3, {.observe = {.profile = true}}),
              IsSupersetOf({"launch", "copy"}));
  EXPECT_TRUE(has_chained);
}

}  // namespace
}  // namespace placid::testing
