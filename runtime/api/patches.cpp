// Turns a loop over patches, or a list of copies, into an ordinary loop with listed boxes.
#include <placid/detail/copy_call.hpp>
#include <placid/detail/patch_call.hpp>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "engine/session.hpp"
#include "execute/bodies/copy_table.hpp"
#include "geometry/cell_set.hpp"

namespace placid::detail {

namespace {

/// A kernel counts a patch's cells in 32 bits.
constexpr index_t most_patch_cells = index_t{1} << 30;

index_t fractions_for(index_t cells, std::size_t patches) {
  const index_t each = divide_up(cells, std::max<index_t>(static_cast<index_t>(patches), 1));
  return std::clamp<index_t>(each, 1, most_patch_cells);
}

void check_division(const partitioner& split, std::size_t patches) {
  const auto& offsets = partition_rule::of(split).offsets;
  if (!offsets) {
    throw usage_error(concat("patches are divided among places in order, or by blocked_at, not by ",
                             split.to_string()));
  }
  if (offsets->front() != 0 || offsets->back() != static_cast<index_t>(patches)) {
    throw usage_error(
        concat("the offsets of blocked_at must rise from 0 to the number of patches, ", patches));
  }
}

/// Makes it a loop as patch_list describes, whose places divide only the first dimension.
void spread_over_patches(call_view& call, std::size_t patches, index_t fractions) {
  if (call.split != nullptr) check_division(*call.split, patches);
  if (call.place.is_grid() && call.place.as_grid().rank() > 1)
    call.place = call.place.as_grid().reshape(call.place.as_grid().size());
  call.kind = call_kind::loop;
  call.has_parts = true;
  call.rank = 2;
  call.range = {{}, {static_cast<index_t>(patches), fractions, 1, 1}};
}

void list_boxes(access_data& access, std::shared_ptr<const listed_boxes> boxes) {
  access.whole = false;
  access.relative = {.listed = std::move(boxes)};
}

/// Makes an access name its cells for each of the patches [first, end), and for no other.
void list_for_patches(const call_checks& checks, access_data& access, const patch_list& patches,
                      std::size_t first, std::size_t end) try {
  const array_shape& shape = access.array->state->shape;
  std::vector<listed_boxes::entry> entries;
  for (std::size_t patch = first; patch < end; ++patch) {
    const region& part = patches.boxes[patch];
    const auto add = [&](const region& cells) {
      entries.push_back({static_cast<index_t>(patch), cells});
    };
    if (!access.relative) {
      if (is_reversed(access.cells)) throw usage_error("has a box that ends before it begins");
      add(access.whole ? shape.bounds : access.cells);
      continue;
    }
    const relative_cells rule(*access.relative, shape.bounds, shape.rank, shape.order, part,
                              patches.rank, false);
    if (rule.is_indirect() || rule.is_periodic() || !rule.is_box())
      throw usage_error("has faces, a periodic region or via(), which patches do not take");
    add(rule.hull_for(part));
  }
  list_boxes(access, std::make_shared<const listed_boxes>(std::move(entries), shape.rank));
} catch (const usage_error& problem) {
  checks.refuse(*access.array, problem.what());
}

/// The user's arguments, with their cells listed, and each plain access made a list.
struct patch_arguments {
  void add(const call_checks& checks, argument given, const patch_list& patches) {
    const std::size_t count = patches.boxes.size();
    if (given.counted && given.count != count)
      checks.refuse(concat("has ", count, " patches, but a list of ", given.count, " accesses"));
    const bool is_relative = given.count == 1 && given.first->relative;
    if (given.finisher != nullptr && is_relative) {
      checks.check_handle(given.first->array.get());
      access_data& own = *accumulations.emplace_back(given.finisher->clone(*given.first));
      list_for_patches(checks, own, patches, 0, count);
      given.first = &own;
    } else if (given.counted || is_relative) {
      std::vector<access_data>& own = given.counted
                                          ? lists.emplace_back(given.first, given.first + count)
                                          : lists.emplace_back(count, *given.first);
      for (std::size_t patch = 0; patch < count; ++patch) {
        checks.check_handle(own[patch].array.get());
        list_for_patches(checks, own[patch], patches, patch, patch + 1);
      }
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

void list_for_copies(std::span<access_data> arrays, const std::shared_ptr<const copy_table>& table,
                     const std::vector<listed_boxes>& boxes, const char* side) {
  if (arrays.size() < boxes.size()) {
    throw usage_error(concat("a list of copies names ", side, ' ', boxes.size() - 1,
                             ", but was given only ", arrays.size(), " arrays"));
  }
  static const auto* const none = new listed_boxes({}, 1);  // static objects may still submit
  for (std::size_t i = 0; i < arrays.size(); ++i)
    list_boxes(arrays[i], {table, i < boxes.size() ? &boxes[i] : none});
}

/// The copies run side by side, so no cell that one writes may be named by another.
void check_copies_are_apart(const copy_table& table, std::span<const access_data> sources,
                            std::span<const access_data> targets) {
  struct naming {
    const array_handle* array;
    bool writes;
    std::size_t position;

    auto operator<=>(const naming&) const = default;
  };
  std::vector<naming> all;
  all.reserve(table.reads.size() + table.writes.size());
  for (std::size_t i = 0; i < table.reads.size(); ++i)
    all.push_back({sources[i].array.get(), false, i});
  for (std::size_t i = 0; i < table.writes.size(); ++i)
    all.push_back({targets[i].array.get(), true, i});
  std::ranges::sort(all);
  const auto meet = [&](std::span<const naming> same) {
    if (same.size() == 1 || !same.back().writes) return false;
    if (same.size() == 2 && same[0].position == same[1].position)
      return bool{table.feeds_itself[same[0].position]};
    std::vector<region> read;
    std::vector<region> written;
    for (const naming& each : same) {
      std::ranges::copy((each.writes ? table.writes : table.reads)[each.position].all(),
                        std::back_inserter(each.writes ? written : read));
    }
    std::ranges::copy(canonical_boxes(std::move(read), table.rank, {0, 1, 2, 3}),
                      std::back_inserter(written));
    return have_overlap(written, table.rank);
  };
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(),
                                  [&](const naming& each) { return each.array != first->array; });
    if (meet({first, end})) {
      throw usage_error(concat("a list of copies writes cells of ", name_of(first->array),
                               " that it also reads, or writes again"));
    }
    first = end;
  }
}

}  // namespace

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

void submit_copies(runtime& owner, const call_view& options,
                   const std::shared_ptr<const copy_table>& table, std::span<access_data> sources,
                   std::span<access_data> targets, std::size_t element_bytes) {
  if (!table) throw usage_error("this list of copies has been moved from");
  list_for_copies(sources, table, table->reads, "source");
  list_for_copies(targets, table, table->writes, "target");
  check_copies_are_apart(*table, sources, targets);
  const std::array<argument, 2> arguments{{{sources.data(), sources.size(), true, nullptr},
                                           {targets.data(), targets.size(), true, nullptr}}};
  copying_loop body{table, element_bytes};
  call_view call = options;
  if (call.name.empty()) call.name = "list of copies";
  call.arguments = arguments;
  call.forms = &copying_loop::forms();
  call.body = &body;
  spread_over_patches(call, targets.size(), fractions_for(table->cells, targets.size()));
  runtime_core::submit(owner, call);
}

}  // namespace placid::detail
