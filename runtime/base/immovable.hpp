// A base for the classes that others point to, or that undo something when they end.
#pragma once

namespace placid::detail {

struct immovable {
  immovable() = default;
  immovable(const immovable&) = delete;
  immovable& operator=(const immovable&) = delete;
};

}  // namespace placid::detail
