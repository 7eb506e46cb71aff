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

TEST(stray_indices, are_found_in_bodies_that_capture_references_however_they_take_views) {
  runtime rt(machine::simulated(1));
  const auto x = rt.create<double>(8).named("x");
  index_t shift = 0;
  const auto by_value = [&](index_t i, view<double> to) { to(i + shift) = 1; };
  const auto by_reference = [&](index_t i, view<double>& to) { to(i + shift) += 2; };
  rt.parallel_for(x.bounds(), x.write(), by_value);
  rt.parallel_for(x.bounds(), x.rw(), by_reference);
  EXPECT_THAT(values_of(rt, x), ::testing::Each(3));

  shift = 1;
  rt.parallel_for(x.bounds(), x.write(), by_value);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (8) of \"x\""));
  rt.parallel_for(x.bounds(), x.write(), by_reference);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (8) of \"x\""));
}

}  // namespace
}  // namespace placid::testing
