// Scans, sorts, select and redistribute over several ranks.
#include "ranks/fixtures.hpp"
#include "support/algorithm_program.hpp"

namespace placid::testing {
namespace {

class algorithms_on_ranks : public on_ranks {};
INSTANTIATE_TEST_SUITE_P(on, algorithms_on_ranks, rank_machines, name_machine);

TEST_P(algorithms_on_ranks, match_the_standard_library) {
  const auto [first, count] = test_seeds(4);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    mpi::runtime rt(MPI_COMM_WORLD, each());
    run_algorithm_program(rt, seed, 20'000);
  }
}

TEST_P(algorithms_on_ranks, refuse_bad_input_and_give_the_same_bits) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  expect_algorithms_to_refuse_bad_input(rt);
  expect_repeatable_scans(rt, rt.all_devices(), 20'000);
}

TEST_P(algorithms_on_ranks, send_only_the_elements_that_leave) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const std::size_t places = rt.all_devices().size();
  const std::size_t sent = bytes_to_redistribute(rt, static_cast<index_t>(1000 * places), [&] {
    std::uint64_t bytes = rt.bytes_sent();
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return bytes;
  });
  // Ten leave each rank's last place, and every rank gets the others' rows of the table.
  const std::size_t table = places * (places + 2) * (size - 1);
  EXPECT_EQ(sent, size > 1 ? sizeof(index_t) * (std::size_t{10} * size + table) : 0);
}

}  // namespace
}  // namespace placid::testing
