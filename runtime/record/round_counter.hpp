// Counts a loop's rounds and tests its flag, on a device.
#pragma once

#include <memory>
#include <optional>
#include <placid/recording.hpp>

#include "engine/session.hpp"

namespace placid::detail {

/// Its calls do not count among the user's tasks.
class round_counter {
public:
  /// Without a flag, the loop has exactly `most` rounds.
  round_counter(engine& core, place_id device, const std::optional<loop_flag>& flag, index_t most);

  /// Submits the task that ends a round.
  void submit_test(const submit_context& context) const { submit_task(context, 1); }
  /// Submits the one that decides whether there is a first round.
  void submit_start(const submit_context& context) const { submit_task(context, 0); }

  /// Where the device has the last decision. The engine's lock is held.
  [[nodiscard]] const std::uint64_t* goes_on() const;
  /// It waits.
  [[nodiscard]] round_count read() const;

private:
  void submit_task(const submit_context& context, std::uint64_t ended) const;
  void submit_own(const call_view& call, const submit_context& context) const;

  engine* core_;
  place_id device_;
  std::shared_ptr<array_handle> count_;
  loop_flag flag_;
  std::uint64_t most_;
};

}  // namespace placid::detail
