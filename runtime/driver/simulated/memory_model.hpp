// The memory of simulated GPUs: host memory, under CUDA's rules.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "driver/simulated/simulated_machine.hpp"

namespace placid::detail::simulated {

/// Fresh memory holds this byte: as a float or double it is a NaN.
inline constexpr unsigned char poison = 0xFF;

/// Not thread-safe. Methods throw rejected_call or violation.
class memory_model : immovable {
public:
  memory_model(const driver_info& machine, const simulated_machine& wanted);
  ~memory_model();

  std::byte* reserve(std::size_t bytes);
  void unreserve(std::byte* address, std::size_t bytes);
  pages_handle create_pages(int location, std::size_t bytes);
  void release_pages(pages_handle pages);
  void map(std::byte* address, std::size_t bytes, pages_handle pages);
  void unmap(std::byte* address, std::size_t bytes);
  void grant(std::byte* address, std::size_t bytes, std::span<const int> locations);

  std::byte* allocate(memory_kind kind, int gpu, std::size_t bytes);
  [[nodiscard]] std::size_t allocation_bytes(memory_kind kind, std::byte* address) const;
  void deallocate(std::byte* address);
  /// Notes where some managed memory now is. It is never refused, as CUDA would page instead.
  void move_managed(std::byte* address, std::size_t bytes, int location);

  void register_host(std::byte* address, std::size_t bytes);
  void unregister_host(std::byte* address);

  [[nodiscard]] address_info look_up(const std::byte* address) const;
  [[nodiscard]] memory_info inspect(const std::byte* address, std::size_t bytes) const;

  /// Whether `location` may touch every byte. With host_location that includes pageable memory.
  [[nodiscard]] bool reaches(int location, const footprint& bytes) const;
  /// Whether one engine copy may cover it: it is all known, and within one allocation or
  /// registration, or adjacent mappings.
  [[nodiscard]] bool is_one_operand(std::uintptr_t begin, std::uintptr_t end) const;

  [[nodiscard]] bool is_mapped(const std::byte* address) const;
  [[nodiscard]] bool is_managed(const footprint& bytes) const;

  [[nodiscard]] std::size_t bytes_pinned_on(int node) const;
  [[nodiscard]] std::size_t bytes_used(int gpu) const { return used_[gpu]; }
  [[nodiscard]] std::size_t bytes_free(int gpu) const {
    return std::max(machine_.gpus[gpu].memory - used_[gpu], managed_[gpu]) - managed_[gpu];
  }
  [[nodiscard]] std::size_t peak_bytes(int gpu) const { return peaks_[gpu]; }
  [[nodiscard]] std::size_t live_objects() const;

private:
  enum class origin : std::uint8_t { mapping, allocation, registration };

  struct segment {
    std::size_t bytes;
    origin made_by;
    memory_info where;
    std::vector<int> granted;
    pages_handle pages = 0;
  };

  struct physical {
    int location;
    std::size_t bytes;
    bool released = false;
    bool mapped = false;
  };

  using segment_map = std::map<std::uintptr_t, segment>;

  [[nodiscard]] segment_map::const_iterator segment_at(std::uintptr_t address) const;
  [[nodiscard]] bool is_vacant(std::uintptr_t begin, std::size_t bytes) const;
  [[nodiscard]] bool is_reserved(std::uintptr_t begin, std::size_t bytes) const;
  [[nodiscard]] bool reaches_span(int location, std::uintptr_t begin, std::uintptr_t end) const;
  /// The mappings that exactly tile a range.
  std::vector<segment_map::iterator> whole_mappings(std::byte* address, std::size_t bytes);
  void charge(int location, std::size_t bytes);
  void connect(int gpu, int owner);
  [[nodiscard]] void* obtain(std::size_t bytes) const;
  void give_up(void* address, std::size_t bytes) const;
  void forget_if_unused(pages_handle pages);

  const driver_info& machine_;
  const bool is_backed_;
  const bool has_host_pages_;
  std::map<int, std::set<int>> peers_;  // that each GPU has shared memory with
  std::vector<std::size_t> used_;
  std::vector<std::size_t> managed_;  // on each GPU
  std::vector<std::size_t> peaks_;
  /// The managed memory that is on a GPU: from where it begins, to where it ends and that GPU.
  std::map<std::byte*, std::pair<std::byte*, int>> prefetched_;
  std::map<std::uintptr_t, std::size_t> reservations_;
  segment_map segments_;
  std::map<pages_handle, physical> pages_;
  pages_handle next_pages_ = 1;
};

}  // namespace placid::detail::simulated
