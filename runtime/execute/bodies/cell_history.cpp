// Remembers who has used each cell, and compares values at the end of each turn.
#include "execute/bodies/cell_history.hpp"

#include <cstring>

namespace placid::detail {

namespace {

/// Of cells, written bytes of structs and turns, together. Each takes about 80 bytes.
constexpr std::size_t most_history_entries = std::size_t{1} << 21;

std::uint64_t number_at(const std::byte* address, std::size_t bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, address, bytes);
  return value;
}

/// A probe differs from the cell's value `now`. It also differs from the value `before` the write,
/// since repeating that update would look like a plain store. A bool has no third value.
std::uint64_t probe_for(std::uint64_t now, std::uint64_t before, use_kind use) {
  return use == use_kind::truth || (now ^ 1U) != before ? now ^ 1U : now ^ 2U;
}

}  // namespace

bool cell_history::is_looking() const {
  return !found_ && cells_.size() + byte_writers_.size() + turns_.size() < most_history_entries;
}

void cell_history::begin(const turn& next) {
  end_turn();
  current_ = next;
}

cell_history::turn_number cell_history::own_number() {
  if (own_ == 0) {
    turns_.push_back(current_);
    own_ = static_cast<turn_number>(turns_.size());
  }
  return own_;
}

bool cell_history::races(turn_number earlier, const touch& at) const {
  if (earlier == 0 || earlier == own_) return false;
  const turn& other = turns_[earlier - 1];
  return other.is_in_iteration_of(current_) ? other.barriers == current_.barriers : !at.is_teams;
}

/// `is_writer` says that the earlier turn is the one that wrote, and not the current one.
void cell_history::require_order(turn_number earlier, const touch& at, race::kind type,
                                 bool is_writer) {
  if (found_ || !races(earlier, at)) return;
  const turn& other = turns_[earlier - 1];
  found_ = race{type, is_writer ? other : current_, is_writer ? current_ : other, at};
}

void cell_history::require_no_reader(const cell& held, const touch& at, race::kind type) {
  require_order(held.first_reader, at, type, false);
  require_order(held.last_reader, at, type, false);
}

void cell_history::note_reader(cell& held, const touch& at) {
  if (held.first_reader == 0) held.first_reader = own_number();
  if (!races(held.last_reader, at)) held.last_reader = own_number();
}

void cell_history::note_adder(cell& held, const touch& at) {
  require_order(held.writer, at, race::kind::write_and_use, true);
  require_no_reader(held, at, race::kind::add_and_use);
  if (!races(held.adder, at)) {
    held.adder = own_number();
  } else if (turns_[held.adder - 1].processor != current_.processor) {
    require_order(held.adder, at, race::kind::adds_at_two_places, true);
  }
}

void cell_history::note_reference(cell& held, const touch& at) {
  if (std::exchange(held.holder, own_number()) == own_) return;
  const bool is_probe = at.use != use_kind::whole && races(held.writer, at);
  references_.push_back({at, saved_.size(), is_probe});
  saved_.insert(saved_.end(), at.address, at.address + at.bytes);
  if (!is_probe) return;
  const std::uint64_t probe = probe_for(number_at(at.address, at.bytes), held.before_write, at.use);
  std::memcpy(at.address, &probe, at.bytes);
}

void cell_history::note(const touch& made) {
  if (!is_looking()) return;
  own_number();
  cell& held = cells_[made.address];
  if (made.use == use_kind::adding) return note_adder(held, made);
  require_order(held.adder, made, race::kind::add_and_use, true);
  if (made.use != use_kind::reading) return note_reference(held, made);
  require_order(held.writer, made, race::kind::write_and_use, true);
  note_reader(held, made);
}

void cell_history::settle_number(const reference& taken) {
  const touch& at = taken.at;
  cell& held = cells_[at.address];
  const std::uint64_t before = number_at(&saved_[taken.saved], at.bytes);
  const bool has_changed = number_at(at.address, at.bytes) != before;
  if (taken.is_probe) {
    if (has_changed) require_order(held.writer, at, race::kind::write_and_use, true);
  } else if (has_changed) {
    require_no_reader(held, at, race::kind::write_and_use);
    held.writer = own_;
    held.before_write = before;
  } else {
    note_reader(held, at);
  }
}

void cell_history::settle_struct(const reference& taken) {
  for (std::size_t i = 0; i < taken.at.bytes; ++i) {
    if (taken.at.address[i] == saved_[taken.saved + i]) continue;
    require_order(std::exchange(byte_writers_[taken.at.address + i], own_), taken.at,
                  race::kind::write_and_use, true);
  }
}

void cell_history::end_turn() {
  for (const reference& each : references_)
    each.at.use == use_kind::whole ? settle_struct(each) : settle_number(each);
  references_.clear();
  saved_.clear();
  own_ = 0;
}

}  // namespace placid::detail
