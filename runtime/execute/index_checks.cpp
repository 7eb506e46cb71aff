// Moves the records of checked views, and words their errors.
#include "execute/index_checks.hpp"

#include <atomic>
#include <cstring>
#include <limits>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

void throw_stray(index_record& record, const index_t* at, int rank) {
  indices stray{};
  std::copy_n(at, rank, stray.begin());
  if (std::atomic_ref(record.is_hit).exchange(1) == 0) std::ranges::copy(stray, record.at);
  throw stray_index(concat("index (", to_string(stray, rank, ", "), ") is outside its view"));
}

void index_checks::add(std::byte* view_end, std::string array, int rank, const region& cells,
                       const std::optional<region>& piece) {
  checked_view& added = views_.emplace_back(
      checked_view{{}, view_end, std::move(array), rank, cells, piece.value_or(cells)});
  added.record.lacks_corners = piece ? 1 : 0;
  std::ranges::copy(added.piece.lo, added.record.piece_lo);
  std::ranges::copy(added.piece.hi, added.record.piece_hi);
}

void index_checks::attach(const checked_view& view, const void* record) {
  const std::uintptr_t line = reinterpret_cast<std::uintptr_t>(record) / alignof(index_record);
  const record_address address{static_cast<std::uint16_t>(line >> 32U),
                               static_cast<std::uint16_t>(line >> 16U),
                               static_cast<std::uint16_t>(line)};
  std::memcpy(view.end - sizeof address, &address, sizeof address);
}

void index_checks::attach_on_host() {
  for (const checked_view& each : views_) attach(each, &each.record);
}

status_word* index_checks::attach_on_device(status_words& words, stream_handle order) {
  scope_exit undo([&] { give_back(words); });
  for (checked_view& each : views_) {
    each.word = &words.take(order, std::as_bytes(std::span(&each.record, 1)));
    attach(each, each.word->on_device);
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
    region cell;
    for (int d = 0; d < each.rank; ++d) {
      cell.lo[d] = each.record.at[d];
      cell.hi[d] = std::min(cell.lo[d], std::numeric_limits<index_t>::max() - 1) + 1;
    }
    const bool is_corner = !is_empty(cell) && contains(each.cells, cell);
    throw std::out_of_range(
        concat("index (", to_string(cell.lo, each.rank, ", "), ") of ", each.array, " is outside ",
               is_corner ? concat("the faces of ", to_string(each.piece, each.rank),
                                  "; halo() has the corners too")
                         : "its declared region " + to_string(each.cells, each.rank)));
  }
}

}  // namespace placid::detail
