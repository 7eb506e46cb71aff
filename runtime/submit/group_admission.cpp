// The parts of a group: what each one accesses, and what they share.
#include "submit/group_admission.hpp"

#include <algorithm>
#include <placid/detail/loop_call.hpp>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/refusals.hpp"

namespace placid::detail {

namespace {

/// A part this large has its edges run apart from its interior, which then overlaps the exchange.
/// Below it, the extra launches would cost more than the wait.
constexpr index_t overlapped_iterations = index_t{1} << 22;
/// The same on the host, where only messages between ranks are slow enough to be worth hiding.
constexpr index_t overlapped_host_iterations = index_t{1} << 18;

/// Enough blocks to fill any GPU several times over, or stretches for any host's threads.
index_t shares_of(index_t iterations, bool on_device) {
  if (on_device) return std::clamp<index_t>(iterations / 1024, 1, 4096);
  return iterations >= 65536 ? 256 : std::clamp<index_t>(iterations, 1, 16);
}

reach margin_of(const relative_cells& rule) {
  return rule.is_function() || rule.is_piece() ? reach::none
         : rule.is_box()                       ? reach::halo
                                               : reach::faces;
}

struct copy_list {
  std::shared_ptr<const std::vector<index_t>> numbers;

  void operator()(view<index_t> to) const { std::ranges::copy(*numbers, to.data()); }
};

}  // namespace

void group_admission::refuse(const entry& each, const std::string& what) const {
  checks_.refuse(concat("names ", each.access.array->state->name.text(), ", which ", what));
}

admission::memory group_admission::begin_step(std::size_t which) {
  checks_.begin_step();
  const exec_place& place = place_of(which);
  return checks_.run_at(place, *call_.forms,
                        place.has_extension() ? group_.spaces.emplace_back() : affine_);
}

array_state& group_admission::make_temporary(const array_shape& shape, const label& name) {
  array_state& made = group_.temporaries.emplace_back(shape, name);
  made.is_temporary = true;
  return made;
}

request& group_admission::add_temporary(array_state& temporary, access_mode mode,
                                        const region& cells, place_id place) {
  request& made =
      checks_.task_.requests.emplace_back(&temporary, mode, cells, place, checks_.task_.processor);
  made.bytes = temporary.shape.bytes_of(cells);
  return made;
}

void group_admission::list_entries() {
  for (const argument& list : call_.arguments) {
    for (std::size_t i = 0; i < list.count; ++i) {
      const access_data& access = access_at(list, i);
      if (access.mode != access_mode::scratch) checks_.check_handle(access.array.get());
      entries_.push_back({access, list.finisher});
    }
  }
}

std::pair<region, int> group_admission::range_of(admission& checks, const task_call& call) {
  if (call.forms->make_part == nullptr) {
    checks.refuse(call.forms->iteration_cost != nullptr ? "needs a body that can be copied"
                  : call.place.is_grid() ? "was given a grid as an exec_place; pass its as_grid()"
                                         : "has a relative region, which needs a loop or a grid");
  }
  if (call.rank > 0 && !is_countable(call.range))
    checks.refuse("has more iterations than index_t can count");
  for (const argument& list : call.arguments) {
    for (std::size_t i = 0; i < list.count && call.rank == 0; ++i) {
      const access_data& access = access_at(list, i);
      if (access.relative)
        return {access.array->state->shape.bounds, access.array->state->shape.rank};
    }
  }
  return {call.range, call.rank};
}

void group_admission::split_range() {
  std::tie(range_, rank_) = range_of(checks_, call_);
  if (rank_ == 0) {
    for (std::size_t place = 0; place < places_.size(); ++place) parts_.push_back({place, {}});
    return;
  }
  try {
    parts_ = splitter_.split(call_, range_, rank_);
  } catch (const usage_error& problem) {
    checks_.refuse(concat("cannot split ", to_string(range_, rank_), ": ", problem.what()));
  }
}

void group_admission::classify(entry& each) {
  using enum entry::treatment;
  const access_data& access = each.access;
  if (access.mode == access_mode::scratch) return;
  const array_shape& shape = access.array->state->shape;
  const bool writes = access.mode != access_mode::read;
  const bool accumulates = each.finisher != nullptr && access.mode == access_mode::read_write;
  if (access.relative) {
    try {
      each.rule.emplace(*access.relative, shape.bounds, shape.rank, range_, rank_);
      for (const placed_part& at : parts_) each.hulls.push_back(each.rule->hull_for(at.part.range));
    } catch (const usage_error& problem) {
      refuse(each, problem.what());
    }
    const bool overlaps = each.rule->is_periodic() || (parts_.size() > 1 && !each.rule->is_piece());
    each.way = accumulates && overlaps ? collected : relative;
    if (each.way == relative && writes && each.rule->is_periodic()) refuse(each, writes_periodic);
  } else if (each.finisher != nullptr && !accumulates) {
    each.way = reduced;
    reduces_ = true;
  } else if (writes && parts_.size() > 1) {
    each.way = accumulates ? collected : shared;
  } else if (writes && !accumulates && access.whole && places_.size() > 1) {
    each.way = shared;  // it means a composite, however few places have work
  }
}

/// All the parts are bound at once, so the tiles of a place take turns at one temporary.
void group_admission::share_scratch(entry& each, std::size_t which, request& made) {
  if (which == 0 || parts_[which - 1].place != parts_[which].place) {
    each.outputs.push_back(&make_temporary(
        {made.cells, {0, 1, 2, 3}, 1, each.access.scratch_element_bytes}, label("scratch")));
  }
  made.array = each.outputs.back();
  made.mode = access_mode::overwrite;
}

void group_admission::add_entry(entry& each, std::size_t which, memory affine) {
  using enum entry::treatment;
  const access_data& access = each.access;
  const place_id processor = checks_.task_.processor;
  if (each.way == reduced) return add_reduction(each, which, affine);
  if (each.way == collected) return add_collection(each, which, affine);
  if (each.way == shared) {
    checks_.task_.requests.emplace_back(*each.common).role = request_role::shared;
    return;
  }
  const memory where = checks_.resolve(access.place, affine, access.array.get());
  if (each.way == alike) {
    request& made = checks_.add(access, where, processor);
    if (access.mode == access_mode::scratch && !made.is_empty && parts_.size() > 1)
      share_scratch(each, which, made);
    return;
  }

  // Its cells are checked box by box, in add_cells().
  const region& hull = each.hulls[which];
  const region& bounds = access.array->state->shape.bounds;
  region inside = hull;
  for (int d = 0; d < max_rank && !is_empty(hull); ++d) {
    inside.lo[d] = std::clamp<index_t>(hull.lo[d], bounds.lo[d], bounds.hi[d] - 1);
    inside.hi[d] = std::clamp<index_t>(hull.hi[d], inside.lo[d] + 1, bounds.hi[d]);
  }
  request& made = checks_.open_request(access, where, processor, &inside);
  if (!made.is_empty) made.room = detail::hull(hull, inside);
  made.margin = margin_of(*each.rule);
  if (inside != hull && where.space != nullptr && where.space->is_composite()) {
    refuse(each, "is periodic, but a composite has no room past its edges");
  }
  checks_.settle(made, where.space);
}

/// Devices read the list at the host if they can, since each uses its numbers just once.
void group_admission::add_list(std::size_t which) {
  const place_id processor = checks_.task_.processor;
  if (list_ == nullptr) {
    checks_.task_.requests.emplace_back(nullptr, access_mode::scratch, region{{}, {}}, processor,
                                        processor);
    return;
  }
  const placed_part& at = parts_[which];
  const region cells{{at.listed_from}, {at.listed_from + volume(at.part.range), 1, 1, 1}};
  const bool reaches = checks_.machine_.can_address(processor, place_id::host());
  add_temporary(*list_, access_mode::read, cells, reaches ? place_id::host() : processor);
}

void group_admission::add_cells(const entry& each, const request& shown, const region& range,
                                std::vector<request>& into) {
  const array_shape& shape = shown.array->shape;
  const region hull = each.rule->is_function() ? shown.cells : each.rule->hull_for(range);
  if (is_empty(hull)) return;
  each.rule->for_each_box(range, hull, [&](const region& box) {
    for_each_wrap(box, shape.bounds, [&](const region& cells, const wrap_counts& wraps) {
      request& made = into.emplace_back(shown);
      made.role = request_role::cells;
      made.cells = cells;
      made.wraps = wraps;
      made.bytes = shape.bytes_of(cells);
      checks_.check_cells(made, *each.access.array);
    });
  });
}

/// `range` is the part, or some of it. The views are the whole part's.
void group_admission::add_step(std::size_t which, const region& range, int priority) {
  const placed_part& at = parts_[which];
  step& made =
      group_.parts.emplace_back(step{{}, call_.forms, call_.body, at.part, call_.arguments});
  made.task.requests.reserve(4 * entries_.size());
  made.task = checks_.task_;
  made.task.priority = priority;
  made.task.piece = at.part.range;
  made.part.range = range;
  made.task.iterations = reduces_ ? at.part.shares : is_loop_ ? volume(range) : 1;
  std::vector<request>& requests = made.task.requests;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const entry& each = entries_[i];
    if (each.way != entry::treatment::relative || requests[i].is_empty) continue;
    const region& hull = each.hulls[which];
    if (range == at.part.range && each.rule->is_box() && hull == requests[i].cells) {
      checks_.check_cells(requests[i], *each.access.array);
      continue;
    }
    add_cells(each, request(requests[i]), range, requests);
    requests[i].role = request_role::view;
    requests[i].cells = hull;
    requests[i].bytes = 0;
  }
}

