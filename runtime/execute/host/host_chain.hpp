// The large loops that can run together with one that is ready.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "execute/chain_end.hpp"
#include "execute/host/large_loop.hpp"
#include "geometry/skew.hpp"

namespace placid::detail {

/// Submission runs far ahead of large loops, so nothing is held back for a chain: it is read off
/// the graph. A successor that waits only for the chain cannot start before that has run, and so it
/// belongs to the thread that has the first loop.
class host_chain {
public:
  struct member {
    operation* op;
    index_t lag;
  };

  /// `first` is about to run, and has_gain() is asked of each further loop. The rows between the
  /// first loop and the last must fit in `cache_bytes`.
  host_chain(operation& first, std::size_t cache_bytes,
             const std::function<bool(const operation&)>& has_gain);

  /// In an order that respects their edges.
  [[nodiscard]] std::span<const member> members() const { return members_; }
  [[nodiscard]] const large_loop& first() const { return *large_loop::of(*members_.front().op); }
  [[nodiscard]] chain_end ended_by() const { return ended_by_; }

private:
  /// Memory that has passed from one array to another is one of these, if its layout is the same.
  struct array_uses {
    layout memory;
    array_skew skew{};
  };
  struct successor {
    operation* op;
    std::uint32_t edges;  // from the members
  };

  /// Returns why the chain cannot take the loop.
  std::optional<chain_end> add(operation& op);
  void add_successors_of(const operation& op);
  [[nodiscard]] bool can_skew(const large_loop::use& use) const;
  array_uses& uses_of(const layout& memory);
  /// Of one row of each array that the tiles pass through.
  [[nodiscard]] std::size_t bytes_of_a_row() const;
  /// A successor that waits for nothing else, or null. Other work comes before a loop, since a
  /// longer chain would keep it waiting.
  operation* take_next();

  std::size_t cache_bytes_;
  std::vector<member> members_;
  std::vector<array_uses> arrays_;
  std::vector<successor> successors_;
  chain_end ended_by_ = chain_end::pause;
};

}  // namespace placid::detail
