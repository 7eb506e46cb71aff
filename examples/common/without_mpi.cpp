// launch.hpp, for a build without MPI.
#include "common/launch.hpp"

namespace examples {

void join_ranks() {}

placid::runtime make_runtime(const placid::machine& each) {
  return placid::runtime(each);
}

bool is_first_rank() {
  return true;
}

bool as_first_rank_says(bool own) {
  return own;
}

}  // namespace examples
