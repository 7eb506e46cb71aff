// Finds the places that can take a call, and asks the policy.
#include "submit/chooser.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

/// For each device: enough to keep it busy while the first timings come in.
constexpr std::size_t most_guessed = 4;

/// Accesses that overlap where one writes get one copy around both, which can be far larger.
bool may_share_copy(const open_task::need& added, std::span<const open_task::need> earlier) {
  constexpr std::size_t most_compared = 64;
  return earlier.size() > most_compared || std::ranges::any_of(earlier, [&](const auto& other) {
           return other.array == added.array && (other.writes || added.writes) &&
                  overlap(other.cells, added.cells);
         });
}

std::string list_of(std::span<const placement_option> options) {
  std::string text;
  for (const placement_option& each : options.first(std::min<std::size_t>(options.size(), 16)))
    text += (text.empty() ? "" : ", ") + each.place.to_string();
  return options.size() > 16 ? text + " and more" : text;
}

}  // namespace

bool is_automatic(const kept_action& action) {
  const data_place& target = action.accesses.back().place;
  return target.is_device_auto() ||
         (target.is_affine() && action.accesses.front().place.is_device_auto());
}

task_call placed(task_call call, const exec_place& where) {
  call.place = where;
  call.is_automatic = false;
  return call;
}

kept_action placed(kept_action action, const exec_place& where) {
  for (access_data& each : action.accesses) {
    if (each.place.is_device_auto()) each.place = where.affine_data_place();
  }
  return action;
}

chooser::chooser(engine& core, const runtime_options& options)
    : core_(core),
      has_policy_(options.placement != nullptr),
      patience_(options.learning_seconds),
      host_threads_(core.machine_.stated_clock() ? timeline::host_threads_for(options.host_threads)
                                                 : core.executor_.host_threads()),
      policy_(options.placement),
      counts_(core.machine_.place_count()) {
  for (int i = 0; i < core.machine_.device_count(); ++i) devices_.push_back(place_id::device(i));
}

void chooser::count(const exec_place& chosen) {
  counts_[place_id::device(device_ordinal(chosen)).index()].fetch_add(1, std::memory_order_relaxed);
}

void chooser::report(std::vector<place_counters>& places) const {
  for (std::size_t i = 0; i < counts_.size(); ++i) places[i].placed = counts_[i];
}

void chooser::drop_policy() {
  const std::scoped_lock held(asking_);
  policy_.reset();
}

/// A loop stays on devices if it can: the host rounds and reduces differently.
void chooser::list_candidates(const task_forms* forms) {
  const topology& machine = core_.machine_;
  places_.clear();
  if (forms == nullptr || forms->suits_devices(machine.simulated())) {
    places_ = devices_;
  }
  const bool is_either = forms != nullptr && forms->portable && forms->iteration_cost == nullptr;
  if (places_.empty() || is_either) places_.push_back(place_id::host());
}

/// It skips what is wrong with the access, which admission will name.
void chooser::add_need(const access_data& access, const task_call* loop) {
  const bool follows = access.place.is_affine() || access.place.is_device_auto();
  is_plain_ &= follows;
  open_task::need made{
      nullptr, access.cells, 0, is_fetching(access.mode), access.mode != access_mode::read, {}};
  if (access.mode == access_mode::scratch) {
    if (__builtin_mul_overflow(volume(access.cells), access.scratch_element_bytes, &made.bytes))
      return;
  } else {
    if (!access.array || access.array->owner.get() != &core_) return;
    made.array = access.array->state.get();
    const array_shape& shape = made.array->shape;
    const bool is_piece = access.relative && loop != nullptr && loop->rank == shape.rank;
    made.cells = access.whole || (access.relative && !is_piece)
                     ? shape.bounds
                     : intersection(is_piece ? loop->range : access.cells, shape.bounds);
    if (is_empty(made.cells)) return;
    made.bytes = shape.bytes_of(made.cells);
    is_plain_ = is_plain_ && !may_share_copy(made, task_.needs);
  }
  if (!follows) {
    const bool is_there =
        access.place.is_device() && device_ordinal(access.place) < core_.machine_.device_count();
    made.fixed = is_there ? place_id::device(device_ordinal(access.place)) : place_id::host();
  }
  task_.shown.bytes += std::min(made.bytes, no_budget / 4 - task_.shown.bytes);
  task_.needs.push_back(made);
}

void chooser::describe(const task_call& call, bool is_group) {
  call_ = &call;
  is_group_ = is_group;
  noun_ = call.forms->iteration_cost != nullptr ? "loop" : "task";
  task_.shown = {call.name, call.priority};
  task_.forms = call.forms;
  task_.body = call.body;
  task_.needs.clear();
  is_plain_ = !is_group;
  for (const argument& list : call.arguments) {
    for (std::size_t i = 0; i < list.count; ++i) add_need(access_at(list, i), &call);
  }
  const index_t iterations = is_countable(call.range) ? volume(call.range) : 1;
  task_.work = std::max<index_t>(work_of(call.forms, iterations, task_.shown.bytes), 1);
  list_candidates(call.forms);
}

void chooser::describe(const kept_action& action) {
  constexpr std::array names{"fill", "copy", "prefetch", "migrate"};
  call_ = nullptr;
  action_ = &action;
  noun_ = names.at(static_cast<std::size_t>(action.type));
  task_.shown = {noun_};
  task_.forms = nullptr;
  task_.needs.clear();
  for (const access_data& each : action.accesses) add_need(each, nullptr);
  is_plain_ = action.type != kept_action::kind::copy;  // which may need scratch
  task_.work = work_of(nullptr, 1, task_.shown.bytes);
  list_candidates(nullptr);
}