bool group_admission::pays_to_overlap(const region& part) const {
  const bool has_ranks = call_.share != nullptr;
  if (!checks_.task_.processor.is_device())
    return has_ranks && volume(part) >= overlapped_host_iterations;
  return (has_ranks || parts_.size() > 1) && volume(part) >= overlapped_iterations;
}

/// The iterations of a part that read nothing from other parts, if it pays to run those apart.
std::optional<region> group_admission::interior_of(const region& part) const {
  using enum entry::treatment;
  if (!is_loop_ || !pays_to_overlap(part)) return {};
  region inner = part;
  for (const entry& each : entries_) {
    const bool reads_only = each.access.mode == access_mode::read;
    if (each.way == alike && reads_only) continue;
    if (each.way != relative || each.rule->is_function() || !(reads_only || each.rule->is_piece()))
      return {};
    for (int d = 0; d < rank_; ++d) {
      const bool goes_round = each.rule->wraps(d) && extent(part, d) < extent(range_, d);
      const index_t radius = std::min(each.rule->radius(d), extent(part, d));
      if (goes_round || part.lo[d] > range_.lo[d])
        inner.lo[d] = std::max(inner.lo[d], part.lo[d] + radius);
      if (goes_round || part.hi[d] < range_.hi[d])
        inner.hi[d] = std::min(inner.hi[d], part.hi[d] - radius);
    }
  }
  return inner != part && volume(inner) >= volume(part) / 2 ? std::optional(inner) : std::nullopt;
}

