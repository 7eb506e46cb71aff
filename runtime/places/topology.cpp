// Finds the driver and the devices that a machine asks for.
#include "places/topology.hpp"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "driver/cuda/cuda_driver.hpp"
#include "driver/simulated/simulated_driver.hpp"
#include "places/clock_settings.hpp"
#include "places/green_contexts.hpp"
#include "places/host_memory.hpp"
#include "places/place_ranks.hpp"

namespace placid::detail {

namespace {

std::shared_ptr<driver> shared_simulated_driver(const simulated_machine& wanted) {
  struct entry {
    pid_t process;
    simulated_machine hardware;
    std::weak_ptr<driver> shared;
  };
  struct registry {
    std::mutex lock;
    std::vector<entry> drivers;
  };
  static auto* const known = new registry;  // never destroyed: static objects may still call
  const std::scoped_lock held(known->lock);
  std::erase_if(known->drivers, [](const entry& each) { return each.shared.expired(); });
  // A forked child lacks the threads of its parent's drivers, so it neither uses nor ends them.
  const pid_t process = getpid();
  for (const entry& each : known->drivers) {
    if (each.process != process || each.hardware != wanted) continue;
    if (std::shared_ptr<driver> found = each.shared.lock()) return found;
  }
  std::shared_ptr<driver> made(new simulated_driver(wanted), [process](const driver* ended) {
    if (getpid() == process) delete ended;
  });
  known->drivers.push_back({process, wanted, made});
  return made;
}

std::vector<int> first_ordinals(std::size_t count) {
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  return ordinals;
}

simulated_machine hardware_of(const machine& wanted) {
  simulated_machine made{
      .gpus = wanted.node.gpus > 0 ? wanted.node.gpus : std::max(wanted.devices, 1),
      .memory = wanted.memory,
      .peers = wanted.peers,
      .seed = wanted.seed,
      .backs_memory = !(wanted.clock && wanted.clock->skips_bodies),
      .unlinked = wanted.unlinked,
      .node = wanted.node};
  if (wanted.cuda_version != 0) made.cuda_version = wanted.cuda_version;
  return made;
}

}  // namespace

void check_machine(const machine& wanted) {
  if (wanted.devices < 0 || wanted.devices > max_devices) {
    throw usage_error(concat("devices must be from 1 to ", max_devices, ", not ", wanted.devices));
  }
  if (wanted.type == machine::kind::simulated && (wanted.memory == 0 || wanted.memory >> 62 != 0)) {
    throw usage_error(concat("a simulated device cannot have memory of ", wanted.memory, " bytes"));
  }
  if (wanted.node.gpus < 0 || wanted.node.gpus > max_devices)
    throw usage_error(concat("node must be from 1 to ", max_devices, ", not ", wanted.node.gpus));
  if (wanted.type == machine::kind::simulated && wanted.node.gpus == 0 && !wanted.gpus.empty())
    throw usage_error(
        "gpus chooses among the GPUs of a node, so a simulated machine needs node=N too");
  if (wanted.ranks_on_node < 1)
    throw usage_error(concat("ranks_on_node must be 1 or more, not ", wanted.ranks_on_node));
  check_clock(wanted);
}

topology::topology(const machine& wanted)
    : ranks_on_node_(wanted.ranks_on_node), clock_(wanted.clock) {
  check_machine(wanted);
  if (wanted.type == machine::kind::simulated) {
    driver_ = shared_simulated_driver(hardware_of(wanted));
  } else if (wanted.type != machine::kind::host) {
    try {
      driver_ = system_cuda_driver(wanted.cuda_version);
    } catch (const device_error& problem) {
      if (wanted.type == machine::kind::cuda) throw;
      why_no_gpu_ = problem.what();
    }
  }
  if (driver_) deal_devices(wanted);
  measure(wanted);
}

topology topology::tried(const machine& wanted) {
  topology made(wanted);
  if (made.driver_ && !made.simulation_.skips_bodies()) made.usable_.try_out(*made.driver_);
  return made;
}

topology::topology(std::shared_ptr<driver> owner, std::vector<int> gpus)
    : driver_(std::move(owner)), gpus_(std::move(gpus)) {
  measure({});
}

void topology::deal_devices(const machine& wanted) {
  const auto visible = std::ssize(driver_->info().gpus);
  const auto require_gpu = [&](int gpu) {
    if (gpu >= 0 && gpu < visible) return;
    throw usage_error(concat("there is no GPU ", gpu, ": the ",
                             driver_->info().simulated ? "simulated" : "CUDA", " driver sees ",
                             visible));
  };
  const std::vector<int> chosen = wanted.gpus.empty() ? first_ordinals(visible) : wanted.gpus;
  std::ranges::for_each(chosen, require_gpu);
  for (const auto* pairs : {&wanted.unlinked, &wanted.node.corrupting}) {
    for (const auto& [a, b] : *pairs) {
      require_gpu(a);
      require_gpu(b);
      if (a == b) throw usage_error(concat("a link joins two GPUs, not GPU ", a, " to itself"));
    }
  }
  const std::size_t count = wanted.devices > 0 ? wanted.devices : chosen.size();
  for (std::size_t device = 0; device < count; ++device) {
    gpus_.push_back(chosen[device % chosen.size()]);
  }
}

void topology::measure(const machine& wanted) {
  if (driver_) usable_ = {driver_->info(), gpus_, wanted};
  simulation_ = {driver_ && driver_->info().simulated, clock_ && clock_->skips_bodies,
                 wanted.node.replays_as_gpus};
  // A prediction must not depend on the computer that makes it.
  capacities_.assign(2, simulation_.skips_bodies() ? std::size_t{1} << 43 : host_memory());
  for (const int gpu : gpus_) capacities_.push_back(driver_->info().gpus[gpu].memory);
}

std::size_t topology::pinnable() const {
  static const std::size_t resident = resident_limit();
  return (simulation_.skips_bodies() ? capacity(place_id::host()) : resident) / 2 / ranks_on_node_;
}

std::string topology::describe() const {
  if (!driver_) return why_no_gpu_.empty() ? "host" : concat("host (no GPU: ", why_no_gpu_, ')');
  std::string text = describe_devices();
  for (const fallback& each : usable_.fallbacks())
    text += concat("; ", each.what, ", since ", each.why);
  return text;
}

std::string topology::describe_devices() const {
  const bool is_simulated = driver_->info().simulated;
  std::string text = concat(is_simulated ? "sim: " : "cuda: ", gpus_.size(),
                            gpus_.size() == 1 ? " device" : " devices");
  const std::vector<gpu_info>& all = driver_->info().gpus;
  if (!is_simulated || gpus_ != first_ordinals(all.size())) {
    const char* separator = " on ";
    for (const int gpu : std::set(gpus_.begin(), gpus_.end())) {
      text += concat(std::exchange(separator, ", "), "GPU ", gpu);
      if (!is_simulated) text += concat(" (", all[gpu].name, ", ", size_text(all[gpu].memory), ')');
    }
  }
  const char* links = usable_.has_peers() || gpus_.size() == 1 ? "" : ", no peer links";
  if (!is_simulated) return text + links;
  return concat(text, " (simulated, ", size_text(all.front().memory), " each", links,
                clock_ ? ", virtual clock" : "",
                simulation_.skips_bodies() ? ", bodies skipped)" : ")");
}

place_id topology::device_on(int gpu) const {
  const auto found = std::ranges::find(gpus_, gpu);
  if (found == gpus_.end()) return place_id::host();
  return place_id::device(static_cast<int>(found - gpus_.begin()));
}

memory_kind topology::kind_of(place_id place) const {
  if (place.is_device()) return memory_kind::device;
  if (!driver_) return memory_kind::pageable;
  return place == place_id::managed() ? memory_kind::managed : memory_kind::pinned;
}

/// Pinned memory is as widely addressable as managed memory, and safe where that is not.
memory_kind topology::plain_kind_of(place_id place) const {
  if (place.is_device()) return memory_kind::device;
  return place == place_id::managed() && usable_.has_concurrent_managed() ? memory_kind::managed
                                                                          : memory_kind::pinned;
}

bool topology::can_address(place_id processor, place_id place) const {
  if (!processor.is_device()) return !place.is_device();
  if (!place.is_device() || processor == place) return true;
  const int a = location_of(processor);
  const int b = location_of(place);
  return a == b ? usable_.has_peers() : usable_.has_link(a, b);
}

memory_info topology::inspect(const std::byte* address, std::size_t bytes) const {
  memory_info found;
  if (!driver_) return found;
  driver_->check(driver_->inspect(address, bytes, &found), "tell what kind of memory it was given");
  const auto is_closed = [&](int gpu) { return !driver_->is_open_to(address, gpu); };
  return found.kind == memory_kind::pinned && std::ranges::any_of(gpus_, is_closed) ? memory_info{}
                                                                                    : found;
}

std::vector<int> topology::users_of(place_id place) const {
  std::vector<int> users;
  for (int ordinal = -1; ordinal < device_count(); ++ordinal) {
    const place_id user = place_id::device(ordinal);
    if (can_address(user, place)) users.push_back(pages_at(user));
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
  return 2 + driver_->info().gpus[location_of(from)].links[location_of(to)].rank;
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
      throw usage_error(concat(other.name(), " and ", next.name(),
                               " have no peer link, which a composite needs; a relative region, "
                               "such as piece, does not"));
    }
    members.push_back(next);
  }
  if (members.size() > 1 && !usable_.has_host_pages()) std::erase(members, place_id::host());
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
