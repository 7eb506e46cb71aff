// Opaque handles that can be checked, whatever the caller passes for one.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>
#include <placid/error.hpp>
#include <vector>

#include "base/text.hpp"

namespace placid::detail::c {

/// A handle is not an address: it packs its table's tag, its slot's use count and the slot's index.
/// Looking one up takes no lock. T::noun and T::tag tell the tables apart.
template <class Handle, class T>
class handle_table {
public:
  static handle_table& instance() {
    static auto* const kept = new handle_table;  // never destroyed: exit handlers may still call
    return *kept;
  }

  Handle add(T object) {
    const std::scoped_lock held(lock_);
    if (unused_.empty()) grow();
    const std::uint64_t id = unused_.back();
    unused_.pop_back();
    slot& place = *find(id);
    place.object.emplace(std::move(object));
    place.id.store(id, std::memory_order_release);
    return std::bit_cast<Handle>(id);
  }

  T& operator[](Handle handle) const {
    const auto id = std::bit_cast<std::uint64_t>(handle);
    slot* place = id >> 56U == T::tag ? find(id) : nullptr;
    if (place == nullptr || place->id.load(std::memory_order_acquire) != id) refuse(id, place);
    return *place->object;
  }

  T take(Handle handle) {
    const std::scoped_lock held(lock_);
    T taken = std::move((*this)[handle]);
    const auto id = std::bit_cast<std::uint64_t>(handle);
    find(id)->id.store(0);
    find(id)->object.reset();
    unused_.push_back((id & ~uses_mask) | ((id + most_slots) & uses_mask));
    return taken;
  }

private:
  static constexpr std::uint64_t chunk_slots = 1024;
  static constexpr std::uint64_t most_slots = std::uint64_t{1} << 24U;
  static constexpr std::uint64_t uses_mask = (std::uint64_t{1} << 56U) - most_slots;

  struct slot {
    std::atomic<std::uint64_t> id{0};
    std::optional<T> object;
  };

  [[nodiscard]] slot* find(std::uint64_t id) const {
    slot* chunk = chunks_[id % most_slots / chunk_slots].load(std::memory_order_acquire);
    return chunk != nullptr ? chunk + id % chunk_slots : nullptr;
  }

  void grow() {
    if (slots_ == most_slots)
      throw usage_error(concat("there are already ", most_slots, " live ", T::noun, " handles"));
    chunks_[slots_ / chunk_slots].store(new slot[chunk_slots], std::memory_order_release);
    slots_ += chunk_slots;
    for (std::uint64_t i = 1; i <= chunk_slots; ++i)
      unused_.push_back(T::tag << 56U | (slots_ - i));
  }

  [[noreturn, gnu::cold]] static void refuse(std::uint64_t id, const slot* place) {
    if (id == 0) throw usage_error(concat("the ", T::noun, " handle is null"));
    throw usage_error(
        concat("the ", T::noun, " handle ",
               place != nullptr ? "has been destroyed" : "is not one that Placid made for that"));
  }

  std::mutex lock_;
  std::array<std::atomic<slot*>, most_slots / chunk_slots> chunks_{};
  std::uint64_t slots_ = 0;
  std::vector<std::uint64_t> unused_;
};

}  // namespace placid::detail::c
