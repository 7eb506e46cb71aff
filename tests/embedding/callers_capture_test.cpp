// Tasks that join a graph that the caller is capturing.
#include "support/caller.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

struct take_from_the_left {
  PLACID_FUNCTION void operator()(index_t i, view<const word> from, view<word> to) const {
    to(i) = from(i - 1);
  }
};

struct add_up {
  PLACID_FUNCTION void operator()(index_t i, view<const word> cells, word& sum) const {
    sum += cells(i);
  }
};

class callers_capture : public as_caller {
protected:
  detail::owned_graph& capture_tasks(const std::function<void()>& tasks) {
    return capture(own, [&] { rt.run_on(own, tasks); });
  }

  /// Moves every value two cells on, round the array.
  void rotate(const logical_data<word>& x, const logical_data<word>& spare) {
    const auto left = halo(1).periodic();
    rt.parallel_for(rt.all_devices(), x.bounds(), x.read(left), spare.write(piece),
                    take_from_the_left{});
    rt.parallel_for(rt.all_devices(), x.bounds(), spare.read(left), x.write(piece),
                    take_from_the_left{});
  }

  const exec_place first = exec_place::device(0);
};
INSTANTIATE_TEST_SUITE_P(on, callers_capture, machines_with_devices, name_machine);

TEST_P(callers_capture, runs_nothing_until_each_launch) {
  device_buffer<word> cells(100);
  fill(own, cells.data(), 100, 1);
  detail::owned_graph& graph = capture(own, [&] {
    for (const exec_place& where : {first, far()}) {
      rt.run_on(own, [&] {
        const auto x = rt.adopt(cells);
        add(rt, where, x.rw(), 10);
        x.detach();
      });
    }
  });
  EXPECT_EQ(rt.stats().tasks(), 2U);
  EXPECT_THAT(read(own, cells.data(), 100), ::testing::Each(1U));
  launch(graph, own, 3);
  EXPECT_THAT(read(own, cells.data(), 100), ::testing::Each(61U));
  fill(own, cells.data(), 100, 0);
  launch(graph, own);
  rt.release_captured(own);
  EXPECT_THAT(cells.copy_to_host(), ::testing::Each(20U));
}

TEST_P(callers_capture, brings_inputs_first_and_repeats_halos_and_reductions) {
  std::vector<word> start(64);
  start[3] = 7;
  const auto x = rt.adopt(start).named("x");
  const auto spare = rt.create<word>(64);
  const auto sum = rt.create<word>();
  detail::owned_graph& graph = capture_tasks([&] {
    rotate(x, spare);
    add(rt, far(), x.rw(box<1>(0, 1)), 0);
    rt.parallel_for(rt.all_devices(), x.bounds(), x.read(piece), sum.reduce(op::sum), add_up{});
  });
  EXPECT_THAT([&] { (void)rt.get(sum); },
              throws<usage_error>("captured graph", "release_captured()"));
  EXPECT_THAT([&] { x.detach(); }, throws<usage_error>("\"x\"", "captured graph"));
  // Other tasks must not be given the graph's temporaries.
  std::vector<logical_data<word>> others;
  for (int i = 0; i < 20; ++i)
    write_codes(rt, first, others.emplace_back(rt.create<word>(4)).write());
  launch(graph, own, 40);
  rt.release_captured(own);
  EXPECT_EQ(rt.get(sum), 7U);
  EXPECT_EQ(values_of(rt, x)[(3 + 80) % 64], 7U);
  for (const auto& each : others) expect_codes(rt, each.read());
}

TEST_P(callers_capture, reads_adopted_memory_afresh_and_leaves_it_current) {
  device_buffer<word> cells(64);
  fill(own, cells.data(), 64, 0);
  const auto x = rt.adopt(cells).after(own);
  const auto spare = rt.create<word>(64);
  detail::owned_graph& graph = capture(own, [&] {
    for (int i = 0; i < 2; ++i)
      rt.run_on(own, [&] { rotate(x, i == 0 ? spare : rt.create<word>(64)); });
  });
  fill(own, cells.data() + 30, 1, 9);
  launch(graph, own, 10);
  EXPECT_EQ(read(own, cells.data(), 64)[6], 9U);
  rt.release_captured(own);
}

TEST_P(callers_capture, shares_an_array_between_calls_only_in_one_copy) {
  const auto x = rt.create<word>(100).named("x");
  write_codes(rt, exec_place::host(), x.write());
  detail::owned_graph& graph = capture(own, [&] {
    rt.run_on(own, [&] { add(rt, first, x.rw(), 1); });
    rt.run_on(own, [&] { rt.run_on(own, [&] { add(rt, first, x.rw(), 10); }); });
    EXPECT_THAT([&] { rt.run_on(own, [&] { add(rt, far(), x.rw(), 100); }); },
                throws<usage_error>("\"x\"", "more than one copy"));
  });
  launch(graph, own, 2);
  rt.release_captured(own);
  expect_codes(rt, x.read(), 22);
}

TEST_P(callers_capture, refuses_host_tasks_waits_and_eviction_and_ends_cleanly) {
  rt.set_budget(data_place::device(0), 1 << 20);
  const auto x = rt.create<word>(words_in(1));
  const auto y = rt.create<word>(words_in(1));
  const auto expect_refusal = [&](const char* why, const std::function<void()>& tasks) {
    EXPECT_THAT([&] { capture_tasks(tasks); }, throws<usage_error>("capture", why));
  };
  expect_refusal("on the host", [&] { write_codes(rt, exec_place::host(), x.write()); });
  expect_refusal("wait()", [&] { rt.wait(); });
  expect_refusal("acquire()", [&] { (void)rt.acquire(x.write()); });
  expect_refusal("device_auto()", [&] { write_codes(rt, exec_place::device_auto(), x.write()); });
  expect_refusal("eviction", [&] {
    write_codes(rt, first, x.write());
    write_codes(rt, first, y.write());
  });
  EXPECT_THAT([&] { capture(own, [&] { rt.fence(own); }); },
              throws<usage_error>("fence()", "captured"));
  EXPECT_THAT([&] { touch(rt, first, x.read()); }, throws<usage_error>("never written"));
  write_codes(rt, first, y.write());
  expect_codes(rt, y.read());
}

TEST_P(callers_capture, throws_what_a_stream_body_threw) {
  const auto x = rt.create<word>(10);
  const auto tasks = [&] {
    rt.task(x.write(), [](stream order, view<word>) { (void)order.status(); });
  };
  EXPECT_THAT([&] { capture_tasks(tasks); }, throws<task_error>("status()", "captured"));
}

TEST_P(callers_capture, keeps_write_only_branches_parallel) {
  if (!gpu().info().simulated) GTEST_SKIP() << "embedding_test.cu reads a real graph's edges";
  std::vector<logical_data<word>> arrays;
  const gate both(2);
  detail::owned_graph& graph = capture_tasks([&] {
    for (word i = 0; i < 2; ++i) {
      const auto meet = [both, i](view<word> cells) {
        both.meet();
        cells(0) = i + 1;
      };
      rt.task(arrays.emplace_back(rt.create<word>(1)).write(),
              either{[](stream, view<word>) {}, meet});
    }
  });
  launch(graph, own);
  rt.release_captured(own);
  EXPECT_EQ(values_of(rt, arrays[0])[0] + values_of(rt, arrays[1])[0], 3U);
}

}  // namespace
}  // namespace placid::testing
