// A task's checks, then its messages, its own parts, and what it changes in the directories.
#include "ranks/spread_task.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "caller/index_reader.hpp"
#include "lower/indirect_requests.hpp"
#include "ranks/value_checks.hpp"

namespace placid::detail::across {

void spread_task::use::for_each_box(const region& part,
                                    const std::function<void(const region&)>& visit) const {
  rule->for_each_box_in_array(
      part, rule->hull_for(part),
      [&](const region& cells, const wrap_counts& /*wraps*/) { visit(cells); });
}

spread_task::spread_task(const rank_context& context, const call_view& call, bool is_recorded)
    : context_(context), call_(call) {
  const session locked(context.core, session::within_step);
  step_builder& builder = begin_checks(
      locked, traits_of(call.kind).noun, call.name,
      {.is_timeless = is_recorded, .is_for_all_ranks = true, .has_unread_indices = is_recorded});
  whole_call whole;
  whole.check(builder.checks, call);
  for (const access_use& each : whole.uses) {
    if (each.access->mode == access_mode::scratch) continue;
    directory& map = context.directory_of(each.array());
    map.shape().is_token() ? tokens_.push_back(each.access) : uses_.push_back({each, map});
  }
  check_places(builder);
  if (call.is_split() && whole.rank > 0) {
    range_ = whole.range;
    splitting(builder.checks, whole, [&] {
      const partitioner split = call.split != nullptr ? *call.split : partitioner();
      partition_ = std::make_shared<const rank_partition>(grid_, split, range_, whole.rank);
      check_needs_no_boxes(call, split);
      partition_->parts().require_covers(range_);
    });
  }
  for (use& each : uses_) each.is_via() ? check_via(builder, each) : check_use(builder, each);
  whole.check_writes_are_apart(
      builder.checks, builder.lists.pool, [&](const whole_call::part_visitor& visit) {
        partition_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
          visit(call.place.is_grid() ? call.place.as_grid().places()[place] : call.place, part);
        });
      });
  builder.checks.commit();
}

void spread_task::check_places(step_builder& builder) {
  const call_checks& checks = builder.checks;
  auto check_place = [&, affine = data_place()](const exec_place& place) mutable {
    builder.places.resolve(place, *call_.forms, affine);
  };
  try {
    grid_ = context_.find_grid(call_.place);
  } catch (const usage_error& problem) {
    checks.refuse(problem.what());
  }
  if (grid_->members.front() == every_rank) {
    for (const exec_place& each : grid_->own_places) check_place(each);
    return;
  }
  if (grid_->has_host) check_place(exec_place::host());
  if (grid_->has_device && call_.forms->device == nullptr && !call_.forms->portable)
    checks.refuse(concat("has no form for devices: ", takes_no_stream));
  if (grid_->has_device && context_.all.devices[context_.all.self] > 0)
    check_place(exec_place::device(0));
}

/// Only its own parts are lowered here, but a rank must refuse what any other would.
void spread_task::check_use(step_builder& builder, use& each) {
  const call_checks& checks = builder.checks;
  const auto is_another = [&](const use& other) {
    return &other != &each && &other.map == &each.map;
  };
  const bool is_unread = each.rule && each.rule->is_indirect() && checks.mode().has_unread_indices;
  if (is_combined(each) && !is_unread && std::ranges::any_of(uses_, is_another))
    checks.refuse(each.array(), "several ranks combine into, more than once");
  if (!each.rule) {
    each.boxes = {builder.check_access(*each.access)};
    if (grid_->spans() && each.writes() && each.finisher == nullptr &&
        !is_empty(each.boxes.front()))
      checks.refuse(each.array(), "every rank would write; write(piece) gives each its own cells");
    return;
  }
  const auto add = [&](const region& cells) { each.boxes.push_back(cells); };
  applying_rule(checks, each, [&] {
    if (!each.rule->is_looked_up()) return each.for_each_box(range_, add);
    partition_->parts().for_each_piece(
        range_, [&](std::size_t /*place*/, const region& part) { each.for_each_box(part, add); });
  });
  if (each.rule->is_looked_up() || each.accumulates())
    each.boxes =
        canonical_boxes(std::move(each.boxes), each.map.shape().rank, each.map.shape().order);
  for (const region& cells : each.boxes) builder.check_access(*each.access, &cells);
}

