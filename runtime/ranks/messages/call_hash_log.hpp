// A running hash of a rank's calls. Every message carries it, so ranks that diverge are found.
#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/arithmetic.hpp"
#include "geometry/region.hpp"

namespace placid::detail::across {

/// A hash that is the same on every rank.
struct fingerprint {
  std::uint64_t value = 1;

  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  fingerprint& operator<<(Number next) {
    value = std::rotl(scrambled(value ^ static_cast<std::uint64_t>(next)), 29) + 1;
    return *this;
  }
  fingerprint& operator<<(std::string_view text) {
    return *this << std::hash<std::string_view>{}(text);
  }
  fingerprint& operator<<(const indices& values) {
    for (const index_t each : values) *this << each;
    return *this;
  }
  fingerprint& operator<<(const region& cells) { return *this << cells.lo << cells.hi; }
};

/// Identifies a call by its number, from 1, and the hash of all calls up to it. Number 0 is none.
struct call_stamp {
  std::uint64_t call = 0;
  std::uint64_t chain = 0;
};

/// Keeps the calls made since all ranks last agreed. Any thread may use it.
class call_hash_log {
public:
  enum class verdict : std::uint8_t { agrees, differs, not_reached };

  /// `describe` is called only for a fingerprint that it has not lately seen.
  call_stamp add(fingerprint call, const std::function<std::string()>& describe);
  /// Forgets the calls up to this one, which every rank is known to have made alike.
  void settle(std::uint64_t call);

  [[nodiscard]] call_stamp latest() const;
  /// Compares another rank's call stamp with this rank's call of the same number.
  [[nodiscard]] verdict judge(const call_stamp& theirs) const;
  /// The kept calls as text, for another rank's first_difference().
  [[nodiscard]] std::string serialise() const;
  [[nodiscard]] std::string first_difference(int self, std::string_view theirs, int peer) const;

private:
  struct entry {
    std::uint64_t chain;
    std::shared_ptr<const std::string> text;
  };

  mutable std::mutex lock_;
  std::uint64_t settled_ = 0;
  std::deque<entry> entries_;  // of the calls after that
  fingerprint chain_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const std::string>> texts_;
};

}  // namespace placid::detail::across
