// The messages that bring each rank the cells that one call reads.
#pragma once

#include <map>

#include "ranks/directory.hpp"
#include "ranks/messages/messenger.hpp"

namespace placid::detail::across {

/// What the calls of one runtime are lowered with.
struct rank_context {
  engine& core;
  const rank_table& all;
  messenger& mail;
  /// How many waits have thrown, which all ranks count alike.
  std::uint64_t failures = 0;
  /// The adopted arrays that calls have named since they were handed back, by number. Unlike the
  /// engine's list, it is the same on every rank.
  mutable std::map<std::uint64_t, std::weak_ptr<array_handle>> lent{};
  mutable std::vector<std::shared_ptr<const spread_grid>> recent_grids{};  // the latest first

  /// Throws as spread_grid does.
  [[nodiscard]] std::shared_ptr<const spread_grid> find_grid(const exec_place& place) const;
  /// Of an array that a call names, and whose handle has been checked.
  directory& directory_of(array_handle& array) const;
  /// Calls submit(). If this rank refuses that, the others have gone on, so it becomes a failure.
  void submit_or_fail(std::string_view name, const std::function<void()>& submit,
                      const std::function<std::vector<access_data>()>& writes) const;
  /// Calls steps() for a call that is in the ledger. If they throw, the ranks may no longer know
  /// the same of the arrays, so it sees to it that they find out.
  void lower(const std::function<void()>& steps) const;
  /// Writes cells on this rank alone.
  void fill_here(access_data cells, std::span<const std::byte> element) const;
};

/// Nothing is negotiated: a sender and its receiver each work out the same messages.
class exchange {
public:
  explicit exchange(const rank_context& context) : context_(context) {}

  /// Rank `by`, or every_rank, is to have these cells: this one at `place`. It may be left out for
  /// another rank if none of the cells are this rank's.
  void want(const std::shared_ptr<array_handle>& array, const region& cells, int by,
            const data_place& place);
  /// For the cells that are wanted from now on. With any reason but `needed`, nothing is going to
  /// read them, so a message goes even if some of its cells are spoiled. That saves the sound ones.
  void set_reason(transfer_reason reason) { reason_ = reason; }
  /// Orders a task on these places after the token's earlier users on other ranks.
  void pass_token(const access_data& token, const spread_grid& users);
  void submit(const call_stamp& call);

private:
  struct shipment {
    std::shared_ptr<array_handle> array;
    std::vector<region> boxes{};
    data_place place{};
  };
  struct due_fill {
    std::shared_ptr<const std::vector<std::byte>> element;
    shipment cells;
  };

  void add(const std::shared_ptr<array_handle>& array, int from, int to, const region& cells,
           const data_place& place);
  void add_fill(const std::shared_ptr<array_handle>& array, const cell_owner& filled,
                const region& cells, const data_place& place);
  void receive_missing(const std::shared_ptr<array_handle>& array, const region& cells,
                       const data_place& place);
  void send_own(const std::shared_ptr<array_handle>& array, const region& cells, int to);

  const rank_context& context_;
  /// By array, sender, receiver and reason. With all ranks submitting in this one order, none can
  /// wait in a circle, even if each message holds up the next.
  std::map<std::tuple<std::uint64_t, int, int, transfer_reason>, shipment> shipments_;
  transfer_reason reason_ = transfer_reason::needed;
  std::vector<due_fill> fills_;
};

}  // namespace placid::detail::across
