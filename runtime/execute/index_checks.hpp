// Gives a task's views their records, and turns a stray index into the task's failure.
#pragma once

#include <cstddef>
#include <optional>
#include <placid/detail/index_check.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "execute/status_words.hpp"
#include "geometry/region.hpp"

namespace placid::detail {

/// It leaves a body on the host. The record tells the rest, even if the body catches it.
struct stray_index : std::out_of_range {
  using std::out_of_range::out_of_range;
};

/// For one operation. A loop on a device has its records in status words there. The host runs all
/// other checked bodies, and they use the records here.
class index_checks {
public:
  explicit index_checks(bool on_device) : on_device_(on_device) {}

  [[nodiscard]] bool is_on_device() const { return on_device_; }

  /// For the packed view that ends at `view_end`. With a `piece`, its region is that one's faces.
  void add(std::byte* view_end, std::string array, int rank, const region& cells,
           const std::optional<region>& piece);
  /// After the last add().
  void attach_on_host();

  /// Enqueues the records' way to the device, and returns a word that stands for them all. Throws
  /// out_of_memory or device_error, as fetch() does.
  status_word* attach_on_device(status_words& words, stream_handle order);
  void fetch(status_words& words, stream_handle order);
  /// After the host has seen the stream pass that.
  void give_back(status_words& words);

  /// Throws std::out_of_range, naming the array and the index, if one has strayed.
  void verify() const;

private:
  struct checked_view {
    index_record record;
    std::byte* end;
    std::string array;
    int rank;
    region cells;
    region piece;
    status_word* word = nullptr;
  };

  static void attach(const checked_view& view, const void* record);

  std::vector<checked_view> views_;
  bool on_device_;
};

}  // namespace placid::detail
