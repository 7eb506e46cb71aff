// Copies what a call points to, and points the new call at the copies.
#include "call/call_copy.hpp"

namespace placid::detail {

call_copy::call_copy(const call_view& given)
    : view(given),
      name_(given.name),
      element_(given.element.begin(), given.element.end()),
      arguments_(given.arguments.begin(), given.arguments.end()) {
  view.name = name_;
  view.element = element_;
  view.arguments = arguments_;
  if (given.split != nullptr) view.split = &split_.emplace(*given.split);
  if (given.share != nullptr) {
    share_numbers_.assign(given.share->numbers.begin(), given.share->numbers.end());
    view.share =
        &share_.emplace(grid_share{given.share->extents, given.share->rank, share_numbers_});
  }
  accesses_.reserve(given.access_count());
  for (argument& list : arguments_) list.first = clone_accesses(list);
}

const access_data* call_copy::clone_accesses(const argument& list) {
  if (list.count == 0) return nullptr;
  if (list.count == 1) {
    // An access that reduces or accumulates is of a derived type, which only its finisher knows.
    accesses_.push_back(list.finisher != nullptr ? list.finisher->clone(*list.first)
                                                 : std::make_shared<access_data>(*list.first));
    return accesses_.back().get();
  }
  const auto clones =
      std::make_shared<std::vector<access_data>>(list.first, list.first + list.count);
  for (access_data& each : *clones) accesses_.emplace_back(clones, &each);
  return clones->data();
}

}  // namespace placid::detail
