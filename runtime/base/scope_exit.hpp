// Runs a function when its scope ends.
#pragma once

#include <utility>

#include "base/immovable.hpp"

namespace placid::detail {

template <class Action>
class scope_exit : immovable {
public:
  explicit scope_exit(Action action) : action_(std::move(action)) {}
  ~scope_exit() {
    if (armed_) action_();
  }

  void dismiss() { armed_ = false; }

private:
  Action action_;
  bool armed_ = true;
};

}  // namespace placid::detail
