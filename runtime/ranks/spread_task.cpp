// A checked task's messages, then this rank's own parts, and what it changes in the directories.
#include "ranks/spread_task.hpp"

#include <placid/error.hpp>

#include "call/call_kinds.hpp"
#include "ranks/spread_rows.hpp"
#include "ranks/value_checks.hpp"

namespace placid::detail::across {

namespace {

class spread_task {
public:
  spread_task(const rank_context& context, const spread_call& call)
      : context_(context), call_(call), grid_(*call.grid) {}

  void submit() const;

private:
  using part_visitor = std::function<void(std::size_t nth, const region& part)>;

  /// The memory in which this rank's nth place keeps the array.
  [[nodiscard]] data_place memory_of(const spread_use& each, std::size_t nth = 0) const;
  /// Visits this rank's parts. `nth` is an index into this rank's own places.
  void for_each_own_part(const part_visitor& visit) const;
  [[nodiscard]] bool has_own_part() const;
  void fetch(const spread_use& each, exchange& messages) const;
  void fetch_inputs(std::span<const spread_rows> vias, exchange& messages) const;
  void fetch_for_neighbours(const spread_use& each, exchange& messages) const;
  [[nodiscard]] std::vector<spread_rows> spread_vias() const;
  void run_own_parts() const;
  [[nodiscard]] std::vector<access_data> own_writes() const;
  void note_writes(const spread_use& each) const;
  void combine(const spread_use& each, const call_stamp& call, std::uint64_t& trees) const;

