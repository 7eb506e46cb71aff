// Asks a runtime what ran where, what moved, and why.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/places.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace placid {

namespace detail {
struct section;
}

/// A variable that is set takes the place of its member.
struct observation {
  /// PLACID_TRACE: a file for the timeline, in the Chrome trace format.
  std::string trace{};
  /// PLACID_GRAPH: a file for the task graph, for Graphviz.
  std::string graph{};
  /// PLACID_GRAPH_DEPTH: how many levels of sections the graph opens.
  int graph_depth = 0;
  /// PLACID_REPORT: prints statistics::report() to stderr when the runtime ends.
  bool report = false;
  /// Keeps the figures of that report, for statistics::profile(), and prints nothing.
  bool profile = false;
  /// PLACID_CHECK: checks indices and poisons undefined cells on any machine, as a simulated one
  /// does by itself. Optimised loops on a GPU also need the macro of that name.
  bool check = false;
};

/// Names what this thread submits until the end of its scope. The task graph shows that as one
/// node.
class task_section {
public:
  explicit task_section(std::string_view name);
  task_section(const task_section&) = delete;
  task_section& operator=(const task_section&) = delete;
  ~task_section();

private:
  std::shared_ptr<const detail::section> outer_;
};

/// What has finished so far. Each list begins with its largest entry.
struct run_profile {
  /// The tasks of one name, or the unnamed ones of one body. Each part of a loop is a run.
  struct task_time {
    std::string name;
    std::size_t runs = 0;
    /// Runs inside a graph, whose time is only an estimated share of the graph's.
    std::size_t replayed = 0;
    double seconds = 0;
  };

  /// As statistics::bytes_copied.
  struct array_traffic {
    std::string name;
    std::size_t copies = 0;
    std::size_t bytes = 0;
  };

  struct path_share {
    std::string name;
    double seconds = 0;
  };

  /// The chains of tiled loops that ended for one reason. They count once they have been submitted.
  struct chain_count {
    std::string ended_by;
    std::size_t chains = 0;
    std::size_t loops = 0;
    std::size_t tiles = 0;
  };

  /// From the start of the first task or copy to the end of the last.
  double seconds = 0;
  std::vector<task_time> tasks;
  std::vector<array_traffic> arrays;
  /// How long the host, and then each device, had at least one task running.
  std::vector<double> busy_seconds;
  /// The longest chain of dependent tasks and copies, and the names that make up most of it.
  double critical_seconds = 0;
  std::vector<path_share> critical_path;
  std::vector<std::string> warnings;
  std::vector<chain_count> chains;

  /// From 0 to 1. Throws usage_error for a place that the machine lacks.
  [[nodiscard]] double busy_share(const exec_place& place) const;
};

}  // namespace placid
