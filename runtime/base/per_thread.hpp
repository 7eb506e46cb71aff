// Values that belong to a thread, and that exit handlers may still use.
#pragma once

#include <utility>

#include "base/scope_exit.hpp"

namespace placid::detail {

/// This thread's T for `Owner`. A thread_local would be destroyed before exit handlers and the
/// destructors of static objects run. Those get a new T here, which is never destroyed.
template <class T, class Owner = T>
T& per_thread() {
  thread_local T* value = nullptr;
  thread_local bool was_made = false;
  if (value != nullptr) return *value;
  value = new T;
  if (!std::exchange(was_made, true))
    thread_local const scope_exit at_end([] { delete std::exchange(value, nullptr); });
  return *value;
}

}  // namespace placid::detail
