// The saves of one runtime that may still be under way, and the limits on them.
#pragma once

#include <atomic>
#include <deque>
#include <filesystem>
#include <memory>

#include "engine/engine.hpp"
#include "hdf5/disk_thread.hpp"

namespace placid::detail {

/// Only the first rank keeps these, since only its tasks end a save.
struct started_save {
  std::filesystem::path target;
  logical_token token;  // which its last task writes
  /// That task's number, once it has done its work.
  std::shared_ptr<const std::atomic<serial_number>> last_task;
};

class save_queue {
public:
  explicit save_queue(engine& core) : core_(core) {}
  /// The runtime's own, which is made on first use.
  static std::shared_ptr<save_queue> of(engine& core);

  void wait_for_saves_to(const std::filesystem::path& target);
  /// Waits for the oldest save if there are too many.
  void make_room_for_save();
  void add(started_save save) { saves_.push_back(std::move(save)); }
  /// Throws the failure of a save that has been seen to end, unless a call has already. It may be
  /// asked about just one file.
  void report_failure(const std::filesystem::path* target = nullptr);

  /// Waits until enough earlier windows have been written for this one to take its memory. The
  /// result keeps its buffer, and is to last until the write has ended.
  [[nodiscard]] std::shared_ptr<void> admit_window(std::shared_ptr<array_handle> buffer,
                                                   std::size_t bytes);

  /// A caller holds it while it uses the methods above.
  std::mutex in_use;
  disk_thread disk;

private:
  struct held_window {
    std::weak_ptr<array_handle> buffer;
    std::size_t bytes;
  };

  template <class Predicate>
  void wait_for_saves(Predicate is_due);

  [[nodiscard]] std::shared_ptr<array_handle> oldest_buffer();

  engine& core_;
  std::mutex freeing_;              // held while a buffer is freed, so an expired one has no memory
  std::deque<started_save> saves_;  // oldest first, as are the windows
  std::deque<started_save> ended_;
  std::deque<held_window> windows_;
  std::size_t window_bytes_ = 0;
};

}  // namespace placid::detail
