// Finds equal sets by their hashes, and keeps the remembered results bounded.
#include "geometry/row_pool.hpp"

#include <bit>
#include <unordered_set>

#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

/// About what the records of a set or an answer take.
constexpr std::size_t record_bytes = 128;
/// The pool may always grow by this much before it forgets what has not been used.
constexpr std::size_t free_bytes = 16 * mib;

}  // namespace

std::uint64_t row_pool::new_id() {
  const std::scoped_lock held(lock_);
  return ++last_id_;
}

row_set row_pool::intern(std::vector<row_run> runs) {
  if (runs.empty()) return {};
  std::uint64_t hash = 0;
  index_t size = 0;
  for (const auto& [lo, hi] : runs) {
    hash = scrambled(std::rotl(scrambled(std::rotl(hash, 29) ^ lo), 29) ^ hi);
    size += hi - lo;
  }
  for (auto [next, end] = sets_.equal_range(hash); next != end;) {
    const std::shared_ptr<const row_set::contents> known = next->second.lock();
    if (known && known->runs == runs) return row_set(known);
    next = known ? std::next(next) : sets_.erase(next);
  }
  runs.shrink_to_fit();
  bytes_ += record_bytes + runs.size() * sizeof(row_run);
  row_set made(std::shared_ptr<const row_set::contents>(
      new row_set::contents{this, ++last_id_, std::move(runs), size}));
  sets_.emplace(hash, made.rows_);
  keep_bounded();
  return made;
}

row_set row_pool::make(std::vector<row_run> runs) {
  const std::scoped_lock held(lock_);
  return intern(std::move(runs));
}

row_set row_pool::remember(operation kind, const row_set& first, const row_set& second,
                           row_run numbers, const std::function<std::vector<row_run>()>& work_out) {
  const question asked{kind, first.id(), second.id(), numbers};
  const std::scoped_lock held(lock_);
  if (const auto known = answers_.find(asked); known != answers_.end()) {
    known->second.is_used = true;
    return known->second.rows;
  }
  row_set found = intern(work_out());
  answers_.emplace(asked, answer{found});
  bytes_ += record_bytes;
  keep_bounded();
  return found;
}

/// A set is reachable if something outside the pool holds it, or if it comes from such sets.
void row_pool::forget_unreachable() {
  std::unordered_map<std::uint64_t, long> own_references;
  for (const auto& [asked, known] : answers_) ++own_references[known.rows.id()];
  std::unordered_set<std::uint64_t> reachable{0};
  for (const auto& [hash, each] : sets_) {
    const auto rows = each.lock();
    if (rows && rows.use_count() > own_references[rows->id] + 1) reachable.insert(rows->id);
  }
  const auto can_be_asked = [&](const question& asked) {
    return reachable.contains(asked.first) && reachable.contains(asked.second);
  };
  for (std::size_t before = 0; std::exchange(before, reachable.size()) != reachable.size();) {
    for (const auto& [asked, known] : answers_) {
      if (can_be_asked(asked)) reachable.insert(known.rows.id());
    }
  }
  std::erase_if(answers_, [&](const auto& each) { return !can_be_asked(each.first); });
  std::erase_if(sets_, [](const auto& each) { return each.second.expired(); });
  bytes_ = (answers_.size() + sets_.size()) * record_bytes;
  for (const auto& [hash, each] : sets_) {
    if (const auto rows = each.lock()) bytes_ += rows->runs.size() * sizeof(row_run);
  }
}

void row_pool::keep_bounded() {
  if (bytes_ <= 2 * bytes_kept_ + free_bytes) return;
  for (auto next = answers_.begin(); next != answers_.end();)
    next = std::exchange(next->second.is_used, false) ? std::next(next) : answers_.erase(next);
  forget_unreachable();
  bytes_kept_ = bytes_;
}

void row_pool::collect() {
  const std::scoped_lock held(lock_);
  forget_unreachable();
  bytes_kept_ = std::min(bytes_kept_, bytes_);
}

}  // namespace placid::detail
