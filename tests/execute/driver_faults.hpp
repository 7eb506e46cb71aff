// Runs a program again and again, with one call of the simulated driver failing each time.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "places/topology.hpp"
#include "support/machines.hpp"

namespace placid::testing {

/// All that the simulated driver offers to an injector.
inline constexpr auto fallible_driver_calls = std::to_array<std::string_view>({
    // clang-format off
    "add_loop", "add_node", "allocate", "allow_shared_memory", "begin_capture", "copy",
    "copy_and_wait", "copy_rows", "copy_strided", "create_event", "create_graph", "create_green",
    "create_green_stream", "create_pages", "create_stream", "create_timer", "elapsed", "fill",
    "free_memory", "grant", "inspect", "instantiate", "launch", "launch_graph", "look_up",
    "look_up_stream", "map", "prefetch", "query", "record", "reserve", "retain_context",
    "split_multiprocessors", "synchronize", "update_node", "wait",
    // clang-format on
});

/// In the order of fallible_driver_calls.
using driver_call_counts = std::array<int, fallible_driver_calls.size()>;

struct driver_fault {
  std::string_view call{};  // or none
  int number = 0;
  detail::result code = detail::result::unknown;
};

/// A machine's simulated driver, made anew, in which one call fails. At its end no rule may have
/// been broken, and at most `most_left` objects may be left.
class failing_driver : detail::immovable {
public:
  failing_driver(const machine& simulated, const driver_fault& fault, std::size_t most_left = 0)
      : devices_(simulated), most_left_(most_left) {
    get().inject([this, fault, seen = 0](std::string_view call) mutable {
      EXPECT_EQ(std::ranges::count(fallible_driver_calls, call), 1) << call << " is not listed";
      if (call != fault.call || seen++ != fault.number) return detail::result::success;
      has_failed_ = true;
      return fault.code;
    });
  }
  ~failing_driver() {
    get().inject({});
    EXPECT_THAT(get().violations(), ::testing::IsEmpty());
    EXPECT_LE(get().live_objects(), most_left_);
  }

  [[nodiscard]] detail::simulated_driver& get() const {
    return static_cast<detail::simulated_driver&>(*devices_.gpu_driver());
  }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] driver_call_counts counts() const {
    driver_call_counts found{};
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = static_cast<int>(get().calls_to(fallible_driver_calls[i]));
    return found;
  }

private:
  detail::topology devices_;
  std::size_t most_left_;
  std::atomic<bool> has_failed_ = false;
};

/// Calls run(fault) for each counted call, or for `most` of each kind, spread evenly from the
/// first. The codes take turns. `run` returns whether the call was reached, which timing may
/// decide. Returns the kinds that were.
inline std::set<std::string_view> fail_counted_calls(
    const driver_call_counts& counts, int most,
    const std::function<bool(const driver_fault&)>& run) {
  using enum detail::result;
  constexpr std::array codes{unknown, out_of_memory, illegal_address};
  std::set<std::string_view> failed;
  for (std::size_t kind = 0; kind < counts.size(); ++kind) {
    const int uses = std::min(counts[kind], most);
    for (int use = 0; use < uses; ++use) {
      const driver_fault fault{fallible_driver_calls[kind], use * counts[kind] / uses,
                               codes[use % codes.size()]};
      SCOPED_TRACE(::testing::Message() << fault.call << " number " << fault.number << " gives "
                                        << detail::name_of(fault.code));
      if (run(fault)) failed.insert(fault.call);
    }
  }
  return failed;
}

}  // namespace placid::testing
