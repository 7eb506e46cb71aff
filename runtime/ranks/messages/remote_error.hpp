// A failure, in the form in which it goes to another rank.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

namespace placid::detail::across {

struct remote_error {
  enum class kind : std::uint8_t { none, task, memory, device, usage };

  kind type = kind::none;
  std::string text{};

  /// Describes an exception that occurred on `rank`. Its type gives the kind.
  static remote_error of(const std::exception_ptr& cause, const std::string& message, int rank);
  static remote_error usage(std::string text) { return {kind::usage, std::move(text)}; }

  explicit operator bool() const { return type != kind::none; }
  /// A new exception of the same kind as the original.
  [[nodiscard]] std::exception_ptr cause() const;
  /// Throws the error as the rank where it occurred would.
  [[noreturn]] void raise() const;
};

}  // namespace placid::detail::across
