// A NaN survives min and max, wherever it is and however the work is split.
#include <limits>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::IsNan;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct find_extremes {
  PLACID_FUNCTION void operator()(index_t i, view<const double> values, double& least, double& most,
                                  view<double> bins) const {
    least = op::min(least, values(i));
    most = op::max(values(i), most);
    bins.combine(0, values(i));
  }
};

TEST(min_and_max, give_a_nan_for_either_argument) {
  for (const auto& [a, b] : {std::pair(1.0, not_a_number), std::pair(not_a_number, 1.0)}) {
    EXPECT_THAT(op::min(a, b), IsNan());
    EXPECT_THAT(op::max(static_cast<float>(a), static_cast<float>(b)), IsNan());
  }
  static_assert(op::min(2.0, 1.0) == 1 && op::max(2, 1) == 2);
}

using nans = on_machine;
INSTANTIATE_TEST_SUITE_P(on, nans, all_machines, name_machine);

TEST_P(nans, survive_reductions_and_accumulation) {
  for (const index_t count : {12, 100'000}) {
    for (const box<1>& cells : {box<1>(0, count), box<1>(1, 2), box<1>(count - 1, count)}) {
      const auto values = rt.create<double>(count);
      const auto least = rt.create<double>();
      const auto most = rt.create<double>();
      const auto bins = rt.create<double>(1);
      rt.fill(values.write(), 12.0);
      rt.fill(values.write(cells), not_a_number);
      rt.fill(bins.write(), 0.0);
      rt.parallel_for(rt.all_devices(), values.bounds(), values.read(piece), least.reduce(op::min),
                      most.reduce(op::max), bins.accumulate(op::max), find_extremes{});
      EXPECT_THAT((std::array{rt.get(least), rt.get(most), values_of(rt, bins)[0]}),
                  ::testing::Each(IsNan()));
    }
  }
}

}  // namespace
}  // namespace placid::testing
