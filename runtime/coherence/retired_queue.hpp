// Memory that has been freed, but that queued operations may still be using.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "execute/task_graph.hpp"
#include "memory/block_pool.hpp"

namespace placid::detail {

/// A block, and the unfinished operations that use its memory. Its first write must wait for them.
struct block_lease {
  block bytes;
  std::vector<op_ref> users;
};

/// A block, or some mappings of `pages`, or else managed memory that is leaving a device. Its users
/// are in `held` in each case.
struct retired_memory {
  block_lease held;
  std::size_t bytes;
  std::shared_ptr<page_range> pages{};
  std::vector<byte_range> mappings{};
  bool is_owed = false;  // a trim wants it returned to the driver
};

class retired_queue {
public:
  /// How many entries one allocation looks at.
  static constexpr std::size_t search_limit = 64;

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool has_owed() const { return owed_ > 0; }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

  /// The entry has at least one user.
  void add(retired_memory entry) {
    bytes_ += entry.bytes;
    entries_.push_back(std::move(entry));
  }

  void mark_all_owed() {
    for (retired_memory& entry : entries_) entry.is_owed = true;
    owed_ = entries_.size();
  }

  /// Looks at the first `most` entries. Those whose users have finished are removed and passed to
  /// reclaim(entry), and the others go to the back.
  template <class Reclaim>
  void remove_finished(std::size_t most, Reclaim reclaim) {
    for (std::size_t left = std::min(most, entries_.size()); left > 0; --left) {
      retired_memory entry = std::move(entries_.front());
      entries_.pop_front();
      std::vector<op_ref>& users = entry.held.users;
      while (!users.empty() && users.back().is_finished()) users.pop_back();
      if (!users.empty()) {
        entries_.push_back(std::move(entry));
        continue;
      }
      uncount(entry);
      reclaim(entry);
    }
  }

  /// Among the blocks for which suits(block) holds, removes the one whose last user is the oldest.
  /// The result is empty if there are fewer than `least_choices`, which is at least 1.
  template <class Suits>
  block_lease take_oldest(std::size_t least_choices, Suits suits) {
    const auto age = [](const retired_memory& entry) { return entry.held.users.back().serial; };
    const auto last = begin() + std::min<std::ptrdiff_t>(search_limit, std::ssize(entries_));
    auto oldest = last;
    std::size_t choices = 0;
    for (auto each = begin(); each != last; ++each) {
      if (!suits(each->held.bytes)) continue;
      if (choices++ == 0 || age(*each) < age(*oldest)) oldest = each;
    }
    if (choices < least_choices) return {};
    uncount(*oldest);
    block_lease taken = std::move(oldest->held);
    entries_.erase(oldest);
    return taken;
  }

private:
  void uncount(const retired_memory& entry) {
    bytes_ -= entry.bytes;
    owed_ -= entry.is_owed ? 1 : 0;
  }

  std::deque<retired_memory> entries_;
  std::size_t bytes_ = 0;
  std::size_t owed_ = 0;  // entries
};

}  // namespace placid::detail
