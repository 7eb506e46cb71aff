// Moves the records of checked views, and words their errors.
#include "execute/bodies/index_checks.hpp"

#include <atomic>
#include <cstring>
#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

region box_of(const index_t* lo, const index_t* hi) {
  region cells;
  std::copy_n(lo, max_rank, cells.lo.begin());
  std::copy_n(hi, max_rank, cells.hi.begin());
  return cells;
}

std::string describe_stray(const index_record& record, const indices& at, std::string_view array,
                           const index_t* listed) {
  const int rank = record.rank;
  const region declared = box_of(record.lo, record.hi);
  const std::string subject = concat("index (", to_string(at, rank, ", "), ") of ", array);
  for (int d = 0; d < rank; ++d) {
    if (at[d] < declared.lo[d] || at[d] >= declared.hi[d])
      return concat(subject, " is outside its declared region ", to_string(declared, rank));
  }
  const int d = record.listed_dimension;
  if (listed != nullptr &&
      !std::binary_search(listed, listed + record.listed_count, at[d] - record.lo[d]))
    return concat(subject, " is not among the cells that via() names for this part");
  if (record.only_combines)
    return concat(subject, " is used directly, but accumulate() allows only combine()");
  return concat(subject, " is outside the faces of ",
                to_string(box_of(record.piece_lo, record.piece_hi), rank),
                "; halo() has the corners too");
}

/// A record that refuses every index, even the one cell of a scalar.
constinit index_record released_guard = [] {
  index_record made{};
  made.only_combines = true;
  return made;
}();

}  // namespace

template <class... Indices>
bool strays(const index_record& record, use_kind use, Indices... at) noexcept {
  const indices cell{at...};
  if (!record.admits<sizeof...(at)>(cell.data(), use == use_kind::combining)) return true;
  if (record.watched == 0) return false;
  // A body may have given the view to a thread of its own.
  if (race_watch* const watch = race_watch::current()) watch->note_use(record.watched, use, cell);
  return false;
}

template <class... Indices>
void throw_stray(index_record& record, Indices... at) {
  const indices cell{at...};
  if (&record == &released_guard) throw usage_error("this guard has been released or moved from");
  if (record.guarded != nullptr)
    throw usage_error("a guard's " + describe_stray(record, cell, record.guarded, nullptr));
  if (std::atomic_ref(record.is_hit).exchange(1) == 0) std::ranges::copy(cell, record.at);
  throw stray_index(describe_stray(record, cell, "a view", record.listed));
}

template bool strays(const index_record&, use_kind) noexcept;
template bool strays(const index_record&, use_kind, index_t) noexcept;
template bool strays(const index_record&, use_kind, index_t, index_t) noexcept;
template bool strays(const index_record&, use_kind, index_t, index_t, index_t) noexcept;
template bool strays(const index_record&, use_kind, index_t, index_t, index_t, index_t) noexcept;
template void throw_stray(index_record&);
template void throw_stray(index_record&, index_t);
template void throw_stray(index_record&, index_t, index_t);
template void throw_stray(index_record&, index_t, index_t, index_t);
template void throw_stray(index_record&, index_t, index_t, index_t, index_t);

const index_record* record_of_released_guard() {
  return &released_guard;
}

index_record record_for(const region& cells, int rank) {
  index_record made{};
  made.rank = rank;
  std::ranges::copy(cells.lo, made.lo);
  std::ranges::copy(cells.hi, made.hi);
  return made;
}

void leave_out_corners(index_record& record, const region& piece) {
  record.lacks_corners = true;
  std::ranges::copy(piece.lo, record.piece_lo);
  std::ranges::copy(piece.hi, record.piece_hi);
}

void attach_record(std::byte* view_end, const void* record, checker used_by) {
  view_tail tail;
  std::memcpy(static_cast<void*>(&tail), view_end - sizeof tail, sizeof tail);
  tail.set_record(record, used_by);
  std::memcpy(view_end - sizeof tail, &tail, sizeof tail);
}

void index_checks::attach_on_host() {
  for (checked_view& each : views_) {
    each.record.is_hit = 0;
    attach_record(each.end, &each.record, checker::host_code);
  }
}

status_word* index_checks::attach_on_device(status_words& words, stream_handle order) {
  scope_exit undo([&] { give_back(words); });
  for (checked_view& each : views_) {
    each.word = &words.take(order, std::as_bytes(std::span(&each.record, 1)));
    attach_record(each.end, each.word->on_device, checker::any_code);
  }
  undo.dismiss();
  return views_.front().word;
}

void index_checks::fetch(status_words& words, stream_handle order) {
  for (const checked_view& each : views_) words.fetch(*each.word, order, sizeof each.record);
}

void index_checks::give_back(status_words& words) {
  for (checked_view& each : views_) {
    if (each.word == nullptr) continue;
    std::memcpy(&each.record, each.word->on_host, sizeof each.record);
    words.give_back(*std::exchange(each.word, nullptr));
  }
}

void index_checks::verify() const {
  for (const checked_view& each : views_) {
    if (each.record.is_hit == 0) continue;
    indices at{};
    std::ranges::copy(each.record.at, at.begin());
    throw std::out_of_range(describe_stray(each.record, at, each.array.text(),
                                           each.listed ? each.listed->data() : nullptr));
  }
}

}  // namespace placid::detail
