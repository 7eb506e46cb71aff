// What a recording holds, and the recorder that writes it.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <placid/recording.hpp>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "base/section.hpp"
#include "execute/body_scope.hpp"
#include "execute/frozen_body.hpp"
#include "submit/array_handle.hpp"

namespace placid::detail {

/// A task_call that owns all that it points to, but for its body.
class kept_call {
public:
  /// Region functions are called once for each part, and their answers kept.
  /// Throws usage_error if the body could not start afresh in each round, unless it `runs_once`.
  kept_call(const task_call& given, bool has_parts, bool runs_once = false);
  kept_call(const kept_call&) = delete;
  kept_call& operator=(const kept_call&) = delete;

  /// Throws usage_error if an array that held the loop's box has shrunk, and no longer does.
  void require_covered() const;

  /// Calls submit(call), with a body for one more run.
  template <class Submit>
  void submit_with(Submit submit) const {
    task_call next = call;
    next.forms = &body->replay_forms();
    const body_holder made(*next.forms, [&](void* to) { body->make(to); });
    next.body = made.get();
    submit(next);
  }
  /// Moves the body of the call that it was made from into `body`, under the engine's lock.
  void take_body();

  task_call call;
  const bool is_group;
  std::shared_ptr<frozen_body> body;

private:
  std::string name_;
  std::optional<partitioner> split_;
  std::vector<argument> arguments_;
  std::vector<std::shared_ptr<void>> accesses_;
  std::vector<const array_handle*> covering_;
};

/// A call that has no body.
struct kept_action {
  enum class kind : std::uint8_t { fill, copy, prefetch, migrate, discard };

  kind type;
  std::vector<access_data> accesses;
  std::vector<std::byte> element{};
};

/// Where a kept call's steps would run.
struct kept_places {
  std::vector<place_id> processors;
  bool may_vary = false;  // from one replay to the next
};

/// A replay, or with a flag a repeat_while, of at most this many rounds.
struct kept_loop {
  std::shared_ptr<const script> body;
  index_t rounds;
  std::optional<loop_flag> flag{};

  /// Throws usage_error if it can never run.
  void check() const;
};

/// Calls are kept as they were made, and admitted again at each replay. So a replay is right
/// whatever has become of the data's copies, length or budgets.
struct script {
  using item = std::variant<kept_call, kept_action, kept_loop>;

  /// Takes the one item of `made`, since a kept_call cannot move.
  void add(std::list<item>& made);
  template <class Item>
  void add(const Item& given) {
    std::list<item> made;
    made.emplace_back(given);
    add(made);
  }

  /// Calls the one that suits each item in turn, inside the sections that it was recorded in.
  template <class OnCall, class OnLoop, class OnAction>
  void for_each_item(OnCall on_call, OnLoop on_loop, OnAction on_action) const {
    section_replay open(outer_section);
    auto recorded_in = sections.begin();
    for (const item& each : items) {
      open.enter(*recorded_in++);
      if (const auto* call = std::get_if<kept_call>(&each)) {
        on_call(*call);
      } else if (const auto* loop = std::get_if<kept_loop>(&each)) {
        on_loop(*loop);
      } else {
        on_action(std::get<kept_action>(each));
      }
    }
  }

  std::shared_ptr<engine> owner;
  /// The stream whose capture it is for.
  std::optional<stream_handle> capture_of{};
  std::list<item> items{};
  /// The sections that were open when it was begun, and at each item.
  section::pointer outer_section = section::current();
  std::vector<section::pointer> sections{};

  // These cover nested recordings too.
  std::size_t steps = 0;  // in one round; it stops counting at a large number
  std::unordered_set<array_handle*> arrays{};
  std::unordered_set<array_handle*> written{};
  bool uses_host = false;
  bool discards = false;
  bool waits = false;    // it has a repeat_while
  bool chooses = false;  // places, so that no two rounds need be alike
  /// Where its first task runs, and whether all could be nodes of one graph on that GPU.
  std::optional<place_id> first_device{};
  bool suits_device_loop = true;

  /// Under the engine's lock: the engine's epoch when a round was last found admissible, and the
  /// same for a round that follows another.
  mutable std::uint64_t checked[2]{};
};

/// While one lives, its thread's submissions to that engine are written down instead.
class recorder {
public:
  explicit recorder(script& into)
      : script_(into), scope_(body_scope::current()), outer_(std::exchange(innermost_, this)) {}
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder() { innermost_ = outer_; }

  /// Null unless the caller is being recorded. A body that happens to run on its thread is not.
  static script* of(const engine& owner) {
    for (const recorder* each = innermost_; each != nullptr; each = each->outer_) {
      if (each->script_.owner.get() == &owner && each->scope_ == body_scope::current())
        return &each->script_;
    }
    return nullptr;
  }

private:
  static inline thread_local recorder* innermost_ = nullptr;

  script& script_;
  const body_scope* scope_;
  recorder* outer_;
};

}  // namespace placid::detail
