// PLACID_CHECK, in a file that is built for it. The other tests' code is not.
#define PLACID_CHECK

#include <cmath>

#include "observe/observed.hpp"

namespace placid::testing {
namespace {

struct read_beside {
  index_t di;
  index_t dj;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> from,
                                  view<double, 2> to) const {
    to(i, j) = from(i + di, j + dj);
  }
};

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

  template <class Region>
  void shift(const Region& declared, read_beside body) {
    const auto u = rt.create<double>(8, 8).named("u");
    rt.fill(u.write(), 1.0);
    rt.parallel_for(task_name("shift"), grid_of(2), u.bounds().shrunk(2), u.read(declared),
                    rt.create<double>(8, 8).write(piece), body);
    rt.wait();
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

TEST_P(checks, know_halos_from_faces) {
  shift(halo(1), {1, -1});
  shift(faces(1), {-1, 0});
  EXPECT_THAT(
      [&] {
        shift(halo(1), {2, 0});
      },
      throws<task_error>("\"shift\"", "of \"u\" is outside its declared region"));
  EXPECT_THAT([&] { shift(faces(1), {1, 1}); }, throws<task_error>("halo() has the corners too"));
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
  rt.parallel_for(far(), box<1>(0, 3), x.write(box<1>(0, 4)), write_at{0});
  const std::vector<double> values = values_of(rt, x);
  EXPECT_EQ(values[2], 1);
  EXPECT_TRUE(std::isnan(values[3]));
  EXPECT_EQ(values[4], 5);
  EXPECT_EQ(rt.stats().tasks(), 2);
}

TEST_P(checks, say_once_that_some_code_was_built_without_them) {
  ::testing::internal::CaptureStderr();
  const auto x = rt.create<word>(8);
  for (int i = 0; i < 2; ++i) write_codes(rt, far(), x.write());
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, ::testing::HasSubstr("-DPLACID_CHECK"));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST_P(checks, do_nothing_until_they_are_switched_on) {
  observe({});
  const auto x = rt.create<double>(8);
  rt.fill(x.write().at(far().affine_data_place()), 5.0);
  rt.parallel_for(far(), box<1>(0, 1), x.write(), write_at{0});
  EXPECT_EQ(values_of(rt, x)[1], 5);
}

INSTANTIATE_TEST_SUITE_P(on, checks,
                         ::testing::Values<std::string>("host", "sim:devices=2", "cuda:devices=2"),
                         name_machine);

}  // namespace
}  // namespace placid::testing
