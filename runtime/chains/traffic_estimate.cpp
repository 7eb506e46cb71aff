// Plays the loops out at one device, with whole arrays as the unit of eviction.
#include "chains/traffic_estimate.hpp"

#include <deque>
#include <unordered_map>

namespace placid::detail {

namespace {

struct array_at_device {
  std::size_t bytes = 0;
  std::deque<std::size_t> uses{};  // the loops that are still to come
  bool is_resident = false;
  bool was_evicted = false;

  [[nodiscard]] std::size_t next_use() const { return uses.empty() ? no_budget : uses.front(); }
};

std::vector<array_at_device> arrays_at(place_id device, std::span<const loop_outline> loops) {
  std::vector<array_at_device> all;
  std::unordered_map<const array_state*, std::size_t> positions;
  for (std::size_t number = 0; number < loops.size(); ++number) {
    for (const loop_outline::use& use : loops[number].uses) {
      const auto [position, is_new] = positions.try_emplace(use.array, all.size());
      array_at_device& known = is_new ? all.emplace_back() : all[position->second];
      std::size_t bytes = 0;
      for (std::size_t part = 0; part < use.hulls.size(); ++part) {
        if (loops[number].parts[part].processor == device)
          bytes += use.array->shape.bytes_of(use.hulls[part]);
      }
      known.bytes = std::max(known.bytes, bytes);
      if (known.uses.empty() || known.uses.back() != number) known.uses.push_back(number);
    }
  }
  return all;
}

/// Returns the bytes evicted, which are at least those that are wanted.
std::size_t evict_latest_needed(std::span<array_at_device> arrays, std::size_t wanted) {
  std::vector<array_at_device*> resident;
  for (array_at_device& each : arrays) {
    if (each.is_resident) resident.push_back(&each);
  }
  std::ranges::stable_sort(resident, std::greater{}, &array_at_device::next_use);
  std::size_t evicted = 0;
  for (array_at_device* victim : resident) {
    if (evicted >= wanted) break;
    victim->is_resident = false;
    victim->was_evicted = true;
    evicted += victim->bytes;
  }
  return evicted;
}

std::size_t bytes_brought_back(std::vector<array_at_device> arrays, std::size_t loops,
                               std::size_t room) {
  std::size_t load = 0;
  std::size_t again = 0;
  for (std::size_t number = 0; number < loops; ++number) {
    for (array_at_device& each : arrays) {
      if (each.next_use() != number || std::exchange(each.is_resident, true)) continue;
      load += each.bytes;
      again += each.was_evicted ? each.bytes : 0;
    }
    if (load > room) load -= evict_latest_needed(arrays, load - room);
    for (array_at_device& each : arrays) {
      if (each.next_use() == number) each.uses.pop_front();
    }
  }
  return again;
}

}  // namespace

bool tiles_save_traffic(std::span<const loop_outline> loops, const fit_check& budgets) {
  std::vector<place_id> tried;
  return std::ranges::any_of(loops.front().parts, [&](const loop_outline::part& each) {
    if (!each.processor.is_device() || std::ranges::count(tried, each.processor) > 0) return false;
    tried.push_back(each.processor);
    const std::size_t room = budgets.room_at(each.processor);
    return bytes_brought_back(arrays_at(each.processor, loops), loops.size(), room) > room;
  });
}

}  // namespace placid::detail
