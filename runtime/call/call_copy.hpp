// A deep copy of a call, for a recording, a chain or a cached step to keep.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <placid/detail/call_view.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/immovable.hpp"

namespace placid::detail {

/// Owns all that a call_view points to, except for the body.
class call_copy : immovable {
public:
  explicit call_copy(const call_view& given);

  /// The accesses that `view` points to, in order. The keeper of the copy may change them.
  [[nodiscard]] std::span<const std::shared_ptr<access_data>> accesses() const { return accesses_; }

  call_view view;

private:
  /// Returns the first of the clones.
  const access_data* clone_accesses(const argument& list);

  std::string name_;
  std::optional<partitioner> split_;
  std::optional<grid_share> share_;
  std::vector<std::size_t> share_numbers_;
  std::vector<std::byte> element_;
  std::vector<argument> arguments_;
  std::vector<std::shared_ptr<access_data>> accesses_;
};

/// What a user's region function has answered, so that it is asked only once about each part.
struct region_answers {
  /// `function` is used only if the part is new.
  region cells_for(const region& part, const region_function* function) {
    const auto known = by_part.find({part.lo, part.hi});
    return known != by_part.end() ? known->second
                                  : by_part[{part.lo, part.hi}] = function->cells_for(part);
  }

  std::map<std::pair<indices, indices>, region> by_part;
};

}  // namespace placid::detail
