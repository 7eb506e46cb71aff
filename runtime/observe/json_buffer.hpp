// Where RapidJSON puts the text of a trace.
#pragma once

#include <string_view>
#include <vector>

#include "base/immovable.hpp"

namespace placid::detail {

/// RapidJSON stores one character at a time. A store of a char might change the buffer's own
/// pointers, so its StringBuffer reads them again after each. A char8_t cannot, and that halves the
/// time of writing a trace.
class json_buffer : immovable {
public:
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(room_.data()), size()};
  }
  [[nodiscard]] std::size_t size() const { return end_ - room_.data(); }
  void clear() { end_ = room_.data(); }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  using Ch = char;
  void Put(char next) {
    PutReserve(*this, 1);
    PutUnsafe(*this, next);
  }
  static void Flush() {}
  friend void PutReserve(json_buffer& to, std::size_t count) {
    if (to.size() + count > to.room_.size()) [[unlikely]]
      to.grow(count);
  }
  friend void PutUnsafe(json_buffer& to, char next) { *to.end_++ = static_cast<char8_t>(next); }
  // NOLINTEND(readability-identifier-naming)

private:
  [[gnu::noinline]] void grow(std::size_t more) {
    const std::size_t used = size();
    room_.resize(2 * (used + more));
    end_ = room_.data() + used;
  }

  std::vector<char8_t> room_;
  char8_t* end_ = room_.data();
};

}  // namespace placid::detail
