// PLACID_CHECK, in a file that is built for it. The other tests' code is not.
#define PLACID_CHECK

#include <cmath>

#include "observe/observed.hpp"
#include "observe/stray_indices.hpp"

namespace placid::testing {
namespace {

struct checked_build {};

struct write_at {
  index_t shift;

  PLACID_FUNCTION void operator()(index_t i, view<double> to) const { to[i + shift] = 1; }
};

struct scatter_to {
  index_t cell;

  PLACID_FUNCTION void operator()(index_t /*i*/, view<double> to) const { to.combine(cell, 1.0); }
};

class checks : public observed {
protected:
  void SetUp() override {
    observed::SetUp();
    if (!IsSkipped()) observe({.check = true});
  }
};

TEST_P(checks, name_the_task_the_array_and_the_index) {
  const auto x = rt.create<double>(8).named("x");
  rt.fill(x.write(), 0.0);
  rt.parallel_for(task_name("overrun"), far(), box<1>(0, 4), x.rw(box<1>(0, 4)), write_at{1});
  EXPECT_THAT(
      [&] { rt.wait(); },
      throws<task_error>("\"overrun\"", "index (4) of \"x\" is outside its declared region [0,4)"));
  EXPECT_EQ(rt.acquire(x.read(box<1>(4, 8)))(4), 0);
  EXPECT_THROW((void)rt.acquire(x.read()), task_error);

  rt.parallel_for(far(), box<1>(0, 1), x.write(), write_at{index_t{1} << 40});
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (1099511627776)"));
}

TEST_P(checks, know_the_cells_that_via_names) {
  const std::vector<int> indices{0, 5, 3, 7};
  const auto at = rt.adopt(indices);
  const auto x = rt.create<double>(8).named("x");
  rt.fill(x.write(), 0.0);
  for (const int cell : indices)
    rt.parallel_for(far(), box<1>(0, 4), x.accumulate(op::sum, via(at)), scatter_to{cell});
  EXPECT_EQ(rt.acquire(x.read())(5), 4);
  rt.parallel_for(far(), box<1>(0, 4), x.accumulate(op::sum, via(at)), scatter_to{4});
  EXPECT_THAT([&] { rt.wait(); },
              throws<task_error>("index (4) of \"x\" is not among the cells that via() names"));
}

TEST_P(checks, know_halos_from_faces) {
  stray_bodies<checked_build>::expect_them_found_in_loops(rt);
}

TEST_P(checks, cover_recordings_and_scatters) {
  const auto x = rt.create<double>(8).named("x");
  rt.fill(x.write(), 0.0);
  rt.record([&] {
      rt.parallel_for(far(), box<1>(0, 4), x.accumulate(op::sum), scatter_to{7});
    }).replay(3);
  EXPECT_EQ(rt.acquire(x.read())(7), 12);
  rt.record([&] {
      rt.parallel_for(far(), box<1>(0, 4), x.accumulate(op::sum), scatter_to{8});
    }).replay(3);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (8) of \"x\""));
}

TEST_P(checks, fail_a_host_task_even_if_it_catches_everything) {
  rt.task(rt.create<double>(8).named("x").write(), [](view<double> to) {
    try {
      to(-1) = 0;
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (-1) of \"x\""));
}

TEST_P(checks, poison_the_cells_that_a_body_forgets_and_no_others) {
  const auto x = rt.create<double>(8);
  rt.fill(x.write(), 5.0);
  rt.parallel_for(far(), box<1>(0, 3), x.overwrite(box<1>(0, 4)), write_at{0});
  const std::vector<double> values = values_of(rt, x);
  EXPECT_EQ(values[2], 1);
  EXPECT_TRUE(std::isnan(values[3]));
  EXPECT_EQ(values[4], 5);
  EXPECT_EQ(rt.stats().tasks(), 2);

  const auto y = rt.create<double>(8);
  rt.fill(y.write(box<1>(6, 7)), 5.0);
  rt.parallel_for(grid_of(2), box<1>(0, 6), y.write(), write_at{0});
  EXPECT_THAT(values_of(rt, y), ::testing::ElementsAre(1, 1, 1, 1, 1, 1, 5, ::testing::IsNan()));
}

TEST_P(checks, say_once_that_some_kernels_were_built_without_them) {
  if (!GetParam().starts_with("cuda")) GTEST_SKIP() << "code for the host can always be checked";
  ::testing::internal::CaptureStderr();
  const auto x = rt.create<word>(8);
  for (int i = 0; i < 2; ++i) write_codes(rt, far(), x.write());
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, ::testing::HasSubstr("-DPLACID_CHECK"));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST_P(checks, poison_only_simulated_devices_until_they_are_switched_on) {
  observe({});
  const auto x = rt.create<double>(8);
  rt.fill(x.write().at(far().affine_data_place()), 5.0);
  rt.parallel_for(far(), box<1>(0, 1), x.overwrite(), write_at{0});
  EXPECT_EQ(std::isnan(values_of(rt, x)[1]), GetParam().starts_with("sim"));
}

INSTANTIATE_TEST_SUITE_P(on, checks,
                         ::testing::Values<std::string>("host", "sim:devices=2", "cuda:devices=2"),
                         name_machine);

}  // namespace
}  // namespace placid::testing
