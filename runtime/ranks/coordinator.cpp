// Takes the calls that submit work, and replays recordings by making them again.
#include "ranks/coordinator.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "ranks/spread_actions.hpp"

namespace placid::detail::across {

namespace {

exec_place_grid devices_of(const roster& all) {
  std::vector<exec_place> places;
  for (int rank = 0; rank < all.size(); ++rank) {
    if (all.devices[rank] == 0) places.push_back(place_ranks::with(exec_place::host(), rank));
    for (int device = 0; device < all.devices[rank]; ++device)
      places.push_back(place_ranks::with(exec_place::device(device), rank));
  }
  return exec_place_grid(std::move(places));
}

}  // namespace

coordinator::coordinator(engine& core, own_communicator over, roster all)
    : core_(core),
      all_(std::move(all)),
      all_devices_(devices_of(all_)),
      mail_(core, std::move(over), false),
      on_finalize_([this] { core_.close(); }) {}

std::string coordinator::describe() const {
  return concat(all_.size(), all_.size() == 1 ? " rank" : " ranks", "; rank ", all_.self, " has ",
                core_.machine().describe());
}

coordinator::turn coordinator::begin(const char* call, bool may_be_recorded) {
  if (!core_.may_wait())
    throw usage_error(concat(call, " is for every rank at once, so it cannot be inside a task"));
  core_.require_not_recording(call, nullptr);
  turn held(lock_);
  if (is_closed_) throw usage_error("the runtime has been destroyed, or MPI has been finalized");
  mail_.throw_if_broken();
  if (recording_ != nullptr && !may_be_recorded)
    throw usage_error(concat(call, " cannot be part of a recording, whose tasks have not run"));
  return held;
}

/// Comparing two grids takes as long as they are, so a grid is known by its list of places.
std::shared_ptr<const spread_grid> coordinator::find_grid(const exec_place& place) {
  constexpr std::size_t most_kept = 16;
  const auto found = std::ranges::find_if(recent_grids_, [&](const auto& each) {
    return place.is_grid() && each->given.is_grid()
               ? &place.as_grid().places() == &each->given.as_grid().places()
               : place == each->given;
  });
  if (found != recent_grids_.end()) {
    std::rotate(recent_grids_.begin(), found, found + 1);
  } else {
    recent_grids_.insert(recent_grids_.begin(), std::make_shared<const spread_grid>(place, all_));
  }
  std::shared_ptr<const spread_grid> latest = recent_grids_.front();
  if (recent_grids_.size() > most_kept) recent_grids_.pop_back();
  return latest;
}

std::shared_ptr<array_handle> coordinator::make_array(const array_description& description) {
  const turn held = begin("making an array", true);
  const array_shape shape = shape_of(description);
  std::shared_ptr<array_handle> array = core_.make_array(description);
  array->spread =
      std::make_shared<directory>(++arrays_made_, shape, description.adopted, description.padding);
  note_call(context_, description.adopted ? "the adoption" : "the creation", *array, shape.bounds,
            fingerprint() << shape.element_bytes << shape.order.front());
  return array;
}

void coordinator::submit(const task_call& call, bool is_group) {
  const turn held = begin("submitting a task", true);
  spread_task task(
      context_, call, is_group, [this](const exec_place& place) { return find_grid(place); },
      recording_ != nullptr);
  if (recording_ == nullptr) return task.submit();
  std::list<script::item> added;
  auto& kept =
      std::get<kept_call>(added.emplace_back(std::in_place_type<kept_call>, call, is_group));
  {
    const early_checks locked(core_, "task", call.name);
    kept.take_body();
  }
  recording_->add(added);
}

void coordinator::submit(const kept_action& action) {
  const turn held = begin("submitting a task", true);
  if (recording_ == nullptr) return submit_action(context_, action);
  check_action(context_, action, true);
  recording_->add(action);
}

void coordinator::resize(array_handle& array, index_t length) {
  const turn held = begin("resize()");
  core_.resize(array, length);
  array_shape shape = array.spread->shape();
  shape.bounds = array.bounds();
  array.spread->reshape(shape);
  note_call(context_, "resize()", array, shape.bounds);
}

void coordinator::follow_producer(array_handle& array, stream producer) {
  const turn held = begin("after()");
  core_.follow_producer(array, producer);
  array.spread->note_write(array.bounds(), {});
  note_call(context_, "after()", array, array.bounds());
}

std::shared_ptr<const script> coordinator::record(const std::function<void()>& tasks) {
  const turn held = begin("record()", true);
  auto made = std::make_shared<script>(script{core_.shared_from_this()});
  const scope_exit restore(
      [this, outer = std::exchange(recording_, made.get())] { recording_ = outer; });
  tasks();
  return made;
}

void coordinator::play_round(const script& tasks) {
  tasks.for_each_item(
      [this](const kept_call& kept) {
        kept.require_covered();
        kept.submit_with([&](const task_call& call) { submit(call, kept.is_group); });
      },
      [this](const kept_loop& loop) { play(loop); },
      [this](const kept_action& action) { submit(action); });
}

bool coordinator::test_flag(const loop_flag& flag) {
  std::uint64_t value = 0;
  read_value(flag.access, std::as_writable_bytes(std::span(&value, 1)).first(flag.bytes));
  return (value & flag.mask) != 0;
}

index_t coordinator::play(const kept_loop& loop) {
  loop.check();
  const turn held = begin("replay()", true);
  if (recording_ != nullptr) {
    recording_->add(loop);
    return 0;
  }
  index_t rounds = 0;
  for (; rounds < loop.rounds && (!loop.flag || test_flag(*loop.flag)); ++rounds)
    play_round(*loop.body);
  return rounds;
}

}  // namespace placid::detail::across
