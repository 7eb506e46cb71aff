// The one owner of memory behind every kind of buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/places.hpp>

namespace placid::detail {

/// Plain memory on the machine that PLACID_MACHINE names. It keeps its GPU's context alive.
class allocation {
public:
  allocation();
  /// `count` times `each` bytes at a device, the host or managed memory. None takes nothing.
  allocation(const data_place& place, std::size_t count, std::size_t each = 1);
  allocation(allocation&& other) noexcept;
  allocation& operator=(allocation&& other) noexcept;
  ~allocation();

  [[nodiscard]] std::byte* data() const;
  [[nodiscard]] std::size_t size() const;

  // Between its first bytes and any memory, in a stream's order. They wait if there is no stream,
  // or that memory is pageable.
  void write(const void* from, std::size_t bytes, stream order) const;
  void read(void* to, std::size_t bytes, stream order) const;
  void wait_for(stream order) const;

  /// Another at that place, which starts with this one's first `kept` bytes. It waits for the copy.
  [[nodiscard]] allocation resized(const data_place& place, std::size_t count, std::size_t each,
                                   std::size_t kept, stream order) const;

private:
  struct state;

  /// On the machine of `beside`, if that is not null: devices may have been renumbered since.
  void allocate(const data_place& place, std::size_t count, std::size_t each, const state* beside);

  std::shared_ptr<state> state_;  // never shared, but quicker to compile than a unique_ptr
};

/// Throws usage_error unless `wanted` is at most `held`.
void require_within(const char* call, std::size_t wanted, std::size_t held, const char* unit);
/// Throws usage_error unless the bytes are whole, aligned elements. Returns how many.
std::size_t count_elements(const void* data, std::size_t bytes, std::size_t each,
                           std::size_t alignment);

}  // namespace placid::detail
