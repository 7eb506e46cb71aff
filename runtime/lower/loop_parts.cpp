// Parts as boxes, as patterns and as lists.
#include "lower/loop_parts.hpp"

#include <numeric>
#include <placid/detail/loop_call.hpp>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

namespace {

/// Each is an operation with its own copies.
constexpr std::size_t most_parts = std::size_t{1} << 20;
/// Listing each takes 12 bytes, and a call of the function.
constexpr index_t most_dealt_by_function = index_t{1} << 31;

bool has_relative_regions(const call_view& call) {
  bool found = false;
  call.for_each_access([&](const access_data& each) { found |= each.relative.has_value(); });
  return found;
}

grid_share whole_grid_of(const call_view& call) {
  if (call.share != nullptr) return *call.share;
  if (!call.place.is_grid()) return {region{}.hi, 0, {}};
  return {call.place.as_grid().extents(), call.place.as_grid().rank(), {}};
}

}  // namespace

void check_needs_no_boxes(const call_view& call, const partitioner& split) {
  const partition::kind type = partition_rule::of(split).type;
  if (type != partition::kind::function && type != partition::kind::cyclic) return;
  const bool is_loop = call.kind == call_kind::loop;
  if (is_loop && !has_relative_regions(call)) return;
  throw usage_error(concat("the parts of ", split.to_string(), " are not boxes, so they take no ",
                           is_loop ? "relative regions" : "task, only a loop"));
}

bool divides(const call_view& call, int dimension) {
  const std::optional<int> named =
      call.split != nullptr ? partition_rule::of(*call.split).dimension : std::nullopt;
  return named ? dimension == *named : dimension < std::max(whole_grid_of(call).rank, 1);
}

bool is_scattered(const call_view& call) {
  if (call.split == nullptr || !call.place.is_grid() ||
      (call.share == nullptr && call.place.as_grid().size() == 1))
    return false;
  const partition::kind type = partition_rule::of(*call.split).type;
  return type == partition::kind::tiled ? !has_relative_regions(call)
                                        : type != partition::kind::blocked;
}

void loop_splitter::list_iterations(const partitioner& split, const partition& dealt,
                                    const region& range, const coordinates& grid) {
  if (listing_ && listing_->split == split && listing_->range == range && listing_->grid == grid)
    return;
  if (volume(range) > most_dealt_by_function) {
    throw usage_error(concat("a partitioning function can deal at most ", most_dealt_by_function,
                             " iterations; use blocked, tiled or cyclic"));
  }
  std::vector<std::uint32_t> owners;
  std::vector<index_t> starts(dealt.places() + 1);
  dealt.for_each_owner(range, [&](std::size_t place) {
    owners.push_back(static_cast<std::uint32_t>(place));
    ++starts[place + 1];
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto numbers = std::make_shared<std::vector<index_t>>(owners.size());
  std::vector<index_t> next = starts;
  for (index_t i = 0; i < std::ssize(owners); ++i) (*numbers)[next[owners[i]]++] = i;
  listing_ = {split, range, grid, std::move(starts), std::move(numbers)};
}

void loop_splitter::split(const call_view& call, const region& range, int rank,
                          std::vector<placed_part>& parts) {
  static const auto* const by_default = new blocked;  // never destroyed: static objects may submit
  const partitioner& split = call.split != nullptr ? *call.split : *by_default;
  const grid_share whole = whole_grid_of(call);
  const partition dealt(split, range, rank, whole.extents, whole.rank);
  const bool is_loop = call.kind == call_kind::loop;
  const bool is_function = dealt.type() == partition::kind::function;
  check_needs_no_boxes(call, split);
  dealt.require_covers(range);
  if (is_function) list_iterations(split, dealt, range, whole.extents);
  const bool scatters = is_loop && is_scattered(call);
  is_dealt_by_function_ = is_function && scatters;
  placed_part nothing{0, {scatters ? line(0, 0) : range}};
  region& none = nothing.part.range;
  for (int d = 0; d < rank; ++d) none.hi[d] = std::max(none.lo[d], none.hi[d]);
  if (is_empty(range)) return parts.push_back(nothing);
  if (dealt.places() == 1) return parts.push_back({0, {range}});

  const std::size_t count = call.share != nullptr ? whole.numbers.size() : dealt.places();
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t number = call.share != nullptr ? whole.numbers[place] : place;
    if (!scatters) {
      const auto add = [&](const region& box) {
        if (parts.size() == most_parts) {
          throw usage_error(
              concat(split.to_string(), " makes over ", most_parts, " pieces; use larger tiles"));
        }
        parts.push_back({place, {box}});
      };
      dealt.for_each_box(number, range, std::cref(add));  // a reference takes no memory
    } else if (is_function) {
      const index_t first = listing_->starts[number];
      index_map all;
      for (int d = 0; d < rank; ++d)
        all.axes[d] = {.count = extent(range, d), .origin = range.lo[d]};
      parts.push_back({place, {line(0, listing_->starts[number + 1] - first), 1, all}, first});
    } else {
      parts.push_back({place, {line(0, dealt.count(number, range)), 1, dealt.map(number, range)}});
    }
  }
  std::erase_if(parts, [](const placed_part& each) { return is_empty(each.part.range); });
  if (parts.empty()) parts.push_back(nothing);  // a function gave all to other ranks
}

}  // namespace placid::detail
