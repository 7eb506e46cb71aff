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

  /// `message` tells of `cause`, which this rank met.
  static remote_error of(const std::exception_ptr& cause, const std::string& message, int rank);
  static remote_error usage(std::string text) { return {kind::usage, std::move(text)}; }

  explicit operator bool() const { return type != kind::none; }
  /// An exception of its kind, to stand for the one that it was.
  [[nodiscard]] std::exception_ptr cause() const;
  /// Throws what the rank that met it would.
  [[noreturn]] void raise() const;
};

}  // namespace placid::detail::across
