// The atmosphere model gives the same bits on any number of ranks.
#include <cstring>

#include "ranks/fixtures.hpp"
#include "weather/atmosphere.hpp"

namespace placid::testing {
namespace {

using weather_over_ranks = on_ranks;
INSTANTIATE_TEST_SUITE_P(on, weather_over_ranks, rank_machines, name_machine);

std::vector<std::byte> fields_after(runtime& rt, weather::scenario chosen, index_t nx) {
  weather::atmosphere air(rt, rt.all_devices(), chosen, nx, 20);
  for (int step = 0; step < 12; ++step) air.step(air.step_length());
  const auto q = rt.acquire(air.current().read());
  std::vector<std::byte> bytes;
  for (index_t j = 0; j < q.extent(0); ++j) {
    const auto row = std::as_bytes(std::span(&q(j, 0), nx));
    bytes.insert(bytes.end(), row.begin(), row.end());
  }
  return bytes;
}

TEST_P(weather_over_ranks, fields_equal_one_ranks_even_with_more_ranks_than_columns) {
  runtime alone(mpi::machine_for(MPI_COMM_WORLD, each()));
  mpi::runtime together(MPI_COMM_WORLD, each());
  using enum weather::scenario;
  for (const auto& [chosen, nx] :
       {std::pair(thermal, 41), {collision, 40}, {density_current, 40}, {thermal, 3}})
    EXPECT_TRUE(fields_after(together, chosen, nx) == fields_after(alone, chosen, nx)) << nx;
}

}  // namespace
}  // namespace placid::testing
