// The parts of a split call: what each one accesses, and in which steps it runs.
#include "lower/grid_lowering.hpp"

#include <algorithm>
#include <placid/detail/loop_call.hpp>

#include "base/scope_exit.hpp"
#include "execute/bodies/launching.hpp"
#include "lower/indirect_requests.hpp"
#include "lower/interior.hpp"

namespace placid::detail {

namespace {

using treatment = split_access::treatment;

/// Enough blocks to fill any GPU several times over, or stretches for any host's threads.
index_t shares_of(index_t iterations, bool on_device) {
  if (!on_device) return iterations >= 65536 ? 256 : std::clamp<index_t>(iterations, 1, 16);
  // One block needs no second kernel. Otherwise a small loop is bound by latency, so each of its
  // threads gets one iteration.
  if (iterations < 2048) return 1;
  const index_t blocks = divide_up(iterations, index_t{loop_block_threads});
  return std::clamp<index_t>(iterations / 1024, std::min<index_t>(blocks, 512), 4096);
}

/// The same for teams. On a GPU a share is a block, which may have several.
index_t team_shares_of(const team_shape& team, index_t iterations, bool on_gpu) {
  if (!on_gpu) return std::clamp<index_t>(iterations, 1, 64);
  const index_t together = teams_in_block(static_cast<unsigned>(team.threads));
  return std::clamp<index_t>(divide_up(iterations, together), 1, 16384);
}

reach margin_of(const relative_cells& rule) {
  return rule.is_looked_up() || rule.is_piece() ? reach::none
         : rule.is_box()                        ? reach::halo
                                                : reach::faces;
}

std::uint8_t radius_of(const relative_cells& rule, const call_view& call, const region& part,
                       const array_state& array) {
  const int d = array.shape.order[0];
  if (rule.is_looked_up() || rule.is_periodic() || rule.has_more_dimensions() ||
      !divides(call, d) || rule.is_clipped_twice(part, d))
    return request::any_radius;
  return static_cast<std::uint8_t>(std::min<index_t>(rule.radius(d), request::any_radius));
}

/// Only pieces are sure to be apart. Any other overwrite would give up what another slice has set.
void keep_earlier_slices(const split_call& split, step& slice) {
  for (std::size_t i = 0; i < split.accesses.size(); ++i) {
    const access_use& use = *split.accesses[i].use;
    if (use.access->mode == access_mode::overwrite && !use.reduces() && !use.is_piece())
      slice.requests[i].mode = access_mode::write;
  }
}

struct write_numbers {
  std::shared_ptr<const std::vector<index_t>> numbers;

