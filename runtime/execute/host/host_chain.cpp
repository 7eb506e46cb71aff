// Follows a loop's edges, and gives each further loop its lag.
#include "execute/host/host_chain.hpp"

#include "execute/streams/lane.hpp"

namespace placid::detail {

namespace {

/// A chain with this lag reads memory so seldom that a longer one would only need more cache.
constexpr index_t most_lag = 11;
constexpr std::size_t most_members = 96;

bool are_alike(const layout& a, const layout& b) {
  return a.base == b.base && a.box == b.box && a.strides == b.strides &&
         a.element_bytes == b.element_bytes;
}

bool may_overlap(const layout& a, const layout& b) {
  const auto starts_before_end = [](const layout& one, const layout& other) {
    return std::less{}(one.base, other.base + other.span_of(other.box).end);
  };
  return starts_before_end(a, b) && starts_before_end(b, a);
}

}  // namespace

host_chain::host_chain(operation& first, std::size_t cache_bytes,
                       const std::function<bool(const operation&)>& has_gain)
    : cache_bytes_(cache_bytes) {
  std::optional<chain_end> end = add(first);
  while (!end) {
    operation* next = take_next();
    if (next == nullptr) {
      end = successors_.empty() ? chain_end::pause : chain_end::other_work;
    } else if (large_loop::of(*next) == nullptr) {
      end = next->kind == operation_kind::signal ? chain_end::wait : chain_end::other_call;
    } else {
      end = next->priority == first.priority && has_gain(*next) ? add(*next) : chain_end::alone;
    }
  }
  ended_by_ = *end;
}

host_chain::array_uses& host_chain::uses_of(const layout& memory) {
  const auto known = std::ranges::find_if(
      arrays_, [&](const array_uses& each) { return are_alike(each.memory, memory); });
  return known != arrays_.end() ? *known : arrays_.emplace_back(array_uses{memory});
}

bool host_chain::can_skew(const large_loop::use& use) const {
  return std::ranges::all_of(arrays_, [&](const array_uses& earlier) {
    return are_alike(earlier.memory, use.memory) ? earlier.skew.can_order(use.reach, use.writes)
                                                 : !earlier.skew.conflicts_with(use.writes) ||
                                                       !may_overlap(earlier.memory, use.memory);
  });
}

std::optional<chain_end> host_chain::add(operation& op) {
  const large_loop& loop = *large_loop::of(op);
  if (!members_.empty() && (loop.swept != first().swept || loop.banded != first().banded))
    return chain_end::other_dimension;
  index_t lag = members_.empty() ? 0 : members_.back().lag;
  for (const large_loop::use& use : loop.uses) {
    if (!can_skew(use)) return chain_end::whole_array;
    if (use.reach) lag = std::max(lag, uses_of(use.memory).skew.lag_for(*use.reach, use.writes));
  }
  if (lag > most_lag || members_.size() == most_members ||
      (!members_.empty() && static_cast<std::size_t>(lag + 3) * bytes_of_a_row() > cache_bytes_))
    return chain_end::length;
  for (const large_loop::use& use : loop.uses)
    uses_of(use.memory).skew.add(lag, use.reach, use.writes);
  members_.push_back({&op, lag});
  add_successors_of(op);
  return {};
}

void host_chain::add_successors_of(const operation& op) {
  for (const edge* each = op.successors.load(std::memory_order_acquire); each != nullptr;
       each = each->next) {
    const auto known = std::ranges::find(successors_, each->successor, &successor::op);
    known != successors_.end() ? void(++known->edges) : successors_.push_back({each->successor, 1});
  }
}

/// While an operation is being committed, or a plan holds it, it has more blockers than edges.
operation* host_chain::take_next() {
  std::ranges::sort(successors_, {}, [](const successor& each) {
    return std::pair(large_loop::of(*each.op) != nullptr, each.op->serial);
  });
  const auto next = std::ranges::find_if(successors_, [](const successor& each) {
    return each.op->blockers.load(std::memory_order_acquire) == each.edges &&
           first_unreached(*each.op) == nullptr;
  });
  if (next == successors_.end()) return nullptr;
  operation* const taken = next->op;
  successors_.erase(next);
  return taken;
}

std::size_t host_chain::bytes_of_a_row() const {
  std::size_t sum = 0;
  for (const array_uses& each : arrays_) {
    if (each.skew.is_used_whole()) continue;
    const region& cells = each.memory.box;
    sum += volume(cells) / extent(cells, first().swept) * each.memory.element_bytes;
  }
  return sum;
}

}  // namespace placid::detail