void spread_task::check_via(step_builder& builder, use& each) {
  const auto spoils_sums = [&](const use& other) {
    return &other.map == &each.map && !(other.is_via() && other.accumulates() &&
                                        other.access->combines == each.access->combines);
  };
  if (grid_->spans() && each.accumulates() && std::ranges::any_of(uses_, spoils_sums))
    builder.checks.refuse(each.array(), "several ranks add to, and also use in another way");
  row_set all;
  for (const part_rows& part : each.rule->via()->parts) all = all | part.rows;
  const region none{{}, {}};
  builder.check_access(*each.access, &none);
  work unused;
  const request& made = add_rows(builder, unused, *each.access, {place_id::host()},
                                 each.map.shape().bounds, all, all);
  if (!made.is_empty) each.boxes = {made.cells};
}

/// Where each rank runs the whole call, on places of its own choice, all first read it as one part.
void spread_task::read_indices(const collective_runner& collectively) const {
  const bool is_everywhere = grid_->members.front() == every_rank;
  std::vector<ranked_part> parts;
  partition_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
    parts.push_back({rows_in(part, 0), grid_->owners[place]});
  });
  if (is_everywhere && !parts.empty()) parts = {{rows_in(range_, 0), every_rank}};
  across::read_indices(context_, call_, parts, collectively);
  if (!is_everywhere) return;
  call_view local = call_;
  local.place = grid_->local;
  session locked(context_.core, session::within_step);
  detail::read_indices(locked, local);
}

std::vector<spread_rows> spread_task::spread_vias() const {
  std::vector<spread_rows> all;
  for (const use& each : uses_) {
    if (!each.is_via() || each.boxes.empty()) continue;
    // The sums of one array travel together.
    auto found = std::ranges::find_if(all, [&](const spread_rows& other) {
      return each.accumulates() && grid_->spans() && &other.use().array() == &each.array();
    });
    spread_rows& rows =
        found != all.end() ? *found : all.emplace_back(context_, each, memory_of(each));
    partition_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
      rows.add(grid_->owners[place], each.rows_of(part));
    });
  }
  for (spread_rows& each : all) each.find_homes(grid_->members);
  return all;
}

fingerprint spread_task::hash() const {
  fingerprint made = grid_->hash;
  made << call_.name << call_.range << call_.forms->bytes;
  if (call_.split != nullptr) {
    const partition_rule& split = partition_rule::of(*call_.split);
    made << split.type << split.dimension.value_or(-1) << split.tile << split.over;
    if (split.offsets && grid_->spans()) {
      for (const index_t each : *split.offsets) made << each;
    }
  }
  for (const access_data* each : tokens_) made << each->array->spread->number() << each->mode;
  for (const use& each : uses_) {
    made << each.map.number() << each.access->mode << each.access->combines
         << (each.finisher != nullptr);
    for (const region& cells : each.boxes) made << cells;
    if (!each.rule) continue;
    const region_margin& grown = each.access->relative->grown;
    made << grown.radii << grown.has_corners << grown.wraps_everywhere << grown.wrapping;
    if (!each.rule->is_looked_up() || !grid_->spans()) continue;
    partition_->parts().for_each_piece(range_, [&](std::size_t /*place*/, const region& part) {
      made << each.rule->hull_for(part);
    });
  }
  return made;
}

std::string spread_task::describe() const {
  constexpr std::size_t most_named = 8;
  std::string text = traits_of(call_.kind).noun;
  if (!call_.name.empty()) text += ' ' + in_quotes(call_.name);
  if (call_.rank > 0) text += " over " + to_string(call_.range, call_.rank);
  if (call_.split != nullptr) text += ", " + call_.split->to_string() + ',';
  if (grid_->members.front() != every_rank) text += " on " + call_.place.to_string();
  const char* separator = " (";
  for (const use& each : std::span(uses_).first(std::min(uses_.size(), most_named))) {
    text += concat(std::exchange(separator, ", "),
                   !each.writes() ? "reads "
                   : each.reads() ? "updates "
                                  : "writes ",
                   name_of(&each.array()));
    if (each.boxes.empty() || each.map.shape().rank == 0) continue;
    text += ' ' + to_string(hull(each.boxes), each.map.shape().rank);
  }
  return uses_.empty() ? text : text + ')';
}

