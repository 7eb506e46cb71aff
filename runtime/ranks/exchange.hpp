// The messages that bring each rank the cells that one call reads.
#pragma once

#include <map>

#include "lower/whole_call.hpp"
#include "ranks/rank_context.hpp"

namespace placid::detail::across {

/// The operator of a reduction or an accumulation, in a form that outlives the call.
byte_combiner combiner_of(const access_use& use);

/// Collects one call's messages. Sender and receiver each work out the same ones from their
/// directories, so nothing is negotiated.
class exchange {
public:
  explicit exchange(const rank_context& context) : context_(context) {}

  /// Notes that rank `by`, or every_rank, needs these cells, or just some rows of them. This rank
  /// receives them at `place`. The call may be skipped for another rank if this rank owns none of
  /// the cells.
  void want(const std::shared_ptr<array_handle>& array, const region& cells, int by,
            const data_place& place, const row_set& rows = {});
  /// Notes that one rank has accumulated into some rows, whose home is another.
  void add_sums(const access_use& use, int from, int to, const region& cells, const row_set& rows);
  /// Sets the reason for later want() calls. Unless it is `needed`, no task reads the cells, so a
  /// message is sent even if some are spoiled, which preserves the sound ones.
  void set_reason(transfer_reason reason) { reason_ = reason; }
  /// Orders a task on these places after the token's earlier users on other ranks.
  void pass_token(const access_data& token, const spread_grid& users);
  /// More messages of the same call may be collected afterwards.
  void submit(const call_stamp& call);

private:
  struct cell_batch {
    std::shared_ptr<array_handle> array;
    std::vector<wanted_cells> boxes{};  // without copies
    data_place place{};
    byte_combiner adding{};  // for sums

    /// The same set of cells always gives the same boxes and rows, in the same order.
    [[nodiscard]] std::vector<wanted_cells> in_order(row_pool& pool) const;
  };
  struct due_fill {
    fill_value element;
    cell_batch cells;
  };

  void add(const std::shared_ptr<array_handle>& array, int from, int to, const region& cells,
           const data_place& place, const row_set& rows = {});
  void add_fill(const std::shared_ptr<array_handle>& array, const cell_owner& filled,
                const region& cells, const data_place& place, const row_set& rows = {});
  void submit_fills();
  void receive_missing(const std::shared_ptr<array_handle>& array, const region& cells,
                       const data_place& place);
  void send_own(const std::shared_ptr<array_handle>& array, const region& cells, int to);
  // The same two for an array that has_rows.
  void receive_rows(const std::shared_ptr<array_handle>& array, const region& cells,
                    const data_place& place, const row_set& rows);
  void send_rows(const std::shared_ptr<array_handle>& array, const region& cells, int to,
                 const row_set& rows);

  const rank_context& context_;
  /// Keyed by array, sender, receiver and reason. All ranks submit in this order, so they cannot
  /// deadlock even if each message blocks the next.
  std::map<std::tuple<std::uint64_t, int, int, transfer_reason>, cell_batch> batches_;
  transfer_reason reason_ = transfer_reason::needed;
  std::vector<due_fill> fills_;
  /// Of the messages so far, by sender and receiver.
  std::map<std::pair<int, int>, std::uint64_t> counts_;
};

/// Brings every rank these cells.
void gather(const rank_context& context, const std::shared_ptr<array_handle>& array,
            const region& cells, const data_place& place, const call_stamp& call,
            transfer_reason reason = transfer_reason::needed);

}  // namespace placid::detail::across
