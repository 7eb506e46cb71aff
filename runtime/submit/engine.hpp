// The core behind a runtime: one lock around admission and planning, and the waits.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <placid/runtime.hpp>
#include <span>
#include <string_view>
#include <unordered_set>

#include "base/scope_exit.hpp"
#include "base/ticker.hpp"
#include "plan/planner.hpp"
#include "schedule/timeline.hpp"
#include "submit/admission.hpp"
#include "submit/distributor.hpp"
#include "submit/engine_lock.hpp"
#include "submit/loop_parts.hpp"
#include "submit/script.hpp"
#include "submit/window.hpp"

namespace placid::detail {

class capturer;
class chooser;
class journal;

/// Handles keep it alive, so it may outlive its runtime, closed. No body runs, and no user's object
/// is destroyed, while its lock is held.
class engine : public std::enable_shared_from_this<engine> {
public:
  engine(topology machine, const runtime_options& options);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine();

  [[nodiscard]] const topology& machine() const { return machine_; }
  /// Null unless the program runs on several ranks. The runtime's calls then go there.
  [[nodiscard]] distributor* ranks() const { return ranks_.get(); }
  /// Before any other call.
  void distribute(std::unique_ptr<distributor> over) { ranks_ = std::move(over); }
  [[nodiscard]] bool may_wait() const;
  /// The operation of this engine whose body the calling thread is in, or 0.
  [[nodiscard]] serial_number running_operation() const;
  [[nodiscard]] bool is_locked_by_this_thread() const { return lock_.is_held_by_this_thread(); }
  /// Whether this is a forked child's view of its parent's engine.
  [[nodiscard]] bool is_inherited() const { return lock_.is_inherited(); }
  failure_log& failures() { return executor_.failures(); }
  statistics snapshot();
  /// For the report: see journal::note_messages.
  void note_messages(const array_handle& array, copy_reason reason, std::size_t bytes);
  double elapsed();
  stream data_stream(const data_place& place);

  // engine.cpp: tasks.
  void submit(const task_call& call);
  void submit_parts(const task_call& call);
  void submit_fill(const access_data& to, std::span<const std::byte> element);
  void submit_copy(const access_data& from, const access_data& to);
  void submit(const kept_action& kept);
  /// A task that fails at once, for work that was refused too late to tell its caller. The accesses
  /// write boxes, and have been checked.
  void submit_failure(std::string_view name, std::span<const access_data> writes,
                      const std::exception_ptr& cause);
  /// Keeps a failure that its caller cannot throw.
  void note_failure(const std::string& subject, const std::exception_ptr& cause);
  void wait(bool hands_back);
  /// As wait(), but it reports nothing and hands nothing back.
  void finish_tasks(bool may_interrupt = false);

  // hand_back.cpp: adopted memory.
  /// Does nothing inside a body. While a guard holds the array, its release finishes the job.
  void hand_back(array_handle& array);
  /// As wait(), but it reports nothing.
  void hand_back_all();
  /// Hands back memory that another adoption overlaps, if it can.
  void settle(const adoption& memory);
  /// The same, for all that overlaps the arrays of a loop.
  void settle_beside(const kept_loop& loop);

  // host_access.cpp: the caller's own use of data.
  hold_pointer acquire(const access_data& access, std::byte* packed_view, const stream* order);
  /// Returns whether the array's memory is now to be handed back.
  bool release(hold& held);
  void read_value(const access_data& scalar, std::span<std::byte> value);

  // crossings.cpp: the caller's streams.
  void run_on(stream order, const std::function<void()>& tasks);
  /// Whether the calling thread is in run_on().
  bool is_on_stream();
  /// Calls `action` with a device's context current, so that a default stream is that device's.
  void with_device_current(int device, const std::function<void()>& action);
  void release_captured(stream last);
  void fence(stream order);
  void follow_producer(array_handle& array, stream producer);

  // memory_control.cpp: where data is, and how much of it.
  void prefetch(const access_data& access);
  void migrate(const access_data& all);
  void discard(const access_data& all);
  void resize(array_handle& array, index_t length);
  void set_budget(const data_place& place, std::size_t bytes);
  void trim();
  void use_plain_memory(array_handle& array);

  // recording.cpp
  std::shared_ptr<const script> record(const std::function<void()>& tasks,
                                       std::optional<stream_handle> capture_of = {});
  /// Returns the rounds that were submitted.
  index_t play(const kept_loop& loop);
  void require_not_recording(const char* call, const array_handle* array);

