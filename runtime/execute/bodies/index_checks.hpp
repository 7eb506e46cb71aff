// Gives a task's views their records, and turns a stray index into the task's failure.
#pragma once

#include <cstddef>
#include <placid/detail/index_check.hpp>
#include <stdexcept>
#include <vector>

#include "base/label.hpp"
#include "execute/bodies/race_watch.hpp"
#include "execute/streams/status_words.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

/// Thrown to leave a host body at a bad index. The view's record keeps the details, so the task
/// fails even if the body catches this.
struct stray_index : std::out_of_range {
  using std::out_of_range::out_of_range;
};

index_record record_for(const region& cells, int rank);
/// Limits the record to `piece` and the faces of its halo.
void leave_out_corners(index_record& record, const region& piece);
/// Gives a record to the packed view that ends at `view_end`.
void attach_record(std::byte* view_end, const void* record, checker used_by);

/// For one operation at a time. A loop on a GPU has its records in status words there. The host
/// runs all other checked bodies, and they use the records here.
class index_checks {
public:
  /// Starts a new operation. Like add(), it is called under the engine's lock.
  void begin(bool on_device) {
    views_.clear();
    watch_.reset();
    watched_.clear();
    on_device_ = on_device;
  }
  [[nodiscard]] bool is_on_device() const { return on_device_; }

  /// For the packed view that ends at `view_end`.
  void add(std::byte* view_end, const index_record& record, const label& array,
           const row_set& listed) {
    views_.push_back({record, view_end, array, listed ? listed.offsets() : nullptr});
  }
  /// Makes the operation one of those that `watch` runs.
  void join(std::shared_ptr<race_watch> watch) {
    watch_ = std::move(watch);
    part_ = watch_->add_part();
  }
  /// Returns the number for the view's record.
  int add_watched(const watched_view& added) {
    watched_.push_back(added);
    return static_cast<int>(watched_.size());
  }
  [[nodiscard]] bool is_watched() const { return watch_ != nullptr; }
  /// As race_watch::run.
  void run_watched(const operation& op, const std::function<void()>& body) const {
    watch_->run(part_, op, watched_, body);
  }

  /// For a copy of the operation, whose payload is elsewhere.
  void move_payload(const std::byte* from, std::byte* to) {
    for (checked_view& each : views_) each.end = to + (each.end - from);
  }
  /// After the last add(), and before each run.
  void attach_on_host();

  /// Enqueues copying the records to the device, and returns the first one's status word. Throws
  /// out_of_memory or device_error, as fetch() does.
  status_word* attach_on_device(status_words& words, stream_handle order);
  void fetch(status_words& words, stream_handle order);
  /// Reads the records back and frees their words, once the stream has finished fetch().
  void give_back(status_words& words);

  /// Throws std::out_of_range, naming the array and the index, if one has strayed.
  void verify() const;

private:
  struct checked_view {
    index_record record;
    std::byte* end;
    label array;
    std::shared_ptr<const std::vector<index_t>> listed;  // the record's list, at the host
    status_word* word = nullptr;
  };

  std::vector<checked_view> views_;
  bool on_device_ = false;
  std::shared_ptr<race_watch> watch_;
  std::size_t part_ = 0;
  std::vector<watched_view> watched_;
};

}  // namespace placid::detail
