// Refuses a function that is null, before anything can call it.
#pragma once

#include <functional>
#include <type_traits>

namespace placid::detail {

template <class Function>
inline constexpr bool is_std_function = false;

template <class Signature>
inline constexpr bool is_std_function<std::function<Signature>> = true;

/// Throws usage_error.
[[noreturn]] void refuse_null_function(const char* what);

/// A wrapper such as `either` passes the question on, by a member of this name.
template <class Function>
void require_callable([[maybe_unused]] const Function& function,
                      [[maybe_unused]] const char* what) {
  if constexpr (std::is_pointer_v<Function> || is_std_function<Function>) {
    if (!function) refuse_null_function(what);
  } else if constexpr (requires { function.require_callable(what); }) {
    function.require_callable(what);
  }
}

}  // namespace placid::detail
