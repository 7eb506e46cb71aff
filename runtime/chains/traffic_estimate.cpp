// Plays the loops out at one device, with whole arrays as the unit of eviction.
#include "chains/traffic_estimate.hpp"

#include <deque>

namespace placid::detail {

namespace {

struct array_at_device {
  const array_state* array;
  std::size_t bytes = 0;
  std::deque<std::size_t> uses{};  // the loops that are still to come
  bool is_resident = false;
  bool was_evicted = false;

  [[nodiscard]] std::size_t next_use() const { return uses.empty() ? no_budget : uses.front(); }
};

std::vector<array_at_device> arrays_at(place_id device, std::span<const loop_outline> loops) {
  std::vector<array_at_device> all;
  for (std::size_t number = 0; number < loops.size(); ++number) {
    for (const loop_outline::use& use : loops[number].uses) {
      auto known = std::ranges::find(all, use.array, &array_at_device::array);
      if (known == all.end()) known = all.insert(known, {use.array});
      std::size_t bytes = 0;
      for (std::size_t part = 0; part < use.hulls.size(); ++part) {
        if (loops[number].parts[part].processor == device)
          bytes += use.array->shape.bytes_of(use.hulls[part]);
      }
      known->bytes = std::max(known->bytes, bytes);
      if (known->uses.empty() || known->uses.back() != number) known->uses.push_back(number);
    }
  }
  return all;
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
    while (load > room) {
      array_at_device& victim = *std::ranges::max_element(
          arrays, {},
          [](const array_at_device& each) { return std::pair(each.is_resident, each.next_use()); });
      victim.is_resident = false;
      victim.was_evicted = true;
      load -= victim.bytes;
    }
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
