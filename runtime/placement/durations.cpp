// First guesses, and how timings replace them.
#include "placement/durations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace placid::detail {

namespace {

/// Later types share the records of earlier ones.
constexpr std::size_t most_types = 4096;
/// A timing is suspect, and ignored, if the host's own work dominates it. After this many in a row
/// they count, since a body that synchronises gives no others.
constexpr int most_suspects = 8;
/// No kernel takes less, with its launch.
constexpr double least_device_seconds = 3e-6;
/// The times of shorter tasks are mostly latency, and say nothing of a device's speed.
constexpr double telling_seconds = 50e-6;

/// Until a task has been timed somewhere, the host is its last resort.
constexpr double unknown_on_host_seconds = 3600;

double guess_on_device(const task_type& type) {
  return 10e-6 + type.bytes / 400e9;
}

/// A GPU can be two thousand times as fast as a core, and one wrong try could then outlast a whole
/// program. So the host is assumed to be that slow, until each device has had so much of the work
/// that a try risks only a twentieth of its time.
double guess_on_host(const task_type& type, std::size_t devices) {
  if (type.span.count == 0) return unknown_on_host_seconds;
  const double computing = std::max(type.span.value - 10e-6 - type.bytes / 1e12, 0.0);
  const double worst = 2e-6 + type.bytes / 5e9 + 2000 * computing;
  return type.seconds_planned > 20 * worst * static_cast<double>(devices) ? 0 : worst;
}

/// Whether a mean is further from what was expected than noise would put it.
bool differs(const running_mean& mean, double expected) {
  return std::abs(mean.value - expected) >
         10e-6 + std::min(mean.value, expected) * (0.1 + 0.6 / mean.count);
}

}  // namespace

void running_mean::add(double sample) {
  count = std::min(count + 1, 32);
  value += (sample - value) / count;
}

durations::durations(const topology& machine)
    : places_(machine.place_count()),
      rates_{{{1 / 1e12}, {1 / 100e9}, {1 / 25e9}, {1 / 25e9}, {1 / 10e9}, {2 / 25e9}}},
      slowness_(machine.device_count()) {
  const auto kind_of = [&](place_id from, place_id to) {
    if (from.is_device() != to.is_device()) return host;
    if (!from.is_device()) return staged;
    if (!machine.linked(from, to)) return unlinked;
    const int rank = machine.link_rank(from, to);
    return rank <= 1 ? same_gpu : rank == 2 ? near_peer : far_peer;
  };
  for (std::size_t from = 0; from < places_; ++from) {
    for (std::size_t to = 0; to < places_; ++to)
      links_.push_back(kind_of(place_id::at_index(from), place_id::at_index(to)));
  }
}

task_type& durations::type_of(const task_forms* forms, const void* body, std::string_view name,
                              index_t work, std::size_t bytes) {
  if (body != nullptr && forms != nullptr && forms->stands_for != nullptr)
    forms = forms->stands_for(body);
  std::uint64_t key = scrambled(reinterpret_cast<std::uintptr_t>(forms)) +
                      std::bit_width(static_cast<std::uint64_t>(work));
  for (const char letter : name) {
    if (letter < '0' || letter > '9') key = scrambled(key) + static_cast<unsigned char>(letter);
  }
  if (last_.first != key || last_.second == nullptr) {
    const auto found = by_key_.find(key);
    if (found != by_key_.end()) {
      last_ = *found;
    } else if (types_.size() == most_types) {
      last_ = {key, &types_[(scrambled(key) >> 32U) % most_types]};
    } else {
      types_.push_back({kinds + types_.size(), static_cast<double>(work),
                        static_cast<double>(bytes), std::vector<task_type::at_place>(places_ - 1)});
      estimate(types_.back());
      last_ = *by_key_.emplace(key, &types_.back()).first;
    }
  }
  task_type& type = *last_.second;
  if (auto& at_host = type.at(place_id::host()); at_host.measured.count == 0)
    at_host.estimate = guess_on_host(type, slowness_.size());
  return type;
}

bool durations::is_guess(task_type& type, place_id processor) const {
  if (!processor.is_device() || type.at(processor).measured.count > 0) return false;
  return type.typical == 0 ||
         (type.typical >= telling_seconds && slowness_[processor.ordinal()] == 0);
}

/// Devices are taken to be alike unless they clearly differ, so that noise moves no data.
void durations::compare_devices(task_type& type) {
  const auto slowness = [&](std::size_t i) { return slowness_[i] > 0 ? slowness_[i] : 1; };
  std::vector<double> times;
  for (std::size_t i = 0; i < slowness_.size(); ++i) {
    const running_mean& mean = type.places[i + 1].measured;
    if (mean.count > 0) times.push_back(mean.value / slowness(i));
  }
  if (times.empty()) return;
  const auto middle = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, middle);
  type.typical = std::max(*middle, least_device_seconds);
  if (times.size() < 2 || type.typical < telling_seconds) return;
  for (std::size_t i = 0; i < slowness_.size(); ++i) {
    const running_mean& mean = type.places[i + 1].measured;
    if (mean.count == 0) continue;
    slowness_[i] = differs(mean, type.typical * slowness(i))
                       ? std::clamp(mean.value / type.typical, 1.0 / 16, 16.0)
                       : slowness(i);
  }
}

void durations::estimate(task_type& type) {
  const double usual = type.typical > 0 ? type.typical : guess_on_device(type);
  for (std::size_t i = 0; i < slowness_.size(); ++i) {
    auto& [measured, estimate, suspects, being_timed] = type.places[i + 1];
    estimate = usual * (slowness_[i] > 0 && usual >= telling_seconds ? slowness_[i] : 1);
    if (measured.count > 0 && differs(measured, estimate))
      estimate = std::max(measured.value, least_device_seconds);
  }
}

void durations::learn_link(const timing& done) {
  if (done.is_suspect) return;
  rates_[done.tag].add(done.seconds / static_cast<double>(done.work));
  rates_[unlinked].value = 2 * rates_[host].value;
}

void durations::learn(const std::vector<timing>& timings) {
  std::vector<task_type*> changed;
  for (const timing& done : timings) {
    if (done.tag < kinds) {
      learn_link(done);
      continue;
    }
    task_type& type = types_[done.tag - kinds];
    task_type::at_place& there = type.at(done.place);
    there.suspects = done.is_suspect ? there.suspects + 1 : 0;
    if (done.is_suspect && there.suspects <= most_suspects) continue;
    const double scale = type.work / static_cast<double>(done.work);
    there.measured.add(done.seconds * scale);
    if (done.place.is_device()) {
      type.span.add(done.span * scale);
    } else {
      there.estimate = there.measured.value;
    }
    if (std::ranges::find(changed, &type) == changed.end()) changed.push_back(&type);
  }
  const std::vector<double> before = slowness_;
  for (task_type* each : changed) compare_devices(*each);
  for (task_type* each : changed) estimate(*each);
  if (slowness_ == before) return;
  for (task_type& each : types_) estimate(each);
}

}  // namespace placid::detail
