// Transfers and fills: what they move, and how.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "base/arithmetic.hpp"
#include "execute/host/host_pool.hpp"
#include "execute/streams/device_set.hpp"
#include "geometry/copy_shape.hpp"
#include "memory/pinned_buffer.hpp"

namespace placid::detail {

enum class route : std::uint8_t {
  host,             // the CPU can address both sides
  device,           // a device can
  staged_upload,    // from pageable memory, through pinned buffers
  staged_download,  // the other way
  prefetch,         // managed pages move, and keep their address
};

struct transfer {
  copy_shape shape;
  place_id from;
  place_id to;
  route way;
  bool has_holes;     // unmapped pages lie between the runs, which a copy engine refuses
  bool is_composite;  // one side has pages of several places

  [[nodiscard]] bool is_staged() const {
    return way == route::staged_upload || way == route::staged_download;
  }
  [[nodiscard]] bool crosses_link() const { return way != route::host && from != to; }
  /// In a graph it is a kernel, which would keep a large one off the link's copy engines.
  [[nodiscard]] bool suits_graphs() const {
    return way == route::device && (shape.bytes() < mib || (from.is_device() && to.is_device()));
  }
};

struct fill_work {
  copy_shape shape;  // each run is one element

  /// The element follows this record in its operation's payload.
  [[nodiscard]] std::span<const std::byte> value() const {
    return {reinterpret_cast<const std::byte*>(this + 1), shape.run};
  }

  /// Calls action(shape, pattern): several times for an element that is longer than a pattern.
  template <class Action>
  void for_each_slice(Action action) const {
    for (std::size_t done = 0; done < shape.run; done += max_fill_pattern) {
      copy_shape slice = shape;
      slice.to += done;
      slice.run = std::min(max_fill_pattern, slice.run - done);
      action(simplified(slice), value().subspan(done, slice.run));
    }
  }
};

/// Every method throws out_of_memory or device_error if the driver fails. Any thread may call.
class transfer_runner {
public:
  transfer_runner(const topology& machine, device_set& devices, host_pool& pool)
      : machine_(machine), devices_(devices), pool_(pool) {}

  // In the context of `order`.
  void enqueue(const transfer& work, stream_handle order) const;
  void enqueue(const fill_work& work, stream_handle order) const;

  // These return when the bytes have arrived, and share large ones among the host's threads.
  void run(const transfer& work);
  void run(const fill_work& work);

  /// Makes sure of one staging buffer, so that a staged copy cannot fail for want of memory. The
  /// device is open.
  void reserve_staging(place_id device);
  /// Frees the staging buffers, while the devices are still open.
  void release();

private:
  void stage(const transfer& piece);
  std::byte* take_buffer(int gpu);

  const topology& machine_;
  device_set& devices_;
  host_pool& pool_;
  std::mutex lock_;
  std::condition_variable buffer_returned_;
  std::deque<pinned_buffer> buffers_;  // at most one for each host thread
  std::vector<std::byte*> unused_buffers_;
  int buffer_gpu_ = 0;  // an open one, in whose context they can be freed
};

}  // namespace placid::detail
