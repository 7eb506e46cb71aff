// The summary that PLACID_REPORT prints.
#pragma once

#include <placid/statistics.hpp>
#include <span>
#include <string>

namespace placid::detail {

/// It fits one screen: each list shows its largest entries, and how many more there are.
std::string write_report(const run_profile& run, const task_counters& tasks,
                         std::span<const place_counters> places);

}  // namespace placid::detail
