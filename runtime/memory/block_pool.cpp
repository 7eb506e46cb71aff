// A best-fit allocator over slabs, and a cache of large blocks.
#include "memory/block_pool.hpp"

#include "base/arithmetic.hpp"

namespace placid::detail {

void block_pool::insert_free(std::byte* address, std::size_t bytes) {
  free_by_address_.emplace(address, bytes);
  free_by_size_.emplace(bytes, address);
  const auto slab = slabs_.find(address);
  if (slab == slabs_.end() || slab->second->size() != bytes) return;
  unused_slabs_.insert(address);
  idle_ += bytes;
}

void block_pool::erase_free(std::byte* address, std::size_t bytes) {
  free_by_address_.erase(address);
  free_by_size_.erase({bytes, address});
  if (unused_slabs_.erase(address) > 0) idle_ -= bytes;
}

bool block_pool::suits(const block& candidate, const block_need& need) const {
  if (candidate.origin != block_origin::pool || candidate.size < need.bytes ||
      (candidate.own != nullptr) != is_large(need.bytes))
    return false;
  if (!candidate.own) return candidate.size <= 2 * need.bytes;
  return (candidate.is_resizable() || !need.is_resizable) &&
         candidate.size <= (need.is_exact ? 1 : 2) * round_up(need.bytes, page_);
}

block block_pool::take_large(const block_need& need) {
  for (auto each = idle_large_.lower_bound({need.bytes, false});
       each != idle_large_.end() && each->first.first / 2 < need.bytes + page_;
       each = idle_large_.upper_bound(each->first)) {
    if (!suits(each->second, need)) continue;
    held_ -= each->second.size;
    idle_ -= each->second.size;
    return std::move(idle_large_.extract(each).mapped());
  }
  return {};
}

block block_pool::take(const block_need& need) {
  if (is_large(need.bytes)) return take_large(need);
  const auto best = free_by_size_.lower_bound({need.bytes, nullptr});
  if (best == free_by_size_.end()) return {};
  const auto [size, address] = *best;
  // A small block must not keep a large slab from going back to the driver.
  if (size > 64 * mib && need.bytes < size / 8) return {};
  erase_free(address, size);
  if (size > need.bytes) insert_free(address + need.bytes, size - need.bytes);
  return {address, need.bytes};
}

block block_pool::make(const block_need& need) {
  if (is_large(need.bytes)) {
    auto own = std::make_shared<page_range>(machine_, place_, kind_, need.bytes, need.is_resizable);
    own->back({0, need.bytes});
    return {own->base(), own->backed_bytes(), own};
  }
  auto slab = std::make_unique<page_range>(machine_, place_, kind_, need.bytes);
  slab->back_all();
  std::byte* address = slab->base();
  const std::size_t size = slab->size();
  slabs_.emplace(address, std::move(slab));
  held_ += size;
  if (size > need.bytes) insert_free(address + need.bytes, size - need.bytes);
  return {address, need.bytes};
}

void block_pool::give_back(block freed) {
  std::byte* address = freed.data;
  std::size_t bytes = freed.size;
  if (freed.own) {
    held_ += bytes;
    idle_ += bytes;
    const std::pair key(bytes, freed.is_resizable());
    idle_large_.emplace(key, std::move(freed));
    return;
  }
  // Slabs can be neighbours too, but a block never spans two.
  const auto next = free_by_address_.find(address + bytes);
  if (next != free_by_address_.end() && !slabs_.contains(next->first)) {
    bytes += next->second;
    erase_free(next->first, next->second);
  }
  const auto after = free_by_address_.upper_bound(address);
  if (after != free_by_address_.begin() && !slabs_.contains(address)) {
    const auto [before, size] = *std::prev(after);
    if (before + size == address) {
      erase_free(before, size);
      address = before;
      bytes += size;
    }
  }
  insert_free(address, bytes);
}

void block_pool::trim(std::size_t kept) {
  while (idle_ > kept && !idle_large_.empty()) {
    const std::size_t bytes = idle_large_.extract(idle_large_.begin()).mapped().size;
    held_ -= bytes;
    idle_ -= bytes;
  }
  while (idle_ > kept) {
    const auto slab = slabs_.extract(*unused_slabs_.begin());
    held_ -= slab.mapped()->size();
    erase_free(slab.key(), slab.mapped()->size());
  }
}

}  // namespace placid::detail
