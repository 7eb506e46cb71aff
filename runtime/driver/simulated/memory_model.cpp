// Reservations, pages, mappings, rights and plain allocations of simulated GPUs.
#include "driver/simulated/memory_model.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <placid/access.hpp>

#include "driver/simulated/violation.hpp"

namespace placid::detail::simulated {

namespace {

constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::uintptr_t number(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

void* pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

memory_model::memory_model(const driver_info& machine, const simulated_machine& wanted)
    : machine_(machine),
      is_backed_(wanted.backs_memory),
      has_host_pages_(machine.pins_host_pages && !wanted.node.fails_host_pages),
      used_(machine.gpus.size()),
      managed_(used_),
      peaks_(used_) {}

memory_model::~memory_model() {
  for (const auto& [address, each] : segments_) {
    if (each.made_by == origin::allocation) give_up(pointer(address), each.bytes);
  }
  for (const auto& [address, bytes] : reservations_) munmap(pointer(address), bytes);
}

std::byte* memory_model::reserve(std::size_t bytes) {
  require(bytes > 0 && bytes % machine_.page_bytes == 0, result::invalid_value);
  void* address =
      mmap(nullptr, bytes, is_backed_ ? PROT_NONE : PROT_READ | PROT_WRITE, unbacked, -1, 0);
  require(address != MAP_FAILED, result::out_of_memory);
  reservations_.emplace(reinterpret_cast<std::uintptr_t>(address), bytes);
  return static_cast<std::byte*>(address);
}

void memory_model::unreserve(std::byte* address, std::size_t bytes) {
  const auto found = reservations_.find(number(address));
  require(found != reservations_.end() && found->second == bytes, result::invalid_value);
  require(is_vacant(number(address), bytes), "addresses were freed while still mapped");
  munmap(address, bytes);
  reservations_.erase(found);
}

void memory_model::charge(int location, std::size_t bytes) {
  if (location < 0) return;
  require(bytes <= machine_.gpus[location].memory - used_[location], result::out_of_memory);
  used_[location] += bytes;
  peaks_[location] = std::max(peaks_[location], used_[location] + managed_[location]);
}

void memory_model::move_managed(std::byte* address, std::size_t bytes, int location) {
  std::byte* end = address + bytes;
  auto each = prefetched_.upper_bound(address);
  if (each != prefetched_.begin() && std::prev(each)->second.first > address) --each;
  while (each != prefetched_.end() && each->first < end) {
    std::byte* from = each->first;
    const auto [to, gpu] = each->second;
    each = prefetched_.erase(each);
    managed_[gpu] -= std::min(to, end) - std::max(from, address);
    if (from < address) prefetched_[from] = {address, gpu};
    if (to > end) prefetched_[end] = {to, gpu};
  }
  if (location == host_location) return;
  prefetched_[address] = {end, location};
  managed_[location] += bytes;
  charge(location, 0);
}

pages_handle memory_model::create_pages(int location, std::size_t bytes) {
  require(bytes > 0 && bytes % machine_.page_bytes == 0, result::invalid_value);
  require(location >= 0 || has_host_pages_, result::not_supported);
  charge(location, bytes);
  pages_.emplace(next_pages_, physical{location, bytes});
  return next_pages_++;
}

void memory_model::forget_if_unused(pages_handle pages) {
  const physical& memory = pages_.at(pages);
  if (!memory.released || memory.mapped) return;
  if (memory.location >= 0) used_[memory.location] -= memory.bytes;
  pages_.erase(pages);
}

void memory_model::release_pages(pages_handle pages) {
  const auto found = pages_.find(pages);
  require(found != pages_.end() && !found->second.released, "a stale page handle was released");
  found->second.released = true;
  forget_if_unused(pages);
}

void memory_model::map(std::byte* address, std::size_t bytes, pages_handle pages) {
  const auto found = pages_.find(pages);
  require(found != pages_.end() && !found->second.released, "a stale page handle was mapped");
  physical& memory = found->second;
  require(bytes == memory.bytes && !memory.mapped, result::not_supported);
  require(is_reserved(number(address), bytes) && is_vacant(number(address), bytes),
          result::invalid_value);
  const std::uintptr_t base = std::prev(reservations_.upper_bound(number(address)))->first;
  require((number(address) - base) % machine_.page_bytes == 0, result::invalid_value);
  if (is_backed_) {
    require(mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) != MAP_FAILED,
            result::out_of_memory);
    madvise(address, bytes, MADV_HUGEPAGE);
    std::memset(address, poison, bytes);
  }
  memory.mapped = true;
  const memory_info where = memory.location < 0 ? memory_info{memory_kind::pinned}
                                                : memory_info{memory_kind::device, memory.location};
  segments_.emplace(number(address), segment{bytes, origin::mapping, where, {}, pages});
}

std::vector<memory_model::segment_map::iterator> memory_model::whole_mappings(std::byte* address,
                                                                              std::size_t bytes) {
  std::vector<segment_map::iterator> mappings;
  std::uintptr_t next = number(address);
  while (next < number(address) + bytes) {
    const auto found = segments_.find(next);
    require(found != segments_.end() && found->second.made_by == origin::mapping,
            result::invalid_value);
    mappings.push_back(found);
    next += found->second.bytes;
  }
  require(bytes > 0 && next == number(address) + bytes, result::invalid_value);
  return mappings;
}

void memory_model::unmap(std::byte* address, std::size_t bytes) {
  for (const auto& mapping : whole_mappings(address, bytes)) {
    pages_.at(mapping->second.pages).mapped = false;
    forget_if_unused(mapping->second.pages);
    segments_.erase(mapping);
  }
  require(!is_backed_ || mmap(address, bytes, PROT_NONE, unbacked | MAP_FIXED, -1, 0) != MAP_FAILED,
          result::unknown);
}

void memory_model::connect(int gpu, int owner) {
  require(gpu >= 0 && machine_.gpus[gpu].links[owner].reaches, result::invalid_device);
  if (gpu == owner || peers_[gpu].contains(owner)) return;
  require(!machine_.gpus[gpu].links[owner].is_pcie ||
              std::max(peers_[gpu].size(), peers_[owner].size()) < max_pcie_peers,
          result::too_many_peers);
  peers_[gpu].insert(owner);
  peers_[owner].insert(gpu);
}

void memory_model::grant(std::byte* address, std::size_t bytes, std::span<const int> locations) {
  for (const auto& mapping : whole_mappings(address, bytes)) {
    segment& pages = mapping->second;
    for (const int location : locations) {
      if (pages.where.gpu != host_location) connect(location, pages.where.gpu);
      pages.granted.push_back(std::max(location, host_location));
    }
  }
}

/// Allocates host memory for a simulated allocation, or returns null.
void* memory_model::obtain(std::size_t bytes) const {
  void* memory = nullptr;
  if (is_backed_) {
    if (posix_memalign(&memory, block_alignment, bytes) != 0) return nullptr;
    return std::memset(memory, poison, bytes);
  }
  memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, unbacked, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void memory_model::give_up(void* address, std::size_t bytes) const {
  is_backed_ ? std::free(address) : void(munmap(address, bytes));
}

std::byte* memory_model::allocate(memory_kind kind, int gpu, std::size_t bytes) {
  require(bytes > 0, result::invalid_value);
  const int location = kind == memory_kind::device ? gpu : host_location;
  charge(location, bytes);
  void* memory = obtain(bytes);
  if (memory == nullptr) {
    if (location != host_location) used_[location] -= bytes;
    throw rejected_call{result::out_of_memory};
  }
  auto* address = static_cast<std::byte*>(memory);
  segments_.emplace(number(address), segment{bytes, origin::allocation, {kind, location}, {}});
  return address;
}

std::size_t memory_model::allocation_bytes(memory_kind kind, std::byte* address) const {
  const auto found = segments_.find(number(address));
  require(found != segments_.end() && found->second.made_by == origin::allocation &&
              found->second.where.kind == kind,
          result::invalid_value);
  return found->second.bytes;
}

void memory_model::deallocate(std::byte* address) {
  const segment freed = segments_.extract(number(address)).mapped();
  if (freed.where.gpu != host_location) used_[freed.where.gpu] -= freed.bytes;
  move_managed(address, freed.bytes, host_location);
  give_up(address, freed.bytes);
}

void memory_model::register_host(std::byte* address, std::size_t bytes) {
  require(bytes > 0 && is_vacant(number(address), bytes), result::invalid_value);
  segments_.emplace(number(address),
                    segment{bytes, origin::registration, {memory_kind::pinned}, {}});
}

void memory_model::unregister_host(std::byte* address) {
  const auto found = segments_.find(number(address));
  require(found != segments_.end() && found->second.made_by == origin::registration,
          result::invalid_value);
  segments_.erase(found);
}

memory_model::segment_map::const_iterator memory_model::segment_at(std::uintptr_t address) const {
  auto found = segments_.upper_bound(address);
  if (found == segments_.begin()) return segments_.end();
  --found;
  return address < found->first + found->second.bytes ? found : segments_.end();
}

bool memory_model::is_vacant(std::uintptr_t begin, std::size_t bytes) const {
  const auto next = segments_.lower_bound(begin);
  return segment_at(begin) == segments_.end() &&
         (next == segments_.end() || next->first >= begin + bytes);
}

bool memory_model::is_reserved(std::uintptr_t begin, std::size_t bytes) const {
  auto found = reservations_.upper_bound(begin);
  if (found == reservations_.begin()) return false;
  --found;
  return begin + bytes <= found->first + found->second;
}

address_info memory_model::look_up(const std::byte* address) const {
  const auto found = segment_at(number(address));
  if (found == segments_.end()) return {.backing = {}, .for_host = address};
  address_info made{.backing = found->second.where};
  const auto is_open_to = [&](int location) {
    return reaches_span(location, number(address), number(address) + 1);
  };
  if (is_open_to(host_location)) made.for_host = address;
  for (int gpu = 0; gpu < std::ssize(used_) && made.for_device == nullptr; ++gpu) {
    if (!is_open_to(gpu)) continue;
    made.for_device = address;
    made.user = gpu;
  }
  return made;
}

memory_info memory_model::inspect(const std::byte* address, std::size_t bytes) const {
  const address_info found = look_up(address);
  const memory_info where = found.backing;
  if (where.kind == memory_kind::pinned && found.for_host == nullptr)
    return {memory_kind::device, found.user};
  const bool partly_pinned = where.kind == memory_kind::pinned &&
                             !is_one_operand(number(address), number(address) + bytes);
  return partly_pinned ? memory_info{} : where;
}

bool memory_model::is_one_operand(std::uintptr_t begin, std::uintptr_t end) const {
  for (std::uintptr_t next = begin; next < end;) {
    const auto found = segment_at(next);
    if (found == segments_.end()) return false;
    const std::uintptr_t segment_end = found->first + found->second.bytes;
    if (found->second.made_by != origin::mapping) return next == begin && end <= segment_end;
    next = segment_end;
  }
  return true;
}

bool memory_model::reaches_span(int location, std::uintptr_t begin, std::uintptr_t end) const {
  for (std::uintptr_t next = begin; next < end;) {
    const auto found = segment_at(next);
    if (found == segments_.end()) return location == host_location && !is_reserved(next, 1);
    const segment& each = found->second;
    const bool allowed = each.made_by == origin::mapping
                             ? std::ranges::find(each.granted, location) != each.granted.end()
                             : each.where.kind != memory_kind::device || each.where.gpu == location;
    if (!allowed) return false;
    next = found->first + each.bytes;
  }
  return true;
}

bool memory_model::reaches(int location, const footprint& bytes) const {
  if (reaches_span(location, bytes.begin, bytes.end())) return true;
  if (!bytes.has_gaps()) return false;
  const std::array<footprint, 2> halves = bytes.halves();
  return reaches(location, halves[0]) && reaches(location, halves[1]);
}

bool memory_model::is_mapped(const std::byte* address) const {
  const auto found = segment_at(number(address));
  return found != segments_.end() && found->second.made_by == origin::mapping;
}

bool memory_model::is_managed(const footprint& bytes) const {
  const auto found = segment_at(bytes.begin);
  return found != segments_.end() && found->second.where.kind == memory_kind::managed;
}

std::size_t memory_model::bytes_pinned_on(int node) const {
  std::size_t bytes = 0;
  for (const auto& [handle, each] : pages_)
    bytes += each.location == location_of_node(node) ? each.bytes : 0;
  return bytes;
}

std::size_t memory_model::live_objects() const {
  return reservations_.size() + segments_.size() + pages_.size();
}

}  // namespace placid::detail::simulated
