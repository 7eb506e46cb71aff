// One account of memory: what copies occupy there, its limits, and what is waiting to be reused.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/budget.hpp>
#include <placid/runtime_options.hpp>
#include <vector>

#include "base/arithmetic.hpp"
#include "coherence/memory_limits.hpp"
#include "coherence/retired_queue.hpp"
#include "coherence/shortage.hpp"
#include "execute/task_graph.hpp"
#include "memory/block_pool.hpp"
#include "memory/unpooled_blocks.hpp"

namespace placid::detail {

/// What the copies at a place occupy. The host's two accounts share one.
struct occupancy {
  std::size_t in_use = 0;
  std::size_t peak = 0;
};

/// Freed memory waits here until its users have finished, so that reuse ties no unrelated tasks
/// together. Only when much is waiting, or the limit is reached, does a block go straight to a new
/// owner, which then inherits those users.
///
/// Whatever takes memory throws shortage, frees_pending, allocation_failure or device_error.
class place_memory : immovable {
public:
  /// With an extension of `place`, each block comes from its allocate(), and goes straight back.
  place_memory(const topology& machine, task_graph& graph, std::size_t account, place_id place,
               memory_kind kind, data_place extension = {});
  /// All work on the memory must have finished.
  ~place_memory();

  /// Takes blocks from the user's allocator instead of the pool. Call it before any allocation.
  void use(const place_allocator& source) { outside_.use(source); }
  /// Whether its blocks come from the user's allocator or from an extension.
  [[nodiscard]] bool is_outside() const { return outside_.has_source(); }

  [[nodiscard]] std::size_t account() const { return account_; }
  [[nodiscard]] place_id place() const { return place_; }
  [[nodiscard]] memory_kind kind() const { return kind_; }
  [[nodiscard]] const data_place& extension() const { return extension_; }
  [[nodiscard]] std::string name() const {
    return extension_.is_extension() ? extension_.to_string() : place_.name();
  }
  [[nodiscard]] std::size_t page() const { return pool_.page(); }

  // Blocks. They count as the bytes asked for, rounded to block_alignment.

  [[nodiscard]] bool has_room_for_block(std::size_t bytes) const {
    return has_room(counted(bytes));
  }
  block_lease allocate(std::size_t bytes, bool is_resizable, bool is_plain);
  void release(block_lease freed, std::size_t bytes);
  /// Whether grow() can make the block this long.
  [[nodiscard]] static bool can_grow(const block& held, std::size_t bytes);
  void grow(block& held, std::size_t from, std::size_t to);
  /// Returns what the block now counts as: still `from` if its pages cannot be cut.
  std::size_t shrink(block& held, std::size_t from, std::size_t to, std::vector<op_ref> users);

  // Pages of this place, in a range that may have others' too.

  void back(page_range& pages, byte_range wanted);
  void retire(std::shared_ptr<page_range> pages, std::vector<byte_range> mappings,
              std::vector<op_ref> users);

  // A *visitor* is managed memory on this device. It counts against the limit, but not as in use.

  void admit_visitor(std::size_t bytes);
  void dismiss_visitor(std::size_t bytes, std::vector<op_ref> users);

  // Limits. memory_limits explains the budget and the ceiling.

  [[nodiscard]] std::size_t budget() const { return limits_.budget(); }
  [[nodiscard]] std::size_t limit() const { return limits_.limit(); }
  [[nodiscard]] std::size_t load() const { return in_use_ + visiting_; }
  [[nodiscard]] bool has_room(std::size_t bytes) const { return load() + bytes <= limit(); }
  void set_budget(std::size_t bytes) { limits_.set_budget(bytes); }
  /// Called after an allocation failure. It leaves memory for streams, kernels and other libraries.
  void lower_ceiling() { limits_.lower_ceiling(load(), held()); }
  /// For a task that may still fit, though nothing more can be evicted.
  void raise_ceiling_for(std::size_t bytes) { limits_.raise_ceiling_to(load() + bytes); }
  /// Raises a lowered ceiling by what the GPU has got back since.
  void review_ceiling();

  /// Takes back everything whose users have finished, and keeps no idle memory above the limit.
  void reclaim();
  /// The same, and returns all idle memory to the driver; what is still waiting follows when it is
  /// reclaimed. Plain allocations go only if `may_block`, as freeing one waits for every kernel.
  void trim(bool may_block);
  /// Whether reclaim() has yet to finish a trim, or to come down to the limit.
  [[nodiscard]] bool owes_memory() const {
    return retired_.has_owed() || (!retired_.empty() && excess(0) > 0);
  }
  /// Releases the memory freed while a capture was planned, once its graph will not run again.
  void release_kept();
  /// Orders the graph's current operation after every user of freed memory.
  void order_after_retired();

  /// Makes this account add to the occupancy of another.
  void count_with(place_memory& other) { occupied_ = other.occupied_; }
  [[nodiscard]] const occupancy& occupied() const { return *occupied_; }
  [[nodiscard]] std::size_t in_use() const { return in_use_; }
  /// All that it has taken from the driver, and its visitors.
  [[nodiscard]] std::size_t held() const {
    return pool_.held() + outside_.held() + plain_.held() + paged_bytes_;
  }

private:
  static std::size_t counted(std::size_t bytes) { return round_up(bytes, block_alignment); }

  template <class Action>
  auto from_driver(std::size_t bytes, Action action);
  block take_plain(std::size_t bytes);
  block_lease find_block(const block_need& need);
  block take_idle(const block_need& need);
  block_lease take_retired(const block_need& need, std::size_t least_choices);
  void map(page_range& pages, byte_range wanted);
  void give_back(block freed);
  void add_retired(retired_memory entry);
  void end_retired(retired_memory& entry);
  void reclaim_some(std::size_t most);
  void poll_and_reclaim();
  void check_managed_room(std::size_t bytes);
  void require_room(std::size_t bytes) const;
  [[nodiscard]] std::size_t excess(std::size_t added) const;
  void shed(std::size_t added);
  void clear_space(std::size_t bytes);
  void recount(std::size_t before, std::size_t after);

  const topology& machine_;
  task_graph& graph_;
  std::size_t account_;
  place_id place_;
  memory_kind kind_;
  data_place extension_;
  memory_limits limits_;
  block_pool pool_;
  outside_blocks outside_;
  plain_blocks plain_;
  retired_queue retired_;
  std::vector<retired_memory> kept_;  // until release_kept()
  /// Of visitors, of mappings, and of blocks with their own pages that are not idle in the pool.
  std::size_t paged_bytes_ = 0;
  std::size_t in_use_ = 0;
  std::size_t visiting_ = 0;
  std::shared_ptr<occupancy> occupied_ = std::make_shared<occupancy>();
};

}  // namespace placid::detail
