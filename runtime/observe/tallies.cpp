// Adds up times and bytes, follows the critical path, and words the warnings.
#include "observe/tallies.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace placid::detail {

namespace {

/// Further names are counted together.
constexpr std::size_t most_names = 4096;
constexpr std::size_t least_returns = 16;
constexpr std::size_t least_reloads = 8;
constexpr std::size_t least_runs_to_replay = 100;
constexpr std::size_t least_bytes_to_mention = mib;

double in_seconds(nanoseconds time) {
  return static_cast<double>(time) / 1e9;
}

const char* explanation_of(replay_bar bar) {
  switch (bar) {
    case replay_bar::off:
      return "automatic replay is switched off";
    case replay_bar::stream_body:
      return "a stream body may do anything, so it is replayed only in record(); kernels and "
             "loops need no recording";
    case replay_bar::irregular:
      return "the tasks around it, or their arrays, do not repeat";
    case replay_bar::cut_short:
    case replay_bar::none:
      break;
  }
  return "something waits every few tasks (for a result, a host task or a stream body), or they "
         "come too slowly";
}

/// Such as "a, b and c".
std::string listed(const std::set<std::string>& names) {
  std::string text;
  for (const std::string& each : names) {
    if (!text.empty()) text += each == *names.rbegin() ? " and " : ", ";
    text += each;
  }
  return text;
}

/// One warning of each kind is shown in full: that of the greatest weight.
class worst_case {
public:
  void offer(std::size_t weight, std::string text) {
    if (count_++ == 0 || weight > weight_)
      std::tie(weight_, text_) = std::pair(weight, std::move(text));
  }

  void add_to(std::vector<std::string>& warnings) const {
    if (count_ > 0)
      warnings.push_back(count_ == 1 ? text_
                                     : concat(text_, " (and ", count_ - 1, " more like it)"));
  }

private:
  std::size_t count_ = 0;
  std::size_t weight_ = 0;
  std::string text_;
};

}  // namespace

std::string avoidable_traffic(const std::string& array, transfer_reason reason,
                              const std::string& moved) {
  if (reason == transfer_reason::kept) {
    return concat("write() keeps fetching ", in_quotes(array),
                  ", in case its body skips cells: ", moved,
                  ". If the body sets every cell, use overwrite()");
  }
  return concat("wait() keeps handing ", in_quotes(array), " back to its adopted memory: ", moved,
                ". Where the program leaves that memory alone, give wait() tasks_only");
}

std::string tallies::name_tally::shown() const {
  return writes.empty() ? name
                        : concat(name, ", writing ", writes, writes_others ? " and others" : "");
}

std::uint32_t tallies::number_of(const event& done) {
  if (const auto known = numbers_.find(done.name); known != numbers_.end()) return known->second;
  const bool is_full = names_.size() >= most_names;
  const std::string name = !is_full ? done.name : done.copy ? "(other copies)" : "(other names)";
  const auto [entry, is_new] = numbers_.emplace(name, names_.size());
  if (is_new)
    names_.push_back({name, done.copy != nullptr, done.is_named || is_full ? "" : done.writes});
  return entry->second;
}

double tallies::usual_time(const event& like) const {
  const auto known = numbers_.find(like.name);
  if (known == numbers_.end()) return 0;
  const name_tally& so_far = names_[known->second];
  const std::size_t runs = so_far.runs - so_far.replayed;
  return runs > 0 ? static_cast<double>(so_far.measured) / static_cast<double>(runs) : 0;
}

void tallies::add_traffic(const transfer_details& copy, std::size_t times) {
  if (copy.from == copy.to || copy.reason == transfer_reason::managed_move) return;
  const bool has_room = arrays_.size() < most_names || arrays_.contains(copy.array);
  array_tally& array = arrays_[has_room ? copy.array : "(other arrays)"];
  const auto count = [&](flow& into) {
    into.copies += times;
    into.bytes += times * copy.bytes;
  };
  count(array.all);
  if (copy.is_staged) count(array.staged);
  if (copy.reason == transfer_reason::reload) count(array.reloaded);
  if (!has_room) return;
  const auto count_repeats = [&](flow& into, std::size_t so_far) {
    count(into);
    into.most_repeats = std::max(into.most_repeats, so_far + times - 1);
  };
  if (copy.reason == transfer_reason::kept) count_repeats(array.kept, copy.avoidable);
  if (copy.reason == transfer_reason::wait) count_repeats(array.waited, copy.avoidable);
  if (copy.returns > 0 &&
      (copy.reason == transfer_reason::stale || copy.reason == transfer_reason::acquire)) {
    count_repeats(array.returning, copy.returns);
    array.returned_to.insert(copy.to);
  }
}

void tallies::extend_path(event& done, std::uint32_t name) {
  event_path& path = done.longest;
  for (const event_pointer& each : done.after) {
    if (each->longest.length > path.length) path = each->longest;
  }
  path.length += done.duration();
  if (auto* own = std::ranges::find(path.shares, name, &event_path::share::name);
      own != path.shares.end()) {
    own->time += done.duration();
  } else if (auto* least = std::ranges::min_element(path.shares, {}, &event_path::share::time);
             least->time < done.duration()) {
    *least = {name, done.duration()};
  }
  if (path.length > critical_.length) critical_ = path;
}

