// A halo takes a layer off each side of a part. A via() leaves the longest stretch without ghosts.
#include "lower/interior.hpp"

#include "coherence/row_holders.hpp"

namespace placid::detail {

namespace {

/// A part this large has its edges run apart from its interior, which then overlaps the exchange.
/// Below it, the extra launches would cost more than the wait.
constexpr index_t overlapped_iterations = index_t{1} << 22;
/// The same on the host, where only messages between ranks are slow enough to be worth hiding.
constexpr index_t overlapped_host_iterations = index_t{1} << 18;

bool pays_to_overlap(const split_call& split, place_id processor, const region& part) {
  const bool has_ranks = split.call->share != nullptr;
  if (!processor.is_device()) return has_ranks && volume(part) >= overlapped_host_iterations;
  return (has_ranks || split.parts.size() > 1) && volume(part) >= overlapped_iterations;
}

void leave_out_halo(const whole_call& whole, const relative_cells& rule, const region& part,
                    region& inner) {
  const region& range = whole.range;
  for (int d = 0; d < whole.rank; ++d) {
    const bool goes_round = rule.wraps(d) && extent(part, d) < extent(range, d);
    const index_t radius = std::min(rule.radius(d), extent(part, d));
    if (goes_round || part.lo[d] > range.lo[d])
      inner.lo[d] = std::max(inner.lo[d], part.lo[d] + radius);
    if (goes_round || part.hi[d] < range.hi[d])
      inner.hi[d] = std::min(inner.hi[d], part.hi[d] - radius);
  }
}

void leave_out_ghosts(const part_rows& named, const row_set& ghosts, region& inner) {
  row_run longest{};
  index_t first = named.iterations.lo;
  for (const auto& [iterations, rows] : named.blocks) {
    if (ghosts.meets(rows)) first = iterations.hi;
    if (iterations.hi - first > longest.hi - longest.lo) longest = {first, iterations.hi};
  }
  inner = intersection(inner, with_rows(inner, 0, longest));
}

row_set rows_to_fetch(const request& wanted, const row_set& rows) {
  return rows - rows_held(*wanted.array, rows, &held_rows::valid, [&](const instance& copy) {
           return copy.is_at(wanted.place, wanted.space);
         });
}

}  // namespace

std::optional<region> interior_of(split_call& split, const step& whole, std::size_t which) {
  using enum split_access::treatment;
  const region& part = split.parts[which].part.range;
  if (split.call->kind != call_kind::loop || !pays_to_overlap(split, whole.processor, part))
    return {};
  region inner = part;
  for (std::size_t i = 0; i < split.accesses.size(); ++i) {
    const split_access& each = split.accesses[i];
    const access_use& use = *each.use;
    const bool reads_only = use.access->mode == access_mode::read;
    if (use.is_via() && (reads_only || each.way == summed)) {
      leave_out_ghosts(use.rule->via()->of(part),
                       reads_only ? rows_to_fetch(whole.requests[i], use.rows_of(part))
                                  : each.sums->ghosts_of(split.parts[which].place),
                       inner);
    } else if (each.way == relative && !use.rule->is_looked_up() &&
               (reads_only || use.is_piece())) {
      leave_out_halo(split.whole, *use.rule, part, inner);
    } else if (!reads_only || (each.way != alike && !use.rule->is_indirect())) {
      return {};
    }
  }
  return inner != part && volume(inner) >= volume(part) / 2 ? std::optional(inner) : std::nullopt;
}

}  // namespace placid::detail
