// A simulated machine checks the indices of an ordinary build, and so does any other on request.
#include "observe/stray_indices.hpp"

namespace placid::testing {
namespace {

struct ordinary_build {};

TEST(stray_indices, are_found_on_a_simulated_machine_without_asking) {
  runtime rt(machine::simulated(4));
  stray_bodies<ordinary_build>::expect_them_found_in_loops(rt);
  stray_bodies<ordinary_build>::expect_them_found_on_the_host(rt);
}

TEST(stray_indices, are_found_on_the_host_on_request_with_no_new_build) {
  runtime rt(machine::host(), {.observe = {.check = true}});
  stray_bodies<ordinary_build>::expect_them_found_in_loops(rt);
  stray_bodies<ordinary_build>::expect_them_found_on_the_host(rt);
}

}  // namespace
}  // namespace placid::testing
