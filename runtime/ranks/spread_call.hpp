// A task or loop over ranks, after the checks that every rank makes alike.
#pragma once

#include "lower/whole_call.hpp"
#include "ranks/rank_context.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

/// One access, with its array's directory.
struct spread_use : access_use {
  directory& map;
  std::vector<region> boxes{};  // what all the parts touch

  /// Calls visit(box) for the cells of the array that a part touches.
  void for_each_box(const region& part, const std::function<void(const region&)>& visit) const;
};

/// What the whole call uses, and which rank runs each part. Making one sends nothing and submits
/// nothing: submit_task() does that.
class spread_call {
public:
  /// Makes the checks whose outcome all ranks share, and throws usage_error. If it `is_timeless`,
  /// those that depend on when it runs are left out, and its indices need not have been read.
  spread_call(const rank_context& context, const call_view& call, bool is_timeless);

  /// These two are for the call hash log.
  [[nodiscard]] fingerprint hash() const;
  [[nodiscard]] std::string describe() const;

  /// Whether the ranks each collect a result, which an all-reduce then combines.
  [[nodiscard]] bool is_combined(const spread_use& each) const {
    return grid->spans() && (each.reduces() || (each.accumulates() && !each.is_via()));
  }

  /// Calls visit(rank, part) for the parts of all ranks. The call must have a range.
  template <class Visit>
  void for_each_part(Visit visit) const {
    division->parts().for_each_piece(
        range, [&](std::size_t place, const region& part) { visit(grid->owners[place], part); });
  }

  const call_view& given;
  std::shared_ptr<const spread_grid> grid;
  region range;
  std::shared_ptr<const rank_partition> division;  // of the range, if there is one
  std::vector<const access_data*> tokens;
  std::vector<spread_use> uses;  // all accesses except scratch and tokens

private:
  void check_places(const rank_context& context, step_builder& builder);
  void check_use(step_builder& builder, spread_use& each) const;
  void check_via(step_builder& builder, spread_use& each) const;
};

}  // namespace placid::detail::across
