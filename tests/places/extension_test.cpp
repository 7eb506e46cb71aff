// Places that users define, and green contexts.
#include <atomic>

#include "driver/scopes.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

/// The memory of a device or the host, counted and limited.
class counted_place : public data_place_extension {
public:
  explicit counted_place(int ordinal, std::size_t limit = 1 << 20)
      : ordinal_(ordinal), limit_(limit) {}

  [[nodiscard]] std::string to_string() const override { return "counted"; }
  [[nodiscard]] int get_device_ordinal() const override { return ordinal_; }
  [[nodiscard]] void* allocate(std::size_t bytes, stream order) const override {
    if (bytes > limit_) throw std::length_error("over the limit");
    live += bytes;
    return data_place_extension::allocate(bytes, order);
  }
  void deallocate(void* pointer, std::size_t bytes, stream order) const override {
    live -= bytes;
    data_place_extension::deallocate(pointer, bytes, order);
  }

  mutable std::atomic<std::size_t> live = 0;

private:
  int ordinal_;
  std::size_t limit_;
};

TEST(extension_place, is_a_value_that_answers_as_its_extension_does) {
  const auto made = std::make_shared<counted_place>(3);
  const data_place place = data_place::from_extension(made);
  EXPECT_TRUE(place.is_extension() && place.has_extension() && !place.is_device());
  EXPECT_EQ(place.get_extension(), made);
  EXPECT_EQ(data_place::host().get_extension(), nullptr);
  EXPECT_EQ(place, data_place::from_extension(made));
  EXPECT_NE(place, data_place::from_extension(std::make_shared<counted_place>(3)));
  EXPECT_EQ(place.to_string(), "counted");
  EXPECT_EQ(device_ordinal(place), 3);
  EXPECT_TRUE(place.allocation_is_stream_ordered());
  EXPECT_EQ(place.get_affine_exec_place().affine_data_place(), place);
  EXPECT_THROW(to_index(place), usage_error);
  EXPECT_THROW(data_place::from_extension(nullptr), usage_error);
}

using extensions = on_machine;
INSTANTIATE_TEST_SUITE_P(on, extensions, all_machines, name_machine);

TEST_P(extensions, hold_coherent_copies_in_their_own_memory) {
  const environment_variable same("PLACID_MACHINE", GetParam());
  const auto made = std::make_shared<counted_place>(devices() - 1);
  const data_place place = data_place::from_extension(made);
  {
    auto x = rt.create<word>(32, 8);
    write_codes(rt, exec_place::host(), x.write());
    add(rt, far(), x.rw().at(place), 1);
    add(rt, blocked{}, exec_place_grid({place.get_affine_exec_place(), rt.all_devices()[0]}),
        x.bounds(), x.rw(piece), 1);
    expect_codes(rt, x.read(), 2);
    EXPECT_EQ(made->live, 2048U);
    EXPECT_EQ(rt.stats().bytes_in_use(place), 2048U);
    EXPECT_EQ(rt.stats().bytes_copied(data_place::host(), place), 2048U);
  }
  rt.wait();
  EXPECT_EQ(made->live, 0U);
}

TEST_P(extensions, that_cannot_allocate_fail_only_that_task) {
  const environment_variable same("PLACID_MACHINE", GetParam());
  const data_place place =
      data_place::from_extension(std::make_shared<counted_place>(devices() - 1, 10));
  auto x = rt.create<word>(100);
  write_codes(rt, far(), x.write());
  touch(rt, far(), x.read().at(place));
  EXPECT_THAT([&] { rt.wait(); }, throws<out_of_memory>("counted", "over the limit"));
  expect_codes(rt, x.read());
}

TEST(extension_place, that_cannot_give_its_stream_refuses_the_call) {
  struct without_stream : counted_place {
    using counted_place::counted_place;
    [[nodiscard]] stream get_task_stream() const override { throw device_error("no stream"); }
  };
  runtime rt(machine::simulated());
  const auto x = rt.create<word>(100);
  write_codes(rt, exec_place::host(), x.write());
  const exec_place place = exec_place::from_extension(std::make_shared<without_stream>(0));
  EXPECT_THAT([&] { add(rt, place, x.rw().at(data_place::device(0)), 1); },
              throws<device_error>("no stream"));
  rt.wait();
  expect_codes(rt, x.read());
}

