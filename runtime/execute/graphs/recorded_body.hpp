// The body of a recorded task, which every replay starts from.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "execute/bodies/body_holder.hpp"
#include "execute/graphs/body_capture.hpp"

namespace placid::detail {

/// A loop is replayed with a copy of its body. A task's body may not be copyable, so it is replayed
/// with a copy of a stand-in that points here. Any thread may call.
class recorded_body {
public:
  struct stand_in {
    std::shared_ptr<recorded_body> recorded;
    std::optional<loop_part> part{};
  };

  /// Moves the call's body in, or copies that of a loop which is being replayed.
  explicit recorded_body(const call_view& call);

  /// Gives a call the forms and the body that its next replay copies from.
  static void lend_to(call_view& call, const stand_in& own);

private:
  struct stand_in_forms;

  /// What one part enqueued, for these views.
  struct kept_capture {
    place_id device;
    region range;
    std::vector<std::byte> views;
    captured_work work;
  };

  /// Calls use(body). One that could change itself is copied, unless it runs only once.
  template <class Use>
  void with_body(const std::optional<loop_part>& part, Use use);
  void add_capture_to_spec(const stand_in& self, std::span<const std::byte> views);

  const task_forms& forms_;
  body_holder body_;

  spin_mutex capturing_;
  std::vector<kept_capture> captures_;
  std::size_t reuses_ = 0;
  std::size_t recaptures_ = 0;
  /// Set when the body's captures cannot be reused, so that each replay calls the body instead.
  std::atomic<bool> is_direct_{false};
};

}  // namespace placid::detail
