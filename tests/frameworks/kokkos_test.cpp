// Kokkos's views on their way into a runtime and back, and its kernels over a grid.
#include <gtest/gtest.h>

#include <placid/frameworks/kokkos.hpp>

namespace placid::testing {
namespace {

using space = Kokkos::DefaultHostExecutionSpace;
template <class Layout>
using matrix = Kokkos::View<int**, Layout, Kokkos::HostSpace>;

class kokkos : public ::testing::Test {
protected:
  static void SetUpTestSuite() { Kokkos::initialize(); }
  static void TearDownTestSuite() { Kokkos::finalize(); }
};

TEST_F(kokkos, adopts_a_subview_and_runs_a_kernel_on_each_part_in_every_round) {
  runtime rt(machine::simulated(2));
  const matrix<Kokkos::LayoutLeft> all("all", 6, 5);
  const auto x = rt.adopt(Kokkos::subview(all, std::pair(1, 5), std::pair(2, 4)));
  const auto add_row_numbers = [](const space& on, box<2> part, view<int, 2> cells) {
    const auto own = view_as<matrix<Kokkos::LayoutStride>>(cells);
    Kokkos::parallel_for(Kokkos::RangePolicy<space>(on, 0, part.extent(0)),
                         [=](int i) { own(i, 1) += static_cast<int>(part.lo[0]) + i; });
  };
  rt.record([&] {
      rt.task(rt.all_devices(), x.bounds(), x.rw(piece), kokkos_body<space>(add_row_numbers));
    }).replay(10);
  rt.wait();
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(all(i, 3), i >= 1 && i < 5 ? 10 * (i - 1) : 0);
    EXPECT_EQ(all(i, 2), 0);
  }
}

TEST_F(kokkos, refuses_a_view_that_would_be_gone_or_misread) {
  runtime rt(machine::host());
  EXPECT_THROW((void)rt.adopt(matrix<Kokkos::LayoutRight>("temporary", 2, 2)), usage_error);
  const matrix<Kokkos::LayoutRight> all("all", 6, 5);
  EXPECT_EQ(&view_as<matrix<Kokkos::LayoutRight>>(to_view(all))(4, 3), &all(4, 3));
  EXPECT_THROW((void)view_as<matrix<Kokkos::LayoutLeft>>(to_view(all)), usage_error);
  const Kokkos::View<int, Kokkos::HostSpace> scalar("scalar");
  scalar() = 4;
  EXPECT_EQ(rt.get(rt.adopt(scalar)), 4);
}

TEST_F(kokkos, gives_the_right_scans_in_many_host_tasks_at_once) {
  runtime rt(machine::host(), {.host_threads = 8});
  std::vector<logical_data<long, 0>> totals;
  for (long task = 0; task < 200; ++task) {
    rt.task(totals.emplace_back(rt.create<long>()).write(),
            kokkos_body<space>([task](const space& on, view<long, 0> last) {
              Kokkos::parallel_scan(Kokkos::RangePolicy<space>(on, 0, 50'000),
                                    [=](int i, long& sum, bool is_final) {
                                      sum += task;
                                      if (is_final && i == 49'999) last() = sum;
                                    });
            }));
  }
  for (long task = 0; task < 200; ++task) EXPECT_EQ(rt.get(totals[task]), 50'000 * task);
}

}  // namespace
}  // namespace placid::testing
