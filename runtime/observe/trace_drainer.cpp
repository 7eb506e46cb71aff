// Retires events, and divides a replay's time among its operations.
#include "observe/trace_drainer.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace placid::detail {

namespace {

constexpr std::size_t most_fresh = 8192;
constexpr std::size_t worth_a_pass = 512;

event& event_of(const std::shared_ptr<run_record>& record) {
  return static_cast<event&>(*record);
}

bool can_retire(const event& waiting) {
  return waiting.is_timed.load(std::memory_order_acquire) && waiting.times != 0 &&
         std::ranges::all_of(waiting.after,
                             [](const event_pointer& each) { return each->is_retired; });
}

}  // namespace

trace_drainer::trace_drainer(const topology& machine, operation_timer& timer,
                             const failure_log& failures, output_file* trace, bool keeps_tallies)
    : timer_(timer),
      failures_(failures),
      keeps_tallies_(keeps_tallies),
      tallies_(machine.device_count()) {
  if (trace != nullptr) trace_.emplace(*trace, machine.describe());
}

void trace_drainer::add(event_pointer planned) {
  std::unique_lock held(fresh_lock_);
  fresh_.push_back(std::move(planned));
  const std::size_t count = fresh_.size();
  const unsigned drains = drains_;
  held.unlock();
  if (count == 1) ticker_.wake();
  if (count >= most_fresh) drains_.wait(drains);
}

/// Drains again at once while events pile up, since a pause would soon block the submitter.
bool trace_drainer::keep_up() {
  for (;;) {
    const bool is_any_left = catch_up();
    const std::scoped_lock held(fresh_lock_);
    if (fresh_.size() < worth_a_pass) return is_any_left;
  }
}

/// A replayed graph, or a chain on the host, is timed only as a whole. Each processor's operations
/// are laid end to end in that span, in proportion to what operations of the same name took outside
/// graphs, or else evenly.
void trace_drainer::share_out(const shared_span& together) {
  const chain_label chain =
      together.type == shared_span::kind::chain
          ? chains_.add(together.members.size(), together.tiles, together.ended_by)
          : nullptr;
  std::map<std::size_t, std::vector<event*>> by_processor;
  for (const auto& each : together.members)
    by_processor[event_of(each).processor.index()].push_back(&event_of(each));
  for (const auto& [index, members] : by_processor) {
    run_span whole = together.span;
    if (const place_id own = place_id::at_index(index); own != whole.where.processor)
      whole.where = {own, track::first_foreign + whole.where.processor.ordinal()};
    if (trace_ && !chain) trace_->add_replay(whole, members.size(), members.front()->times);
    std::vector<double> ends;
    for (const event* each : members) ends.push_back(tallies_.usual_time(*each));
    if (std::ranges::count(ends, 0.0) > 0) std::ranges::fill(ends, 1.0);
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    nanoseconds start = whole.start;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const auto end =
          whole.start + static_cast<nanoseconds>(ends[i] / ends.back() *
                                                 static_cast<double>(whole.end - whole.start));
      chain ? void(members[i]->tiled_in = chain) : void(members[i]->is_replayed = true);
      members[i]->set_span({whole.where, std::exchange(start, end), end});
    }
  }
}

void trace_drainer::retire(event& done) {
  if (trace_ && !done.is_hidden) {
    const std::shared_ptr<const failure> failed = failures_.find(done.serial);
    trace_->add(done, failed ? &failed->message : nullptr);
  }
  // A trace needs tallies only to divide up replayed graphs, and only devices have those.
  if (keeps_tallies_ || done.processor.is_device()) tallies_.add(done);
  done.is_retired = true;
  done.after.clear();
}

bool trace_drainer::catch_up() {
  const std::scoped_lock held(lock_);
  operation_timer::collected timed = timer_.collect();
  {
    const std::scoped_lock taking(fresh_lock_);
    std::swap(taken_, fresh_);
    ++drains_;
  }
  drains_.notify_all();
  std::ranges::move(taken_, std::back_inserter(pending_));
  taken_.clear();
  const auto retire_all = [this] {
    for (event_pointer& each : pending_) {
      if (!can_retire(*each)) continue;
      retire(*each);
      pool_.give(std::move(each));
    }
    std::erase(pending_, nullptr);
  };
  retire_all();
  for (shared_span& each : timed.spans) {
    if (each.type != shared_span::kind::help) {
      replays_.push_back(std::move(each));
    } else if (trace_) {
      trace_->add_help(event_of(each.members.front()), each.span);
    }
  }
  const std::size_t shared = std::erase_if(replays_, [this](const shared_span& replay) {
    const bool is_counted =
        std::ranges::all_of(replay.members, [](const auto& each) { return each->times != 0; });
    if (is_counted) share_out(replay);
    return is_counted;
  });
  if (shared > 0) retire_all();
  pool_.recycle();
  if (trace_) {
    for (const memory_sample& each : timed.memory) trace_->add(each);
    trace_->flush();
  }
  return !pending_.empty();
}

std::shared_ptr<run_profile> trace_drainer::profile() {
  if (!keeps_tallies_) return nullptr;
  catch_up();
  const std::scoped_lock held(lock_);
  auto found = std::make_shared<run_profile>(tallies_.profile());
  found->chains = chains_.counts();
  return found;
}

void trace_drainer::list_unretired(std::unordered_set<serial_number>& named) {
  const std::scoped_lock held(lock_);
  const std::scoped_lock fresh_held(fresh_lock_);
  for (const std::vector<event_pointer>* events : {&pending_, &fresh_}) {
    for (const event_pointer& each : *events) named.insert(each->serial);
  }
}

void trace_drainer::finish() {
  ticker_.stop();
  catch_up();
  const std::scoped_lock held(lock_);
  // A fault may have kept some from being timed.
  for (const event_pointer& each : pending_) {
    each->is_hidden |= !each->is_timed;
    retire(*each);
  }
  pending_.clear();
  if (trace_) trace_->finish();
  trace_.reset();
}

}  // namespace placid::detail
