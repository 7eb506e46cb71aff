// What a call needs, as far as that matters to its place.
#include "placement/place_candidates.hpp"

#include <algorithm>
#include <placid/error.hpp>

namespace placid::detail {

namespace {

/// Accesses that overlap where one writes get one copy around both, which can be far larger.
bool may_share_copy(const open_task::need& added, std::span<const open_task::need> earlier) {
  constexpr std::size_t most_compared = 64;
  return earlier.size() > most_compared || std::ranges::any_of(earlier, [&](const auto& other) {
           return other.array == added.array && (other.writes || added.writes) &&
                  overlap(other.cells, added.cells);
         });
}

}  // namespace

/// An invalid access is skipped here, because lowering reports it later.
void place_candidates::add_need(const access_data& access, const call_view& call) {
  const bool follows = access.place.is_affine() || access.place.is_device_auto();
  is_plain_ &= follows;
  open_task::need made{
      nullptr, access.cells, 0, is_fetching(access.mode), access.mode != access_mode::read, {}};
  if (access.mode == access_mode::scratch) {
    if (__builtin_mul_overflow(volume(access.cells), access.scratch_element_bytes, &made.bytes))
      return;
  } else {
    if (!lowering_.builder.checks.owns(access.array.get())) return;
    made.array = access.array->state.get();
    const array_shape& shape = made.array->shape;
    const bool is_piece = access.relative.has_value() && !access.relative->through &&
                          !access.relative->listed && !call.is_built_in() &&
                          call.rank == shape.rank;
    made.cells = access.whole || (access.relative.has_value() && !is_piece)
                     ? shape.bounds
                     : intersection(is_piece ? call.range : access.cells, shape.bounds);
    if (is_empty(made.cells)) return;
    made.bytes = shape.bytes_of(made.cells);
    is_plain_ = is_plain_ && !may_share_copy(made, task_.needs);
  }
  if (!follows) {
    const bool is_there =
        access.place.is_device() && device_ordinal(access.place) < machine_.device_count();
    made.fixed = is_there ? place_id::device(device_ordinal(access.place)) : place_id::host();
  }
  task_.shown.bytes += std::min(made.bytes, no_budget / 4 - task_.shown.bytes);
  task_.needs.push_back(made);
}

void place_candidates::describe(const call_view& call) {
  task_.shown = {call.name, call.priority};
  task_.forms = call.forms;
  task_.body = call.body;
  task_.needs.clear();
  is_plain_ = !call.is_split() && call.kind != call_kind::copy;  // which may need scratch
  call.for_each_access([&](const access_data& each) { add_need(each, call); });
  const index_t iterations = is_countable(call.range) ? volume(call.range) : 1;
  task_.work = std::max<index_t>(work_of(call.forms, iterations, task_.shown.bytes), 1);

  places_.clear();
  if (call.is_built_in() || machine_.simulation().suits_devices(*call.forms)) {
    for (int i = 0; i < machine_.device_count(); ++i) places_.push_back(place_id::device(i));
  }
  // A loop stays on devices if it can: the host rounds and reduces differently.
  if (places_.empty() || (call.kind == call_kind::task && call.forms->portable))
    places_.push_back(place_id::host());
}

void place_candidates::keep_possible(const call_view& call, check_mode mode) {
  const fit_check& budgets = lowering_.builder.budgets;
  const std::size_t most = task_.shown.bytes + block_alignment * task_.needs.size();
  if (is_plain_ && budgets.fits_everywhere(most)) return;
  mode.has_unread_indices = true;
  std::exception_ptr problem;
  std::pair<bool, std::size_t> weightiest{};
  std::vector<place_id> too_small;  // where it would have to be cut
  std::erase_if(places_, [&](place_id place) {
    if (is_plain_ && budgets.surely_fits(place, most)) return false;
    try {
      if (lowering_.lower(placed(call, place), mode).slice_rows > 0) too_small.push_back(place);
      return false;
    } catch (const error& refusal) {
      const std::pair weight(dynamic_cast<const out_of_memory*>(&refusal) != nullptr,
                             place.is_device() ? budgets.limit_at(place) : 0);
      if (!problem || weight > weightiest) {
        problem = std::current_exception();
        weightiest = weight;
      }
      return true;
    }
  });
  if (places_.empty()) std::rethrow_exception(problem);
  if (too_small.size() < places_.size())
    std::erase_if(places_, [&](place_id each) { return std::ranges::count(too_small, each) > 0; });
}

}  // namespace placid::detail
