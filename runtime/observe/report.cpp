// Lays the summary out. Names come last in their lines, since their widths are not known.
#include "observe/report.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "observe/users_text.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

namespace {

std::string time_text(double seconds) {
  const auto [amount, unit] = seconds >= 1      ? std::pair(seconds, " s")
                              : seconds >= 1e-3 ? std::pair(seconds * 1e3, " ms")
                                                : std::pair(seconds * 1e6, " us");
  return concat(std::fixed,
                std::setprecision(amount < 10    ? 2
                                  : amount < 100 ? 1
                                                 : 0),
                amount, unit);
}

template <class Number>
std::string percent(Number part, Number whole) {
  return concat(
      whole > 0 ? std::lround(100.0 * static_cast<double>(part) / static_cast<double>(whole)) : 0,
      '%');
}

template <class... Cells>
std::string report_row(const std::string& name, const Cells&... cells) {
  return concat(concat(std::setw(11), cells)..., "  ", one_line(name), '\n');
}

/// Shows the first `most` entries, each as row_of(entry), and says how many more there are.
template <class Entry, class Row = std::identity>
std::string report_table(const std::string& heading, const std::vector<Entry>& entries,
                         std::size_t most, Row row_of = {}) {
  if (entries.empty()) return "";
  std::string text = '\n' + heading;
  for (std::size_t i = 0; i < std::min(entries.size(), most); ++i) text += row_of(entries[i]);
  return entries.size() <= most ? text : concat(text, "  and ", entries.size() - most, " more\n");
}

std::string place_name(std::span<const place_counters> places, std::size_t index) {
  const data_place& extension = places[index].extension;
  return extension.is_extension() ? extension.to_string() : place_id::at_index(index).name();
}

std::string tasks_table(const run_profile& run) {
  const auto row = [](const run_profile::task_time& each) {
    return report_row(each.name, (each.replayed > 0 ? "~" : "") + time_text(each.seconds),
                      each.runs, time_text(each.seconds / static_cast<double>(each.runs)),
                      percent(each.replayed, each.runs));
  };
  return report_table(report_row("task", "time", "runs", "each", "replayed"), run.tasks, 8, row);
}

std::string places_table(const run_profile& run, std::span<const place_counters> places) {
  std::vector<std::string> rows;
  for (std::size_t index = 0; index < places.size(); ++index) {
    const place_counters& each = places[index];
    const bool runs_tasks = index > 0 && index <= run.busy_seconds.size();
    // The account of the host's pageable memory has the host's own figures.
    if (!runs_tasks && (each.peak == 0 || (index > 0 && !each.extension.is_extension()))) continue;
    rows.push_back(report_row(place_name(places, index),
                              runs_tasks ? percent(run.busy_seconds[index - 1], run.seconds) : "",
                              size_text(each.peak), each.evictions));
  }
  return report_table(report_row("place", "busy", "peak", "evictions"), rows, 10);
}

std::string links_table(std::span<const place_counters> places) {
  std::vector<std::pair<std::size_t, std::string>> links;
  for (std::size_t to = 0; to < places.size(); ++to) {
    for (std::size_t from = 0; from < places[to].received.size(); ++from) {
      if (const std::size_t bytes = places[to].received[from]; bytes > 0)
        links.emplace_back(bytes, place_name(places, from) + " -> " + place_name(places, to));
    }
  }
  std::ranges::sort(links, [](const auto& a, const auto& b) {
    return std::tie(b.first, a.second) < std::tie(a.first, b.second);
  });
  return report_table(report_row("link", "copied"), links, 4, [](const auto& each) {
    return report_row(each.second, size_text(each.first));
  });
}

std::string arrays_table(const run_profile& run) {
  return report_table(report_row("array", "copied", "copies"), run.arrays, 4, [](const auto& each) {
    return report_row(each.name, size_text(each.bytes), each.copies);
  });
}

std::string chains_table(const run_profile& run) {
  return report_table(report_row("ended by", "chains", "loops", "tiles"), run.chains, 4,
                      [](const run_profile::chain_count& each) {
                        return report_row(each.ended_by, each.chains, each.loops, each.tiles);
                      });
}

std::string path_table(const run_profile& run) {
  const std::string heading = concat("Critical path: ", time_text(run.critical_seconds), ", ",
                                     percent(run.critical_seconds, run.seconds), " of the run\n");
  return report_table(heading, run.critical_path, 4, [&](const run_profile::path_share& each) {
    return report_row(each.name, time_text(each.seconds),
                      percent(each.seconds, run.critical_seconds));
  });
}

}  // namespace

std::string write_report(const run_profile& run, const task_counters& tasks,
                         std::span<const place_counters> places) {
  std::string text =
      concat("Placid: ", tasks.all, tasks.all == 1 ? " task in " : " tasks in ",
             time_text(run.seconds), ", ", percent(tasks.replayed, tasks.all), " replayed\n",
             tasks_table(run), places_table(run, places), links_table(places), arrays_table(run),
             chains_table(run), path_table(run), run.warnings.empty() ? "" : "\n");
  for (const std::string& each : run.warnings) text += concat("Warning: ", one_line(each), ".\n");
  return text;
}

}  // namespace placid::detail
