// What the calls of one mpi::runtime share, and the ways in which a rank submits its part of one.
#pragma once

#include <functional>
#include <map>

#include "ranks/directory.hpp"
#include "ranks/messages/messenger.hpp"

namespace placid::detail::across {

/// The state that every call of one mpi::runtime is lowered with.
struct rank_context {
  engine& core;
  const rank_table& all;
  messenger& transport;
  row_pool& rows;
  /// How many waits have thrown, which all ranks count alike.
  std::uint64_t failures = 0;
  /// The adopted arrays that calls have named since they were handed back, by number. Unlike the
  /// engine's list, it is the same on every rank.
  mutable std::map<std::uint64_t, std::weak_ptr<array_handle>> lent{};
  mutable std::vector<std::shared_ptr<const spread_grid>> recent_grids{};  // the latest first

  /// Throws as spread_grid does.
  [[nodiscard]] std::shared_ptr<const spread_grid> find_grid(const exec_place& place) const;
  /// The up-to-date directory of an array that a call names. The handle must have been checked.
  directory& directory_of(array_handle& array) const;
  /// Calls submit(). If that throws, the other ranks have already gone on, so the error becomes a
  /// failed task that spoils writes().
  void submit_or_fail(std::string_view name, const std::function<void()>& submit,
                      const std::function<std::vector<access_data>()>& writes) const;
  /// Calls steps(), which do this rank's share of a call that is already in the call hash log. If
  /// they throw, the ranks' directories may now differ, so this makes sure that the others find
  /// out.
  void carry_out(const std::function<void()>& steps) const;
  /// Writes cells on this rank alone.
  void fill_here(access_data cells, std::span<const std::byte> element) const;
};

/// Adds a call on an array's cells to the call hash log. `more` hashes its other arguments.
call_stamp note_call(const rank_context& context, std::string_view verb, array_handle& array,
                     const region& cells, fingerprint more = {});

}  // namespace placid::detail::across
