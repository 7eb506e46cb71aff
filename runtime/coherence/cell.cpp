// What a cell does when some of its copies have only some of its rows.
#include "coherence/cell.hpp"

namespace placid::detail {

void cell::lose_rows(const instance* copy) {
  scattered_rows rest = *scattered;
  std::erase_if(rest.copies, [&](const held_rows& each) { return each.copy == copy; });
  scattered = scattering(std::move(rest));
}

void cell::drop_failed_rows(const failure_log& failures) {
  const auto is_spoiled = [&](const held_rows& each) {
    return failures.find(in(each.copy).writer.serial) != nullptr;
  };
  scattered_rows rest = *scattered;
  row_set sound = rest.filled;
  for (const held_rows& each : rest.copies) {
    if (!each.copy->is_ghost() && !is_spoiled(each)) sound = sound | each.valid;
  }
  for (held_rows& each : rest.copies) {
    if (in(each.copy).valid || !is_spoiled(each)) continue;
    each.valid = each.valid - sound;
    each.original = each.original - sound;
  }
  std::erase_if(rest.copies, [](const held_rows& each) { return !each.valid; });
  scattered = scattering(std::move(rest));
}

}  // namespace placid::detail