  // lifetimes.cpp: arrays, and the runtime itself.
  std::shared_ptr<array_handle> make_array(const array_description& description);
  void rename(array_handle& array, std::string_view name);
  std::string name_of(const array_handle& array);
  void detach(array_handle& array, const stream* order);
  /// The failures that no call has reported go to `unreported`, or else to the options' handler.
  void close(std::vector<std::exception_ptr>* unreported = nullptr) noexcept;

  // For the process's hooks.
  void inherit();
  void finish_before_exit() noexcept;
  /// Each is visited only once.
  void for_each_unreported(const std::function<void(const error&)>& visit);

private:
  friend class capturer;
  friend class chooser;
  friend class early_checks;
  friend class player;

  /// Holds the lock. Whenever it lets go, it starts the operations that were planned ready.
  class session {
  public:
    explicit session(engine& owner) : owner_(owner), held_(owner.lock_) {}
    session(const session&) = delete;
    session& operator=(const session&) = delete;
    ~session() { leave(); }

    /// Calls `action` without the lock.
    template <class Action>
    void outside(Action&& action) {
      leave();
      const scope_exit back([this] { held_.lock(); });
      if (owner_.before_waiting_) owner_.before_waiting_();
      action();
    }

    /// Waits, without the lock, for a signal just planned. Returns what spoiled its inputs.
    std::shared_ptr<const failure> await(waiter& signal, bool helps, bool may_interrupt = false);

  private:
    void leave();

    engine& owner_;
    std::unique_lock<engine_lock> held_;
  };

  /// While one lives, the operations that this thread plans are those of a recording's rounds.
  class playing {
  public:
    /// If there is a list for them to be `held` in, they are not started, and nothing waits.
    playing(const engine& owner, std::uint64_t number, std::vector<operation*>* list = nullptr,
            planning how = planning::as_usual, std::uint64_t for_capture = 0)
        : round(number),
          held(list),
          mode(how),
          capture(for_capture),
          owner_(owner),
          outer_(std::exchange(innermost_, this)) {}
    playing(const playing&) = delete;
    playing& operator=(const playing&) = delete;
    ~playing() { innermost_ = outer_; }

    static const playing* of(const engine& owner) {
      return innermost_ != nullptr && &innermost_->owner_ == &owner ? innermost_ : nullptr;
    }

    const std::uint64_t round;
    std::vector<operation*>* const held;
    const planning mode;
    const std::uint64_t capture;

  private:
    static inline thread_local const playing* innermost_ = nullptr;

    const engine& owner_;
    const playing* outer_;
  };

  void require_may_wait(const char* call) const;
  planner& open_planner();
  void make_room_in_backlog(session& locked);
  void forget_old_failures();
  /// As note_failure().
  void record_failure(planner& plans, const std::string& subject,
                      const std::exception_ptr& cause = std::current_exception());
  statistics counters();
  /// Since it was made. Both go by the virtual clock, if there is one.
  [[nodiscard]] double seconds() const {
    return timeline_ ? timeline_->now() : seconds_since(born_);
  }
  void pause(session& locked, double length);
  void wait_for_everything(session& locked, bool may_interrupt = false);

  void begin_submission(session& locked);
  template <class Plan>
  bool plan_at_once(admitted_task& task, Plan plan);
  void submit_built_in(admitted_task& task, step::action kind, const void* source);
  void submit_group(admitted_group& group);
  void hold_step(step only, void* body);
  void hold_group(admitted_group& group, void* body);
  void submit_automatic(const task_call& call, bool is_group);
  /// Whether a call without a body is for a recording, or must first be given a place.
  [[nodiscard]] bool is_indirect(const access_data& deciding) const;
  void submit_indirectly(const kept_action& action);

  // recording.cpp
  void keep(script& into, const task_call& call, bool is_group);
  void keep(script& into, const kept_action& action);
  void keep(script& into, const kept_loop& loop);
  /// These only admit, and tell where the work would run.
  void admit_call(const task_call& call, bool is_group,
                  const std::function<void(place_id)>& at_each);
  place_id admit_action(const kept_action& action);
  /// The same, for calls that may name device_auto().
  kept_places admit_kept(const kept_call& kept);
  kept_places admit_kept(const kept_action& kept);
  /// The last task was the runtime's own.
  void uncount_task();

