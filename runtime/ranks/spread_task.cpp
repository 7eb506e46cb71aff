// A task's messages, then its own parts, then what it changes in the directories.
#include "ranks/spread_task.hpp"

#include <placid/error.hpp>

#include "ranks/value_checks.hpp"

namespace placid::detail::across {

void spread_task::use::for_each_box(const region& part,
                                    const std::function<void(const region&)>& visit) const {
  const region around = rule->hull_for(part);
  if (is_empty(around)) return;
  rule->for_each_box(part, around, [&](const region& box) {
    for_each_wrap(box, map.shape().bounds,
                  [&](const region& cells, const wrap_counts& /*wraps*/) { visit(cells); });
  });
}

data_place spread_task::memory_of(const use& each, std::size_t nth) const {
  if (!each.access.place.is_affine() && !each.access.place.is_device_auto())
    return each.access.place;
  if (grid_->own.empty()) return data_place::host();
  const exec_place& place = grid_->own_places[nth];
  if (!place.is_device_auto()) return place.affine_data_place();
  return call_.forms->suits_devices(context_.core.machine().simulated()) ? data_place::affine()
                                                                         : data_place::host();
}

void spread_task::for_each_own_part(const part_visitor& visit) const {
  for (std::size_t nth = 0; nth < grid_->own.size(); ++nth)
    dealt_->parts().for_each_box(grid_->own[nth], range_,
                                 [&](const region& part) { visit(nth, part); });
}

/// As in one process, the first place runs a task whose box is empty.
bool spread_task::has_own_part() const {
  if (grid_->own.empty()) return false;
  if (!grid_->spans() || !dealt_) return true;
  if (is_empty(range_)) return grid_->own.front() == 0;
  const partition& parts = dealt_->parts();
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
    dealt_->parts().for_each_piece(
        intersection(readers, range_), [&](std::size_t place, const region& part) {
          const int reader = grid_->owners[place];
          if (reader == context_.all.self) return;
          each.for_each_box(part, [&](const region& box) {
            messages.want(each.access.array, intersection(box, *own), reader, {});
          });
        });
  });
}

void spread_task::fetch(const use& each, exchange& messages) const {
  const auto want_all = [&](int by) {
    for (const region& cells : each.boxes)
      messages.want(each.access.array, cells, by, memory_of(each));
  };
  // The first rank adds to what is there, and the others start from the identity.
  if (is_combined(each)) return want_all(grid_->members.front());
  if (!each.rule) {
    if (grid_->has_every_rank) return want_all(every_rank);
    return void(std::ranges::for_each(grid_->members, want_all));
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    each.for_each_box(part, [&](const region& cells) {
      messages.want(each.access.array, cells, context_.all.self, memory_of(each, nth));
    });
  });
  if (!grid_->spans()) return want_all(grid_->members.front());
  if (!each.rule->is_function()) return fetch_for_neighbours(each, messages);
  dealt_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
    messages.want(each.access.array, each.rule->hull_for(part), grid_->owners[place], {});
  });
}

std::vector<access_data> spread_task::own_writes() const {
  std::vector<access_data> writes;
  for (const use& each : uses_) {
    if (!each.writes()) continue;
    const auto add = [&](const region& cells) {
      writes.emplace_back(each.access.array, access_mode::overwrite, cells);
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
    const std::span identity(static_cast<const std::byte*>(each.finisher->identity(each.access)),
                             each.map.shape().element_bytes);
    for (const region& cells : each.boxes) {
      context_.fill_here(
          placed_at(access_data(each.access.array, access_mode::overwrite, cells), memory_of(each)),
          identity);
    }
  }
  if (!runs) return;
  task_call local = call_;
  const grid_share share = grid_->share();
  local.place = grid_->local;
  if (grid_->spans()) local.share = &share;
  const auto submit = [&] {
    is_group_ ? context_.core.submit_parts(local) : context_.core.submit(local);
  };
  if (grid_->members.front() != every_rank)
    return context_.submit_or_fail(call_.name, submit, [this] { return own_writes(); });
  // Every rank makes this call, so all meet a usage_error alike. Their budgets may differ.
  try {
    submit();
  } catch (const out_of_memory&) {
    context_.core.submit_failure(call_.name, own_writes(), std::current_exception());
  }
}

void spread_task::note_writes(const use& each) const {
  const int self = context_.all.self;
  const int sole = is_combined(each) ? every_rank : grid_->members.front();
  const auto by = [&](int owner, std::size_t nth) {
    const bool is_here = owner == self || owner == every_rank;
    return whereabouts{.owner = owner,
                       .is_here = is_here,
                       .place = is_here ? memory_of(each, nth) : data_place::affine()};
  };
  const auto note = [&](const region& part, const whereabouts& now) {
    each.for_each_box(part, [&](const region& cells) { each.map.note_write(cells, now); });
  };
  if (!grid_->spans() || is_combined(each)) {
    for (const region& cells : each.boxes) each.map.note_write(cells, by(sole, 0));
    if (!each.rule || is_combined(each)) return;
  } else if (each.is_piece()) {
    note(range_, {.owner = whereabouts::dealt_out, .is_here = false, .dealt = dealt_});
  } else if (each.rule) {
    dealt_->parts().for_each_piece(range_, [&](std::size_t place, const region& part) {
      note(part, by(grid_->owners[place], 0));
    });
  } else {
    return;
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    note(part, by(grid_->spans() ? self : sole, nth));
  });
}

void spread_task::combine(const use& each, const stamp& call, std::uint64_t& trees) const {
  const auto with_operator = [finisher = each.finisher, kept = each.finisher->clone(each.access)] {
    kept->array.reset();
    return
        [finisher, kept](const std::byte* low, const std::byte* high, std::span<std::byte> into) {
          finisher->combine(*kept, low, high, into);
        };
  }();
  const access_data updated(each.access.array, access_mode::read_write);
  for (const region& cells : each.boxes)
    context_.mail.all_reduce({updated, each.map.shape(), cells}, call, trees++, with_operator);
}

void spread_task::submit() {
  for (const use& each : uses_) {
    if (!each.reads()) continue;
    for (const region& cells : each.boxes)
      compare_callers_cells(context_, each.access.array, cells);
  }
  const stamp call = context_.mail.note(print(), [this] { return describe(); });
  context_.lower([&] {
    exchange messages(context_);
    for (const use& each : uses_) {
      if (each.reads()) fetch(each, messages);
    }
    for (const access_data* each : tokens_) messages.pass_token(*each, *grid_);
    messages.set_reason(copy_reason::kept);
    for (const use& each : uses_) {
      if (each.access.mode == access_mode::write) fetch(each, messages);
    }
    messages.submit(call);
    run_own_parts();
    std::uint64_t trees = 0;
    for (const use& each : uses_) {
      if (each.writes()) note_writes(each);
      if (is_combined(each)) combine(each, call, trees);
    }
  });
}

}  // namespace placid::detail::across
