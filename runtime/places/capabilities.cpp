// Applies a machine's options and the hardware's limits, and runs the trials.
#include "places/capabilities.hpp"

#include <algorithm>
#include <map>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "driver/trials.hpp"

namespace placid::detail {

namespace {

constexpr const char* no_host_pages = "the host's copies are plain pinned allocations";

}  // namespace

capabilities::capabilities(const driver_info& offered, const std::vector<int>& gpus,
                           const machine& wanted)
    : has_peers_(wanted.peers),
      has_host_pages_(wanted.host_pages && offered.pins_host_pages),
      host_pages_at_(location_of_node(offered.gpus[gpus.front()].numa_node)) {
  const std::set distinct(gpus.begin(), gpus.end());
  gpus_.assign(distinct.begin(), distinct.end());
  if (wanted.host_pages && !offered.pins_host_pages)
    fallbacks_.push_back({no_host_pages, "the driver has no host pages"});
  for (const int gpu : gpus_) has_concurrent_managed_ &= offered.gpus[gpu].has_concurrent_managed;
  if (!has_concurrent_managed_) {
    fallbacks_.push_back(
        {"managed memory stays at the host", "a GPU cannot share it while a kernel runs"});
  }
  if (has_peers_) choose_links(offered, wanted);
}

/// NVLink counts toward the limit on a GPU's peers too. PCIe links go to the nearest ordinals
/// first, between which halos go.
void capabilities::choose_links(const driver_info& offered, const machine& wanted) {
  for (const auto& [a, b] : wanted.unlinked) unlinked_.insert(std::minmax(a, b));
  std::map<int, int> peers;
  for (const int a : gpus_) {
    for (const int b : gpus_) {
      const link_info& link = offered.gpus[a].links[b];
      if (a != b && link.reaches && !link.is_pcie && has_link(a, b)) ++peers[a];
    }
  }
  int dropped = 0;
  for (std::size_t distance = 1; distance < gpus_.size(); ++distance) {
    for (std::size_t first = 0; first + distance < gpus_.size(); ++first) {
      const int a = gpus_[first];
      const int b = gpus_[first + distance];
      const link_info& link = offered.gpus[a].links[b];
      if (!link.reaches || !offered.gpus[b].links[a].reaches) unlinked_.emplace(a, b);
      if (!link.is_pcie || !has_link(a, b)) continue;
      if (std::max(peers[a], peers[b]) >= max_pcie_peers) {
        unlinked_.emplace(a, b);
        ++dropped;
        continue;
      }
      ++peers[a];
      ++peers[b];
      pcie_links_.emplace_back(a, b);
    }
  }
  if (dropped > 0) {
    fallbacks_.push_back({concat(dropped, " of the links are not used"),
                          concat("a GPU has at most ", max_pcie_peers, " peers over PCIe")});
  }
}

void capabilities::try_out(driver& owner) {
  try_links(owner);
  if (!has_host_pages_) return;
  try {
    try_host_pages(owner, host_pages_at_, gpus_);
  } catch (const error& problem) {
    has_host_pages_ = false;
    fallbacks_.push_back({no_host_pages, concat("host pages failed their trial: ", problem.what()),
                          "host_pages=off"});
  }
}

void capabilities::try_links(driver& owner) {
  link_trials trials(owner);
  for (const auto& [a, b] : pcie_links_) {
    const std::string unused = concat("the link between GPUs ", a, " and ", b, " is not used");
    try {
      trials.try_link(a, b);
    } catch (const out_of_memory& problem) {
      unlinked_.emplace(a, b);
      fallbacks_.push_back({unused, concat("it could not be tried: ", problem.what())});
    } catch (const error& problem) {
      unlinked_.emplace(a, b);
      fallbacks_.push_back({unused, concat("it failed its trial: ", problem.what()),
                            concat("unlinked=", a, '-', b)});
    }
  }
}

}  // namespace placid::detail
