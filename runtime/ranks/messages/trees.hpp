// Broadcasts and all-reduces, as rounds of messages. Unlike MPI's own, they carry failures, start
// in any order and can be given up.
#pragma once

#include <placid/detail/collective.hpp>

#include "ranks/messages/protocol.hpp"

namespace placid::detail::across {

/// One round, for one rank. It sends what it has before it takes anything in.
struct hop {
  enum class intake : std::uint8_t { none, replaces, combines };

  int peer;
  bool sends;
  intake takes;
};

/// A binomial tree.
std::vector<hop> broadcast_hops(int self, int size, int root);
/// Recursive doubling. Both ranks of a pair combine in the same order, so all end with the same
/// bits.
std::vector<hop> all_reduce_hops(int self, int size);

using shared_bytes = std::shared_ptr<std::byte[]>;

struct tree_walk {
  int self;
  std::vector<hop> hops;
  envelope address;  // each hop sets the peer
  byte_combiner combine;
  shared_bytes value{};  // null while a broadcast has yet to bring it
  remote_error problem{};
  /// Called with the final value, or with the error of the lowest rank that has one.
  std::function<void(const std::byte* value, const remote_error& problem)> done{};
  std::size_t next = 0;
};

/// Makes an all-reduce find the least of each of these numbers.
void carry_least(tree_walk& walk, std::span<const std::uint64_t> numbers);

void walk_tree(protocol& link, const std::shared_ptr<tree_walk>& walk);

}  // namespace placid::detail::across