void chooser::admit_at(const exec_place& place) {
  if (call_ == nullptr) return void(core_.admit_action(placed(*action_, place)));
  core_.admit_call(placed(*call_, place), is_group_, [](place_id /*processor*/) {});
}

/// If no place will do, it throws what the roomiest one gave.
void chooser::keep_admissible() {
  const admission& checks = core_.admission_;
  const std::size_t most = task_.shown.bytes + block_alignment * task_.needs.size();
  if (is_plain_ && checks.fits_everywhere(most)) return;
  std::exception_ptr problem;
  std::pair<bool, std::size_t> weightiest{};
  std::erase_if(places_, [&](place_id place) {
    if (is_plain_ && checks.surely_fits(place, most)) return false;
    try {
      admit_at(exec_place::device(place.ordinal()));
      return false;
    } catch (const error& refusal) {
      const std::pair weight(dynamic_cast<const out_of_memory*>(&refusal) != nullptr,
                             place.is_device() ? checks.limit_at(place) : 0);
      if (!problem || weight > weightiest) {
        problem = std::current_exception();
        weightiest = weight;
      }
      return true;
    }
  });
  if (places_.empty()) std::rethrow_exception(problem);
}

exec_place chooser::any_place(bool& may_vary) {
  may_vary = places_.size() > 1 || has_policy_;
  keep_admissible();
  return exec_place::device(places_.front().ordinal());
}

exec_place chooser::any_place(const task_call& call, bool is_group, bool& may_vary) {
  describe(call, is_group);
  return any_place(may_vary);
}

exec_place chooser::any_place(const kept_action& action, bool& may_vary) {
  describe(action);
  return any_place(may_vary);
}

/// Submission is so much faster than large tasks that it would place a whole program before the
/// first had been timed. After a wait in vain, as behind a task that is blocked, there is no other
/// until something has finished.
void chooser::wait_to_learn(engine::session& locked, task_type& type) {
  const double start = core_.seconds();
  // A virtual clock can be so far on that a short pause does not move it.
  for (double paused = 0; type.guessed > 0;) {
    const double waited = std::max(core_.seconds() - start, paused);
    if (waited >= patience_) {
      gave_up_at_ = placer_->outlook().finished();
      return;
    }
    const double length = std::max(std::min(waited / 16, patience_ - waited), 50e-6);
    core_.pause(locked, length);
    paused += length;
    core_.open_planner();
    placer_->outlook().note_wait();
    placer_->outlook().update(core_.seconds());
  }
}

exec_place chooser::ask_policy(engine::session& locked, std::span<const placement_option> options) {
  const std::vector<placement_option> offered(options.begin(), options.end());
  const task_to_place task = task_.shown;
  const char* noun = noun_;
  const auto refuse = [&](const std::string& what) {
    const bool is_named = !task.name.empty() && task.name != noun;
    return usage_error(concat(noun, is_named ? ' ' + in_quotes(task.name) : "",
                              " cannot be placed: the placement policy ", what));
  };
  exec_place chosen;
  std::exception_ptr thrown;
  locked.outside([&] {
    try {
      const std::scoped_lock held(asking_);
      ++askers_;
      const scope_exit done([] { --askers_; });
      if (policy_) chosen = policy_->choose(task, offered);
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  core_.open_planner();
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const std::exception& problem) {
    std::throw_with_nested(refuse(concat("threw: ", problem.what())));
  } catch (...) {
    std::throw_with_nested(refuse("threw something that is no std::exception"));
  }
  if (std::ranges::find(offered, chosen, &placement_option::place) != offered.end()) return chosen;
  throw refuse(
      concat("chose ", chosen.to_string(), ", but only ", list_of(offered), " can take it"));
}

template <class Describe>
exec_place chooser::choose(Describe describe_call) {
  engine::session locked(core_);
  core_.begin_submission(locked);
  describe_call();
  if (places_.size() == 1 && !has_policy_) return exec_place::device(places_.front().ordinal());
  if (!placer_)
    placer_ =
        std::make_unique<placer>(core_.machine_, *core_.planner_, core_.executor_, host_threads_);
  forecast& outlook = placer_->outlook();
  double now = core_.seconds();
  outlook.update(now);
  const std::size_t devices = devices_.size();
  task_type& type = placer_->type_of(task_);
  if (devices > 1 && type.guessed >= most_guessed * devices && patience_ > 0 &&
      gave_up_at_ != outlook.finished() && core_.may_wait()) {
    wait_to_learn(locked, type);
    describe_call();
    now = core_.seconds();
  }
  keep_admissible();
  placer_->forget_held_before(core_.window_.begin());
  const std::span<const placement_option> options = placer_->weigh(task_, type, places_, now);
  return has_policy_ ? ask_policy(locked, options) : options[best_option(options)].place;
}

exec_place chooser::choose(const task_call& call, bool is_group) {
  return choose([&] { describe(call, is_group); });
}

exec_place chooser::choose(const kept_action& action) {
  return choose([&] { describe(action); });
}

void chooser::note_held(const admitted_group& group, const void* body) {
  if (!placer_ || !placer_->outlook().is_following()) return;
  placer_->forget_held_before(core_.window_.begin());
  for (const step& each : group.parts) {
    placer_->note_held(core_.window_.end(), each.task, each.forms,
                       body != nullptr ? body : each.source);
  }
}

void chooser::note_wait() {
  if (placer_) placer_->outlook().note_wait();
}

}  // namespace placid::detail
