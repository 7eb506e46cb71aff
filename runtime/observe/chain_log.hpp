// Counts the chains of tiled loops by what ended them, and describes each for the trace.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <placid/observation.hpp>

#include "base/text.hpp"
#include "execute/chain_end.hpp"

namespace placid::detail {

using chain_label = std::shared_ptr<const std::string>;

/// Any thread may call.
class chain_log {
public:
  chain_label add(std::size_t loops, std::size_t tiles, chain_end reason) {
    const std::scoped_lock held(lock_);
    const std::string_view ended_by = name_of(reason);
    auto alike = std::ranges::find(counts_, ended_by, &run_profile::chain_count::ended_by);
    if (alike == counts_.end()) alike = counts_.insert(alike, {std::string(ended_by)});
    ++alike->chains;
    alike->loops += loops;
    alike->tiles += tiles;
    return std::make_shared<const std::string>(concat('#', ++total_, ": ", loops,
                                                      loops == 1 ? " loop in " : " loops in ",
                                                      tiles, " tiles, ended by ", ended_by));
  }

  /// The commonest reason comes first.
  [[nodiscard]] std::vector<run_profile::chain_count> counts() const {
    const std::scoped_lock held(lock_);
    std::vector sorted = counts_;
    std::ranges::stable_sort(sorted, std::greater{}, &run_profile::chain_count::chains);
    return sorted;
  }

private:
  mutable std::mutex lock_;
  std::vector<run_profile::chain_count> counts_;
  std::size_t total_ = 0;
};

}  // namespace placid::detail
