// The lists by which kernels find the rows of a set.
#pragma once

#include <functional>
#include <unordered_map>

#include "coherence/array_state.hpp"
#include "geometry/row_pool.hpp"

namespace placid::detail {

/// A list is an array like any other, which is adopted from its set. So it is uploaded once,
/// counted in the budgets, evicted, and freed behind its users. Used under the engine's lock.
class row_lists {
public:
  using releaser = std::function<void(array_state&)>;

  /// The list of a set that is not empty. It lasts at least as long as the set.
  array_state& of(const row_set& rows);
  /// Frees the lists of the sets that are gone.
  void sweep(const releaser& release_copies);
  /// Whether so many lists have been made since the last sweep() that it is time for another.
  [[nodiscard]] bool is_due() const { return lists_.size() > 2 * kept_ + 64; }
  void clear(const releaser& release_copies);

  row_pool pool;

private:
  struct entry {
    std::weak_ptr<const void> set;
    std::shared_ptr<const std::vector<index_t>> offsets;
    std::unique_ptr<array_state> array;
  };

  std::unordered_map<std::uint64_t, entry> lists_;
  std::size_t kept_ = 0;
};

}  // namespace placid::detail
