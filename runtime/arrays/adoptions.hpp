// Which adopted arrays the runtime is using, and which of them share memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <placid/error.hpp>
#include <vector>

#include "base/interval_index.hpp"
#include "geometry/footprint.hpp"

namespace placid::detail {

class array_handle;

/// The caller's memory behind one array. It is *lent* from a call that names the array until it is
/// handed back. While it is not lent, it has all the values, and no task is using it.
struct adoption : std::enable_shared_from_this<adoption> {
  adoption(const footprint& memory, array_handle& of) : bytes(memory), array(&of) {}

  footprint bytes;                       // `writes` is false for const memory
  array_handle* array;                   // null if that has ended while tasks still use the memory
  std::vector<adoption*> overlapping{};  // but for pairs that are both const

  bool is_lent = false;
  bool is_written = false;  // since it was lent
  /// It was to be handed back while a guard held it.
  bool is_overdue = false;
  /// The latest wait that had begun when a thread last named it, outside any body.
  std::uint64_t named_in_wait = 0;

  std::size_t slot = 0;                                           // among the lent ones
  std::optional<interval_index<adoption*>::position> position{};  // until it is removed
};

/// A call was refused because of the tasks on another adoption of the same memory. It can be made
/// again once that has been handed back.
class overlap_conflict : public usage_error {
public:
  overlap_conflict(const std::string& message, std::shared_ptr<adoption> with)
      : usage_error(message), other(std::move(with)) {}

  std::shared_ptr<adoption> other;
};

/// Used under the engine's lock. Lowering tells it only of the accesses that an array's `notices`
/// asks for, so a steady program pays one comparison for each access.
class adoptions {
public:
  std::shared_ptr<adoption> add(array_handle& array, const footprint& bytes);
  /// It may have been removed already.
  void remove(adoption& gone);

  /// A call that names it has passed its checks.
  void lend(adoption& memory, bool writes, bool is_from_body);
  void note_handed_back(adoption& memory);
  /// Returns the number of the wait. From now on, `named_in_wait` is kept up to date.
  std::uint64_t begin_wait();
  /// The same, for a wait that hands back only this memory.
  std::uint64_t begin_wait_for(const adoption& memory);

  [[nodiscard]] const std::vector<adoption*>& lent() const { return lent_; }
  [[nodiscard]] bool has_overlaps() const { return overlaps_ > 0; }

private:
  interval_index<adoption*> by_address_;
  std::vector<adoption*> lent_;
  std::size_t overlaps_ = 0;
  std::uint64_t waits_ = 0;
};

}  // namespace placid::detail
