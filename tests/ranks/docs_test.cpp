// Runs the code that docs/mpi.md shows, with what each block takes for granted.
#include <iostream>

#include "ranks/fixtures.hpp"

namespace placid::testing::docs {
namespace {

struct add_neighbours {
  void operator()(index_t i, index_t j, view<const double, 2> from, view<double, 2> to) const {
    to(i, j) = from(i - 1, j) + from(i + 1, j);
  }
};

TEST(manual_shows, one_program_on_every_rank) {
  const environment_variable chosen("PLACID_MACHINE", "sim");
  const index_t n = 16;
  const int steps = 3;
  const add_neighbours stencil;
#include "snippets/mpi_1.inc"
  EXPECT_EQ(row(5, 7), 8);
}

TEST(manual_shows, messages_as_tasks) {
  const environment_variable chosen("PLACID_MACHINE", "sim");
  const box<2> lower_ghosts({0, 0}, {1, 4});
  const box<2> own({1, 0}, {3, 4});
  const box<2> last_row({2, 0}, {3, 4});
  const add_neighbours stencil;
#include "snippets/mpi_2.inc"
  EXPECT_EQ(rt.acquire(v.read(own))(1, 3), below + ranks.rank());
}

}  // namespace
}  // namespace placid::testing::docs
