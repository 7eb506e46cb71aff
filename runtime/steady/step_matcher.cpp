// Follows each step along a tree of known calls, or else along hashes alone.
#include "steady/step_matcher.hpp"

#include <bit>

#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

/// A step over many places is long enough once it has this many parts. Each access in a list
/// counts as one.
constexpr std::size_t enough_parts = 1024;

constexpr std::size_t most_known_calls = 8192;
constexpr std::size_t most_known_accesses = std::size_t{1} << 18;
constexpr std::size_t seen_slots = 16384;

std::uint64_t extended(std::uint64_t path, std::uint64_t call) {
  return scrambled(std::rotl(path, 29) ^ call);
}

/// What the table of seen hashes keeps of one. It is never 0, which marks a free slot.
std::uint32_t tag_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash >> 18U) | 1U;
}

}  // namespace

std::uint32_t& step_matcher::slot_for(std::uint64_t hash) {
  seen_.resize(seen_slots);
  const auto tag = tag_of(hash);
  std::size_t slot = hash >> 50U;
  while (seen_[slot] != 0 && seen_[slot] != tag) slot = (slot + 1) % seen_slots;
  return seen_[slot];
}

bool step_matcher::note_seen(std::uint64_t hash) {
  std::uint32_t& slot = slot_for(hash);
  if (slot != 0) return true;
  slot = tag_of(hash);
  if (++seen_count_ < seen_slots / 2) return false;
  seen_.assign(seen_slots, 0);
  seen_count_ = 0;
  // A program that never repeats should not pay for the keys of all its calls.
  if (!std::exchange(has_paid_, false)) rest_ = 4 * seen_slots;
  return false;
}

/// Best is a step that ends where its first call comes again, since the next is then the same.
/// Failing that, it ends where some other step has begun, so that a long period falls into the same
/// steps.
bool step_matcher::is_complete() {
  const std::size_t length = std::max(calls_ / enough_calls_, parts_ / enough_parts);
  if (length == 0) return false;
  const std::uint64_t alone = extended(0, key_.hash());
  return alone == first_hash_ || (length >= 2 && slot_for(alone) != 0) || length >= 4;
}

known_call* step_matcher::find(const call_view& call) {
  known_call*& guess = calls_ == 0 ? last_first_ : last_->last_next;
  if (guess != nullptr && guess->key == key_ && guess->difference_from(call) == 0) {
    hash_ = guess->path_hash;
    return guess;
  }
  for (hash_ = extended(hash_, key_.hash());;) {
    const auto found = known_.find(hash_);
    if (found == known_.end()) break;
    known_call& other = *found->second;
    const std::uint64_t difference =
        other.key == key_ && other.previous == last_ ? other.difference_from(call) : 1;
    if (difference == 0) return guess = &other;
    hash_ = extended(hash_, difference);
  }
  if (!note_seen(hash_)) return nullptr;
  known_accesses_ += call.access_count();
  return guess = (known_[hash_] = std::make_unique<known_call>(call, key_, last_, hash_)).get();
}

known_call* step_matcher::follow(const call_view& call) {
  parts_ += call.place.is_grid() ? call.place.as_grid().size() : 1;
  for (const argument& each : call.arguments) parts_ += each.counted ? each.count : 0;
  const bool is_first = calls_ == 0;
  if (is_first || last_ != nullptr) {
    last_ = find(call);
  } else {
    note_seen(hash_ = extended(hash_, key_.hash()));
  }
  ++calls_;
  if (!is_first) return last_;
  first_hash_ = extended(0, key_.hash());
  if (last_ != nullptr && last_->rest > 0) {
    --last_->rest;
    lose_track();
  }
  return last_;
}

void step_matcher::restart() {
  calls_ = parts_ = hash_ = 0;
  last_ = nullptr;
}

void step_matcher::note_outcome(known_call& first, bool was_cached) {
  constexpr int free_misses = 4;
  has_paid_ |= was_cached;
  first.misses = was_cached ? 0 : std::min(first.misses + 1, free_misses + 8);
  if (first.misses > free_misses) first.rest = 1 << (first.misses - free_misses);
}

bool step_matcher::is_full() const {
  return known_.size() >= most_known_calls || known_accesses_ >= most_known_accesses;
}

void step_matcher::clear() {
  known_.clear();
  known_accesses_ = 0;
  last_first_ = nullptr;
}

}  // namespace placid::detail
