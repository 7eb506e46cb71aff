// What has been found in an array of indices or starts, kept until that array changes.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "geometry/named_rows.hpp"

namespace placid::detail {

/// Tells when an array's values may have changed, once somebody has asked.
struct change_watch {
  bool is_on = false;
  std::uint64_t version = 0;

  std::uint64_t begin() {
    is_on = true;
    return version;
  }
  void note_change() {
    is_on = false;
    ++version;
  }
};

struct derivation {
  /// Of the indices and the starts, when they were read.
  std::pair<std::uint64_t, std::uint64_t> versions;
  std::shared_ptr<const named_rows> named;
};

/// By all else that they depend on: the kind of region, the starts, the bounds, the parts and
/// their ranks.
using derivations = std::map<std::vector<index_t>, derivation>;

}  // namespace placid::detail
