// One task or loop, lowered to this rank's messages and parts.
#pragma once

#include "geometry/relative_cells.hpp"
#include "ranks/exchange.hpp"
#include "submit/early_checks.hpp"

namespace placid::detail::across {

using grid_finder = std::function<std::shared_ptr<const spread_grid>(const exec_place&)>;

/// With pieces, halos and faces of blocks, nothing here takes time that grows with the ranks.
class spread_task {
public:
  /// Makes the checks whose outcome all ranks share, and throws usage_error. If it `is_recorded`,
  /// those that depend on when it runs are left out.
  spread_task(const rank_context& context, const task_call& call, bool is_group,
              const grid_finder& find_grid, bool is_recorded);

  void submit();

private:
  struct use {
    const access_data& access;
    const combiner* finisher;
    directory& map;
    std::optional<relative_cells> rule{};
    std::vector<region> boxes{};  // what all the parts touch

    [[nodiscard]] bool reads() const { return is_reading(access.mode); }
    [[nodiscard]] bool writes() const { return access.mode != access_mode::read; }
    [[nodiscard]] bool is_piece() const { return rule && rule->is_piece(); }
    [[nodiscard]] bool reduces() const { return finisher != nullptr && !reads(); }
    [[nodiscard]] bool accumulates() const { return finisher != nullptr && reads() && !is_piece(); }
    /// Calls visit(box) for the cells of the array that a part touches.
    void for_each_box(const region& part, const std::function<void(const region&)>& visit) const;
  };
  using part_visitor = std::function<void(std::size_t place, const region& part)>;

  // spread_checks.cpp
  void check_places(early_checks& checks, const grid_finder& find_grid);
  void split_range(early_checks& checks);
  void check_use(early_checks& checks, use& each, bool is_recorded);
  void check_apart(early_checks& checks, const use& first) const;
  [[nodiscard]] fingerprint print() const;
  [[nodiscard]] std::string describe() const;

  // spread_task.cpp
  /// Whether the ranks each collect a result, which an all-reduce then combines.
  [[nodiscard]] bool is_combined(const use& each) const {
    return grid_->spans() && (each.reduces() || each.accumulates());
  }
  /// Where this rank's nth place keeps it.
  [[nodiscard]] data_place memory_of(const use& each, std::size_t nth = 0) const;
  /// Its `place` counts among this rank's own.
  void for_each_own_part(const part_visitor& visit) const;
  [[nodiscard]] bool has_own_part() const;
  void fetch(const use& each, exchange& messages) const;
  void fetch_for_neighbours(const use& each, exchange& messages) const;
  void run_own_parts();
  [[nodiscard]] std::vector<access_data> own_writes() const;
  void note_writes(const use& each) const;
  void combine(const use& each, const stamp& call, std::uint64_t& trees) const;

  const rank_context& context_;
  const task_call& call_;
  const bool is_group_;
  std::shared_ptr<const spread_grid> grid_;
  region range_;
  int rank_ = 0;
  std::shared_ptr<const dealing> dealt_;  // if there is a range
  std::vector<const access_data*> tokens_;
  std::vector<use> uses_;  // but for scratch and tokens
};

}  // namespace placid::detail::across
