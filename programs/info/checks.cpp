// Lists the checks of a machine. One that fails runs again under each setting that might help.
#include "checks.hpp"

#include <list>

#include "base/text.hpp"
#include "known_answers.hpp"
#include "places/topology.hpp"
#include "settings_advice.hpp"

namespace info {

namespace {

using namespace placid;
using detail::concat;
using detail::place_id;
using detail::topology;
using enum check_result::outcome;

struct check {
  std::string name;
  std::function<void(runtime&, const machine&)> body;
  /// The one link that it uses, if that joins two GPUs.
  std::optional<gpu_pair> link{};
};

check_result run_on(watchdog& timer, const check& each, const machine& where, bool replays = true) {
  return run_check(timer, each.name, [&] {
    runtime rt(where, {.automatic_replay = replays,
                       .on_unreported = [](const error& /*follows_the_first*/) {}});
    each.body(rt, where);
    rt.wait();
  });
}

struct remedy {
  advised_settings settings;
  std::string why_skipped;  // empty if the check passes under them
};

/// Returns the settings that avoid earlier failures, with the cheapest change that avoids this one
/// too.
std::optional<remedy> find_remedy(watchdog& timer, const check& failing,
                                  const advised_settings& so_far) {
  std::vector<advised_settings> remedies{so_far};
  if (const auto link = failing.link)
    remedies.push_back(so_far.with(concat("unlinked=", link->first, '-', link->second)));
  for (const char* option : {"peers=none", "host_pages=off", "driver=12.0"})
    remedies.push_back(so_far.with(option));
  remedies.push_back(so_far.without_replay());
  for (const advised_settings& each : remedies) {
    const check_result again = run_on(timer, failing, each.machine(), each.replays());
    if (again.found != failed) return remedy{each, again.why};
  }
  return std::nullopt;
}

/// Devices that all have links to each other: the most that are found by starting from each in
/// turn.
exec_place_grid linked_devices(const topology& places) {
  std::vector<exec_place> most{exec_place::host()};
  for (int first = 0; first < places.device_count(); ++first) {
    std::vector<exec_place> linked;
    for (int next = first; next < places.device_count(); ++next) {
      const auto reaches = [&](const exec_place& other) {
        return places.linked(place_id::device(next), places.resolve(other.affine_data_place()));
      };
      if (std::ranges::all_of(linked, reaches)) linked.push_back(exec_place::device(next));
    }
    if (linked.size() > most.size()) most = linked;
  }
  return exec_place_grid(most);
}

void add_link_checks(const topology& places, std::size_t page, std::vector<check>& all) {
  const auto add = [&](int from, int to, bool is_pageable) -> check& {
    const auto name = [&](int ordinal) {
      return ordinal < 0 && is_pageable ? "pageable host" : place_id::device(ordinal).name();
    };
    return all.emplace_back(
        check{concat(name(from), " -> ", name(to)), [=](runtime& rt, const machine& /*where*/) {
                check_link(rt, data_place::device(from), data_place::device(to), is_pageable, page);
              }});
  };
  for (int device = 0; device < places.device_count(); ++device) {
    for (const bool is_pageable : {false, true}) {
      add(-1, device, is_pageable);
      add(device, -1, is_pageable);
    }
  }
  for (int from = 0; from < places.device_count(); ++from) {
    for (int to = 0; to < places.device_count(); ++to) {
      if (from == to) continue;
      const gpu_pair gpus = std::minmax(places.gpus()[from], places.gpus()[to]);
      check& added = add(from, to, false);
      if (gpus.first != gpus.second) added.link = gpus;
    }
  }
}

void add_loop_checks(std::size_t page, std::vector<check>& all) {
  all.push_back({"halos", [](runtime& rt, const machine& /*where*/) { check_halos(rt); }});
  all.push_back({"a composite", [=](runtime& rt, const machine& where) {
                   check_composite(rt, linked_devices(topology::tried(where)), page);
                 }});
  all.push_back(
      {"a reduction", [](runtime& rt, const machine& /*where*/) { check_reduction(rt); }});
  all.push_back(
      {"eviction", [=](runtime& rt, const machine& /*where*/) { check_eviction(rt, page); }});
  all.push_back(
      {"a replayed graph", [](runtime& rt, const machine& /*where*/) { check_replay(rt); }});
}

}  // namespace

check_result run_check(watchdog& timer, const std::string& name,
                       const std::function<void()>& body) try {
  timer.begin(name);
  body();
  return {name};
} catch (const not_applicable& reason) {
  return {name, skipped, reason.what()};
} catch (const std::exception& problem) {
  return {name, failed, problem.what()};
}

std::vector<check_result> check_machine(watchdog& timer, const machine& wanted,
                                        std::string_view text) {
  const topology places = topology::tried(wanted);
  if (places.simulation().skips_bodies())
    throw usage_error("a machine that skips bodies has no answers to check");
  detail::driver* const gpu = places.gpu_driver();
  std::list<detail::retained_context> kept;  // or each check would open the GPUs anew
  for (const int each : places.gpus()) kept.emplace_back(*gpu, each);

  std::vector<check_result> results;
  advised_settings advice(text, wanted);
  if (!places.why_no_gpu().empty())
    return {{"finding a GPU", failed, places.why_no_gpu(), "PLACID_MACHINE=host"}};
  for (const detail::fallback& each : places.usable().fallbacks()) {
    if (each.setting.empty()) continue;
    advice = advice.with(each.setting);
    results.push_back({"starting", failed, concat(each.what, ", since ", each.why), advice.text()});
  }
  const std::size_t page = gpu != nullptr ? gpu->info().page_bytes : 0;
  std::vector<check> all;
  add_link_checks(places, page, all);
  if (gpu == nullptr || gpu->info().simulated || loops_run_on_gpus()) {
    add_loop_checks(page, all);
  } else {
    results.push_back({"loops", skipped, "placid-info was built without nvcc"});
  }
  for (const check& each : all) {
    check_result& result = results.emplace_back(run_on(timer, each, wanted));
    if (result.found != failed || gpu == nullptr) continue;
    if (const std::optional<remedy> found = find_remedy(timer, each, advice)) {
      advice = found->settings;
      result.avoided_by = advice.text();
      result.then_skipped = found->why_skipped;
    }
  }
  return results;
}

}  // namespace info
