// The task behind a message. It lends its cells to the courier, and its worker goes on.
#pragma once

#include <placid/completion.hpp>

#include "engine/engine.hpp"
#include "geometry/copy_shape.hpp"
#include "ranks/messages/protocol.hpp"

namespace placid::detail::across {

/// A region of an array that has been checked, as it travels.
struct message_cells {
  message_cells(const access_data& given, const array_shape& shape, const region& cells);

  access_data access;
  int rank;
  bool is_column_major;
  contents holds;
  /// A send then goes even if cells are spoiled, and its receiver does not hear of that.
  bool may_be_spoiled = false;
};

/// A running task's cells. The task ends with end().
class lent_cells {
public:
  lent_cells(const layout& memory, const dimension_order& order, bool is_reported);

  /// The cells, if they lie as they travel. Else null.
  [[nodiscard]] std::byte* in_place() const;
  void pack(std::byte* into) const;
  void unpack(const std::byte* from) const;
  /// With a trouble, what the task writes is spoiled.
  void end(const remote_error& problem = {});

private:
  layout memory_;
  layout packed_;
  bool is_reported_;
  operation& task_;
  completion done_ = complete_later();
};

/// It is called once: with a loan when the task runs, or else with why it never will. So a peer is
/// never left waiting.
using message_start =
    std::function<void(std::shared_ptr<lent_cells> cells, const remote_error& why_not)>;

struct message_task {
  std::string_view name;
  int self;
  /// Whether wait() on this rank tells of a trouble that comes from another.
  bool is_reported;
  message_start start;
};

/// Submits its task on the load's cells. If `problem` is set, or the task is refused, that becomes
/// the task's failure.
void submit_message(engine& core, const message_cells& load, message_task work,
                    std::exception_ptr problem = {});

}  // namespace placid::detail::across