  const rank_context& context_;
  const spread_call& call_;
  const spread_grid& grid_;
};

std::vector<spread_rows> spread_task::spread_vias() const {
  std::vector<spread_rows> all;
  for (const spread_use& each : call_.uses) {
    if (!each.is_via() || each.boxes.empty()) continue;
    // The sums of one array travel together.
    auto found = std::ranges::find_if(all, [&](const spread_rows& other) {
      return each.accumulates() && grid_.spans() && &other.use().array() == &each.array();
    });
    spread_rows& rows =
        found != all.end() ? *found : all.emplace_back(context_, each, memory_of(each));
    call_.for_each_part([&](int rank, const region& part) { rows.add(rank, each.rows_of(part)); });
  }
  for (spread_rows& each : all) each.find_homes(grid_.members);
  return all;
}

data_place spread_task::memory_of(const spread_use& each, std::size_t nth) const {
  if (!each.access->place.is_affine() && !each.access->place.is_device_auto())
    return each.access->place;
  if (grid_.own.empty()) return data_place::host();
  const exec_place& place = grid_.own_places[nth];
  if (!place.is_device_auto()) return place.affine_data_place();
  return context_.core.machine.simulation().suits_devices(*call_.given.forms) ? data_place::affine()
                                                                              : data_place::host();
}

void spread_task::for_each_own_part(const part_visitor& visit) const {
  for (std::size_t nth = 0; nth < grid_.own.size(); ++nth)
    call_.division->parts().for_each_box(grid_.own[nth], call_.range,
                                         [&](const region& part) { visit(nth, part); });
}

/// As in one process, the first place runs a task whose box is empty.
bool spread_task::has_own_part() const {
  if (grid_.own.empty()) return false;
  if (!grid_.spans() || !call_.division) return true;
  if (is_empty(call_.range)) return grid_.own.front() == 0;
  const partition& parts = call_.division->parts();
  return parts.type() == partition::kind::function ||
         std::ranges::any_of(
             grid_.own, [&](std::size_t place) { return parts.count(place, call_.range) > 0; });
}

/// The iterations that can read this rank's cells lie within the radii of them, perhaps past an
/// edge.
void spread_task::fetch_for_neighbours(const spread_use& each, exchange& messages) const {
  const region around = each.rule->hull_for(call_.range);
  if (is_empty(around)) return;
  const region& bounds = each.map.shape().bounds;
  for_each_wrap(around, bounds, [&](const region& cells, const wrap_counts& wraps) {
    const std::optional<region> own = each.map.own_within(cells, context_.all.self);
    if (!own) return;
    region readers = shifted(*own, wraps, bounds);
    for (int d = 0; d < max_rank; ++d) {
      readers.lo[d] -= std::min(each.rule->radius(d), readers.lo[d] - call_.range.lo[d]);
      readers.hi[d] += std::min(each.rule->radius(d), call_.range.hi[d] - readers.hi[d]);
    }
    call_.division->parts().for_each_piece(
        intersection(readers, call_.range), [&](std::size_t place, const region& part) {
          const int reader = grid_.owners[place];
          if (reader == context_.all.self) return;
          each.for_each_box(part, [&](const region& box) {
            messages.want(each.access->array, intersection(box, *own), reader, {});
          });
        });
  });
}

void spread_task::fetch(const spread_use& each, exchange& messages) const {
  const auto want_all = [&](int by) {
    for (const region& cells : each.boxes)
      messages.want(each.access->array, cells, by, memory_of(each));
  };
  // The first rank adds to what is there, and the others start from the identity.
  if (call_.is_combined(each)) return want_all(grid_.members.front());
  if (!each.rule) {
    if (grid_.has_every_rank) return want_all(every_rank);
    return void(std::ranges::for_each(grid_.members, want_all));
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    each.for_each_box(part, [&](const region& cells) {
      messages.want(each.access->array, cells, context_.all.self, memory_of(each, nth));
    });
  });
  if (!grid_.spans()) return want_all(grid_.members.front());
  if (!each.rule->is_looked_up() && !each.rule->has_more_dimensions())
    return fetch_for_neighbours(each, messages);
  call_.for_each_part([&](int rank, const region& part) {
    each.for_each_box(
        part, [&](const region& cells) { messages.want(each.access->array, cells, rank, {}); });
  });
}

std::vector<access_data> spread_task::own_writes() const {
  std::vector<access_data> writes;
  for (const spread_use& each : call_.uses) {
    if (!each.writes()) continue;
    const auto add = [&](const region& cells) {
      writes.emplace_back(each.access->array, access_mode::overwrite, cells);
    };
    if (each.rule && !call_.is_combined(each)) {
      for_each_own_part(
          [&](std::size_t /*nth*/, const region& part) { each.for_each_box(part, add); });
    } else {
      std::ranges::for_each(each.boxes, add);
    }
  }
  return writes;
}

void spread_task::run_own_parts() const {
  const bool runs = has_own_part();
  for (const spread_use& each : call_.uses) {
    if (!call_.is_combined(each) ||
        (each.reduces() ? runs : grid_.members.front() == context_.all.self))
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
  call_view local = call_.given;
  const grid_share share = grid_.share();
  local.place = grid_.local;
  if (grid_.spans()) local.share = &share;
  local.has_parts = call_.given.is_split();
  const auto submit = [&] { detail::submit(context_.core, local); };
  if (!grid_.is_replicated())
    return context_.submit_or_fail(call_.given.name, submit, [this] { return own_writes(); });
  // Every rank makes this call, so all meet a usage_error alike. Their budgets may differ.
  try {
    submit();
  } catch (const out_of_memory&) {
    submit_failure(context_.core, call_.given.name, own_writes(), std::current_exception());
  }
}

void spread_task::note_writes(const spread_use& each) const {
  const int self = context_.all.self;
  const int sole = call_.is_combined(each) ? every_rank : grid_.members.front();
  const auto by = [&](int owner, std::size_t nth) {
    const bool is_here = owner == self || owner == every_rank;
    return cell_owner{.owner = owner,
                      .is_here = is_here,
                      .place = is_here ? memory_of(each, nth) : data_place::affine()};
  };
  const auto note = [&](const region& part, const cell_owner& now) {
    each.for_each_box(part, [&](const region& cells) { each.map.note_write(cells, now); });
  };
  if (!grid_.spans() || call_.is_combined(each)) {
    for (const region& cells : each.boxes) each.map.note_write(cells, by(sole, 0));
    if (!each.rule || call_.is_combined(each)) return;
  } else if (each.is_piece() && !each.rule->has_more_dimensions()) {
    note(call_.range,
         {.owner = cell_owner::partitioned, .is_here = false, .owners = call_.division});
  } else if (each.rule) {
    call_.for_each_part([&](int rank, const region& part) { note(part, by(rank, 0)); });
  } else {
    return;
  }
  for_each_own_part([&](std::size_t nth, const region& part) {
    note(part, by(grid_.spans() ? self : sole, nth));
  });
}

void spread_task::combine(const spread_use& each, const call_stamp& call,
                          std::uint64_t& trees) const {
  const access_data updated(each.access->array, access_mode::read_write);
  for (const region& cells : each.boxes)
    context_.transport.all_reduce({updated, each.map.shape(), cells}, call, trees++,
                                  combiner_of(each));
}

void spread_task::fetch_inputs(std::span<const spread_rows> vias, exchange& messages) const {
  const auto fetch_all = [&](auto is_due) {
    for (const spread_use& each : call_.uses) {
      if (!each.is_via() && is_due(each)) fetch(each, messages);
    }
    for (const spread_rows& each : vias) {
      if (is_due(each.use())) each.fetch(messages);
    }
  };
  fetch_all([](const access_use& each) { return each.reads(); });
  for (const access_data* each : call_.tokens) messages.pass_token(*each, grid_);
  messages.set_reason(transfer_reason::kept);
  fetch_all([](const access_use& each) { return each.access->mode == access_mode::write; });
}

void spread_task::submit() const {
  for (const spread_use& each : call_.uses) {
    if (!each.reads() && !each.is_via()) continue;
    for (const region& cells : each.boxes)
      compare_callers_cells(context_, each.access->array, cells);
  }
  const call_stamp call =
      context_.transport.note(call_.hash(), [this] { return call_.describe(); });
  context_.carry_out([&] {
    exchange messages(context_);
    const std::vector<spread_rows> vias = spread_vias();
    fetch_inputs(vias, messages);
    messages.submit(call);
    std::ranges::for_each(vias, &spread_rows::clear_ghosts);
    run_own_parts();
    std::uint64_t trees = 0;
    for (const spread_use& each : call_.uses) {
      if (each.writes() && !each.is_via()) note_writes(each);
      if (call_.is_combined(each)) combine(each, call, trees);
    }
    for (const spread_rows& each : vias) each.finish(messages);
    messages.submit(call);
  });
}

}  // namespace

void submit_task(const rank_context& context, const spread_call& call) {
  spread_task(context, call).submit();
}

}  // namespace placid::detail::across
