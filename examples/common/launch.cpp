// With MPI.
#include "common/launch.hpp"

#include <cstdio>
#include <cstdlib>
#include <placid/mpi.hpp>

namespace examples {

namespace {

bool has_joined = false;
int rank = 0;

}  // namespace

/// Alone, MPI would take most of a second to start.
void join_ranks() {
  has_joined = std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  if (!has_joined) return;
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  (void)std::atexit([] { MPI_Finalize(); });
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank > 0 && std::freopen("/dev/null", "w", stdout) == nullptr) std::perror("/dev/null");
}

placid::runtime make_runtime(const placid::machine& each) {
  if (has_joined) return placid::mpi::runtime(MPI_COMM_WORLD, each);
  return placid::runtime(each);
}

bool is_first_rank() {
  return rank == 0;
}

bool as_first_rank_says(bool own) {
  if (has_joined) MPI_Bcast(&own, 1, MPI_CXX_BOOL, 0, MPI_COMM_WORLD);
  return own;
}

}  // namespace examples
