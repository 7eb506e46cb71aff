// The calls and settings that steer memory: prefetch, migrate, discard, trim and budgets.
#include <thread>

#include "base/arithmetic.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::mib;

using steering = on_machine;
INSTANTIATE_TEST_SUITE_P(on, steering, machines_with_devices, name_machine);

TEST_P(steering, prefetch_moves_the_cells_that_a_later_task_would) {
  const data_place there = far().affine_data_place();
  auto x = rt.create<word>(4096);
  write_codes(rt, exec_place::host(), x.write());
  rt.prefetch(x.read(box<1>(1024, 2048)).at(there));
  EXPECT_EQ(rt.stats().bytes_copied(data_place::host(), there), 1024 * sizeof(word));
  touch(rt, far(), x.read(box<1>(1024, 2048)));
  expect_codes(rt, x.read());
  EXPECT_EQ(rt.stats().bytes_copied(), 1024 * sizeof(word));
}

TEST_P(steering, migrate_leaves_no_other_copy_between_any_two_places) {
  const std::vector<data_place> plain{data_place::host(), data_place::managed(),
                                      data_place::device(0), data_place::device(1)};
  std::vector<data_place> places = plain;
  places.push_back(data_place::composite(blocked{}, rt.all_devices()));
  for (const data_place& from : places) {
    for (const data_place& to : places) {
      SCOPED_TRACE(from.to_string() + " to " + to.to_string());
      auto x = rt.create<word>(words_in(4));
      write_codes(rt, far(), x.write());
      rt.migrate(x, from);
      rt.migrate(x, to);
      const statistics after = rt.stats();
      for (const data_place& each : plain) {
        const std::size_t share = to.is_composite() && each.is_device() ? 2 * mib : 0;
        EXPECT_EQ(after.bytes_in_use(each), each == to ? 4 * mib : share) << each.to_string();
      }
      expect_codes(rt, x.read());
      rt.wait();
    }
  }
}

TEST_P(steering, discard_frees_copies_without_saving_them_and_earlier_tasks_still_run) {
  auto x = rt.create<word>(1000).named("old field");
  auto y = rt.create<word>(1000);
  write_codes(rt, far(), x.write());
  slow_increment(rt, far(), x.read(), y.write());
  const std::size_t both = rt.stats().bytes_in_use(far().affine_data_place());
  rt.discard(x);
  EXPECT_EQ(rt.stats().bytes_in_use(far().affine_data_place()), both / 2);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  EXPECT_THAT([&] { touch(rt, far(), x.read()); }, throws<usage_error>("old field", "written"));
  rt.fill(x.write().at(far().affine_data_place()), word{5});
  expect_codes(rt, y.read(), 1);
}

TEST_P(steering, trim_unmaps_only_after_a_slow_kernel_on_another_device) {
  const data_place there = data_place::device(0);
  auto result = rt.create<word>(1000);
  {
    const auto x = rt.create<word>(words_in(8));
    write_codes(rt, exec_place::device(0), x.write());
    rt.wait();
    slow_increment(rt, far(), x.read(box<1>(0, 1000)).at(there), result.write());
  }
  rt.trim();
  expect_codes(rt, result.read(), 1);
  rt.wait();
  for (int patience = 0; rt.stats().bytes_held(there) > 0 && patience < 2000; ++patience)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_EQ(rt.stats().bytes_held(there), 0U);
}

TEST_P(steering, a_budget_can_be_lifted_and_needs_a_real_place) {
  auto x = rt.create<word>(words_in(2));
  rt.set_budget(data_place::composite(blocked{}, rt.all_devices()), mib);
  EXPECT_THAT([&] { write_codes(rt, far(), x.write()); }, throws<out_of_memory>("1 MiB"));
  rt.set_budget(far().affine_data_place(), no_budget);
  write_codes(rt, far(), x.write());
  expect_codes(rt, x.read());
  for (const data_place& place : {data_place::device(7), data_place::affine()}) {
    EXPECT_THAT([&] { rt.set_budget(place, mib); },
                throws<usage_error>("cannot set a budget", place.to_string()));
  }
}

TEST_P(steering, a_copy_without_a_place_is_not_refused_by_the_budget_where_its_source_is) {
  const auto x = rt.create<word>(1024);
  const auto y = rt.create<word>(1024);
  rt.set_budget(far().affine_data_place(), 1500 * sizeof(word));
  write_codes(rt, far(), x.write());
  rt.copy(x.read(), y.write());
  expect_codes(rt, y.read());
}

TEST(pageable_arrays, start_at_different_parts_of_a_mebibyte) {
  runtime rt(machine::host());
  for (const std::size_t size_mib : {2, 6}) {
    const auto u = rt.acquire(rt.create<word>(words_in(size_mib)).write());
    const auto v = rt.acquire(rt.create<word>(words_in(size_mib)).write());
    EXPECT_NE(reinterpret_cast<std::uintptr_t>(u.data()) % mib,
              reinterpret_cast<std::uintptr_t>(v.data()) % mib);
  }
}

TEST(budget_variable, is_read_as_people_type_it) {
  const auto budget_at = [](const std::string& text, int device) -> std::string {
    const environment_variable chosen("PLACID_BUDGET", text);
    runtime rt(machine::parse("sim:devices=2"));
    try {
      rt.prefetch(rt.create<word>(words_in(8)).write().at(data_place::device(device)));
    } catch (const out_of_memory& problem) {
      const std::string message = problem.what();
      return message.substr(message.rfind('('));
    }
    return "none";
  };
  for (const char* text : {"1.5M", "1536k", "1536Ki", " 1.5 MiB\r\n", "\"1.5mb\"", "1572864",
                           "dev1=1.5M", "4M, DEV1 = 1.5M, host=1G,"}) {
    EXPECT_EQ(budget_at(text, 1), "(1572864 bytes)") << text;
  }
  EXPECT_EQ(budget_at("dev1=1M", 0), "none");
  EXPECT_EQ(budget_at("", 0), "none");
}

TEST(budget_variable, that_is_bad_is_named) {
  for (const auto& [text, cause] : {std::pair{"lots", "a size such as"},
                                    {"0", "a size such as"},
                                    {"-1G", "a size such as"},
                                    {"80%", "a size such as"},
                                    {"1,5G", "with a point"},
                                    {"dev0=1G,dev0=2G", "given twice"},
                                    {"dev2=1G", "no place \"dev2\""}}) {
    const environment_variable chosen("PLACID_BUDGET", text);
    EXPECT_THAT([] { runtime(machine::parse("sim:devices=2")); },
                throws<usage_error>("PLACID_BUDGET", text, cause));
  }
}

}  // namespace
}  // namespace placid::testing
