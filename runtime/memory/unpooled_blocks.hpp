// The two sources of blocks other than the pool: a user's allocator, and plain allocations.
#pragma once

#include <cstddef>
#include <map>
#include <placid/runtime_options.hpp>
#include <utility>

#include "base/immovable.hpp"
#include "memory/block_pool.hpp"

namespace placid::detail {

/// Blocks from the user's allocator, or from an extension. Each goes straight back when it is
/// freed.
class outside_blocks {
public:
  void use(place_allocator source) { source_ = std::move(source); }
  void use(const data_place& extension);
  [[nodiscard]] bool has_source() const { return static_cast<bool>(source_.allocate); }

  /// Throws out_of_memory or device_error.
  block make(std::size_t bytes);
  void give_back(const block& freed);
  [[nodiscard]] std::size_t held() const { return held_; }

private:
  place_allocator source_;
  std::size_t held_ = 0;
};

/// Blocks that are each one allocation from the driver. Freeing one waits for every running kernel,
/// so idle ones are kept until free_idle().
class plain_blocks : immovable {
public:
  plain_blocks(const topology& machine, place_id place) : machine_(machine), place_(place) {}
  ~plain_blocks() { free_idle(); }

  /// An idle block of at most twice this size, or an empty one if there is none.
  block take(std::size_t bytes);
  /// From new memory. Throws out_of_memory or device_error.
  block make(std::size_t bytes);
  void give_back(const block& freed) { idle_.emplace(freed.size, freed); }
  void free_idle();
  /// The bytes of all its blocks, whether idle or in use.
  [[nodiscard]] std::size_t held() const { return held_; }

private:
  const topology& machine_;
  place_id place_;
  std::multimap<std::size_t, block> idle_;  // by size
  std::size_t held_ = 0;
};

}  // namespace placid::detail
