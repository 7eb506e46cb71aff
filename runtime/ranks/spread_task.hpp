// One task or loop, lowered to this rank's messages and parts.
#pragma once

#include "ranks/spread_indices.hpp"
#include "ranks/spread_rows.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

/// For pieces, halos and faces of blocks, its cost does not grow with the number of ranks.
class spread_task {
public:
  /// Makes the checks whose outcome all ranks share, and throws usage_error. If it `is_recorded`,
  /// those that depend on when it runs are left out.
  spread_task(const rank_context& context, const call_view& call, bool is_recorded);

  /// For one that is made as if it were recorded. A later one then knows what its indices name.
  void read_indices(const collective_runner& collectively) const;
  void submit();

private:
  struct use : access_use {
    directory& map;
    std::vector<region> boxes{};  // what all the parts touch

    /// Calls visit(box) for the cells of the array that a part touches.
    void for_each_box(const region& part, const std::function<void(const region&)>& visit) const;
  };
  using part_visitor = std::function<void(std::size_t place, const region& part)>;

  void check_places(step_builder& builder);
  void check_use(step_builder& builder, use& each);
  void check_via(step_builder& builder, use& each);
  [[nodiscard]] fingerprint hash() const;
  [[nodiscard]] std::string describe() const;

  /// Whether the ranks each collect a result, which an all-reduce then combines.
  [[nodiscard]] bool is_combined(const use& each) const {
    return grid_->spans() && (each.reduces() || (each.accumulates() && !each.is_via()));
  }
  /// The memory in which this rank's nth place keeps the array.
  [[nodiscard]] data_place memory_of(const use& each, std::size_t nth = 0) const;
  /// Visits this rank's parts. The visitor's `place` is an index into this rank's own places.
  void for_each_own_part(const part_visitor& visit) const;
  [[nodiscard]] bool has_own_part() const;
  void fetch(const use& each, exchange& messages) const;
  void fetch_inputs(std::span<const spread_rows> vias, exchange& messages) const;
  void fetch_for_neighbours(const use& each, exchange& messages) const;
  [[nodiscard]] std::vector<spread_rows> spread_vias() const;
  void run_own_parts();
  [[nodiscard]] std::vector<access_data> own_writes() const;
  void note_writes(const use& each) const;
  void combine(const use& each, const call_stamp& call, std::uint64_t& trees) const;

  const rank_context& context_;
  const call_view& call_;
  std::shared_ptr<const spread_grid> grid_;
  region range_;
  std::shared_ptr<const rank_partition> partition_;  // if there is a range
  std::vector<const access_data*> tokens_;
  std::vector<use> uses_;  // but for scratch and tokens
};

}  // namespace placid::detail::across
