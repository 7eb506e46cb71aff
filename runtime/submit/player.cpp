// Checks a recording, submits it, and ends each unit.
#include "submit/player.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <placid/detail/task_forms.hpp>

#include "execute/launching.hpp"

namespace placid::detail {

namespace {

/// So that one call does not keep other threads' graphs waiting for long.
constexpr index_t most_repeats = 256;
/// A longer replay inside a recording has units of its own.
constexpr std::size_t most_inlined_steps = 1024;

/// The task that ends each round of a loop that the device may decide.
struct end_round {
  std::uint64_t flag_bytes;
  std::uint64_t mask;
  std::uint64_t most;

  static void on_host(void* stored, const std::byte* packed, index_t /*begin*/, index_t /*end*/) {
    const auto& self = *static_cast<const end_round*>(stored);
    const auto [flag, count] = unpack_views<view<const std::byte, 0>, view<round_count, 0>>(packed);
    std::uint64_t value = 0;
    std::memcpy(&value, flag.data(), self.flag_bytes);
    ++count().rounds;
    count().goes_on = (value & self.mask) != 0 && count().rounds < self.most ? 1 : 0;
  }

  static void on_device(void* stored, const std::byte* packed, stream order) {
    const auto& self = *static_cast<const end_round*>(stored);
    const auto [flag, count] = unpack_views<view<const std::byte, 0>, view<round_count, 0>>(packed);
    launch_round_test(order, {flag.data(), count.data(), self.flag_bytes, self.mask, self.most});
  }

