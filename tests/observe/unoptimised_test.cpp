// This file is built without optimisation, so its indices are checked on every machine.
#include "observe/stray_indices.hpp"

namespace placid::testing {
namespace {

struct unoptimised_build {};
static_assert(detail::checks_of_build == detail::index_checking::always);

using unoptimised_code = on_machine;
INSTANTIATE_TEST_SUITE_P(on, unoptimised_code,
                         ::testing::Values<std::string>("host", "sim:devices=2", "cuda:devices=2"),
                         name_machine);

TEST_P(unoptimised_code, has_its_stray_indices_found) {
  stray_bodies<unoptimised_build>::expect_them_found_in_loops(rt);
  stray_bodies<unoptimised_build>::expect_them_found_on_the_host(rt);
}

}  // namespace
}  // namespace placid::testing
