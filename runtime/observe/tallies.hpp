// Sums of retired events, in bounded memory: the figures of run_profile.
#pragma once

#include <array>
#include <map>
#include <placid/observation.hpp>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "observe/busy_time.hpp"
#include "observe/event.hpp"

namespace placid::detail {

/// How often the same cells must move for a write() or a wait() before the report says so.
inline constexpr std::size_t least_avoidable = 16;

/// Words the warning about such transfers. `reason` is transfer_reason::kept or ::wait.
std::string avoidable_traffic(const std::string& array, transfer_reason reason,
                              const std::string& moved);

class tallies {
public:
  explicit tallies(int devices) : busy_(devices + 1) {}

  /// Gives the event its longest path.
  void add(event& done);
  /// What one run of such an event has taken outside graphs, or 0 if that is not known.
  [[nodiscard]] double usual_time(const event& like) const;
  run_profile profile();

private:
  struct name_tally {
    std::string name;
    bool is_copy = false;
    std::string writes{};  // of an unnamed task
    bool writes_others = false;
    std::size_t runs = 0;
    std::size_t replayed = 0;
    nanoseconds time = 0;
    nanoseconds measured = 0;           // of those not replayed
    std::array<std::size_t, 5> bars{};  // by replay_bar

    [[nodiscard]] std::string shown() const;
  };

  struct flow {
    std::size_t copies = 0;
    std::size_t bytes = 0;
    std::size_t most_repeats = 0;  // of the same cells
  };

  struct array_tally {
    flow all;
    flow staged;
    flow reloaded;
    flow kept;       // by write()
    flow waited;     // for wait()
    flow returning;  // to a place that changed the cells before
    std::set<std::string> returned_to;
  };

  std::uint32_t number_of(const event& done);
  void add_traffic(const transfer_details& copy, std::size_t times);
  void extend_path(event& done, std::uint32_t name);
  void warn_of_traffic(std::vector<std::string>& warnings) const;
  void warn_of_replay(std::vector<std::string>& warnings) const;

  std::vector<name_tally> names_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::map<std::string, array_tally> arrays_;
  std::vector<busy_time> busy_;
  std::optional<std::pair<nanoseconds, nanoseconds>> extent_;
  event_path critical_;
};

}  // namespace placid::detail
