// The plan of a whole step, with what it needs of its arrays and how it leaves them.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "execute/steps/stored_step.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

/// One array's share of a cached plan.
struct planned_array {
  /// Cells whose values the step needs. Planning would give other transfers if others were valid.
  struct need {
    region cells;
    std::vector<const instance*> valid;
    fill_value filling;
    scattering scattered;
  };
  /// Cells that operations of the step use as they find them.
  struct source {
    instance* copy;
    region cells;
    bool is_kept;  // by a write(), which does not read them
    bool poisons;  // where they are spoiled
    std::vector<std::uint32_t> users;
    bool is_moved = true;  // by those of the users that are transfers, and not just waited for
  };

  array_state* array;
  std::uint64_t layout_version;
  std::vector<need> needs{};
  std::vector<source> sources{};
  std::shared_ptr<const array_change> change{};

  // From the last time that the cells were looked at.
  std::shared_ptr<const std::vector<outside_input>> inputs{};
  bool is_steady = false;
};

/// Used only under the engine's lock. step_learner makes it.
struct cached_plan : immovable {
  explicit cached_plan(planner& owner) : plans(owner) {}
  /// Frees the temporaries, behind its last run.
  ~cached_plan();

  /// Whether an array has gained or lost a copy, so that it will never fit again.
  [[nodiscard]] bool is_outdated() const;
  /// Whether planning the step's calls now would give these operations. It is not outdated. If it
  /// `checks_every_run`, it takes no array to be steady.
  bool fits(bool checks_every_run);
  /// After fits(): an unfinished host task, of a kind that is not in the step, that some of the
  /// step must follow. There may be none.
  [[nodiscard]] op_ref find_host_task() const;
  /// After fits(): plans one operation that stands for them all, and returns it.
  op_ref commit(step_run& run);

  planner& plans;
  std::shared_ptr<stored_step> operations;
  std::vector<const array_state*> named;  // by each access of each call
  std::vector<row_set> sets;              // which keep their lists alive
  std::vector<planned_array> arrays;
  std::list<array_state> temporaries;
  std::size_t temporary_bytes = 0;
  std::vector<moved_bytes> moved;
  std::size_t calls = 0;
  std::size_t tasks = 0;
  std::vector<op_ref> last_users;  // of the operations and the temporaries

private:
  bool find_inputs(planned_array& each);
};

}  // namespace placid::detail
