// Lays out the rounds of each rank, and goes through them.
#include "ranks/messages/trees.hpp"

#include <bit>
#include <cstring>
#include <placid/detail/combining_forms.hpp>

namespace placid::detail::across {

std::vector<hop> broadcast_hops(int self, int size, int root) {
  const int own = (self - root + size) % size;
  std::vector<hop> hops;
  int reach = static_cast<int>(std::bit_floor(static_cast<unsigned>(own)));
  if (own > 0) hops.push_back({(own - reach + root) % size, false, hop::intake::replaces});
  for (reach = std::max(2 * reach, 1); own + reach < size; reach *= 2)
    hops.push_back({(own + reach + root) % size, true, hop::intake::none});
  return hops;
}

/// Ranks past the largest power of two hand their values to one below it, and get the result back.
std::vector<hop> all_reduce_hops(int self, int size) {
  const int paired = static_cast<int>(std::bit_floor(static_cast<unsigned>(size)));
  if (self >= paired) return {{self - paired, true, hop::intake::replaces}};
  const bool serves = self + paired < size;
  std::vector<hop> hops;
  if (serves) hops.push_back({self + paired, false, hop::intake::combines});
  for (int reach = 1; reach < paired; reach *= 2)
    hops.push_back({self ^ reach, true, hop::intake::combines});
  if (serves) hops.push_back({self + paired, true, hop::intake::none});
  return hops;
}

namespace {

/// The current value may still be being sent, so the result overwrites the received buffer instead.
void take_in(tree_walk& walk, const hop& from, shared_bytes came, const remote_error& problem) {
  const bool is_lower = from.peer < walk.self;
  if (problem && (!walk.problem || is_lower)) walk.problem = problem;
  if (!walk.problem && from.takes == hop::intake::combines && walk.combine) {
    try {
      walk.combine(is_lower ? came.get() : walk.value.get(),
                   is_lower ? walk.value.get() : came.get(),
                   {came.get(), walk.address.holds.bytes});
    } catch (...) {
      walk.problem = remote_error::of(std::current_exception(), "the operator of a reduction threw",
                                      walk.self);
    }
  }
  walk.value = std::move(came);
}

}  // namespace

void carry_least(tree_walk& walk, std::span<const std::uint64_t> numbers) {
  walk.address.holds = {numbers.size_bytes(), sizeof(std::uint64_t)};
  walk.value.reset(new std::byte[numbers.size_bytes()]);
  std::memcpy(walk.value.get(), numbers.data(), numbers.size_bytes());
  walk.combine = [](const std::byte* low, const std::byte* high, std::span<std::byte> into) {
    combine_bytes<std::uint64_t>(op::min, low, high, into);
  };
}

void walk_tree(protocol& link, const std::shared_ptr<tree_walk>& walk) {
  while (walk->next < walk->hops.size()) {
    const hop next = walk->hops[walk->next++];
    envelope address = walk->address;
    address.peer = next.peer;
    if (next.sends) link.send(address, walk->value.get(), walk->problem, [kept = walk->value] {});
    if (next.takes == hop::intake::none) continue;
    const shared_bytes into(new std::byte[address.holds.bytes]);
    return link.receive(address, into.get(),
                        [&link, walk, next, into](const remote_error& problem) {
                          take_in(*walk, next, into, problem);
                          walk_tree(link, walk);
                        });
  }
  walk->done(walk->value.get(), walk->problem);
}

}  // namespace placid::detail::across
