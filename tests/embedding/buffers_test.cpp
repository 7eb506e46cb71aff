// Buffers and pointers, which need no runtime.
#include <cstdlib>
#include <numeric>

#include "places/topology.hpp"
#include "support/caller.hpp"

namespace placid::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

using buffers = as_caller;
INSTANTIATE_TEST_SUITE_P(on, buffers, machines_with_devices, name_machine);

TEST(a_host_buffer, is_a_deep_copy_whose_release_gives_a_pointer_for_free) {
  std::array<int, 3> original{1, 2, 3};
  host_buffer copy(original.data(), sizeof original);
  original[0] = 9;
  EXPECT_EQ(copy.type(), buffer_type::host);
  EXPECT_THAT(copy.as<int>(), ElementsAre(1, 2, 3));
  EXPECT_THAT([&] { (void)copy.as<double>(); }, throws<usage_error>("12 bytes", "elements of 8"));
  void* memory = copy.data();
  EXPECT_EQ(copy.release(), memory);
  std::free(memory);
  EXPECT_EQ(copy.type(), buffer_type::invalid);
  EXPECT_EQ(copy.size(), 0U);
  EXPECT_THAT([&] { (void)copy.data(); }, throws<usage_error>("released"));
  EXPECT_THAT([&] { (void)copy.release(); }, throws<usage_error>("released"));
  EXPECT_THAT([] { host_buffer(nullptr, 1); }, throws<usage_error>("null"));
  EXPECT_EQ(buffer(host_buffer(0)).type(), buffer_type::host);
}

TEST_P(buffers, a_device_buffer_takes_over_another_owner_and_gives_it_back) {
  struct foreign {
    device_buffer<word> memory{8};
    [[nodiscard]] void* data() const { return memory.data(); }
    [[nodiscard]] static std::size_t size() { return 64; }
  };
  auto owner = std::make_unique<foreign>();
  const foreign* given = owner.get();
  device_bytes taken(std::move(owner));
  EXPECT_EQ(taken.type(), buffer_type::device);
  EXPECT_EQ(taken.size(), 64U);
  EXPECT_EQ(taken.data(), given->data());
  EXPECT_EQ(taken.release().get(), given);
  EXPECT_THROW((void)taken.release(), usage_error);
  EXPECT_THAT([] { (void)device_bytes(std::unique_ptr<foreign>()); }, throws<usage_error>("null"));
  EXPECT_EQ(device_bytes(device_buffer<word>(5)).size(), 40U);
  struct like_thrust : device_buffer<word> {
    using device_buffer::device_buffer;
    [[nodiscard]] pointer<word> data() const { return device_buffer::data(); }
  };
  EXPECT_EQ(device_bytes(like_thrust(3)).size(), 24U);

  const buffer sized = device_bytes(80);
  write_codes(rt, far(), rt.adopt(sized.as<word>()).write());
  EXPECT_EQ(read(own, sized.as<word>().data(), 10).back(), code_of(9));
}

TEST_P(buffers, a_typed_buffer_resizes_copies_and_is_adopted_in_place) {
  device_buffer<word> cells;
  cells.copy_from_host(std::vector<word>{1, 2, 3});
  cells.resize(100, own);
  cells.resize(2);
  EXPECT_THAT(cells.copy_to_host(), ElementsAre(1, 2));
  add(rt, exec_place::device(0), rt.adopt(cells).rw(), 10);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  EXPECT_EQ(rt.stats().peak_bytes(data_place::device(0)), 0U);
  const device_buffer<word> moved = std::move(cells);
  EXPECT_THAT(moved.copy_to_host(own), ElementsAre(11, 12));
  std::array<word, 3> out{};
  EXPECT_THAT([&] { moved.copy_to_host(out.data(), 3); },
              throws<usage_error>("3 elements", "has 2"));
  EXPECT_THAT([&] { moved.copy_to_host(nullptr); }, throws<usage_error>("null"));
  cells = device_buffer<word>(4);
  EXPECT_THAT([&] { cells.resize(~std::size_t{0} / 2); }, throws<usage_error>("overflows"));
  EXPECT_THROW(cells.resize(std::size_t{1} << 50), out_of_memory);
  EXPECT_EQ(cells.size(), 4U);
  cells.reset();
  EXPECT_EQ(cells.data(), nullptr);
  EXPECT_THAT([] { device_buffer<word>(1, data_place::device(7)); }, throws<usage_error>("dev7"));
}

TEST_P(buffers, a_mirrored_buffer_only_grows_and_keeps_both_sides) {
  mirrored_buffer both(32);
  std::iota(both.host_data<word>(), both.host_data<word>() + 4, 1);
  delay(own);
  both.upload(own);
  both.resize(4096, own);
  EXPECT_EQ(both.host_data<word>()[3], 4U);
  const void* address = both.device_data();
  both.resize(32, own);
  EXPECT_GE(both.capacity(), 4096U);
  EXPECT_EQ(both.device_data(), address);

  fill(own, both.device_data<word>(), 3, 7);
  both.download(16, own);
  own.synchronize();
  EXPECT_THAT(std::span(both.host_data<word>(), 4), ElementsAre(7, 7, 3, 4));
  EXPECT_THAT([&] { both.download(33, own); }, throws<usage_error>("download of 33", "has 32"));
  EXPECT_THAT([&] { both.upload(33, own); }, throws<usage_error>("upload of 33"));
}

