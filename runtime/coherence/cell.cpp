// Keeps the history of a cell short.
#include "coherence/cell.hpp"

#include <algorithm>

namespace placid::detail {

void replica::thin_readers() {
  std::size_t kept = 0;
  lane_point last;  // of the reader kept last, if it has been issued
  for (const op_ref& reader : readers) {
    const operation* op = reader.live();
    if (op == nullptr) continue;
    lane_point point;
    if (op->is_resolved() && !op->is_due) {
      point = op->issued;
      if (point.where == nullptr || point.where->reached(point.sequence)) continue;
      // Waiting for a later operation on a lane covers an earlier one.
      if (point.where == last.where && point.sequence >= last.sequence &&
          point.where->keeps_order())
        --kept;
    }
    last = point;
    readers[kept++] = reader;
  }
  readers.resize(kept);
  readers.reserve(std::max<std::size_t>(2 * kept, 8));
}

void replica::append_unfinished_users(std::vector<op_ref>& users) const {
  if (!writer.is_finished()) users.push_back(writer);
  for (const op_ref& reader : readers) {
    if (!reader.is_finished()) users.push_back(reader);
  }
}

void cell::drop_failed_copies(const failure_log& failures) {
  const auto is_sound = [&](const replica& each) {
    return each.valid && !failures.find(each.writer.serial);
  };
  // A ghost is never a source, so it cannot be the one that remains.
  const auto sound = std::ranges::find_if(
      replicas, [&](const replica& each) { return !each.copy->is_ghost() && is_sound(each); });
  if (sound == replicas.end()) return;
  for (replica& each : replicas) each.valid = &each == &*sound || is_sound(each);
}

void cell::forget_finished(const failure_log& failures) {
  for (replica& each : replicas) {
    std::erase_if(each.readers, [](const op_ref& reader) { return reader.is_finished(); });
    if (each.writer.is_finished() && !(each.valid && failures.find(each.writer.serial)))
      each.writer = {};
  }
}

}  // namespace placid::detail
