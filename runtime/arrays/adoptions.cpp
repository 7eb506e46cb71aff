// Finds overlaps among adoptions, and keeps the list of those that are lent.
#include "arrays/adoptions.hpp"

#include "arrays/array_handle.hpp"
#include "base/slots.hpp"

namespace placid::detail {

namespace {

void notice(const adoption& memory, array_handle::notice wanted) {
  if (memory.array != nullptr) memory.array->notices = wanted;
}

}  // namespace

std::shared_ptr<adoption> adoptions::add(array_handle& array, const footprint& bytes) {
  auto made = std::make_shared<adoption>(bytes, array);
  by_address_.for_each_near(bytes.begin, bytes.end(), [&](adoption* other) {
    if (!conflict(other->bytes, bytes)) return;
    made->overlapping.push_back(other);
    other->overlapping.push_back(made.get());
    notice(*other, array_handle::notice::all);
    ++overlaps_;
  });
  made->position = by_address_.add(bytes.begin, bytes.end(), made.get());
  notice(*made, array_handle::notice::all);
  return made;
}

void adoptions::remove(adoption& gone) {
  if (!gone.position) return;
  by_address_.remove(*std::exchange(gone.position, {}));
  note_handed_back(gone);
  for (adoption* other : std::exchange(gone.overlapping, {}))
    overlaps_ -= std::erase(other->overlapping, &gone);
  notice(gone, array_handle::notice::none);
  gone.array = nullptr;
}

void adoptions::lend(adoption& memory, bool writes, bool is_from_body) {
  if (!std::exchange(memory.is_lent, true)) add_to_slots(lent_, &memory);
  memory.is_written |= writes;
  if (is_from_body) return;
  memory.named_in_wait = waits_;
  if (memory.overlapping.empty())
    notice(memory, memory.is_written ? array_handle::notice::none : array_handle::notice::writes);
}

void adoptions::note_handed_back(adoption& memory) {
  if (!std::exchange(memory.is_lent, false)) return;
  memory.is_written = memory.is_overdue = false;
  remove_slot(lent_, memory.slot);
  notice(memory, array_handle::notice::all);
}

std::uint64_t adoptions::begin_wait() {
  for (const adoption* each : lent_) notice(*each, array_handle::notice::all);
  return ++waits_;
}

std::uint64_t adoptions::begin_wait_for(const adoption& memory) {
  notice(memory, array_handle::notice::all);
  return ++waits_;
}

}  // namespace placid::detail
