// Lays the summary out. Names come last in their lines, since their widths are not known.
#include "observe/report.hpp"

#include <algorithm>
#include <cmath>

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

std::string report_table(const std::string& heading, const std::vector<std::string>& rows,
                         std::size_t most) {
  if (rows.empty()) return "";
  std::string text = '\n' + heading;
  for (std::size_t i = 0; i < std::min(rows.size(), most); ++i) text += rows[i];
  return rows.size() <= most ? text : concat(text, "  and ", rows.size() - most, " more\n");
}

std::string place_name(std::span<const place_counters> places, std::size_t index) {
  const data_place& extension = places[index].extension;
  return extension.is_extension() ? extension.to_string() : place_id::at_index(index).name();
}

std::string tasks_table(const run_profile& run) {
  std::vector<std::string> rows;
  rows.reserve(run.tasks.size());
  for (const run_profile::task_time& each : run.tasks) {
    rows.push_back(report_row(each.name, (each.replayed > 0 ? "~" : "") + time_text(each.seconds),
                              each.runs, time_text(each.seconds / static_cast<double>(each.runs)),
                              percent(each.replayed, each.runs)));
  }
  return report_table(report_row("task", "time", "runs", "each", "replayed"), rows, 8);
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
  std::vector<std::string> rows;
  rows.reserve(links.size());
  for (const auto& [bytes, name] : links) rows.push_back(report_row(name, size_text(bytes)));
  return report_table(report_row("link", "copied"), rows, 4);
}

std::string arrays_table(const run_profile& run) {
  std::vector<std::string> rows;
  rows.reserve(run.arrays.size());
  for (const run_profile::array_traffic& each : run.arrays)
    rows.push_back(report_row(each.name, size_text(each.bytes), each.copies));
  return report_table(report_row("array", "copied", "copies"), rows, 4);
}

std::string path_table(const run_profile& run) {
  std::vector<std::string> rows;
  rows.reserve(run.critical_path.size());
  for (const run_profile::path_share& each : run.critical_path)
    rows.push_back(report_row(each.name, time_text(each.seconds),
                              percent(each.seconds, run.critical_seconds)));
  return report_table(concat("Critical path: ", time_text(run.critical_seconds), ", ",
                             percent(run.critical_seconds, run.seconds), " of the run\n"),
                      rows, 4);
}

}  // namespace

std::string write_report(const run_profile& run, const task_counters& tasks,
                         std::span<const place_counters> places) {
  std::string text =
      concat("Placid: ", tasks.all, tasks.all == 1 ? " task in " : " tasks in ",
             time_text(run.seconds), ", ", percent(tasks.replayed, tasks.all), " replayed\n",
             tasks_table(run), places_table(run, places), links_table(places), arrays_table(run),
             path_table(run), run.warnings.empty() ? "" : "\n");
  for (const std::string& each : run.warnings) text += concat("Warning: ", one_line(each), ".\n");
  return text;
}

}  // namespace placid::detail
