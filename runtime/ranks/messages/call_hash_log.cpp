// Keeps calls, and compares them with another rank's.
#include "ranks/messages/call_hash_log.hpp"

#include <sstream>

#include "base/text.hpp"

namespace placid::detail::across {

call_stamp call_hash_log::add(fingerprint call, const std::function<std::string()>& describe) {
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

void call_hash_log::settle(std::uint64_t call) {
  const std::scoped_lock held(lock_);
  for (; settled_ < call; ++settled_) entries_.pop_front();
}

call_stamp call_hash_log::latest() const {
  const std::scoped_lock held(lock_);
  return {settled_ + entries_.size(), chain_.value};
}

call_hash_log::verdict call_hash_log::judge(const call_stamp& theirs) const {
  const std::scoped_lock held(lock_);
  if (theirs.call <= settled_) return verdict::agrees;
  if (theirs.call > settled_ + entries_.size()) return verdict::not_reached;
  return entries_[theirs.call - settled_ - 1].chain == theirs.chain ? verdict::agrees
                                                                    : verdict::differs;
}

std::string call_hash_log::serialise() const {
  const std::scoped_lock held(lock_);
  std::string all;
  std::uint64_t call = settled_;
  for (const entry& each : entries_)
    all += concat(++call, ' ', each.chain, ' ', std::quoted(*each.text), '\n');
  return all;
}

std::string call_hash_log::first_difference(int self, std::string_view theirs, int peer) const {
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

}  // namespace placid::detail::across