TEST(failed_allocation, of_a_prefetch_does_not_hide_the_next_tasks_failure) {
  runtime rt(machine::simulated());
  const auto x = rt.create<word>(100);
  rt.fill(x.write(), 1);
  rt.prefetch(x.read().at(data_place::from_extension(std::make_shared<counted_place>(0, 0))));
  EXPECT_THAT([&] { rt.wait(); }, throws<out_of_memory>("prefetch", "over the limit"));
  rt.task(x.rw(), [](view<word>) { throw std::runtime_error("diverged"); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("diverged"));
}

TEST(failed_allocation, of_one_reductions_result_leaves_the_other_sound) {
  runtime rt(machine::simulated(2));
  const data_place full = data_place::from_extension(std::make_shared<counted_place>(0, 0));
  const auto lost = rt.create<word>();
  const auto kept = rt.create<word>();
  rt.parallel_for(rt.all_devices(), box<1>(0, 100), lost.reduce(op::sum).at(full),
                  kept.reduce(op::sum),
                  [](index_t, word& one, word& another) { one += 1, another += 1; });
  EXPECT_EQ(rt.get(kept), 100U);
  EXPECT_THAT([&] { rt.wait(); }, throws<out_of_memory>("over the limit"));
}

using green_contexts = on_machine;
INSTANTIATE_TEST_SUITE_P(on, green_contexts, machines_with_devices, name_machine);

TEST_P(green_contexts, make_a_grid_that_shares_the_devices_memory) {
  const std::vector<green_context> contexts = rt.split_device(1, 30);
  ASSERT_GE(contexts.size(), 2U);
  std::vector<exec_place> places;
  for (const green_context& each : contexts) {
    EXPECT_GE(each.multiprocessors(), 30);
    places.push_back(exec_place::green_ctx(each));
  }
  const exec_place_grid grid(places);
  auto x = rt.create<word>(900, 700);
  write_codes(rt, blocked{}, grid, x.bounds(), x.write(piece));
  add(rt, cyclic{}, grid, x.bounds(), x.rw(), 1);
  add(rt, far(), x.rw().at(data_place::green_ctx(contexts[0])), 1);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  expect_codes(rt, x.read(), 2);
  rt.task(grid[1], [expected = grid[1]](stream s) {
    EXPECT_EQ(s.place(), expected);
    EXPECT_EQ(s, expected.get_extension()->get_task_stream());
  });
}

TEST_P(green_contexts, that_cannot_exist_are_refused) {
  EXPECT_THAT([&] { (void)rt.split_device(0, 100'000); }, throws<usage_error>("multiprocessors"));
  EXPECT_THROW((void)rt.split_device(0, 0), usage_error);
  EXPECT_THROW((void)rt.split_device(2, 8), usage_error);
  EXPECT_THROW((void)rt.split_device(-1, 8), usage_error);
  const exec_place foreign =
      exec_place::green_ctx(runtime(machine::simulated(3)).split_device(0, 8)[0]);
  EXPECT_THAT([&] { rt.task(foreign, [](stream) {}); }, throws<usage_error>("another machine"));
}

TEST(green_context, outlives_its_runtime_and_allocates_without_changing_the_callers_device) {
  const simulation sim;
  const data_place place = data_place::green_ctx(sim.start().split_device(1, 60)[1]);
  const detail::retained_context first(*sim.driver, 0);
  const detail::context_scope current(*sim.driver, 0);
  void* memory = place.allocate(1000);
  EXPECT_EQ(sim.driver->current_gpu(), 0);
  EXPECT_EQ(sim.driver->bytes_used(1), 1000U);
  place.deallocate(memory, 1000);
  EXPECT_EQ(place.to_string(), "dev1.green1");
}

}  // namespace
}  // namespace placid::testing
