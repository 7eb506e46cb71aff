// A pool of status words.
#include "execute/streams/status_words.hpp"

#include <algorithm>
#include <placid/detail/index_check.hpp>

#include "base/scope_exit.hpp"

namespace placid::detail {

namespace {

std::byte* bytes_of(int* word) {
  return reinterpret_cast<std::byte*>(word);
}

}  // namespace

status_word& status_words::take_unused() {
  const std::scoped_lock held(lock_);
  if (!unused_.empty()) {
    status_word& word = *unused_.back();
    unused_.pop_back();
    return word;
  }
  const std::size_t page = page_bytes(machine_, memory_kind::device);
  const std::size_t which = words_.size() * status_word::bytes / page;
  const std::size_t offset = words_.size() * status_word::bytes % page;
  if (device_pages_.size() == which) device_pages_.emplace_back(machine_, device_, page);
  if (host_pages_.size() == which) host_pages_.emplace_back(machine_, page);
  device_pages_[which].back_all();
  return words_.emplace_back(
      status_word{reinterpret_cast<int*>(device_pages_[which].base() + offset),
                  reinterpret_cast<int*>(host_pages_[which].data() + offset),
                  {}});
}

status_word& status_words::take(stream_handle order, std::span<const std::byte> first) {
  static_assert(sizeof(index_record) <= status_word::bytes);
  status_word& word = take_unused();
  scope_exit undo([&] { give_back(word); });
  driver& gpu = *machine_.gpu_driver();
  if (first.empty()) {
    const std::array<std::byte, sizeof(int)> zero{};
    gpu.check(gpu.fill(order, {bytes_of(word.on_device), nullptr, sizeof(int)}, zero),
              "clear a status");
  } else {
    std::ranges::copy(first, bytes_of(word.on_host));
    gpu.check(gpu.copy(order, bytes_of(word.on_device), bytes_of(word.on_host), first.size()),
              "set a status");
  }
  undo.dismiss();
  return word;
}

void status_words::fetch(const status_word& word, stream_handle order, std::size_t bytes) const {
  driver& gpu = *machine_.gpu_driver();
  gpu.check(gpu.copy(order, bytes_of(word.on_host), bytes_of(word.on_device), bytes),
            "read a status");
}

void status_words::give_back(status_word& word) {
  word.explain = nullptr;
  const std::scoped_lock held(lock_);
  unused_.push_back(&word);
}

}  // namespace placid::detail
