// What a real node with several GPUs may lack or get wrong, as the simulator plays it.
#include "memory/page_range.hpp"
#include "places/host_memory.hpp"
#include "places/stream_internals.hpp"
#include "support/files.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::place_id;
using detail::topology;
using ::testing::AllOf;
using ::testing::HasSubstr;

/// A runtime, and the simulated driver under it.
struct node {
  explicit node(const std::string& options)
      : rt(machine::parse("sim:" + options)), places(machine::parse("sim:" + options)) {}

  /// Returns how many bytes went straight from the one device to the other.
  std::size_t send(int from, int to) {
    const auto bytes = [&] {
      return rt.stats().bytes_copied(data_place::device(from), data_place::device(to));
    };
    const std::size_t before = bytes();
    const auto x = rt.create<word>(100);
    write_codes(rt, exec_place::device(from), x.write());
    add(rt, exec_place::device(to), x.rw(), 1);
    expect_codes(rt, x.read(), 1);
    rt.wait();
    return bytes() - before;
  }

  runtime rt;
  topology places;
  detail::simulated_driver& driver = static_cast<detail::simulated_driver&>(*places.gpu_driver());
};

TEST(links, that_are_missing_are_bypassed_through_the_host) {
  node ring("devices=4,unlinked=2-0+1-3");
  EXPECT_EQ(ring.send(0, 1), 800U);
  EXPECT_EQ(ring.send(0, 2), 0U);
  EXPECT_EQ(ring.send(3, 1), 0U);
  EXPECT_THAT([] { node("devices=2,unlinked=0-2"); }, throws<usage_error>("no GPU 2"));
  EXPECT_THAT([] { node("devices=2,unlinked=1-1"); }, throws<usage_error>("to itself"));
}

TEST(links, can_be_taken_from_logical_devices) {
  EXPECT_EQ(node("node=1,devices=2").send(0, 1), 800U);
  EXPECT_EQ(node("node=1,devices=2,peers=none").send(0, 1), 0U);
}

TEST(links, over_pcie_are_tried_and_one_that_corrupts_is_not_used) {
  node broken("devices=3,links=pcie,corrupts=2-1");
  EXPECT_THAT(broken.rt.describe(),
              AllOf(HasSubstr("GPUs 1 and 2 is not used"), HasSubstr("wrong bytes")));
  EXPECT_EQ(broken.send(1, 2), 0U);
  EXPECT_EQ(broken.send(0, 2), 800U);
}

TEST(trials, that_passed_are_not_repeated_by_a_later_runtime) {
  node first("devices=3,links=pcie");
  const std::size_t pages = first.driver.calls_to("create_pages");
  EXPECT_EQ(pages, 7U);  // two for each link, and the host's
  const node second("devices=3,links=pcie");
  ASSERT_EQ(&second.driver, &first.driver);
  EXPECT_EQ(second.driver.calls_to("create_pages"), pages);
}

TEST(trials, that_failed_fail_for_a_later_runtime_too) {
  const node first("devices=2,links=pcie,corrupts=0-1");
  EXPECT_EQ(node("devices=2,links=pcie,corrupts=0-1").send(0, 1), 0U);
}

TEST(links, over_pcie_join_a_gpu_to_at_most_eight_others) {
  node wide("devices=12,memory=8M,links=pcie");
  EXPECT_THAT(wide.rt.describe(),
              AllOf(HasSubstr("at most 8 peers"), ::testing::Not(HasSubstr("trial"))));
  for (int gpu = 0; gpu < 12; ++gpu) {
    EXPECT_EQ(wide.send(gpu, (gpu + 1) % 12), 800U) << gpu;
  }
  EXPECT_EQ(wide.send(5, 11), 0U);
}

TEST(host_pages, that_fail_or_are_missing_give_way_to_plain_pinned_memory) {
  for (const auto& [option, reason] :
       {std::pair("pinning=fails", "failed their trial"), {"driver=12.4", "has no host pages"}}) {
    node lacking(std::string("devices=2,memory=2M,") + option);
    runtime& rt = lacking.rt;
    EXPECT_THAT(rt.describe(), HasSubstr(reason));
    const auto x = rt.create<word>(words_in(1) / 2);
    write_codes(rt, exec_place::host(), x.write());
    add(rt, exec_place::device(1), x.rw().at(data_place::host()), 1);
    const exec_place_grid with_host(
        {exec_place::host(), exec_place::device(1), exec_place::device(0)});
    add(rt, exec_place::device(0), x.rw().at(data_place::composite(blocked{}, with_host)), 1);
    expect_codes(rt, x.read(), 2);
    rt.wait();
  }
}

TEST(plain_allocations, do_not_pile_up_in_the_pool) {
  for (const data_place& place : {data_place::host(), data_place::managed()}) {
    node lacking("host_pages=off");
    for (std::size_t mebibytes = 2; mebibytes <= 40; mebibytes += 2) {
      lacking.rt.fill(lacking.rt.create<word>(words_in(mebibytes)).write().at(place), word{1});
      lacking.rt.wait();
    }
    EXPECT_LE(lacking.rt.stats().bytes_held(place), std::size_t{3} * 40 << 20U)
        << place.to_string();
  }
}

TEST(host_pages, are_on_the_numa_node_of_the_first_device) {
  node second_socket("node=4,gpus=3");
  const auto x = second_socket.rt.create<word>(100);
  write_codes(second_socket.rt, exec_place::host(), x.write());
  EXPECT_EQ(second_socket.driver.bytes_pinned_on(0), 0U);
  EXPECT_GT(second_socket.driver.bytes_pinned_on(1), 0U);
}

