// Views and the toolkit's mdspan, on the host and in kernels.
#include <cuda/std/mdspan>
#include <numeric>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

template <class T>
using strided_matrix = cuda::std::mdspan<T, cuda::std::dextents<int, 2>, cuda::std::layout_stride>;

struct number_through_mdspan {
  PLACID_FUNCTION void operator()(view<word, 2> cells) const {
    const auto span = to_mdspan<strided_matrix<word>>(cells);
    span(span.extent(0) - 1, 0) = to_view(span, {7, 7})(7, 8);
  }
};

using mdspans = on_machine;
INSTANTIATE_TEST_SUITE_P(on, mdspans, all_machines, name_machine);

TEST_P(mdspans, convert_to_and_from_views_and_are_adopted) {
  std::vector<word> values(20);
  std::iota(values.begin(), values.end(), 0);
  const cuda::std::mdspan<word, cuda::std::extents<int, 4, 5>, cuda::std::layout_left> all(
      values.data());
  const auto x = rt.adopt(all);
  rt.single(far(), x.rw(box<2>({1, 2}, {4, 4})), number_through_mdspan{});
  x.detach();
  EXPECT_EQ(all(3, 2), all(1, 3));
  EXPECT_EQ(rt.acquire(rt.adopt(to_view(all, {1, 1})).read())(4, 5), 19U);
}

}  // namespace
}  // namespace placid::testing