  static const task_forms& forms() {
    static constexpr task_forms made = [] {
      task_forms all = storage_forms<end_round>();
      all.host = &on_host;
      all.device = &on_device;
      all.portable = true;
      all.checks = index_checking::never;
      all.replay = replay_form::own;
      return all;
    }();
    return made;
  }
};

const std::uint64_t* goes_on_at(array_state& count, place_id device) {
  for (const replica& each : count.cells.uniform()->replicas) {
    if (each.valid && each.copy->place == device)
      return &reinterpret_cast<const round_count*>(each.copy->memory.base)->goes_on;
  }
  return nullptr;
}

}  // namespace

void player::admit_round(const script& tasks, bool is_repeated) {
  // Only a discard can make a later round inadmissible.
  for (int round = 0; round < (is_repeated && tasks.discards ? 2 : 1); ++round) {
    for (const script::item& each : tasks.items) {
      if (const auto* loop = std::get_if<kept_loop>(&each)) {
        if (loop->flag) core_.admission_.admit_acquire(loop->flag->access, nullptr);
        admit_round(*loop->body, loop->rounds > 1);
      } else if (const auto* call = std::get_if<kept_call>(&each)) {
        call->require_covered();
        core_.admit_kept(*call);
        core_.admission_.commit();
      } else {
        const auto& action = std::get<kept_action>(each);
        core_.admit_kept(action);
        core_.admission_.commit();
        if (action.type == kept_action::kind::discard)
          action.accesses.front().array->forget_writes();
      }
    }
  }
}

/// Admits a round and takes it back, so that a refusal comes before anything has changed.
void player::check(bool is_repeated) {
  const engine::session locked(core_);
  core_.open_planner();
  std::uint64_t& checked = script_.checked[is_repeated ? 1 : 0];
  const auto is_guarded = [](const array_handle* array) { return !array->holds.empty(); };
  if (script_.waits) core_.require_may_wait("repeat_while()");
  if (checked == core_.epoch_ && !core_.adoptions_.has_overlaps() &&
      (core_.guards_ == 0 || std::ranges::none_of(script_.arrays, is_guarded)))
    return;
  std::vector<std::pair<array_handle*, cell_set>> saved;
  const scope_exit restore([&] {
    for (auto& [array, cells] : saved) array->written = std::move(cells);
  });
  for (array_handle* array : script_.written) {
    if (script_.discards || !array->written.is_full())
      saved.emplace_back(array, array->writes_within(array->state->shape));
  }
  admit_round(script_, is_repeated);
  checked = core_.epoch_;
}

void player::submit(const kept_call& kept) {
  kept.submit_with([&](const task_call& call) {
    kept.is_group ? core_.submit_parts(call) : core_.submit(call);
  });
  ++calls_;
  ++tasks_;
}

void player::submit(const kept_loop& kept) {
  if (kept.flag) {
    player(core_, *kept.body).repeat_while(*kept.flag, kept.rounds);
  } else if (!inlines_all_ && static_cast<std::size_t>(kept.rounds) >
                                  most_inlined_steps / std::max<std::size_t>(kept.body->steps, 1)) {
    player(core_, *kept.body).replay(kept.rounds);
  } else {
    submit_rounds(*kept.body, kept.rounds);
  }
}

void player::submit_round(const script& tasks) {
  const auto submit_kept = [this](const auto& kept) { submit(kept); };
  tasks.for_each_item(submit_kept, submit_kept, [this](const kept_action& action) {
    core_.submit(action);
    ++calls_;
    tasks_ += action.type <= kept_action::kind::copy ? 1 : 0;
  });
}

void player::submit_rounds(const script& tasks, index_t rounds) {
  for (; rounds > 0 && tasks.steps > 0; --rounds) submit_round(tasks);
}

void player::submit_once() {
  inlines_all_ = true;
  const scope_exit uncount([this] {
    const engine::session locked(core_);
    if (engine::playing::of(core_)->mode == planning::rehearsal) core_.unplanned_tasks_ -= tasks_;
  });
  submit_round(script_);
}

/// A virtual clock must see every operation, so it too needs each round planned.
bool player::rounds_are_alike() const {
  return !script_.chooses && !core_.timeline_;
}

player::vital_signs player::signs() const {
  return {core_.admission_.calls(),
          core_.open_planner().upheavals() + core_.epoch_ + core_.window_.end()};
}

template <class Submit, class Steady>
bool player::watch(unit& played, Submit submit_all, Steady when_steady) {
  vital_signs before{};
  serial_number first = 0;
  {
    const engine::session locked(core_);
    before = signs();
    first = core_.planner_->graph().last_serial();
    played.tasks = core_.planner_->tasks();
    played.traffic = core_.planner_->traffic();
  }
  calls_ = 0;
  submit_all();
  const engine::session locked(core_);
  const vital_signs now = signs();
  planner& plans = *core_.planner_;
  const bool is_clean = now == vital_signs{before.calls + calls_, before.upheavals} &&
                        core_.window_.empty() && !plans.books().has_pressure();
  const bool is_steady = is_clean && after_ == before;
  after_ = is_clean ? std::optional(now) : std::nullopt;
  if (!is_steady) return false;
  played.ending.operations = plans.graph().last_serial() - first;
  played.tasks = plans.tasks() - played.tasks;
  played.traffic = traffic_since(played.traffic, plans.traffic());
  played.seen = plans.graph().latest_sightings(played.ending.operations);
  when_steady(played.ending);
  return true;
}

template <class Submit, class Steady>
std::optional<player::unit> player::play_unit(bool may_repeat, Submit submit_all,
                                              Steady when_steady) {
  replayer& graphs = core_.executor_.graphs();
  // The graphs of a longer round would push each other out of the cache.
  const bool fits = script_.steps < graph_cache::most_nodes / 2;
  if (fits && (script_.first_device || round_ == 0)) round_ = graphs.begin_rounds();
  unit played{{round_}};
  scope_exit launch_once([&] { graphs.end_rounds(played.ending); });
  const engine::playing tag(core_, played.ending.round);
  if (!may_repeat || !fits) {
    submit_all();
    return std::nullopt;
  }
  if (!watch(played, submit_all, when_steady)) return std::nullopt;
  launch_once.dismiss();
  return graphs.end_rounds(played.ending) ? std::optional(std::move(played)) : std::nullopt;
}

void player::count_repeats(unit& played, std::size_t repeats) {
  played.seen.count(1 + repeats);
  const engine::session locked(core_);
  core_.open_planner().count_traffic(played.traffic, repeats);
  core_.unplanned_tasks_ += played.tasks * repeats;
  core_.executor_.graphs().count_repeated(played.tasks * repeats);
}

void player::wait_for_rounds() {
  engine::session locked(core_);
  waiter signal;
  core_.open_planner().plan_signal_after_rounds(round_, &signal);
  locked.await(signal, true);
}

/// The first unit is planned and timed. The second is planned but held, while this thread runs its
/// operations again and again, for as long as that is quicker than the first was.
index_t player::repeat_on_host(index_t unit_rounds, std::size_t most_units) {
  const auto submit_all = [&] { submit_rounds(script_, unit_rounds); };
  wait_for_rounds();
  const clock::time_point start = clock::now();
  play_unit(true, submit_all, [](round_ending& /*ending*/) {});
  wait_for_rounds();
  const clock::duration planned_time = clock::now() - start;

  unit played{{round_}};
  std::vector<operation*> held;
  const scope_exit start_them([&] {
    for (operation* each : held) core_.executor_.start(each);
  });
  std::vector<operation*> operations;
  {
    const engine::playing tag(core_, played.ending.round, &held);
    bool is_alone = false;
    const auto submit_if_alone = [&] {
      {
        const engine::session locked(core_);
        core_.open_planner().graph().reclaim();
        is_alone = core_.planner_->graph().backlog() == 0;
      }
      submit_all();
    };
    watch(played, submit_if_alone, [&](const round_ending& /*ending*/) {
      if (is_alone) operations = core_.planner_->graph().unfinished();
    });
  }
  const bool may_run = !operations.empty() && operations.size() == played.ending.operations;
  witness* const seen_by = core_.executor_.observed_by();
  const nanoseconds seen_at = seen_by != nullptr ? seen_by->now() : 0;
  const std::size_t repeats =
      may_run ? core_.executor_.work().run_ahead(operations, most_units - 2, planned_time) : 0;
  if (repeats > 0 && seen_by != nullptr) {
    for (operation* each : operations) each->is_seen = false;
    seen_by->add({shared_span::kind::replay, seen_by->since(seen_at), played.seen.members()});
  }
  if (repeats > 0) count_repeats(played, repeats);
  return static_cast<index_t>(2 + repeats) * unit_rounds;
}

void player::replay(index_t times) {
  if (times == 0) return;
  check(times > 1);
  if (script_.steps == 0) return;
  const auto unit_rounds = static_cast<index_t>(divide_up(repetition::least_batch, script_.steps));
  // A simulated kernel can throw in any round, and only planning tells what that spoils.
  const bool may_repeat = rounds_are_alike() && script_.first_device &&
                          !core_.machine_.simulated() && times > 2 * unit_rounds;
  const bool suits_host = rounds_are_alike() && !script_.first_device && !script_.waits &&
                          script_.steps <= most_inlined_steps && core_.may_wait();
  for (std::size_t tries = 1; times > 0; ++tries) {
    // The caller would have to wait for room in the backlog anyway.
    const auto units = static_cast<std::size_t>(times / unit_rounds);
    if (suits_host && tries > 1 && std::has_single_bit(tries) && units > 2 &&
        static_cast<std::size_t>(times) > core_.backlog_ / script_.steps) {
      times -= repeat_on_host(unit_rounds, units);
      continue;
    }
    const index_t rounds = std::min(times, unit_rounds);
    times -= rounds;
    const auto repeats = static_cast<std::size_t>(std::min(times / unit_rounds, most_repeats));
    std::optional<unit> played = play_unit(
        may_repeat, [&] { submit_rounds(script_, rounds); },
        [&](round_ending& ending) { ending.repeats = repeats; });
    if (!played) continue;
    count_repeats(*played, repeats);
    times -= static_cast<index_t>(repeats) * unit_rounds;
  }
}

bool player::is_set(const loop_flag& flag) {
  std::uint64_t value = 0;
  core_.read_value(flag.access, std::as_writable_bytes(std::span(&value, 1)).first(flag.bytes));
  return (value & flag.mask) != 0;
}

/// The host reads the count and never the flag, which would leave a copy of it that the next round
/// might use, and that no later one would refresh.
index_t player::repeat_on_device(const loop_flag& flag, index_t most) {
  const data_place device = data_place::device(script_.first_device->ordinal());
  const std::shared_ptr<array_handle> array =
      core_.make_array({.element_bytes = sizeof(round_count)});
  {
    const engine::session locked(core_);
    array->state->name = flag.access.array->state->name;  // it is spoiled only if the flag is
  }
  round_count count;
  core_.submit_fill(placed_at(access_data(array, access_mode::overwrite), device),
                    std::as_bytes(std::span(&count, 1)));
  core_.uncount_task();

  const access_data updating(array, access_mode::read_write);
  call_builder<2> test;
  test.add(device.get_affine_exec_place());
  test.add(flag.access);
  test.add(updating);
  const auto submit_all = [&] {
    submit_round(script_);
    end_round body{flag.bytes, flag.mask, static_cast<std::uint64_t>(most)};
    core_.submit(test.finish(end_round::forms(), &body));
    core_.uncount_task();
    ++calls_;
  };
  do {
    const std::uint64_t planned = count.rounds + 1;
    std::optional<unit> played = play_unit(true, submit_all, [&](round_ending& ending) {
      // A loop that could not be made will probably fail again, at the cost of building it.
      if (planned <= 8 || std::has_single_bit(planned))
        ending.goes_on = goes_on_at(*array->state, *script_.first_device);
    });
    core_.read_value({array, access_mode::read}, std::as_writable_bytes(std::span(&count, 1)));
    if (after_) ++after_->calls;
    if (!played) continue;
    --played->tasks;
    count_repeats(*played, count.rounds - planned);
  } while (count.goes_on != 0);
  return static_cast<index_t>(count.rounds);
}

index_t player::repeat_while(const loop_flag& flag, index_t most) {
  core_.require_may_wait("repeat_while()");
  if (!is_set(flag) || most == 0) return 0;
  check(most > 1);
  if (rounds_are_alike() && script_.first_device && script_.suits_device_loop &&
      script_.written.contains(flag.access.array.get()))
    return repeat_on_device(flag, most);
  index_t rounds = 0;
  do {
    replay(1);
    ++rounds;
  } while (is_set(flag) && rounds < most);
  return rounds;
}

}  // namespace placid::detail
