// A running hash of a rank's calls. Every message carries it, so ranks that diverge are found.
#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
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
  call_stamp add(fingerprint call, const std::function<std::string()>& describe) {
    constexpr std::size_t most_texts = 4096;
    std::unique_lock held(lock_);
    if (!texts_.contains(call.value)) {
      held.unlock();
      auto text = std::make_shared<const std::string>(describe());
      held.lock();
      if (texts_.size() >= most_texts) texts_.clear();
      texts_.emplace(call.value, std::move(text));
    }
    chain_ << call.value;
    entries_.push_back({chain_.value, texts_.at(call.value)});
    return {settled_ + entries_.size(), chain_.value};
  }
  /// Forgets the calls up to this one, which every rank is known to have made alike.
  void settle(std::uint64_t call) {
    const std::scoped_lock held(lock_);
    for (; settled_ < call; ++settled_) entries_.pop_front();
  }

  [[nodiscard]] call_stamp latest() const {
    const std::scoped_lock held(lock_);
    return {settled_ + entries_.size(), chain_.value};
  }
  /// Compares another rank's call stamp with this rank's call of the same number.
  [[nodiscard]] verdict judge(const call_stamp& theirs) const {
    const std::scoped_lock held(lock_);
    if (theirs.call <= settled_) return verdict::agrees;
    if (theirs.call > settled_ + entries_.size()) return verdict::not_reached;
    return entries_[theirs.call - settled_ - 1].chain == theirs.chain ? verdict::agrees
                                                                      : verdict::differs;
  }
  /// The kept calls as text, for another rank's first_difference().
  [[nodiscard]] std::string serialise() const {
    const std::scoped_lock held(lock_);
    std::string all;
    std::uint64_t call = settled_;
    for (const entry& each : entries_)
      all += concat(++call, ' ', each.chain, ' ', std::quoted(*each.text), '\n');
    return all;
  }
  [[nodiscard]] std::string first_difference(int self, std::string_view theirs, int peer) const {
    std::istringstream lines{std::string(theirs)};
    lines.imbue(std::locale::classic());
    call_stamp other;
    for (std::string text; lines >> other.call >> other.chain >> std::quoted(text);) {
      if (judge(other) != verdict::differs) continue;
      const std::scoped_lock held(lock_);
      std::pair low(self, *entries_[other.call - settled_ - 1].text);
      std::pair high(peer, text);
      if (peer < self) std::swap(low, high);
      return concat(
          "the ranks run different programs: call ", other.call, " is ", low.second, " on rank ",
          low.first, ", but ",
          low.second == high.second ? "has another body, value, place or region" : high.second,
          " on rank ", high.first);
    }
    return concat("ranks ", peer, " and ", self, " run different programs");
  }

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
