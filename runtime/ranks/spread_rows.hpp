// One array's via() in a call over several ranks.
#pragma once

#include "lower/whole_call.hpp"
#include "ranks/exchange.hpp"

namespace placid::detail::across {

/// A row that several ranks add to has a *home*: the rank that wrote it last if that takes part,
/// and else the first that names it. The others start from the identity, and send what they reach.
class spread_rows {
public:
  spread_rows(const rank_context& context, const access_use& use, data_place memory)
      : context_(context), use_(use), memory_(std::move(memory)) {}

  /// In the order of the parts.
  void add(int rank, const row_set& rows);
  [[nodiscard]] const access_use& use() const { return use_; }

  /// After the last add(). `members` are the ranks of the call's grid.
  void find_homes(std::span<const int> members);
  void fetch(exchange& messages) const;
  /// Before this rank's parts run.
  void clear_ghosts() const;
  /// After they have: notes what all ranks have written, and adds the messages with the sums.
  void finish(exchange& sums) const;

private:
  [[nodiscard]] region box_of(const row_set& rows) const;

  const rank_context& context_;
  const access_use& use_;
  data_place memory_;
  std::vector<rank_rows> named_;
  std::vector<rank_rows> homes_;
};

}  // namespace placid::detail::across
