// The device ints through which GPU work can fail its task.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "memory/page_range.hpp"
#include "memory/pinned_buffer.hpp"

namespace placid::detail {

/// An int, with room after it for the rest of an index_record.
struct status_word {
  static constexpr std::size_t bytes = 512;

  int* on_device;
  int* on_host;  // a pinned copy
  std::function<std::string(int)> explain;
};

/// One device's status words, allocated on first use. Any thread may call, in the device's context.
class status_words {
public:
  status_words(const topology& machine, place_id device) : machine_(machine), device_(device) {}

  /// Takes a free word, and enqueues setting it to the bytes of `first`, or to zero if there are
  /// none. Throws out_of_memory or device_error, as fetch() does.
  status_word& take(stream_handle order, std::span<const std::byte> first = {});
  /// Enqueues copying the word to the host.
  void fetch(const status_word& word, stream_handle order, std::size_t bytes = sizeof(int)) const;
  /// Frees the word. The host must have seen the stream finish its last use.
  void give_back(status_word& word);

private:
  status_word& take_unused();

  const topology& machine_;
  place_id device_;
  std::mutex lock_;
  std::deque<page_range> device_pages_;
  std::deque<pinned_buffer> host_pages_;
  std::deque<status_word> words_;
  std::vector<status_word*> unused_;
};

}  // namespace placid::detail
