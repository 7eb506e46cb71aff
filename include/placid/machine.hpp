// Which devices a runtime uses: the typed form of PLACID_MACHINE.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <placid/virtual_clock.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace placid {

/// The ordinals of the two GPUs at the ends of a link, in either order.
using gpu_pair = std::pair<int, int>;

/// The hardware of a simulated machine, and the faults that are planted in it.
struct simulated_node {
  /// If not 0, devices are dealt over this many GPUs as over real ones, and ranks share them out.
  int gpus = 0;
  /// Its links are PCIe, on which a GPU has at most eight peers.
  bool is_pcie = false;
  /// Whether the host may touch managed memory while a kernel runs.
  bool has_concurrent_managed = true;
  /// Its driver offers pinned host pages, but cannot make them.
  bool fails_host_pages = false;
  /// A recording's stream bodies are captured and its steady rounds are not planned, as on a GPU. A
  /// body that throws in such a round is reported, but may not spoil all that it should.
  bool replays_as_gpus = false;
  /// These links change a byte of each copy.
  std::vector<gpu_pair> corrupting{};

  friend bool operator==(const simulated_node&, const simulated_node&) = default;
};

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
  /// The ordinals of the GPUs to use. Empty means all that are visible.
  std::vector<int> gpus{};
  /// simulated: bytes of memory on each device.
  std::size_t memory = std::size_t{1} << 30;
  /// If false, no device reaches another's memory, even on the same GPU.
  bool peers = true;
  /// simulated: chooses among the legal orders of execution.
  std::uint64_t seed = 1;
  /// simulated: with one, runtime::seconds() tells how long such a machine would take.
  std::optional<virtual_clock> clock{};
  /// Peer links that are not to be used.
  std::vector<gpu_pair> unlinked{};
  /// If false, the host's copies are plain pinned allocations, not pages that are mapped as needed.
  bool host_pages = true;
  /// If not 0, nothing is used that a driver for this version of CUDA lacks, such as 12040.
  int cuda_version = 0;
  /// How many processes share the memory that may be pinned. mpi::machine_for sets it.
  int ranks_on_node = 1;
  simulated_node node{};

  static machine host();
  static machine cuda(int count = 0);
  static machine simulated(int count = 1);

  /// Reads text such as "sim:devices=4,memory=256M". Throws usage_error naming a wrong word.
  static machine parse(std::string_view text);
  /// Reads PLACID_MACHINE; unset or blank means automatic.
  static machine from_environment();

  friend bool operator==(const machine&, const machine&) = default;
};

}  // namespace placid
