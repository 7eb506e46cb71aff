// What a pointer asks of the driver.
#include <bit>
#include <placid/error.hpp>
#include <placid/pointer.hpp>

#include "base/text.hpp"
#include "places/raw_memory.hpp"

namespace placid::detail {

static_assert(static_cast<int>(memory_type::pinned) == static_cast<int>(memory_kind::pinned) &&
              static_cast<int>(memory_type::managed) == static_cast<int>(memory_kind::managed) &&
              static_cast<int>(memory_type::device) == static_cast<int>(memory_kind::device));

pointer_facts facts_about(const volatile void* address) {
  const auto* at = static_cast<const std::byte*>(const_cast<const void*>(address));
  address_info found{.backing = {}, .for_host = at};
  if (driver* gpu = environment_machine().gpu_driver(); gpu != nullptr && at != nullptr)
    gpu->check(gpu->look_up(at, &found), "look up a pointer");
  return {static_cast<memory_type>(found.backing.kind), found.backing.gpu,
          std::bit_cast<CUctx_st*>(found.context), const_cast<std::byte*>(found.for_host),
          const_cast<std::byte*>(found.for_device)};
}

data_place place_of(const pointer_facts& facts) {
  if (facts.type == memory_type::managed) return data_place::managed();
  if (facts.type != memory_type::device) return data_place::host();
  const place_id device = environment_machine().device_on(facts.gpu);
  if (device.is_device()) return data_place::device(device.ordinal());
  throw usage_error(
      concat("the pointer is on GPU ", facts.gpu, ", which PLACID_MACHINE leaves out"));
}

}  // namespace placid::detail
