// Checks a submission and resolves its places, without touching any copy.
#pragma once

#include <cstdint>
#include <placid/budget.hpp>
#include <placid/detail/task_call.hpp>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/request.hpp"
#include "submit/array_handle.hpp"

namespace placid::detail {

inline const access_data& access_at(const argument& list, std::size_t i) {
  return *reinterpret_cast<const access_data*>(list.first + i * sizeof(access_data));
}

/// Such as `reads "u" [0,64)x[63,65)`.
std::string action_of(const request& access);

/// The end of a refusal to change an array that has a hold.
const char* holder_of(const array_handle& array);

/// Used only under the engine's lock. Each admit_ method throws usage_error or out_of_memory and
/// changes nothing, or returns a task that is valid until the next call.
class admission {
public:
  admission(const engine& owner, const topology& machine, adoptions& adopted);

  void note_sections() { notes_sections_ = true; }

  admitted_task& admit_task(const task_call& call);
  admitted_task& admit_fill(const access_data& to);
  admitted_task& admit_copy(const access_data& from, const access_data& to);
  /// `own` is this same acquire's hold, or null if it only reads a value at the host.
  admitted_task& admit_acquire(const access_data& access, const hold* own);

  admitted_task& admit_prefetch(const access_data& access);
  /// `all` reads the whole array at its new place.
  admitted_task& admit_migration(const access_data& all);
  /// The checks for a call that changes a whole array.
  void admit_change(const char* verb, const array_handle* array);

  /// Returns the memories that the place stands for, each with its extension if it has one.
  std::vector<std::pair<place_id, data_place>> set_budget(const data_place& place,
                                                          std::size_t bytes);

  /// The most that one task may need at a place.
  [[nodiscard]] std::size_t limit_at(place_id place) const {
    const std::size_t budget = place == place_id::host() ? no_budget : budgets_[place.index()];
    return std::min(budget, machine_.capacity(place));
  }
  // For these two, false may mean only that it takes an admission to tell.
  [[nodiscard]] bool fits_everywhere(std::size_t bytes) const {
    return bytes <= least_limit_ && (guarded_.empty() || !has_budgets_);
  }
  [[nodiscard]] bool surely_fits(place_id place, std::size_t bytes) const {
    return bytes <= limit_at(place) && (guarded_.empty() || !has_budgets_);
  }

  /// The copy that a guard points into cannot be evicted, so later tasks must fit beside it.
  void set_guarded(hold& held, instance* copy);

  /// Records what the task last admitted writes and borrows, once it is certain to be planned.
  void commit();

  /// Counts admissions, refused ones too.
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  /// While one lives, the checks that depend on when a task runs are left out: of what has been
  /// written, and of guards.
  class timeless {
  public:
    explicit timeless(admission& checks) : checks_(checks) { checks.is_timeless_ = true; }
    timeless(const timeless&) = delete;
    timeless& operator=(const timeless&) = delete;
    ~timeless() { checks_.is_timeless_ = false; }

  private:
    admission& checks_;
  };

  /// While one lives, this thread's tasks are for a captured graph, and may share data with others.
  struct for_graph {
    for_graph() { is_on = true; }
    for_graph(const for_graph&) = delete;
    for_graph& operator=(const for_graph&) = delete;
    ~for_graph() { is_on = false; }

    static inline thread_local bool is_on = false;
  };

private:
  friend class group_admission;
  friend class early_checks;

  /// A place's own memory, or else that of a composite or an extension beside it.
  struct memory {
    place_id place;
    const data_place* space = nullptr;
  };

  void begin(const char* noun, std::string_view name, int priority);
  void begin_step();
  /// Returns the memory of the task's affine accesses, which may point to `affine`.
  memory run_at(const exec_place& place, const task_forms& forms, data_place& affine);
  void finish();
  [[nodiscard]] std::string subject() const;
  [[noreturn, gnu::cold]] void refuse(const std::string& what) const;

  // placement.cpp: where a task runs, and where its data is.
  [[nodiscard]] place_id default_processor() const;
  memory resolve(const data_place& place, memory affine, const array_handle* array);
  const std::vector<place_id>& members_of(const data_place& composite);
  void settle(request& made, const data_place* space);
  void settle_in_extension(request& made, const data_place& extension);
  void settle_in_composite(request& made, const data_place& composite);
  void check_reach(const request& made, place_id place) const;

