// Which devices a runtime uses: the typed form of PLACID_MACHINE.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <placid/virtual_clock.hpp>
#include <string_view>
#include <vector>

namespace placid {

struct machine {
  enum class kind : std::uint8_t {
    automatic,  ///< every visible GPU, or the host alone if there is no usable driver
    host,
    cuda,
    simulated
  };

  kind type = kind::automatic;
  /// Logical devices, dealt over the GPUs. 0 means one for each GPU, or one simulated device.
  int devices = 0;
  /// cuda: the CUDA ordinals of the GPUs to use. Empty means all that are visible.
  std::vector<int> gpus{};
  /// simulated: bytes of memory on each device.
  std::size_t memory = std::size_t{1} << 30;
  /// simulated: whether devices can reach each other's memory.
  bool peers = true;
  /// simulated: chooses among the legal orders of execution.
  std::uint64_t seed = 1;
  /// simulated: with one, runtime::seconds() tells how long such a machine would take.
  std::optional<virtual_clock> clock{};

  static machine host() { return {.type = kind::host}; }
  static machine cuda(int count = 0) { return {.type = kind::cuda, .devices = count}; }
  static machine simulated(int count = 1) { return {.type = kind::simulated, .devices = count}; }

  /// Reads text such as "sim:devices=4,memory=256M". Throws usage_error naming a wrong word.
  static machine parse(std::string_view text);
  /// Reads PLACID_MACHINE; unset or blank means automatic.
  static machine from_environment();

  friend bool operator==(const machine&, const machine&) = default;
};

}  // namespace placid