TEST(host_pages, that_only_one_gpu_was_granted_are_staged_for_the_others) {
  node both("node=2");
  const topology first(machine::parse("sim:node=2,gpus=0"));
  detail::page_range pages(first, place_id::host(), 800);
  pages.back_all();
  const auto x = both.rt.adopt(reinterpret_cast<word*>(pages.base()), 100);
  write_codes(both.rt, exec_place::device(1), x.write());
  expect_codes(both.rt, x.read());
  both.rt.wait();
}

TEST(pinned_memory, is_shared_out_among_the_ranks_of_a_node) {
  machine wanted = machine::simulated();
  wanted.ranks_on_node = static_cast<int>(detail::resident_limit() >> 24U);  // 8 MiB for each
  runtime rt(wanted);
  for (const std::size_t mebibytes : {4, 16}) {
    const auto x = rt.create<word>(words_in(mebibytes));
    rt.fill(x.write().at(data_place::host()), word{1});
    const std::size_t pinned = rt.stats().bytes_pinned();
    EXPECT_EQ(pinned >= mebibytes << 20U, mebibytes == 4) << pinned;
  }
}

TEST(pinned_memory, keeps_within_the_least_limit_of_the_control_groups) {
  const temporary_folder root;
  const auto write = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_GT(detail::resident_limit(root / ""), 5000U);
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  EXPECT_EQ(detail::resident_limit(root / ""), 5000U);
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/old\n");
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(detail::resident_limit(root / ""), 3000U);
}

TEST(managed_memory, that_is_not_concurrent_stays_at_the_host_and_cannot_be_adopted) {
  node jetson("managed=exclusive");
  runtime& rt = jetson.rt;
  EXPECT_THAT(rt.describe(), HasSubstr("managed memory stays at the host"));
  const auto x = rt.create<word>(100);
  const auto y = rt.create<word>(100);
  write_codes(rt, exec_place::device(0), x.write().at(data_place::managed()));
  slow_increment(rt, exec_place::device(0), x.read().at(data_place::managed()), y.write());
  expect_codes(rt, x.read().at(data_place::managed()));
  expect_codes(rt, y.read(), 1);
  rt.wait();
  EXPECT_EQ(jetson.places
                .inspect(reinterpret_cast<const std::byte*>(
                             rt.acquire(x.read().at(data_place::managed())).data()),
                         1)
                .kind,
            detail::memory_kind::pinned);

  const detail::context_scope scope(jetson.driver, 0);
  std::byte* own = nullptr;
  ASSERT_EQ(jetson.driver.allocate(detail::memory_kind::managed, 64, nullptr, &own),
            detail::result::success);
  EXPECT_THAT([&] { (void)rt.adopt(own, 64); },
              throws<usage_error>("managed", "while any kernel runs"));
  EXPECT_EQ(jetson.driver.deallocate(detail::memory_kind::managed, own, nullptr),
            detail::result::success);
}

TEST(buffers_and_streams, are_numbered_as_the_devices_of_the_live_runtime) {
  const environment_variable setting("PLACID_MACHINE", "sim:node=4");
  const auto gpu_of_device = [](int ordinal) {
    const device_buffer<word> cells(1, data_place::device(ordinal));
    return detail::facts_about(cells.data()).gpu;
  };
  std::optional<device_buffer<word>> lasting;
  {
    node share("node=4,gpus=3");
    lasting.emplace(1, data_place::device(0));
    device_buffer<word> cells(100, data_place::device(0));
    const owned_stream order;
    const auto x = share.rt.adopt(cells);
    write_codes(share.rt, exec_place::device(0), x.write());
    EXPECT_EQ(share.rt.acquire(x.read(), order).data(), cells.data());
    EXPECT_EQ(gpu_of_device(0), 3);
    EXPECT_EQ(gpu_of_device(1), 0);
    const node another("node=4,gpus=2");
    EXPECT_EQ(gpu_of_device(0), 0) << "the runtimes disagree";
  }
  EXPECT_EQ(gpu_of_device(0), 0);
  lasting->resize(1000);
  EXPECT_EQ(detail::facts_about(lasting->data()).gpu, 3);
}

TEST(recordings, can_be_captured_and_repeated_as_on_a_gpu) {
  node faithful("recordings=captured");
  runtime& rt = faithful.rt;
  const auto x = rt.create<word>(100);
  write_codes(rt, exec_place::device(0), x.write());
  int calls = 0;
  const auto add_to_first = [&](stream order, view<word> cells) {
    ++calls;
    const auto increment = [](void* cell) { return ++*static_cast<word*>(cell) != 0; };
    EXPECT_EQ(faithful.driver.launch(detail::stream_internals::handle(order),
                                     {.host_form = increment, .context = cells.data()}),
              detail::result::success);
  };
  rt.record([&] {
      add(rt, exec_place::device(0), x.rw(), 1);
      rt.task(x.rw(), add_to_first);
    }).replay(3000);
  expect_codes(rt, x.read(box<1>(0, 1)), 6000);
  expect_codes(rt, x.read(box<1>(1, 100)), 3000);
  rt.wait();
  EXPECT_EQ(calls, 1);
  EXPECT_LT(faithful.driver.calls_to("launch_graph"), 10U);
}

TEST(older_drivers, test_a_loops_flag_on_the_host_and_have_no_green_contexts) {
  node old("driver=12.0");
  const auto left = old.rt.create<word>();
  old.rt.fill(left.write(), word{50});
  EXPECT_EQ(old.rt.repeat_while(left, [&] { count_down(old.rt, left); }), 50);
  EXPECT_GT(old.driver.calls_to("add_loop"), 0U);
  EXPECT_THAT([&] { (void)old.rt.split_device(0, 8); }, throws<device_error>("NOT_SUPPORTED"));
}

}  // namespace
}  // namespace placid::testing
