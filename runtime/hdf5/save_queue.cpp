// A caller that is too far ahead of the disk waits here, and hears here of a save that has failed.
#include "hdf5/save_queue.hpp"

#include "caller/waits.hpp"
#include "hdf5/file_tasks.hpp"

namespace placid::detail {

std::shared_ptr<save_queue> save_queue::of(engine& core) {
  const session locked(core, session::within_step);
  locked.require_open();
  if (!locked->saves) locked->saves = std::make_shared<save_queue>(core);
  return std::static_pointer_cast<save_queue>(locked->saves);
}

template <class Predicate>
void save_queue::wait_for_saves(Predicate is_due) {
  for (auto each = saves_.begin(); each != saves_.end();) {
    if (!is_due(*each)) {
      ++each;
      continue;
    }
    wait_for_users(core_, each->token.read(), true);
    ended_.push_back(std::move(*each));
    each = saves_.erase(each);
  }
  core_.failures().throw_if_faulted();
}

void save_queue::wait_for_saves_to(const std::filesystem::path& target) {
  wait_for_saves([&](const started_save& each) { return each.target == target; });
}

void save_queue::make_room_for_save() {
  constexpr std::size_t most_saves = 16;
  wait_for_saves([&](const started_save& each) {
    return *each.last_task != 0 || saves_.size() >= most_saves;
  });
}

void save_queue::report_failure(const std::filesystem::path* target) {
  for (auto each = ended_.begin(); each != ended_.end();) {
    if (target != nullptr && each->target != *target) {
      ++each;
      continue;
    }
    const serial_number last_task = *each->last_task;
    each = ended_.erase(each);
    core_.failures().report(last_task);
  }
}

std::shared_ptr<array_handle> save_queue::oldest_buffer() {
  const std::scoped_lock held(freeing_);
  return windows_.front().buffer.lock();
}

/// Its wait is not interrupted, since the other ranks would go on.
std::shared_ptr<void> save_queue::admit_window(std::shared_ptr<array_handle> buffer,
                                               std::size_t bytes) {
  const std::size_t room = room_for_windows(core_);
  while (!windows_.empty()) {
    if (const std::shared_ptr<array_handle> oldest = oldest_buffer()) {
      if (window_bytes_ + bytes <= room) break;
      wait_for_users(core_, {oldest, access_mode::read}, false);
    }
    window_bytes_ -= windows_.front().bytes;
    windows_.pop_front();
  }
  windows_.push_back({buffer, bytes});
  window_bytes_ += bytes;
  return {nullptr, [this, buffer = std::move(buffer)](void* /*none*/) mutable {
            const std::scoped_lock held(freeing_);
            buffer.reset();
          }};
}

}  // namespace placid::detail
