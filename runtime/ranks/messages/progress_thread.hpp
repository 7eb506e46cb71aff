// The thread that makes all of a communicator's MPI calls, so that no worker blocks in one.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/real_time.hpp"
#include "driver/scopes.hpp"
#include "places/topology.hpp"
#include "ranks/messages/protocol.hpp"

namespace placid::detail::across {

class progress_thread : immovable {
public:
  /// If it is `direct`, payloads may be on the GPU of the machine's first device.
  progress_thread(own_communicator over, call_hash_log& calls, const topology& machine,
                  bool direct);
  ~progress_thread() { close(false); }

  /// Has the thread call `step`. Any thread may call.
  void post(std::function<void(protocol&)> step);
  /// Throws usage_error once the ranks are known to differ, or one has given up.
  void throw_if_broken();
  [[nodiscard]] bool is_broken() const { return is_broken_; }
  [[nodiscard]] bool was_break_thrown() const { return was_break_thrown_; }
  /// Collective. Frees the communicator, after which nothing may be posted. Returns whether any
  /// rank passed true.
  bool close(bool own);

private:
  void run();
  bool take_steps();
  void rest(clock::duration quiet);

  /// MPI looks at device addresses in the context of the thread that calls it.
  driver* const gpu_driver_;
  const int gpu_;
  std::optional<protocol> protocol_;

  std::mutex lock_;
  std::condition_variable posted_;
  std::vector<std::function<void(protocol&)>> steps_;
  bool is_closing_ = false;

  remote_error broken_;
  std::atomic<bool> is_broken_{false};
  std::atomic<bool> was_break_thrown_{false};
  std::thread thread_;
};

}  // namespace placid::detail::across
