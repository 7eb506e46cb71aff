// Calls the user's allocator or the driver, and counts what each has given.
#include "memory/unpooled_blocks.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "places/raw_memory.hpp"

namespace placid::detail {

void outside_blocks::use(const data_place& extension) {
  source_ = {extension, [extension](std::size_t bytes) { return extension.allocate(bytes); },
             [extension](void* memory, std::size_t bytes) { extension.deallocate(memory, bytes); }};
}

block outside_blocks::make(std::size_t bytes) {
  const auto refusal = [&] {
    return concat(source_.place.is_extension() ? "" : "the allocator of ",
                  source_.place.to_string(), " could not allocate ", size_text(bytes));
  };
  void* address = nullptr;
  try {
    address = source_.allocate(bytes);
  } catch (const device_error&) {
    throw;
  } catch (const std::exception& problem) {
    throw out_of_memory(concat(refusal(), ": ", problem.what()));
  }
  if (address == nullptr) throw out_of_memory(refusal());
  held_ += bytes;
  return {static_cast<std::byte*>(address), bytes, nullptr, block_origin::outside};
}

void outside_blocks::give_back(const block& freed) {
  held_ -= freed.size;
  try {
    source_.deallocate(freed.data, freed.size);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The memory is no longer the runtime's either way.
  }
}

block plain_blocks::take(std::size_t bytes) {
  const auto smallest = idle_.lower_bound(bytes);
  if (smallest == idle_.end() || smallest->first / 2 > bytes) return {};
  return std::move(idle_.extract(smallest).mapped());
}

block plain_blocks::make(std::size_t bytes) {
  void* address = allocate_raw(machine_, place_, bytes, {});
  held_ += bytes;
  return {static_cast<std::byte*>(address), bytes, nullptr, block_origin::plain};
}

void plain_blocks::free_idle() {
  for (const auto& [bytes, idle] : std::exchange(idle_, {})) {
    held_ -= bytes;
    try {
      deallocate_raw(machine_, place_, idle.data, {});
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
      // Only a faulted device refuses, and that is reported by every wait.
    }
  }
}

}  // namespace placid::detail