data_place spread_task::memory_of(const use& each, std::size_t nth) const {
  if (!each.access->place.is_affine() && !each.access->place.is_device_auto())
    return each.access->place;
  if (grid_->own.empty()) return data_place::host();
  const exec_place& place = grid_->own_places[nth];
  if (!place.is_device_auto()) return place.affine_data_place();
  return context_.core.machine.simulation().suits_devices(*call_.forms) ? data_place::affine()
                                                                        : data_place::host();
}

void spread_task::for_each_own_part(const part_visitor& visit) const {
  for (std::size_t nth = 0; nth < grid_->own.size(); ++nth)
    partition_->parts().for_each_box(grid_->own[nth], range_,
                                     [&](const region& part) { visit(nth, part); });
}

/// As in one process, the first place runs a task whose box is empty.
bool spread_task::has_own_part() const {
  if (grid_->own.empty()) return false;
  if (!grid_->spans() || !partition_) return true;
  if (is_empty(range_)) return grid_->own.front() == 0;
  const partition& parts = partition_->parts();
  return parts.type() == partition::kind::function ||
         std::ranges::any_of(grid_->own,
                             [&](std::size_t place) { return parts.count(place, range_) > 0; });
}

/// The iterations that can read this rank's cells lie within the radii of them, perhaps past an
/// edge.
void spread_task::fetch_for_neighbours(const use& each, exchange& messages) const {
  const region around = each.rule->hull_for(range_);
  if (is_empty(around)) return;
  const region& bounds = each.map.shape().bounds;
  for_each_wrap(around, bounds, [&](const region& cells, const wrap_counts& wraps) {
    const std::optional<region> own = each.map.own_within(cells, context_.all.self);
    if (!own) return;
    region readers = shifted(*own, wraps, bounds);
    for (int d = 0; d < max_rank; ++d) {
      readers.lo[d] -= std::min(each.rule->radius(d), readers.lo[d] - range_.lo[d]);
      readers.hi[d] += std::min(each.rule->radius(d), range_.hi[d] - readers.hi[d]);
    }
    partition_->parts().for_each_piece(
        intersection(readers, range_), [&](std::size_t place, const region& part) {
          const int reader = grid_->owners[place];
          if (reader == context_.all.self) return;
          each.for_each_box(part, [&](const region& box) {
            messages.want(each.access->array, intersection(box, *own), reader, {});
          });
        });
  });
}

void spread_task::fetch(const use& each, exchange& messages) const {
  const auto want_all = [&](int by) {
    for (const region& cells : each.boxes)
      messages.want(each.access->array, cells, by, memory_of(each));
  };
  // The first rank adds to what is there, and the others start from the identity.
  if (is_combined(each)) return want_all(grid_->members.front());
  if (!each.rule) {
    if (grid_->has_every_rank) return want_all(every_rank);
    return void(std::ranges::for_each(grid_->members, want_all));
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    each.for_each_box(part, [&](const region& cells) {
      messages.want(each.access->array, cells, context_.all.self, memory_of(each, nth));
    });
  });
  if (!grid_->spans()) return want_all(grid_->members.front());
  if (!each.rule->is_looked_up() && !each.rule->has_more_dimensions())
    return fetch_for_neighbours(each, messages);
  partition_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
    each.for_each_box(part, [&](const region& cells) {
      messages.want(each.access->array, cells, grid_->owners[place], {});
    });
  });
}

std::vector<access_data> spread_task::own_writes() const {
  std::vector<access_data> writes;
  for (const use& each : uses_) {
    if (!each.writes()) continue;
    const auto add = [&](const region& cells) {
      writes.emplace_back(each.access->array, access_mode::overwrite, cells);
    };
    if (each.rule && !is_combined(each)) {
      for_each_own_part(
          [&](std::size_t /*nth*/, const region& part) { each.for_each_box(part, add); });
    } else {
      std::ranges::for_each(each.boxes, add);
    }
  }
  return writes;
}