void tallies::add(event& done) {
  const std::size_t times = done.times;
  if (done.copy) add_traffic(*done.copy, times);
  if (done.is_hidden) return;
  const std::uint32_t name = number_of(done);
  name_tally& sums = names_[name];
  sums.runs += times;
  sums.time += done.duration();
  if (done.is_replayed) {
    sums.replayed += times;
  } else {
    sums.measured += done.duration();
  }
  sums.bars[static_cast<std::size_t>(done.bar)] += times;
  sums.writes_others |= !sums.writes.empty() && sums.writes != done.writes;
  if (!done.copy) busy_[done.processor.index() - 1].add(done.span.start, done.span.end);
  extent_ = extent_ ? std::pair(std::min(extent_->first, done.span.start),
                                std::max(extent_->second, done.span.end))
                    : std::pair(done.span.start, done.span.end);
  extend_path(done, name);
}

void tallies::warn_of_traffic(std::vector<std::string>& warnings) const {
  worst_case bouncing;
  worst_case staged;
  worst_case reloaded;
  worst_case kept;
  worst_case waited;
  flow total;
  for (const auto& [name, array] : arrays_) {
    total.copies += array.all.copies;
    total.bytes += array.all.bytes;
  }
  const auto text_of = [](const flow& moved) {
    return concat(moved.copies, " copies, ", size_text(moved.bytes));
  };
  for (const auto& [name, array] : arrays_) {
    // The coarsest levels of a multigrid may change hands, but beside its halos that is nothing.
    const bool matters =
        array.returning.bytes >= total.bytes / 10 || array.returning.copies >= total.copies / 4;
    if (array.returning.most_repeats >= least_returns && array.returned_to.size() > 1 && matters) {
      bouncing.offer(array.returning.bytes,
                     concat(in_quotes(name), " bounces between ", listed(array.returned_to), ": ",
                            text_of(array.returning),
                            ". Run its tasks at one place, or declare smaller regions"));
    }
    if (array.kept.most_repeats >= least_avoidable)
      kept.offer(array.kept.bytes,
                 avoidable_traffic(name, transfer_reason::kept, text_of(array.kept)));
    if (array.waited.most_repeats >= least_avoidable) {
      waited.offer(array.waited.bytes,
                   avoidable_traffic(name, transfer_reason::wait, text_of(array.waited)));
    }
    if (array.staged.bytes >= least_bytes_to_mention) {
      staged.offer(array.staged.bytes,
                   concat(in_quotes(name), " is in pageable memory, so the CPU staged ",
                          size_text(array.staged.bytes),
                          " of its copies. Use create(), or adopt pinned memory"));
    }
    if (array.reloaded.copies >= least_reloads) {
      reloaded.offer(
          array.reloaded.bytes,
          concat(in_quotes(name), " was fetched again ", array.reloaded.copies,
                 " times after being evicted or moved, ", size_text(array.reloaded.bytes),
                 ". Raise the budget, or put its tasks closer together"));
    }
  }
  for (const worst_case& each : {bouncing, kept, waited, staged, reloaded}) each.add_to(warnings);
}

void tallies::warn_of_replay(std::vector<std::string>& warnings) const {
  std::array<worst_case, std::tuple_size_v<decltype(name_tally::bars)>> by_bar;
  for (const name_tally& each : names_) {
    const std::size_t barred = each.runs - each.bars.front();
    if (each.runs < least_runs_to_replay || barred < each.runs - each.runs / 10) continue;
    const auto bar = std::max_element(each.bars.begin() + 1, each.bars.end()) - each.bars.begin();
    by_bar[bar].offer(each.runs, concat(in_quotes(each.shown()), " ran ", each.runs,
                                        " times and gained nothing from replay: ",
                                        explanation_of(static_cast<replay_bar>(bar))));
  }
  for (const worst_case& each : by_bar) each.add_to(warnings);
}

run_profile tallies::profile() {
  run_profile found;
  if (extent_) found.seconds = in_seconds(extent_->second - extent_->first);
  for (const name_tally& each : names_) {
    if (!each.is_copy)
      found.tasks.push_back({each.shown(), each.runs, each.replayed, in_seconds(each.time)});
  }
  for (const auto& [name, array] : arrays_)
    found.arrays.push_back({name, array.all.copies, array.all.bytes});
  for (busy_time& each : busy_) found.busy_seconds.push_back(in_seconds(each.total()));
  found.critical_seconds = in_seconds(critical_.length);
  for (const event_path::share& each : critical_.shares) {
    if (each.time > 0)
      found.critical_path.push_back({names_[each.name].shown(), in_seconds(each.time)});
  }
  std::ranges::sort(found.tasks, std::greater{}, &run_profile::task_time::seconds);
  std::ranges::sort(found.arrays, std::greater{}, &run_profile::array_traffic::bytes);
  std::ranges::sort(found.critical_path, std::greater{}, &run_profile::path_share::seconds);
  warn_of_traffic(found.warnings);
  warn_of_replay(found.warnings);
  return found;
}

}  // namespace placid::detail