  /// With all its checks. `cells`, if given, replace the access's own region.
  request& add(const access_data& access, memory where, place_id user,
               const region* cells = nullptr);
  /// Without check_cells() and settle().
  request& open_request(const access_data& access, memory where, place_id user,
                        const region* cells);
  request& add_scratch(const access_data& access, place_id place, place_id user);
  void check_handle(const array_handle* array) const;
  // Out of line, so that a plain access pays nothing for them.
  [[gnu::noinline]] void check_box(request& made, bool is_relative) const;
  [[noreturn, gnu::noinline]] void refuse_detached(const request& made) const;
  [[gnu::noinline]] void note_adopted(const request& made, adoption& own);
  [[gnu::noinline]] void lend_adopted();
  void check_cells(const request& made, array_handle& array);
  [[gnu::noinline]] void check_written(const request& made, cell_set& written) const;
  [[gnu::noinline]] void check_guards(const request& made, const array_handle& array) const;

  // overlaps.cpp
  void join_overlaps();

  // fitting.cpp: whether requests that are bound at once can fit their places.
  void gather(admitted_task& task);
  void check_fit();
  [[nodiscard]] bool is_served(const request& wanted) const;
  [[nodiscard]] std::size_t guarded_bytes(memory where) const;
  void check_fit_at(const std::string& name, std::span<request*> wanted, memory where,
                    std::size_t limit, bool is_budget);

  const engine& owner_;
  const topology& machine_;
  adoptions& adoptions_;
  admitted_task task_;
  data_place affine_;  // of a task at an extension
  /// What the task writes of arrays that have unwritten cells.
  std::vector<std::pair<array_handle*, region>> first_writes_;
  /// The adopted memory that it names, and whether it writes each.
  std::vector<std::pair<adoption*, bool>> adopted_;
  /// The arrays that it has at composites.
  std::vector<const array_state*> composed_;
  const char* noun_ = "";
  bool placed_ = false;  // task_.processor has been chosen
  const hold* own_hold_ = nullptr;
  std::uint64_t count_ = 0;
  std::uint64_t calls_ = 0;
  bool notes_sections_ = false;
  bool is_timeless_ = false;
  bool repeats_array_ = false;
  bool may_not_fit_ = false;
  std::size_t total_bytes_ = 0;
  std::vector<std::size_t> parents_;  // for join_overlaps()

  std::vector<std::size_t> budgets_;  // by place
  std::unordered_map<data_place, std::size_t> extension_budgets_;
  std::size_t least_limit_ = no_budget;  // that there has been, anywhere
  bool has_budgets_ = false;
  std::vector<request*> gathered_;
  std::unordered_map<const instance*, const array_state*> guarded_;

  data_place last_composite_;
  std::vector<place_id> last_members_;
};

// Every access of every task passes through these two. As calls, they slow a small task by 5%.

[[gnu::always_inline]] inline request& admission::open_request(const access_data& access,
                                                               memory where, place_id user,
                                                               const region* cells) {
  check_handle(access.array.get());
  array_handle& array = *access.array;
  const place_id place = array.state->shape.is_token() ? user : where.place;
  const bool is_whole = access.whole && cells == nullptr;
  request& made =
      is_whole ? task_.requests.emplace_back(*array.state, access.mode, place, user)
               : task_.requests.emplace_back(array.state.get(), access.mode,
                                             cells != nullptr ? *cells : access.cells, place, user);
  made.combines = access.combines;
  made.accumulates = access.accumulates;
  if (!is_whole) check_box(made, cells == nullptr && access.relative);
  if (array.detached) refuse_detached(made);
  if (made.is_empty) return made;
  repeats_array_ |= std::exchange(array.last_admission, count_) == count_;
  using enum array_handle::notice;
  if (array.notices != none && (array.notices == all || made.writes()))
    note_adopted(made, *array.memory);
  return made;
}

[[gnu::always_inline]] inline request& admission::add(const access_data& access, memory where,
                                                      place_id user, const region* cells) {
  const bool is_scratch = access.mode == access_mode::scratch;
  request& made = is_scratch ? add_scratch(access, where.place, user)
                             : open_request(access, where, user, cells);
  if (!is_scratch) check_cells(made, *access.array);
  settle(made, where.space);
  return made;
}

}  // namespace placid::detail
