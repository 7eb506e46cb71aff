// Makes sets of rows, and remembers what has been worked out from them.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <unordered_map>

#include "base/immovable.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

/// Any thread may use it. Its sets may outlive it, but nothing can then be worked out from them.
class row_pool : immovable {
public:
  enum class operation : std::uint8_t { both, either, difference, within, bridged };

  /// The runs are in order and have gaps between them.
  row_set make(std::vector<row_run> runs);
  row_set make(row_run only) { return only.lo < only.hi ? make(std::vector{only}) : row_set(); }
  /// For anything else that needs an identity apart from the sets'.
  std::uint64_t new_id();

  /// Calls work_out() unless the result is known. An operation has a second set, or else numbers.
  row_set remember(operation kind, const row_set& first, const row_set& second, row_run numbers,
                   const std::function<std::vector<row_run>()>& work_out);
  /// Forgets the results that can never be asked for again, since a set that they came from is
  /// gone.
  void collect();

private:
  struct question {
    operation kind;
    std::uint64_t first;
    std::uint64_t second;
    row_run numbers;

    friend auto operator<=>(const question&, const question&) = default;
  };
  struct answer {
    row_set rows;
    bool is_used = true;  // since the pool last outgrew its limit
  };

  row_set intern(std::vector<row_run> runs);
  void forget_unreachable();
  void keep_bounded();

  std::mutex lock_;
  std::uint64_t last_id_ = 0;
  std::unordered_multimap<std::uint64_t, std::weak_ptr<const row_set::contents>> sets_;  // by hash
  std::map<question, answer> answers_;
  std::size_t bytes_ = 0;       // of the sets and answers, some of which may be gone
  std::size_t bytes_kept_ = 0;  // when that was last counted
};

}  // namespace placid::detail
