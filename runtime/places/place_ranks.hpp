// The MPI rank that an execution place may name.
#pragma once

#include <placid/places.hpp>

namespace placid::detail {

/// In place of a rank: whichever one is asking.
inline constexpr int every_rank = -1;

struct place_ranks {
  static int of(const exec_place& place) { return place.process_; }
  static exec_place with(exec_place place, int rank) {
    place.process_ = rank;
    return place;
  }
};

}  // namespace placid::detail
