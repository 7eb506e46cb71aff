// Lets one program run alone, or as the ranks that mpirun starts.
#pragma once

#include <placid/core.hpp>

namespace examples {

/// Under mpirun, starts MPI and silences standard output on all ranks but the first. Call it first.
void join_ranks();

/// After that, it is over all the ranks.
placid::runtime make_runtime(const placid::machine& each);

bool is_first_rank();
/// For a decision that every rank must make alike.
bool as_first_rank_says(bool own);

}  // namespace examples