TEST_P(buffers, without_a_mirror_the_callers_memory_serves) {
  mirrored_buffer alone(0, mirror::none);
  const std::vector<word> sent(1000, 5);
  alone.upload(sent.data(), 8000, own);
  EXPECT_EQ(alone.size(), 8000U);
  EXPECT_EQ(alone.host_data(), nullptr);
  std::vector<word> back(1001);
  alone.download(back.data(), 8000, own);
  EXPECT_THAT(std::span(back).first(1000), Each(5U));
  EXPECT_THAT([&] { alone.download(back.data(), 8008, own); }, throws<usage_error>("larger"));
  EXPECT_THAT([&] { alone.download(own); }, throws<usage_error>("no mirror"));
}

TEST_P(buffers, a_pointer_tells_its_place_and_its_aliases) {
  word plain = 0;
  const device_buffer<word> on_device(4);
  const device_buffer<word> pinned(4, data_place::host());
  const device_buffer<word> managed(4, data_place::managed());
  const auto expect = [](pointer<word> at, memory_type type, const data_place& place, bool for_host,
                         bool for_device) {
    EXPECT_EQ(at.type(), type);
    EXPECT_EQ(at.place(), place);
    EXPECT_EQ(at.device(), device_ordinal(place));
    EXPECT_EQ(at.for_host().get(), for_host ? at.get() : nullptr);
    EXPECT_EQ(at.for_device().get(), for_device ? at.get() : nullptr);
    EXPECT_EQ(at.other_side().get(), for_host && for_device ? at.get() : nullptr);
  };
  expect(&plain, memory_type::pageable, data_place::host(), true, false);
  expect(nullptr, memory_type::pageable, data_place::host(), false, false);
  expect(on_device.data() + 3, memory_type::device, data_place::device(0), false, true);
  expect(pinned.data() + 1, memory_type::pinned, data_place::host(), true, true);
  expect(managed.data(), memory_type::managed, data_place::managed(), true, true);

  const auto x = rt.create<word>(words_in(4));
  rt.fill(x.write(), 1);
  expect(rt.acquire(x.rw(), own).data(), memory_type::device, data_place::device(0), false, true);
  expect(rt.acquire(x.rw()).data(), memory_type::pinned, data_place::host(), true, true);
  EXPECT_EQ(rt.adopt(pointer(on_device.data()), 2, 2).size(), 4);
}

TEST_P(buffers, host_pages_that_the_cpu_cannot_touch_move_by_the_driver) {
  const detail::context_scope scope(gpu(), 0);
  const std::size_t page = gpu().info().page_bytes;
  std::byte* address = nullptr;
  detail::pages_handle pages = 0;
  gpu().check(gpu().reserve(page, &address), "reserve");
  ASSERT_EQ(data_place::host().mem_create(&pages, page), 0);
  gpu().check(gpu().map(address, page, pages), "map");
  gpu().check(gpu().grant(address, page, std::array{0}), "grant");
  const pointer cells(reinterpret_cast<word*>(address));
  EXPECT_EQ(cells.place(), data_place::host());
  EXPECT_EQ(cells.for_host().get(), nullptr);
  EXPECT_EQ(cells.for_device().get(), cells.get());
  {
    const auto x = rt.adopt(cells, 100);
    write_codes(rt, exec_place::host(), x.write());
    add(rt, far(), x.rw(), 1);
    add(rt, exec_place::host(), x.rw(), 1);
  }
  EXPECT_EQ(read(own, cells, 100).back(), code_of(99) + 2);
  gpu().check(gpu().unmap(address, page), "unmap");
  gpu().check(gpu().release_pages(pages), "release");
  gpu().check(gpu().unreserve(address, page), "unreserve");
}

TEST(a_buffer, outlives_all_else_on_its_device_and_gives_the_context_back) {
  const environment_variable setting("PLACID_MACHINE", "sim:devices=3,seed=77");
  const detail::topology machine(machine::from_environment());
  const auto& driver = dynamic_cast<const detail::simulated_driver&>(*machine.gpu_driver());
  {
    device_buffer<word> cells(10, data_place::device(2));
    {
      runtime rt;
      write_codes(rt, exec_place::device(1), rt.adopt(cells).write());
    }
    EXPECT_EQ(driver.live_objects(), 2U) << "its memory and its context";
    EXPECT_EQ(cells.copy_to_host().back(), code_of(9));
  }
  EXPECT_EQ(driver.live_objects(), 0U);
}

TEST(a_buffer, on_the_host_alone_is_refused_at_a_device_and_plain_elsewhere) {
  const environment_variable setting("PLACID_MACHINE", "host");
  EXPECT_THAT([] { device_buffer<int>(1); }, throws<usage_error>("no dev0"));
  device_buffer<int> cells(0, data_place::managed());
  cells.copy_from_host(std::vector{4, 5}, owned_stream());
  cells.resize(1);
  EXPECT_THAT(cells.copy_to_host(), ElementsAre(4));
}

}  // namespace
}  // namespace placid::testing
