// Turns a loop over patches into an ordinary loop, whose accesses have a box for each patch.
#include "api/patches.hpp"

#include <placid/detail/patch_call.hpp>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "engine/session.hpp"

namespace placid::detail {

namespace {

/// A kernel counts a patch's cells in 32 bits.
constexpr index_t most_patch_cells = index_t{1} << 30;

void check_division(const partitioner& split, std::size_t patches) {
  if (split == blocked{}) return;
  const auto& offsets = partition_rule::of(split).offsets;
  if (!offsets) {
    throw usage_error(concat("patches are divided among places by blocked{} or blocked_at, not by ",
                             split.to_string()));
  }
  if (offsets->front() != 0 || offsets->back() != static_cast<index_t>(patches)) {
    throw usage_error(
        concat("the offsets of blocked_at must rise from 0 to the number of patches, ", patches));
  }
}

/// The cells that an access names for one patch.
listed_boxes::entry cells_for(const call_checks& checks, const access_data& access,
                              const patch_list& patches, std::size_t patch) try {
  const array_shape& shape = access.array->state->shape;
  const auto number = static_cast<index_t>(patch);
  if (!access.relative) {
    if (is_reversed(access.cells)) throw usage_error("has a box that ends before it begins");
    return {number, access.whole ? shape.bounds : access.cells};
  }
  const region& part = patches.boxes[patch];
  const relative_cells rule(*access.relative, shape.bounds, shape.rank, shape.order, part,
                            patches.rank, false);
  if (rule.is_indirect() || rule.is_periodic() || !rule.is_box())
    throw usage_error(
        "has faces, a periodic region or via(), which patches do not take: use halo()");
  return {number, rule.hull_for(part)};
} catch (const usage_error& problem) {
  checks.refuse(*access.array, concat("for patch ", patch, ' ', problem.what()));
}

/// Makes one access name its cells for every patch.
void list_for_all_patches(const call_checks& checks, access_data& access,
                          const patch_list& patches) {
  std::vector<listed_boxes::entry> entries;
  entries.reserve(patches.boxes.size());
  for (std::size_t patch = 0; patch < patches.boxes.size(); ++patch)
    entries.push_back(cells_for(checks, access, patches, patch));
  list_boxes(access, std::make_shared<const listed_boxes>(std::move(entries),
                                                          access.array->state->shape.rank));
}

/// Makes each access name its cells for its own patch, and for no other.
void list_for_own_patches(const call_checks& checks, std::span<access_data> accesses,
                          const patch_list& patches) {
  const auto all = std::make_shared<std::vector<listed_boxes>>();
  all->reserve(accesses.size());  // the accesses point into it
  for (std::size_t patch = 0; patch < accesses.size(); ++patch) {
    access_data& access = accesses[patch];
    checks.check_handle(access.array.get());
    all->emplace_back(cells_for(checks, access, patches, patch), access.array->state->shape.rank);
    list_boxes(access, {all, &all->back()});
  }
}

/// The user's arguments, as the loop takes them. A relative region becomes boxes that belong to
/// patches. A plain access, but for a token, becomes a list of one, which serves every patch.
struct patch_arguments {
  void add(const call_checks& checks, argument given, const patch_list& patches) {
    const std::size_t count = patches.boxes.size();
    if (given.counted && given.count != count)
      checks.refuse(concat("has ", count, " patches, but a list of ", given.count, " accesses"));
    const bool is_relative = given.count == 1 && given.first->relative;
    if (given.finisher != nullptr && is_relative) {
      checks.check_handle(given.first->array.get());
      access_data& own = *accumulations.emplace_back(given.finisher->clone(*given.first));
      list_for_all_patches(checks, own, patches);
      given.first = &own;
    } else if (given.counted || is_relative) {
      std::vector<access_data>& own = given.counted
                                          ? lists.emplace_back(given.first, given.first + count)
                                          : lists.emplace_back(count, *given.first);
      list_for_own_patches(checks, own, patches);
      given = {own.data(), count, true, nullptr};
    } else if (given.count == 1 && given.finisher == nullptr) {
      const array_handle* array = given.first->array.get();
      given.counted = !checks.owns(array) || !array->state->shape.is_token();
    }
    all.push_back(given);
  }

  std::vector<argument> all;
  std::vector<std::vector<access_data>> lists;
  std::vector<std::shared_ptr<access_data>> accumulations;
};

}  // namespace

index_t fractions_for(index_t cells, std::size_t patches) {
  const index_t each = divide_up(cells, std::max<index_t>(static_cast<index_t>(patches), 1));
  return std::clamp<index_t>(each, 1, most_patch_cells);
}

void spread_over_patches(call_view& call, std::size_t patches, index_t fractions) {
  if (call.split != nullptr) check_division(*call.split, patches);
  if (call.place.is_grid() && call.place.as_grid().rank() > 1)
    call.place = call.place.as_grid().reshape(call.place.as_grid().size());
  call.kind = call_kind::loop;
  call.has_parts = true;
  call.rank = 2;
  call.range = {{}, {static_cast<index_t>(patches), fractions, 1, 1}};
}

std::shared_ptr<const patch_list> make_patch_list(std::vector<region> boxes, int rank) {
  index_t cells = 0;
  for (const region& each : boxes) {
    if (is_empty(each)) continue;
    if (!is_countable(each) || volume(each) > most_patch_cells) {
      throw usage_error(
          concat("the patch ", to_string(each, rank), " has over ", most_patch_cells, " cells"));
    }
    cells += volume(each);
  }
  const index_t fractions = fractions_for(cells, boxes.size());
  return std::make_shared<const patch_list>(patch_list{std::move(boxes), rank, fractions});
}

void submit_patches(runtime& owner, const call_view& call, const patch_list& patches) {
  patch_arguments arguments;
  {
    const session locked(runtime_core::of(owner), session::within_step);
    locked.require_open();
    call_checks& checks = locked->calls.builder.checks;
    checks.begin("loop", call.name, {}, nullptr);
    for (const argument& each : call.arguments) arguments.add(checks, each, patches);
  }
  call_view listed = call;
  listed.arguments = arguments.all;
  spread_over_patches(listed, patches.boxes.size(), patches.fractions);
  runtime_core::submit(owner, listed);
}

}  // namespace placid::detail