void spread_task::run_own_parts() {
  const bool runs = has_own_part();
  for (const use& each : uses_) {
    if (!is_combined(each) || (each.reduces() ? runs : grid_->members.front() == context_.all.self))
      continue;
    const std::span identity(static_cast<const std::byte*>(each.finisher->identity(*each.access)),
                             each.map.shape().element_bytes);
    for (const region& cells : each.boxes) {
      context_.fill_here(placed_at(access_data(each.access->array, access_mode::overwrite, cells),
                                   memory_of(each)),
                         identity);
    }
  }
  if (!runs) return;
  call_view local = call_;
  const grid_share share = grid_->share();
  local.place = grid_->local;
  if (grid_->spans()) local.share = &share;
  local.has_parts = call_.is_split();
  const auto submit = [&] { detail::submit(context_.core, local); };
  if (grid_->members.front() != every_rank)
    return context_.submit_or_fail(call_.name, submit, [this] { return own_writes(); });
  // Every rank makes this call, so all meet a usage_error alike. Their budgets may differ.
  try {
    submit();
  } catch (const out_of_memory&) {
    submit_failure(context_.core, call_.name, own_writes(), std::current_exception());
  }
}

void spread_task::note_writes(const use& each) const {
  const int self = context_.all.self;
  const int sole = is_combined(each) ? every_rank : grid_->members.front();
  const auto by = [&](int owner, std::size_t nth) {
    const bool is_here = owner == self || owner == every_rank;
    return cell_owner{.owner = owner,
                      .is_here = is_here,
                      .place = is_here ? memory_of(each, nth) : data_place::affine()};
  };
  const auto note = [&](const region& part, const cell_owner& now) {
    each.for_each_box(part, [&](const region& cells) { each.map.note_write(cells, now); });
  };
  if (!grid_->spans() || is_combined(each)) {
    for (const region& cells : each.boxes) each.map.note_write(cells, by(sole, 0));
    if (!each.rule || is_combined(each)) return;
  } else if (each.is_piece() && !each.rule->has_more_dimensions()) {
    note(range_, {.owner = cell_owner::partitioned, .is_here = false, .owners = partition_});
  } else if (each.rule) {
    partition_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
      note(part, by(grid_->owners[place], 0));
    });
  } else {
    return;
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    note(part, by(grid_->spans() ? self : sole, nth));
  });
}

void spread_task::combine(const use& each, const call_stamp& call, std::uint64_t& trees) const {
  const access_data updated(each.access->array, access_mode::read_write);
  for (const region& cells : each.boxes)
    context_.transport.all_reduce({updated, each.map.shape(), cells}, call, trees++,
                                  combiner_of(each));
}

void spread_task::fetch_inputs(std::span<const spread_rows> vias, exchange& messages) const {
  const auto fetch_all = [&](auto is_due) {
    for (const use& each : uses_) {
      if (!each.is_via() && is_due(each)) fetch(each, messages);
    }
    for (const spread_rows& each : vias) {
      if (is_due(each.use())) each.fetch(messages);
    }
  };
  fetch_all([](const access_use& each) { return each.reads(); });
  for (const access_data* each : tokens_) messages.pass_token(*each, *grid_);
  messages.set_reason(transfer_reason::kept);
  fetch_all([](const access_use& each) { return each.access->mode == access_mode::write; });
}

void spread_task::submit() {
  for (const use& each : uses_) {
    if (!each.reads() && !each.is_via()) continue;
    for (const region& cells : each.boxes)
      compare_callers_cells(context_, each.access->array, cells);
  }
  const call_stamp call = context_.transport.note(hash(), [this] { return describe(); });
  context_.carry_out([&] {
    exchange messages(context_);
    const std::vector<spread_rows> vias = spread_vias();
    fetch_inputs(vias, messages);
    messages.submit(call);
    std::ranges::for_each(vias, &spread_rows::clear_ghosts);
    run_own_parts();
    std::uint64_t trees = 0;
    for (const use& each : uses_) {
      if (each.writes() && !each.is_via()) note_writes(each);
      if (is_combined(each)) combine(each, call, trees);
    }
    for (const spread_rows& each : vias) each.finish(messages);
    messages.submit(call);
  });
}

}  // namespace placid::detail::across