  void operator()(view<index_t> to) const { std::ranges::copy(*numbers, to.data()); }
};

const task_forms& write_numbers_forms() {
  static const task_forms forms = [] {
    task_forms made = forms_of_task<write_numbers>(view_types<view<index_t>>{});
    made.make_part = [](void* to, const void* from, const loop_part& /*part*/) {
      new (to) write_numbers{*static_cast<const decltype(write_numbers::numbers)*>(from)};
    };
    return made;
  }();
  return forms;
}

}  // namespace

void grid_lowering::classify(access_use& use) {
  split_access& each = split_.accesses.next();
  each.use = &use;
  each.way = treatment::alike;
  each.outputs.clear();
  each.results = nullptr;
  each.sums = nullptr;
  const bool has_several = split_.uncut_parts().size() > 1;
  if (use.rule) {
    applying_rule(builder_.checks, use, [&] {
      for (const placed_part& at : split_.parts)
        use.hulls.push_back(use.rule->hull_for(at.part.range));
    });
    each.way = use.accumulates() && (has_several || use.rule->is_periodic()) ? treatment::collected
                                                                             : treatment::relative;
    if (use.accumulates() && use.is_via() && (has_several || split_.places.size() > 1))
      each.way = treatment::summed;
  } else if (use.reduces()) {
    each.way = treatment::reduced;
    reduces_ = true;
  } else if (use.accumulates()) {
    each.way = has_several ? treatment::collected : treatment::alike;
  } else if (use.writes() && (has_several || (use.access->whole && split_.places.size() > 1))) {
    each.way = treatment::shared;  // a whole array means a composite, however few places have work
  }
}

/// A host step copies the iterations that a function has dealt into a temporary.
void grid_lowering::add_iteration_list() {
  auto& numbers = split_.lowered.iteration_list = scatters_ ? split_.splitter.list() : nullptr;
  iteration_list_ = nullptr;
  if (!numbers || numbers->empty()) return;
  const region cells{{}, {std::ssize(*numbers), 1, 1, 1}};
  iteration_list_ = &split_.make_temporary({cells, {0, 1, 2, 3}, 1, sizeof(index_t)},
                                           label("the list of iterations"));
  step& writing = builder_.begin_step(split_.add_step(setup_phase));
  writing.processor = place_id::host();
  writing.forms = &write_numbers_forms();
  writing.source = &numbers;
  writing.requests.emplace_back(*iteration_list_, access_mode::overwrite, place_id::host(),
                                place_id::host());
}

/// All the parts are bound at once, so the tiles of a place take turns at one temporary.
void grid_lowering::share_scratch(split_access& each, std::size_t which, request& made) {
  if (which == 0 || split_.parts[which - 1].place != split_.parts[which].place) {
    each.outputs.push_back(&split_.make_temporary(
        {made.cells, {0, 1, 2, 3}, 1, each.use->access->scratch_element_bytes}, label("scratch")));
  }
  made.array = each.outputs.back();
  made.has_cells = true;
  made.mode = access_mode::overwrite;
}

/// Its cells are checked box by box, in add_step().
void grid_lowering::add_relative(const access_use& use, std::size_t which, resolved_place where) {
  const region& hull = use.hulls[which];
  const region& bounds = use.array().state->shape.bounds;
  if (use.is_via()) {
    const row_set rows = use.rows_of(split_.parts[which].part.range);
    return void(add_rows(builder_, split_.lowered, *use.access, where, bounds, rows, rows));
  }
  if (use.rule->is_indirect() && builder_.checks.mode().has_unread_indices && !use.reads())
    builder_.checks.assume_written(use.array());
  region inside = hull;
  for (int d = 0; d < max_rank && !is_empty(hull); ++d) {
    inside.lo[d] = std::clamp<index_t>(hull.lo[d], bounds.lo[d], bounds.hi[d] - 1);
    inside.hi[d] = std::clamp<index_t>(hull.hi[d], inside.lo[d] + 1, bounds.hi[d]);
  }
  request& made = builder_.open_request(*use.access, where, whole_part_.processor, &inside);
  if (!made.is_empty) made.room = detail::hull(hull, inside);
  made.margin = margin_of(*use.rule);
  if (!whole_part_.processor.is_device())
    made.radius = radius_of(*use.rule, *split_.call, split_.parts[which].part.range, *made.array);
  if (inside != hull && where.space != nullptr && where.space->is_composite())
    builder_.checks.refuse(use.array(), "is periodic, but a composite has no room past its edges");
  builder_.settle(made, where.space);
}

void grid_lowering::add_access(split_access& each, std::size_t which, resolved_place affine) {
  const access_data& access = *each.use->access;
  switch (each.way) {
    case treatment::reduced:
      return add_reduction(split_, each, which, affine);
    case treatment::collected:
      return add_collection(split_, each, which, affine);
    case treatment::summed:
      return each.sums->add_view(split_, each, which, affine);
    case treatment::shared:
      whole_part_.requests.emplace_back(split_.join.requests[each.in_join]).role =
          request_role::shared;
      return;
    case treatment::relative:
      return add_relative(*each.use, which,
                          builder_.places.resolve(access.place, affine, access.array.get()));
    case treatment::alike:
      request& made = builder_.add_at_own_place(access, affine);
      if (access.mode == access_mode::scratch && !made.is_empty && split_.parts.size() > 1)
        share_scratch(each, which, made);
  }
}

/// Devices read the list at the host, since each uses its numbers just once.
void grid_lowering::add_iterations(std::size_t which) {
  if (iteration_list_ == nullptr) return split_.add_empty_list();
  const placed_part& at = split_.parts[which];
  const region cells{{at.first_in_list}, {at.first_in_list + volume(at.part.range), 1, 1, 1}};
  split_.add_temporary(*iteration_list_, access_mode::read, cells, place_id::host());
}

/// `range` is the part, or some of it. The views are the whole part's. An access whose cells are
/// not just those of its view gets a further request for each box of them.
void grid_lowering::add_step(std::size_t which, const region& range, int priority) {
  const loop_part& part = split_.parts[which].part;
  step& made = split_.add_step(parts_phase) = whole_part_;
  made.priority = priority;
  made.piece = part.range;
  made.part = part;
  made.part.range = range;
  made.iterations = reduces_                               ? part.shares
                    : split_.call->kind == call_kind::loop ? volume(range)
                                                           : 1;
  for (std::size_t i = 0; i < split_.accesses.size(); ++i) {
    const access_use& use = *split_.accesses[i].use;
    const request& shown = whole_part_.requests[i];
    if (use.is_via() && !shown.is_empty) add_named_cells(made, i, which);
    if (split_.accesses[i].way != treatment::relative || shown.is_empty || use.is_via()) continue;
    if ((range == part.range || use.rule->is_indirect()) && use.rule->is_box() &&
        use.hulls[which] == shown.cells) {
      builder_.checks.check_cells(shown, use.array());
      continue;
    }
    const region hull = range == part.range ? use.hulls[which] : use.rule->hull_for(range);
    const std::size_t first_box = made.requests.size();
    use.rule->for_each_box_in_array(range, hull,
                                    [&](const region& cells, const wrap_counts& wraps) {
                                      request& box = made.requests.emplace_back(shown);
                                      box.role = request_role::cells;
                                      box.continues_access = made.requests.size() > first_box + 1;
                                      box.cells = cells;
                                      box.wraps = wraps;
                                      box.bytes = shown.array->shape.bytes_of(cells);
                                      builder_.checks.check_cells(box, use.array());
                                    });
    made.requests[i].role = request_role::view;
    made.requests[i].cells = use.hulls[which];
    made.requests[i].bytes = 0;
  }
}

/// The same for a via(). Its view may be checked against its list, which a kernel must then read.
void grid_lowering::add_named_cells(step& made, std::size_t access, std::size_t which) {
  const split_access& each = split_.accesses[access];
  const request shown = whole_part_.requests[access];
  const region& part = split_.parts[which].part.range;
  if (each.sums != nullptr || made.part.range != part) {
    const row_set rows = each.use->rule->via()->of(part).rows_of(rows_in(made.part.range, 0));
    made.requests[access].role = request_role::view;
    made.requests[access].bytes = 0;
    if (each.sums != nullptr) {
      each.sums->add_cells(split_, made, shown, split_.parts[which].place, rows);
    } else if (rows) {
      made.requests.push_back(for_rows(split_.lowered, shown, rows, request_role::cells));
    }
  }
  const task_forms& forms = *made.forms;
  if (shown.named == nullptr || !made.processor.is_device() || !forms.is_loop() ||
      !(checks_kernels_ || forms.checks == index_checking::always))
    return;
  named_cells& checked = split_.lowered.named.emplace_back(*shown.named);
  checked.list = &add_list(builder_, made, checked.rows);
  made.requests.back().role = request_role::cells;
  made.requests[access].named = &checked;
}

void grid_lowering::lower_part(std::size_t which) {
  const call_view& call = *split_.call;
  const resolved_place affine = split_.begin_step(whole_part_, split_.place_of(which));
  whole_part_.forms = call.forms;
  whole_part_.source = call.body;
  whole_part_.arguments = call.arguments;
  loop_part& part = split_.parts[which].part;
  if (reduces_) {
    const bool on_device = whole_part_.processor.is_device();
    const bool on_gpu = on_device && !builder_.machine.simulation().runs_devices_on_host();
    part.shares = call.team.threads > 0 ? team_shares_of(call.team, volume(part.range), on_gpu)
                                        : shares_of(volume(part.range), on_device);
  }
  for (split_access& each : split_.accesses) add_access(each, which, affine);
  if (scatters_) add_iterations(which);
  if (split_.is_cut()) keep_earlier_slices(split_, whole_part_);
  builder_.finish_step();

  region rest = part.range;
  const std::optional<region> inner =
      split_.is_cut() ? std::nullopt : interior_of(split_, whole_part_, which);
  // Steps that add to one copy take turns, so then the one that waits for no ghost goes first.
  const bool is_inner_first = inner && !split_.sums.empty();
  if (is_inner_first) add_step(which, *inner, call.priority);
  if (inner) {
    // Otherwise the edges do, since the neighbours' next step waits for them.
    const int urgent = std::max(call.priority, 1);
    for (int d = 0; d < split_.whole.rank; ++d) {
      region low = rest;
      region high = rest;
      low.hi[d] = rest.lo[d] = inner->lo[d];
      high.lo[d] = rest.hi[d] = inner->hi[d];
      if (!is_empty(low)) add_step(which, low, urgent);
      if (!is_empty(high)) add_step(which, high, urgent);
    }
  }
  if (!is_inner_first) add_step(which, rest, call.priority);
}

work& grid_lowering::lower_parts() {
  const scope_exit let_go([this] { split_.sums.clear(); });
  const call_view& call = *split_.call;
  work& lowered = split_.lowered;
  for (const bool is_simultaneous : {false, !split_.is_cut(), false})
    lowered.add_phase(is_simultaneous);
  lowered.main_phase = parts_phase;
  scatters_ = call.kind == call_kind::loop && is_scattered(call);
  reduces_ = false;
  split_.accesses.clear();
  for (access_use& each : split_.whole.uses) classify(each);
  // A place that has no part must exist too.
  if (split_.parts.size() < split_.places.size()) {
    for (const exec_place& place : split_.places)
      builder_.places.resolve(place, *call.forms, split_.affine);
  }
  if ((split_.parts.size() > 1 ||
       std::ranges::any_of(split_.whole.uses, &access_use::has_patch_boxes)) &&
      !split_.is_cut()) {
    split_.whole.check_writes_are_apart(builder_.checks, builder_.lists.pool,
                                        [this](const whole_call::part_visitor& visit) {
                                          for (const placed_part& each : split_.parts)
                                            visit(split_.places[each.place], each.part.range);
                                        });
  }
  lower_shared_writes(split_);
  add_iteration_list();
  for (split_access& each : split_.accesses) {
    if (each.way == treatment::summed && each.sums == nullptr)
      split_.sums.emplace_back().begin(split_, each);
  }
  for (std::size_t which = 0; which < split_.parts.size(); ++which) lower_part(which);
  for (const ghost_sums& each : split_.sums) each.finish(split_);
  if (!split_.join.requests.empty()) split_.add_step(parts_phase) = split_.join;
  builder_.checks.set_processor({});
  if (split_.parts.size() > 1 || !split_.sums.empty()) builder_.budgets.check(lowered.main_steps());
  for (split_access& each : split_.accesses) lower_combining(split_, each);
  return lowered;
}

work& grid_lowering::lower_slices(const call_view& call, const loop_cut& cut) {
  builder_.budgets.is_waived = true;
  const scope_exit restore([this] { builder_.budgets.is_waived = false; });
  split_.divide(call);
  split_.cut(cut);
  return lower_parts();
}

work& grid_lowering::lower_too_large(const call_view& call) {
  const int dimension = dimension_to_cut(split_);
  const auto [first, least] = thicknesses_for(split_, dimension);
  for (index_t rows = first;; rows = std::max(rows / 2, least)) {
    work& lowered = lower_slices(call, even_cut(split_, dimension, rows));
    builder_.checks.set_processor({});
    try {
      builder_.budgets.check_in_turn(lowered);
      lowered.slice_rows = rows;
      return lowered;
    } catch (const out_of_memory& refusal) {
      if (rows == least) throw out_of_memory(concat(refusal.what(), "; no tile of it is thinner"));
    }
  }
}

work& grid_lowering::lower(const call_view& call) {
  split_.divide(call);
  try {
    return lower_parts();
  } catch (const out_of_memory&) {
    if (!may_be_cut(split_)) throw;
  }
  return lower_too_large(call);
}

}  // namespace placid::detail
