// Tables of any length in a device's memory, for kernels that could not take them as arguments.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/arithmetic.hpp"
#include "execute/streams/table_lease.hpp"
#include "memory/block_pool.hpp"

namespace placid::detail {

class device_set;

/// One device's tables. They never change, and are found by their bytes, so a step that repeats
/// uploads each just once. Any thread may call, in the device's context.
class kernel_tables : immovable {
public:
  /// Tables with no lease are kept until they take more than this, and room for this many more of
  /// the newest one's size.
  static constexpr std::size_t kept_bytes = mib;
  static constexpr std::size_t kept_tables = 16;

  kernel_tables(const topology& machine, device_set& devices, place_id device);
  /// After every lane has been drained.
  ~kernel_tables();

  /// The bytes are in place when it returns. Throws out_of_memory or device_error.
  table_lease find_or_upload(std::span<const std::byte> bytes);

private:
  struct table {
    std::string bytes;
    block memory;
    table_lease lease;
  };

  /// Memory that kernels may go on reading until all these events have run.
  struct retired_tables {
    std::vector<block> memory;
    std::vector<event_handle> events;
  };

  void retire_unleased();
  void mark_every_lane(std::vector<event_handle>& events);
  void reuse_retired();
  void destroy(std::span<const event_handle> events);

  driver& driver_;
  device_set& devices_;
  place_id device_;
  std::mutex lock_;
  block_pool pool_;
  std::unordered_map<std::string_view, std::unique_ptr<table>> by_bytes_;
  std::deque<retired_tables> retired_;
  std::size_t bytes_ = 0;  // of those in `by_bytes_`
  std::size_t retire_at_ = kept_bytes;
};

}  // namespace placid::detail
