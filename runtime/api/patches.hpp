// What a loop over patches and a list of copies share: the ordinary loop that each becomes.
#pragma once

#include <memory>
#include <placid/detail/call_view.hpp>
#include <utility>

#include "geometry/listed_boxes.hpp"

namespace placid::detail {

/// Into how many equal fractions each patch is divided: about one for each cell of an average one.
index_t fractions_for(index_t cells, std::size_t patches);

/// Makes the call a loop of rank 2 over (patch, fraction), whose places divide only the patches.
/// Throws usage_error if its partitioner cannot do that.
void spread_over_patches(call_view& call, std::size_t patches, index_t fractions);

/// From now on, each part of the loop names only the boxes of its own patches through this access.
inline void list_boxes(access_data& access, std::shared_ptr<const listed_boxes> boxes) {
  access.whole = false;
  access.relative = {.listed = std::move(boxes)};
}

}  // namespace placid::detail