  // look_ahead.cpp
  void wait_for_frees(session& locked, std::optional<std::size_t> account);
  void overcome(session& locked, const not_yet& lack);
  void note_held();
  /// Plans the entries before `end`. Unless it `waits` for memory, it may stop short.
  void plan_window(session& locked, std::uint64_t end, bool waits);
  void empty_window(session& locked);
  void make_room_in_window(session& locked);
  /// Calls action(planner) after all that is held has been planned: at once, or later.
  void in_order(std::function<void(planner&)> action);
  template <class Action>
  void plan_now(session& locked, Action action);
  bool on_tick();

  const admitted_task& prepare_for_caller(session& locked, const access_data& access,
                                          access_mode mode, const hold* own);
  void await_cells(session& locked, const admitted_task& task, waiter& signal, const crossing& to);
  void acquire_step(session& locked, const access_data& access, access_mode mode, hold& held);

  void take_back_from_stream(hold& held) noexcept;

  // crossings.cpp
  crossing cross(const caller_stream& order, const char* call);
  /// Awaits a signal on the bridge, and orders the stream after it.
  std::shared_ptr<const failure> hand_over(session& locked, const crossing& to, waiter& signal,
                                           bool may_interrupt) const;
  void end_bracket(bracket& open);

  // hand_back.cpp
  void add_adoption(array_handle& array, bool is_const);
  void note_way_back(const adoption& memory, const crossing& to);
  /// Returns false if it failed, which a wait will report.
  bool start_write_back(planner& plans, array_state& array, copy_reason reason);
  void finish_hand_back(array_handle& array);
  void wait_and_hand_back(session& locked);

  // lifetimes.cpp
  /// Its last handle has ended: writes adopted memory back, frees the copies, and deletes it.
  void drop(array_handle* array) noexcept;
  void forget(array_handle& array);
  /// Those that ended where the lock could not be taken. Returns whether there were any.
  bool forget_dropped();
  void shut_down(bool is_unwinding, std::vector<std::exception_ptr>* unreported);
  bool finish_and_stop();
  /// The stream that adopted memory goes back to, if it needs no wait on the host.
  crossing way_back(const array_handle& array, const caller_stream* named);
  void end_adoption_later(array_handle& array);
  std::shared_ptr<const failure> await_memory(session& locked, array_handle& array,
                                              const crossing& to, waiter& signal);
  void keep_until_unused(std::shared_ptr<void> keeper);
  void give_back_in_order(array_handle& array);

  const topology machine_;
  const std::size_t backlog_;
  const std::function<void()> before_waiting_;
  const std::function<void()> while_waiting_;
  std::function<void(const error&)> on_unreported_;
  const observation observed_;
  const clock::time_point born_ = clock::now();
  executor executor_;

  engine_lock lock_;
  std::shared_ptr<engine> inherited_self_;  // a forked child must never destroy it
  adoptions adoptions_;
  admission admission_;
  loop_splitter splitter_;
  std::optional<planner> planner_;  // gone once closed, unless a guard still needs its memory
  std::optional<timeline> timeline_;
  std::unique_ptr<journal> journal_;  // if it is observed
  std::unique_ptr<chooser> chooser_;
  std::unique_ptr<capturer> capturer_;
  std::unique_ptr<distributor> ranks_;
  std::unordered_set<array_handle*> arrays_;
  std::size_t arrays_made_ = 0;
  std::mutex dropping_;  // for the next two
  std::vector<std::unique_ptr<array_handle>> dropped_;
  std::atomic<bool> has_dropped_{false};
  serial_number last_nested_ = 0;  // the latest operation that a body submitted
  std::size_t failures_worth_sweeping_ = 0;
  bool is_closing_ = false;
  bool closed_ = false;

  /// Goes up whenever a call that was admissible may have ceased to be, but for a guard's sake.
  std::uint64_t epoch_ = 1;
  std::size_t guards_ = 0;
  std::size_t unplanned_tasks_ = 0;  // that graphs repeated, less the runtime's own, modulo 2^64

  window window_;
  std::array<std::uint64_t, 16> window_ends_{};  // at the last ticks, the latest last
  int emptying_ = 0;                             // callers that need the window empty
  std::uint64_t nested_holds_ = 0;               // entries that bodies added to it
  ticker ticker_{std::chrono::milliseconds(2), [this] { return on_tick(); }};
};

/// Calls action(planner) with the window empty, until it has the memory that it needs.
template <class Action>
void engine::plan_now(session& locked, Action action) {
  for (effort so_far;;) {
    if (!window_.empty()) empty_window(locked);
    planner& plans = open_planner();
    try {
      return plans.with_eviction(so_far, [&] { action(plans); });
    } catch (const not_yet& lack) {
      overcome(locked, lack);
    }
  }
}

}  // namespace placid::detail
