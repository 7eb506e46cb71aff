// One copy of some cells of an array, at one place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "driver/driver.hpp"
#include "execute/task_graph.hpp"
#include "geometry/layout.hpp"
#include "geometry/relative_cells.hpp"
#include "memory/block_pool.hpp"
#include "memory/page_range.hpp"
#include "places/page_owners.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

struct evictable;

/// A box, strides and a backing, which is one of three. A *compact* copy is a block that holds just
/// its box. A *paged* copy has addresses for the whole array, and memory behind the pages in use.
/// An *adopted* copy is the caller's memory. For periodic halos a compact copy's box passes the
/// array's edge, and a *ghost* is a part of that margin, seen as a copy of the cells on the far
/// side.
struct instance {
  // Every access reads these, so they are kept together.
  place_id place;  // of a composite: its first device
  memory_kind kind;
  layout memory;
  std::uint64_t last_use = 0;  // on the clock that orders eviction
  std::shared_ptr<page_range> pages{};
  /// The composite or extension that it is in; invalid in the place's own memory.
  data_place space{};

  block pooled{};
  /// Whose memory it is: the index of its place, of the host's pageable memory, or of an extension.
  std::size_t account = place.index();
  std::shared_ptr<page_owners> owners{};  // of a composite

  /// What eviction can take: its block, and its mappings or visits by their first byte.
  evictable* whole = nullptr;
  std::map<std::size_t, evictable*> parts{};
  op_ref last_move{};  // of managed pages

  bool is_pooled = true;  // and not from an extension, an allocator or a plain allocation
  /// The first of the caller's captures that uses it, or 0.
  std::uint64_t captured_in = 0;

  bool is_reserved = false;   // a prefetch took it for a write that has yet to come
  bool is_side_copy = false;  // see side_copies.cpp
  bool has_margin = false;
  /// A composite whose array has been resized has the wrong owners, and is now only a source.
  bool is_outdated = false;
  std::vector<instance*> ghosts{};
  /// Unfinished users of memory that holds no cell now. Ghosts and cells added there inherit them.
  std::vector<op_ref> earlier_users{};
  wrap_counts wraps{};  // all zero unless it is a ghost

  int guards = 0;          // live guards point into it, so it must stay
  index_t used_cells = 0;  // compact: at least this many of its cells were asked for
  int growths = 0;         // compact: how often it replaced a smaller copy
  std::size_t slot = 0;    // in its array's list

  [[nodiscard]] bool is_compact() const { return static_cast<bool>(pooled); }
  [[nodiscard]] bool is_ghost() const { return (wraps[0] | wraps[1] | wraps[2] | wraps[3]) != 0; }
  [[nodiscard]] bool is_adopted() const { return !is_compact() && !pages && !is_ghost(); }
  /// Whether someone else allocated it, so that other GPUs cannot address it.
  [[nodiscard]] bool is_foreign() const { return is_adopted() || !is_pooled; }

  /// The account that its transfers are counted under. Pinned and pageable memory count as one.
  [[nodiscard]] std::size_t tally() const { return space.is_extension() ? account : place.index(); }

  /// `within` is null for the place's own memory.
  [[nodiscard]] bool is_at(place_id at, const data_place* within) const {
    return place == at && !is_outdated &&
           (within == nullptr ? space.is_invalid() : space == *within);
  }

  /// Whether there is memory for these cells, and for everything between them.
  [[nodiscard]] bool holds(const region& cells) const {
    return contains(memory.box, cells) && (!pages || pages->backs(memory.span_of(cells)));
  }
};

}  // namespace placid::detail
