// Names events, and finds what each comes after.
#include "observe/trace_builder.hpp"

#include <algorithm>
#include <filesystem>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "execute/transfer.hpp"
#include "observe/tallies.hpp"
#include "observe/trace_drainer.hpp"
#include "places/variables.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t longest_list = 120;
constexpr std::size_t least_share_to_bounce = 4;  // one in this many of an access's bytes

/// Without the quotes that errors put around a given name.
std::string_view bare_name(const array_state& array) {
  const std::string_view text = array.name.text();
  return text.starts_with('"') ? text.substr(1, text.size() - 2) : text;
}

void list_array(std::string& list, const array_state& array) {
  const std::string_view name = bare_name(array);
  const std::string_view all = list;
  const bool is_repeated = all == name || (all.ends_with(name) &&
                                           all.substr(0, all.size() - name.size()).ends_with(", "));
  if (is_repeated || list.ends_with(", ...")) return;
  if (!list.empty()) list += ", ";
  list += list.size() > longest_list ? "..." : name;
}

bool is_runtimes_own(const operation& op) {
  return op.forms != nullptr && op.forms->replay == replay_form::own;
}

/// A part of a loop that writes shared cells counts as a reader, and the join as their writer.
/// So does one that only adds to ghosts.
bool counts_as_write(const request& access) {
  return access.uses_cells() && access.writes() && access.role != request_role::sums;
}

}  // namespace

trace_builder::trace_builder(const observation& wanted, const topology& machine, executor& runner,
                             planner& plans)
    : plans_(plans) {
  if (!wanted.trace.empty() && std::filesystem::path(wanted.trace).lexically_normal() ==
                                   std::filesystem::path(wanted.graph).lexically_normal())
    throw usage_error(
        concat("the trace and the graph cannot both go to ", in_quotes(wanted.trace)));
  if (!wanted.trace.empty()) trace_file_.emplace(wanted.trace, "the trace (PLACID_TRACE)");
  if (!wanted.graph.empty()) {
    graph_file_.emplace(wanted.graph, "the graph (PLACID_GRAPH)").clear();
    graph_.emplace(wanted.graph_depth);
  }
  if (trace_file_) trace_file_->clear();
  if (needs_times(wanted)) {
    drainer_ = std::make_unique<trace_drainer>(machine, *runner.observed_by(), runner.failures(),
                                               trace_file_ ? &*trace_file_ : nullptr,
                                               wanted.report || wanted.profile);
  }
}

trace_builder::~trace_builder() = default;

event_pointer trace_builder::begin(const operation& op) {
  event_pointer made = drainer_ ? drainer_->new_event() : std::make_shared<event>();
  made->serial = op.serial;
  made->processor = op.processor;
  made->tiled_in = chain_;
  made->is_hidden = op.has_run || plans_.graph().mode() == planning::capture;
  found_.nodes.clear();
  found_.continues_task = false;
  return made;
}

void trace_builder::submit(operation& op, event_pointer made) {
  std::vector<event_pointer>& after = found_.events;
  if (drainer_) {
    // These include waits for memory, of which the arrays' histories know nothing.
    for (const operation* earlier : plans_.graph().predecessors()) {
      if (has_run_record(*earlier) && !found_.has(earlier->seen.get()))
        after.push_back(std::static_pointer_cast<event>(earlier->seen));
    }
    // A transfer that takes one cell to several ghosts finds itself in that cell's history.
    std::erase(after, made);
    if (after.size() > antecedents::most_searched) std::ranges::sort(after);
    made->after.assign(std::make_move_iterator(after.begin()),
                       std::make_move_iterator(std::unique(after.begin(), after.end())));
    if (made->is_hidden) made->set_span({});
    op.seen = made;
    op.is_seen = !made->is_hidden;
    drainer_->add(std::move(made));
  }
  after.clear();
}

void trace_builder::name_task(const operation& op, const step& task, event& made) {
  made.is_named = !task.name.empty();
  if (made.is_named) {
    made.name = task.name;
  } else if (task.is_combining) {
    made.name = "(combining results)";
  } else if (op.kind != operation_kind::task) {
    made.name = op.kind == operation_kind::fill ? "fill" : "copy";
  } else if (is_runtimes_own(op)) {
    made.name = "(Placid's own)";
  } else {
    const task_forms* forms =
        op.forms->stands_for != nullptr ? op.forms->stands_for(op.body) : op.forms;
    std::string& known = unnamed_[forms];
    if (known.empty())
      known = concat(forms->is_loop() ? "unnamed loop " : "unnamed task ", unnamed_.size());
    made.name = known;
  }
}

/// Sums that are packed straight into another place's memory count as a copy to it.
void trace_builder::describe_gather(const request& rows, const request& packed, event& made) const {
  if (rows.place == packed.place) return;
  memory_accounts& accounts = plans_.store().accounts;
  made.copy = std::make_unique<transfer_details>(
      transfer_details{std::string(bare_name(*rows.array)), rows.cells, rows.rank(), packed.bytes,
                       accounts[rows.copy->tally()].name(), accounts[packed.copy->tally()].name(),
                       transfer_reason::halo, false, 0, 0});
  made.name = "copy of " + made.copy->array;
}

