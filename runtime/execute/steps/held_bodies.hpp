// The bodies of the calls in one step, between their submission and that step's run.
#pragma once

#include <algorithm>
#include <memory>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "base/immovable.hpp"

namespace placid::detail {

/// It keeps its memory, so that a steady program allocates nothing.
class held_bodies : immovable {
public:
  struct entry {
    const task_forms* forms;  // null for a built-in
    void* body;
  };

  /// Takes a call's body as its submission would. Throws, with nothing changed, if that does.
  void add(const call_view& call) {
    if (call.is_built_in()) return entries_.push_back({nullptr, nullptr});
    const task_forms& forms = *call.forms;
    void* room = find_room(forms.bytes, forms.alignment);
    if (!call.keeps_body) {
      forms.move(room, call.body);
    } else {
      forms.is_loop() ? forms.make_part(room, call.body, {call.range})
                      : forms.copy(room, call.body);
    }
    entries_.push_back({&forms, room});
  }

  const entry& operator[](std::size_t call) const { return entries_[call]; }

  /// Never under the engine's lock.
  void destroy_all() {
    for (const auto& [forms, body] : entries_) {
      if (forms != nullptr) forms->destroy(body);
    }
    entries_.clear();
    chunk_ = used_ = 0;
  }

private:
  void* find_room(std::size_t bytes, std::size_t alignment) {
    constexpr std::size_t chunk_bytes = 8192;
    for (;; ++chunk_, used_ = 0) {
      if (chunk_ == chunks_.size()) chunks_.emplace_back(std::max(chunk_bytes, bytes + alignment));
      void* start = chunks_[chunk_].data() + used_;
      std::size_t room = chunks_[chunk_].size() - used_;
      if (std::align(alignment, bytes, start, room) == nullptr) continue;
      used_ = chunks_[chunk_].size() - room + bytes;
      return start;
    }
  }

  std::vector<entry> entries_;
  std::vector<std::vector<std::byte>> chunks_;
  std::size_t chunk_ = 0;
  std::size_t used_ = 0;  // of that chunk
};

}  // namespace placid::detail
