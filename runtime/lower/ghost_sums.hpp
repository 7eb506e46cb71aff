// Accumulation through via() by several parts.
#pragma once

#include <vector>

#include "residency/step.hpp"

namespace placid::detail {

struct split_call;
struct split_access;
struct resolved_place;

/// Each row has a *home* among the places of the grid. The parts there add to the row itself. Other
/// places add to their own memory for it, which starts as the identity, and then send only that.
///
/// If the call also uses the array in another way, or names a place for it, each place adds to a
/// temporary instead, and all of its rows are sent home.
class ghost_sums {
public:
  /// For an access and its later ones of the same array that can share the sums. It finds the
  /// homes, and adds the steps that go before the parts.
  void begin(split_call& split, split_access& first);

  /// Adds the request that gives a part its view, to the current step.
  void add_view(split_call& split, const split_access& each, std::size_t which,
                resolved_place affine) const;
  /// Adds those that order a step, which has that view and names only `rows`.
  void add_cells(split_call& split, step& to, request shown, std::size_t place,
                 const row_set& rows) const;
  /// The rows of one of the grid's places whose sums must be sent.
  [[nodiscard]] row_set ghosts_of(std::size_t place) const;

  /// Adds the steps that pack the sums, after the parts, and those that add them at their homes.
  void finish(split_call& split) const;

private:
  /// The places of the grid that have the same memory.
  struct site {
    const exec_place* place;  // the first of them
    row_set named{};
    row_set home{};
    array_state* temporary = nullptr;
    /// For all of those rows, in the array or the temporary.
    request whole{nullptr, access_mode::read, {}, place_id::host(), place_id::host()};
  };

  void find_sites(split_call& split);
  void find_homes(split_call& split);
  void prepare(split_call& split, site& at) const;
  void send(split_call& split, const site& from, const site& to) const;

  const split_access* first_ = nullptr;
  bool is_in_place_ = false;
  std::vector<site> sites_;
  std::vector<std::size_t> site_of_;  // by place
};

}  // namespace placid::detail