void trace_builder::note_task(operation& op, const step& task, std::span<const request> requests) {
  event_pointer made = begin(op);
  made->task_number = plans_.steps().tasks() + 1;
  made->within = task.within;
  name_task(op, task, *made);
  if (task.kind == step::action::gather) describe_gather(requests[0], requests[1], *made);
  cell_use user{made, made->task_number};
  const auto for_each_use = [&](auto action) {
    for (const request& each : requests) {
      if (!each.has_cells || each.role == request_role::view || each.array->is_list) continue;
      user.account = each.copy->tally();
      each.for_each_part(
          [&](const region& part) { action(each, part, array_history::of(*each.array)); });
    }
  };
  for_each_use([&](const request& each, const region& part, array_history& history) {
    const bool follows_own = each.array->is_temporary || is_runtimes_own(op);
    if (each.reads()) history.find_for_read(part, user, follows_own, found_);
    if (each.writes()) history.find_for_write(part, user, follows_own, found_);
    list_array(each.writes() ? made->writes : made->reads, *each.array);
  });
  if (graph_ && plans_.graph().mode() != planning::rehearsal)
    user.node = graph_->add(*made, found_);
  for_each_use([&](const request& each, const region& part, array_history& history) {
    history.tidy(op.serial);
    counts_as_write(each) ? history.note_write(part, user) : history.note_read(part, user);
  });
  submit(op, std::move(made));
}

/// It has a node in the drawn graph, but nothing to time.
void trace_builder::note_filling(const step& fill) {
  const request& to = fill.requests.front();
  event made;
  made.processor = fill.processor;
  made.task_number = plans_.steps().tasks() + 1;
  made.within = fill.within;
  made.name = fill.name;
  made.is_named = true;
  list_array(made.writes, *to.array);
  cell_use user{.task_number = made.task_number, .account = cell_use::nowhere};
  antecedents found;
  array_history& history = array_history::of(*to.array);
  history.find_for_write(to.cells, user, false, found);
  if (graph_) user.node = graph_->add(made, found);
  history.note_write(to.cells, user);
}

void trace_builder::note_transfer(operation& op, const planned_transfer& copy) {
  if (!drainer_) return;
  event_pointer made = begin(op);
  transfer_history history{copy.cause.reason, 0, 0};
  const bool moves_pages = history.reason == transfer_reason::managed_move;
  const auto is_halo = [&](const wanted_cells& each) {
    return each.rows || (copy.cause.piece != nullptr &&
                         (copy.from == copy.to || !overlap(*copy.cause.piece, each.cells)));
  };
  if (history.reason == transfer_reason::needed && std::ranges::all_of(copy.targets, is_halo))
    history.reason = transfer_reason::halo;
  const transfer_reason reason =
      copy.source != nullptr ? history.reason : transfer_reason::first_use;
  region cells = copy.targets.front().cells;
  for (const wanted_cells& each : copy.targets.first(moves_pages ? 0 : copy.targets.size())) {
    cells = hull(cells, each.cells);
    const transfer_history found =
        array_history::of(copy.array)
            .note_transfer(each.cells, copy.from, reason, {.by = made, .account = copy.to}, found_);
    history = {found.reason, std::max(found.returns, history.returns),
               std::max(found.avoidable, history.avoidable)};
  }
  if (copy.source == nullptr) {
    made->name = "fill";
    list_array(made->writes, copy.array);
    return submit(op, std::move(made));
  }
  const auto& work = op.payload_as<transfer>();
  // Where two splits of an array differ by a few rows, those rows must move, and no more do.
  if (work.bytes() < copy.cause.wanted_bytes / least_share_to_bounce || !copy.lists.empty())
    history.returns = 0;
  made->copy = std::make_unique<transfer_details>(
      transfer_details{std::string(bare_name(copy.array)), cells, copy.array.shape.rank,
                       work.bytes(), plans_.store().accounts[copy.from].name(),
                       moves_pages ? work.to.name() : plans_.store().accounts[copy.to].name(),
                       history.reason, work.is_staged(), history.returns, history.avoidable});
  made->name = "copy of " + made->copy->array;
  submit(op, std::move(made));
}

void trace_builder::note_outside_use(std::span<const request> requests) {
  for (const request& each : requests) {
    if (counts_as_write(each))
      array_history::of(*each.array).note_outside_write(each.cells, each.copy->tally());
  }
}

void trace_builder::note_wait(array_state& array, bool may_change) {
  if (drainer_ && may_change) array_history::of(array).note_wait(array.adopted->tally());
}

void trace_builder::note_messages(const array_state& array, transfer_reason reason,
                                  std::size_t bytes) {
  constexpr std::size_t most_arrays = 4096;
  const std::pair key(std::string(bare_name(array)), reason);
  if (messages_.size() >= most_arrays && !messages_.contains(key)) return;
  auto& [calls, total] = messages_[key];
  ++calls;
  total += bytes;
}

chain_label trace_builder::note_chain(std::size_t loops, std::size_t tiles, chain_end reason) {
  return drainer_ ? drainer_->chains().add(loops, tiles, reason) : nullptr;
}

std::shared_ptr<const run_profile> trace_builder::profile() {
  std::shared_ptr<run_profile> found = drainer_ ? drainer_->profile() : nullptr;
  if (!found) return nullptr;
  for (const auto& [key, sent] : messages_) {
    if (sent.first >= least_avoidable) {
      found->warnings.push_back(avoidable_traffic(
          key.first, key.second, concat(size_text(sent.second), " from other ranks")));
    }
  }
  for (const unknown_variable& each : unknown_variables())
    found->warnings.push_back(each.message());
  return found;
}

void trace_builder::list_needed_outcomes(std::unordered_set<serial_number>& named) {
  if (trace_file_) drainer_->list_unretired(named);
}

void trace_builder::save() {
  if (drainer_) drainer_->catch_up();
  if (graph_ && graph_file_) graph_file_->replace(graph_->text(), false);
}

void trace_builder::finish() {
  if (drainer_) drainer_->finish();
  if (graph_ && graph_file_) graph_file_->replace(graph_->text(), true);
  trace_file_.reset();
  graph_file_.reset();
}

}  // namespace placid::detail
