// Passes a body's uses of its views to the history, and words what that finds.
#include "execute/bodies/race_watch.hpp"

#include <algorithm>
#include <placid/detail/loop_part.hpp>
#include <stdexcept>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

namespace {

std::string name_turn(const turn& one, const turn& other) {
  const std::string place = one.processor != other.processor ? " on " + one.processor.name() : "";
  if (one.rank == 0) return concat("part ", one.part, place);
  return concat(one.thread ? concat("thread ", *one.thread, " of ") : "", "iteration (",
                to_string(one.at, one.rank, ", "), ')', place);
}

}  // namespace

race_watch* race_watch::current() {
  const body_scope* const scope = body_scope::current();
  const bool is_own =
      innermost_ != nullptr && scope != nullptr && &scope->op() == innermost_->running_;
  return is_own ? innermost_ : nullptr;
}

void race_watch::forget() {
  history_ = {};
  parts_run_.clear();
}

void race_watch::run(std::size_t part, const operation& op, const std::vector<watched_view>& views,
                     const std::function<void()>& body) {
  const std::scoped_lock held(lock_);
  // Replay runs the same operations again, and may have skipped some last time.
  if (parts_run_.contains(part)) forget();
  parts_run_.insert(part);
  running_ = &op;
  views_.clear();
  // A label may be shared only under the engine's lock.
  for (const watched_view& each : views)
    views_.push_back({each.memory, each.rank, label(each.name.text())});
  const scope_exit leave([this, outer = std::exchange(innermost_, this)] {
    innermost_ = outer;
    if (history_.found() || parts_run_.size() == parts_) forget();
  });
  history_.begin({.part = part, .processor = op.processor});
  std::exception_ptr thrown;
  try {
    body();
  } catch (...) {
    thrown = std::current_exception();
  }
  history_.end_turn();
  // What a body throws after a race may well follow from that.
  if (const std::optional<race>& found = history_.found()) throw std::logic_error(describe(*found));
  if (thrown) std::rethrow_exception(thrown);
}

std::string race_watch::describe(const race& found) const {
  const watched_view& shown = views_[found.at.view];
  const std::string cell =
      shown.rank > 0 ? concat("cell (", to_string(found.at.cell, shown.rank, ", "), ") of ") : "";
  const std::string subject = cell + shown.name.text();
  const std::string writer = name_turn(found.writer, found.other);
  const std::string other = name_turn(found.other, found.writer);
  if (found.type == race::kind::adds_at_two_places) {
    return concat(writer, " and ", other, " race: both add to ", subject,
                  ", but fetch_add is atomic only at one place");
  }
  return concat(writer, " and ", other, " race: the first ",
                found.type == race::kind::add_and_use ? "adds to " : "writes ", subject,
                ", and the second uses it too",
                found.writer.is_in_iteration_of(found.other) ? ", with no barrier between" : "");
}

int race_watch::add_view(const watched_view& added) {
  views_.push_back(added);
  return static_cast<int>(views_.size());
}

void race_watch::note_use(int view, use_kind use, const indices& cell) {
  const auto which = static_cast<std::size_t>(view - 1);
  const watched_view& shown = views_[which];
  history_.note({shown.memory.address_of(cell), shown.memory.element_bytes, use, shown.is_teams,
                 which, cell});
}

bool race_watch::begin_iteration(index_t number, int rank, const indices& at) {
  turn next = history_.current();
  next.iteration = number;
  next.rank = rank;
  next.at = at;
  history_.begin(next);
  return history_.is_looking();
}

void race_watch::begin_thread(int thread, std::size_t barriers) {
  turn next = history_.current();
  next.thread = thread;
  next.barriers = barriers;
  history_.begin(next);
}

bool begin_watched_iteration(const region& range, int rank, bool is_reversed, index_t number) {
  race_watch* const watch = race_watch::current();
  if (watch == nullptr) return false;
  indices at{};
  index_t rest = number;
  for (int speed = 0; speed < rank; ++speed) {
    const int d = is_reversed ? speed : rank - 1 - speed;
    at[d] = range.lo[d] + rest % extent(range, d);
    rest /= extent(range, d);
  }
  return watch->begin_iteration(number, rank, at);
}

void name_watched_iteration(std::span<const index_t> given) {
  race_watch* const watch = race_watch::current();
  if (watch == nullptr) return;
  indices at{};
  std::ranges::copy(given, at.begin());
  watch->rename_iteration(static_cast<int>(given.size()), at);
}

}  // namespace placid::detail
