// Gives a place to each call that names device_auto().
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "schedule/placer.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

/// The choice comes before admission, and the call then goes on as if it had named that place. So
/// a policy can be neither too late to refuse a call nor a cause of wrong results.
class chooser {
public:
  chooser(engine& core, const runtime_options& options);

  // These take the engine's lock.
  exec_place choose(const task_call& call, bool is_group);
  exec_place choose(const kept_action& action);

  // These need no lock.
  void count(const exec_place& chosen);
  /// The policy may own handles, which own the engine.
  void drop_policy();
  /// Whether this thread is inside a policy. It must then issue no work: a body that holds a stream
  /// may be waiting for its turn with that policy.
  static bool is_asking() { return askers_ > 0; }

  // Under the lock, for a recording: a place that can take the call, without asking the policy.
  exec_place any_place(const task_call& call, bool is_group, bool& may_vary);
  exec_place any_place(const kept_action& action, bool& may_vary);

  // Under that lock too.
  void note_held(const admitted_group& group, const void* body);
  void note_wait();
  void report(std::vector<place_counters>& places) const;

private:
  void list_candidates(const task_forms* forms);
  void describe(const task_call& call, bool is_group);
  void describe(const kept_action& action);
  void add_need(const access_data& access, const task_call* loop);
  void admit_at(const exec_place& place);
  void keep_admissible();
  exec_place any_place(bool& may_vary);
  template <class Describe>
  exec_place choose(Describe describe_call);
  void wait_to_learn(engine::session& locked, task_type& type);
  exec_place ask_policy(engine::session& locked, std::span<const placement_option> options);

  static inline thread_local int askers_ = 0;

  engine& core_;
  const bool has_policy_;
  std::vector<place_id> devices_;
  const double patience_;
  const int host_threads_;
  std::recursive_mutex asking_;                   // never taken with the engine's lock held
  std::shared_ptr<placement_policy> policy_;      // under `asking_`
  std::vector<std::atomic<std::size_t>> counts_;  // by place
  std::unique_ptr<placer> placer_;                // from the first choice
  /// How many operations had finished when a wait to learn last ran out.
  std::optional<std::size_t> gave_up_at_;

  // Of the call at hand.
  const task_call* call_ = nullptr;
  const kept_action* action_ = nullptr;  // if there is no call
  bool is_group_ = false;
  open_task task_;
  const char* noun_ = "";
  bool is_plain_ = true;  // only its size could keep it from a place
  std::vector<place_id> places_;
};

/// Whether it names device_auto() where that decides its place.
bool is_automatic(const kept_action& action);
kept_action placed(kept_action action, const exec_place& where);
task_call placed(task_call call, const exec_place& where);

}  // namespace placid::detail
