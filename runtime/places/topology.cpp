// Finds the driver and the devices that a machine asks for.
#include "places/topology.hpp"

#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "driver/cuda/cuda_driver.hpp"
#include "driver/simulated/simulated_driver.hpp"
#include "places/clock_settings.hpp"
#include "places/green_contexts.hpp"
#include "places/place_ranks.hpp"

namespace placid::detail {

namespace {

std::shared_ptr<driver> shared_simulated_driver(const simulated_machine& wanted) {
  struct registry {
    std::mutex lock;
    std::map<std::pair<pid_t, simulated_machine>, std::weak_ptr<driver>> drivers;
  };
  static auto* const known = new registry;  // never destroyed: static objects may still call
  const std::scoped_lock held(known->lock);
  std::erase_if(known->drivers, [](const auto& entry) { return entry.second.expired(); });
  // A forked child lacks the threads of its parent's drivers, so it neither uses nor ends them.
  const pid_t process = getpid();
  std::weak_ptr<driver>& listed = known->drivers[{process, wanted}];
  std::shared_ptr<driver> found = listed.lock();
  if (found) return found;
  found.reset(new simulated_driver(wanted), [process](const driver* ended) {
    if (getpid() == process) delete ended;
  });
  listed = found;
  return found;
}

std::vector<int> first_ordinals(std::size_t count) {
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  return ordinals;
}

std::size_t host_memory() {
  struct sysinfo system {};
  sysinfo(&system);
  return (system.totalram + system.totalswap) * system.mem_unit;
}

}  // namespace

void check_machine(const machine& wanted) {
  if (wanted.devices < 0 || wanted.devices > max_devices) {
    throw usage_error(concat("devices must be from 1 to ", max_devices, ", not ", wanted.devices));
  }
  if (wanted.type == machine::kind::simulated && (wanted.memory == 0 || wanted.memory >> 62 != 0)) {
    throw usage_error(concat("a simulated device cannot have memory of ", wanted.memory, " bytes"));
  }
  check_clock(wanted);
}

topology::topology(const machine& wanted) : clock_(wanted.clock) {
  check_machine(wanted);
  if (wanted.type == machine::kind::simulated) {
    const int count = std::max(wanted.devices, 1);
    driver_ = shared_simulated_driver({.gpus = count,
                                       .memory = wanted.memory,
                                       .peers = wanted.peers,
                                       .seed = wanted.seed,
                                       .backs_memory = !(clock_ && clock_->skips_bodies)});
    gpus_ = first_ordinals(count);
  } else if (wanted.type != machine::kind::host) {
    try {
      use_cuda(wanted);
    } catch (const device_error& problem) {
      if (wanted.type == machine::kind::cuda) throw;
      why_no_gpu_ = problem.what();
    }
  }
  measure();
}

topology::topology(std::shared_ptr<driver> owner, std::vector<int> gpus)
    : driver_(std::move(owner)), gpus_(std::move(gpus)) {
  measure();
}

void topology::use_cuda(const machine& wanted) {
  driver_ = system_cuda_driver();
  const auto visible = std::ssize(driver_->info().gpus);
  const std::vector<int> chosen = wanted.gpus.empty() ? first_ordinals(visible) : wanted.gpus;
  for (const int gpu : chosen) {
    if (gpu < 0 || gpu >= visible) {
      throw usage_error(concat("there is no GPU ", gpu, ": the CUDA driver sees ", visible));
    }
  }
  const std::size_t count = wanted.devices > 0 ? wanted.devices : chosen.size();
  for (std::size_t device = 0; device < count; ++device) {
    gpus_.push_back(chosen[device % chosen.size()]);
  }
}

void topology::measure() {
  simulation_ = {driver_ && driver_->info().simulated, clock_ && clock_->skips_bodies};
  // A prediction must not depend on the computer that makes it.
  capacities_.assign(2, simulation_.skips_bodies() ? std::size_t{1} << 43 : host_memory());
  for (const int gpu : gpus_) capacities_.push_back(driver_->info().gpus[gpu].memory);
}

std::string topology::describe() const {
  if (!driver_) return why_no_gpu_.empty() ? "host" : concat("host (no GPU: ", why_no_gpu_, ')');
  std::string text = concat(driver_->info().simulated ? "sim: " : "cuda: ", gpus_.size(),
                            gpus_.size() == 1 ? " device" : " devices");
  const std::vector<gpu_info>& all = driver_->info().gpus;
  if (driver_->info().simulated) {
    const bool linked = std::ranges::count(all.front().reaches, false) == 0;
    return concat(text, " (simulated, ", size_text(all.front().memory), " each",
                  linked ? "" : ", no peer links", clock_ ? ", virtual clock" : "",
                  simulation_.skips_bodies() ? ", bodies skipped)" : ")");
  }
  const char* separator = " on ";
  for (const int gpu : users_of(place_id::managed())) {
    if (gpu == host_location) continue;
    text += concat(std::exchange(separator, ", "), "GPU ", gpu, " (", all[gpu].name, ", ",
                   size_text(all[gpu].memory), ')');
  }
  return text;
}

place_id topology::device_on(int gpu) const {
  const auto found = std::ranges::find(gpus_, gpu);
  if (found == gpus_.end()) return place_id::host();
  return place_id::device(static_cast<int>(found - gpus_.begin()));
}

memory_kind topology::kind_of(place_id place) const {
  if (place.is_device()) return memory_kind::device;
  if (!driver_) return memory_kind::pageable;
  if (place == place_id::managed()) return memory_kind::managed;
  return driver_->info().pins_host_pages ? memory_kind::pinned : memory_kind::pageable;
}

bool topology::can_address(place_id processor, place_id place) const {
  if (!processor.is_device()) return !place.is_device();
  if (!place.is_device()) return kind_of(place) != memory_kind::pageable;
  return driver_->info().gpus[location_of(processor)].reaches[location_of(place)];
}

memory_info topology::inspect(const std::byte* address, std::size_t bytes) const {
  memory_info found;
  if (driver_)
    driver_->check(driver_->inspect(address, bytes, &found),
                   "tell what kind of memory it was given");
  return found;
}

std::vector<int> topology::users_of(place_id place) const {
  std::vector<int> users;
  for (int ordinal = -1; ordinal < device_count(); ++ordinal) {
    const place_id user = place_id::device(ordinal);
    if (can_address(user, place)) users.push_back(location_of(user));
  }
  std::ranges::sort(users);
  users.erase(std::unique(users.begin(), users.end()), users.end());
  return users;
}

int topology::link_rank(place_id from, place_id to) const {
  constexpr int host_link = 1000;
  if (from == to) return 0;
  if (from.is_device() != to.is_device()) return host_link;
  if (location_of(from) == location_of(to)) return 1;
  return 2 + driver_->info().gpus[location_of(from)].link_ranks[location_of(to)];
}

std::vector<place_id> topology::members_of(const data_place& composite) const {
  std::vector<place_id> members;
  for (const exec_place& each : composite.get_grid().places()) {
    if (place_ranks::of(each) != every_rank)
      throw usage_error("a composite is one range of addresses, so it cannot name ranks");
    const place_id next = resolve(each.affine_data_place()).processor();
    if (std::ranges::find(members, next) != members.end()) continue;
    for (const place_id other : members) {
      if (linked(other, next)) continue;
      throw usage_error(concat(other.name(), " and ", next.name(), " have no peer link"));
    }
    members.push_back(next);
  }
  return members;
}

place_id topology::resolve(const data_place& place) const {
  if (place.is_extension() && !can_be_used_on(*this, *place.get_extension())) {
    throw usage_error(concat(place.to_string(), " was made on another machine"));
  }
  const int ordinal = device_ordinal(place);
  if (ordinal >= device_count()) {
    throw usage_error(concat("there is no ", place.to_string(), " on this machine: ", describe()));
  }
  return place_id::device(ordinal);
}

}  // namespace placid::detail
