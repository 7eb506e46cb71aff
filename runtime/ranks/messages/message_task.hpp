// The task behind a message. It lends its cells to the progress thread, so no worker blocks.
#pragma once

#include <placid/completion.hpp>
#include <placid/detail/collective.hpp>

#include "engine/engine.hpp"
#include "geometry/copy_shape.hpp"
#include "ranks/messages/protocol.hpp"

namespace placid::detail::across {

/// The cells of one message: a checked region of an array, and its layout in transit.
struct message_cells {
  message_cells(const access_data& given, const array_shape& shape, const region& cells,
                const row_set& some = {});

  access_data access;
  int rank;
  bool is_column_major;
  contents holds;
  /// If so, only these rows of the box travel, packed.
  row_set rows;
  /// If so, a receive combines what comes with what is there.
  byte_combiner adding{};
  /// A send then goes even if cells are spoiled, and its receiver does not hear of that.
  bool may_be_spoiled = false;
};

/// The cells of a running message task. The task stays unfinished until end() is called.
class lent_cells {
public:
  lent_cells(const layout& memory, const dimension_order& order, const row_set& rows,
             bool is_reported);

  /// The cells' address if they are already packed in memory, or else null.
  [[nodiscard]] std::byte* in_place() const;
  void pack(std::byte* into) const;
  void unpack(const std::byte* from) const;
  void add(const std::byte* from, const byte_combiner& adding) const;
  /// Ends the task. If `problem` is set, the cells that it writes are spoiled.
  void end(const remote_error& problem = {});

private:
  [[nodiscard]] copy_shape shape_between(const layout& to, const layout& from) const;

  layout memory_;
  int slowest_;
  row_set rows_;
  layout packed_;
  bool is_reported_;
  operation& task_;
  completion done_ = complete_later();
};

/// Called exactly once: with the lent cells when the task runs, or else with the reason why it
/// never will. So a peer is never left waiting.
using message_start =
    std::function<void(std::shared_ptr<lent_cells> cells, const remote_error& why_not)>;

struct message_task {
  std::string_view name;
  int self;
  /// It comes from a communicator, and not from an mpi::runtime. Then wait() on this rank reports
  /// an error that comes from another rank.
  bool is_users;
  message_start start;
};

/// Submits `work` on the message's cells. If `problem` is set, or the task is refused, that becomes
/// the task's failure.
void submit_message(engine& core, const message_cells& message, message_task work,
                    std::exception_ptr problem = {});

}  // namespace placid::detail::across