void group_admission::admit_part(std::size_t which) {
  const memory affine = begin_step(which);
  loop_part& part = parts_[which].part;
  if (reduces_) part.shares = shares_of(volume(part.range), checks_.task_.processor.is_device());
  for (entry& each : entries_) add_entry(each, which, affine);
  if (scatters_) add_list(which);
  checks_.finish();

  region rest = part.range;
  if (const std::optional<region> inner = interior_of(rest)) {
    // The edges go first, since the neighbours' next step waits for them.
    const int urgent = std::max(call_.priority, 1);
    for (int d = 0; d < rank_; ++d) {
      region low = rest;
      region high = rest;
      low.hi[d] = rest.lo[d] = inner->lo[d];
      high.lo[d] = rest.hi[d] = inner->hi[d];
      if (!is_empty(low)) add_step(which, low, urgent);
      if (!is_empty(high)) add_step(which, high, urgent);
    }
  }
  add_step(which, rest, call_.priority);
}

void group_admission::admit() {
  is_loop_ = call_.forms->iteration_cost != nullptr;
  checks_.begin(is_loop_ ? "loop" : "task", call_.name, call_.priority);
  places_ = call_.place.is_grid() ? std::span(call_.place.as_grid().places())
                                  : std::span(&call_.place, 1);
  scatters_ = is_loop_ && is_scattered(call_);
  list_entries();
  split_range();
  for (entry& each : entries_) classify(each);
  // A place that has no part must exist too.
  if (parts_.size() < places_.size()) {
    for (const exec_place& place : places_) checks_.run_at(place, *call_.forms, affine_);
    checks_.placed_ = false;
  }
  if (parts_.size() > 1) check_writes_are_apart();
  admit_shared_writes();

  group_.list = scatters_ ? splitter_.list() : nullptr;
  if (group_.list && !group_.list->empty()) {
    const region cells{{}, {std::ssize(*group_.list), 1, 1, 1}};
    list_ =
        &make_temporary({cells, {0, 1, 2, 3}, 1, sizeof(index_t)}, label("the list of iterations"));
    static const task_forms forms = [] {
      task_forms made = forms_of_task<copy_list>(view_types<view<index_t>>{});
      made.make_part = [](void* to, const void* from, const loop_part& /*part*/) {
        new (to) copy_list{*static_cast<const decltype(copy_list::numbers)*>(from)};
      };
      return made;
    }();
    step& writing = group_.before.emplace_back(
        step{{.name = call_.name, .within = checks_.task_.within}, &forms, &group_.list});
    writing.task.requests.emplace_back(*list_, access_mode::overwrite, place_id::host(),
                                       place_id::host());
  }

  group_.parts.reserve(parts_.size());
  for (std::size_t which = 0; which < parts_.size(); ++which) admit_part(which);
  if (parts_.size() > 1) {
    checks_.placed_ = false;
    checks_.gathered_.clear();
    group_.for_each_task([this](admitted_task& task) { checks_.gather(task); });
    checks_.check_fit();
  }
  for (entry& each : entries_) {
    if (each.way == entry::treatment::reduced) admit_folds(each);
    if (each.way == entry::treatment::collected) admit_merges(each);
  }
}

}  // namespace placid::detail
