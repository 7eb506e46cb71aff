// A round is lowered and taken back before it is submitted.
#include "record/round_submitter.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

void lower_round(session& locked, const call_list& calls, bool is_repeated, check_mode mode) {
  for (const auto& [array, bounds, algorithm] : calls.fixed_lengths) {
    if (array->bounds() == bounds) continue;
    throw usage_error(concat(algorithm, " was recorded for ", name_cells(*array->state, bounds),
                             ", which has since been resized; record it again"));
  }
  // Each call to several ranks is checked as it is made, against what all of them have written.
  const bool lowers = !locked.core.entry->has_ranks();
  // Only a discard can make a later round fail.
  for (int round = 0; round < (is_repeated && calls.discards ? 2 : 1); ++round) {
    for (const auto& [call, nested, within] : calls.items) {
      if (!call) {
        if (nested->flag && lowers)
          locked->calls.lower_acquire(nested->flag->access, nullptr, mode);
        lower_round(locked, *nested->body, nested->rounds > 1, mode);
        continue;
      }
      call->require_covered();
      if (!lowers) continue;
      check_call(locked, call->view(), mode);
      locked->calls.builder.checks.commit();
    }
  }
}

}  // namespace

saved_writes::saved_writes(const session& /*locked*/, const call_list& calls) {
  for (array_handle* array : calls.written) {
    if (calls.discards || !array->written.is_full())
      saved_.emplace_back(array, array->writes_within(array->state->shape));
  }
}

void saved_writes::restore(const session& /*locked*/) {
  for (auto& [array, cells] : saved_) array->written = std::move(cells);
  saved_.clear();
}

void check_round(const call_list& calls, bool is_repeated, check_mode mode) {
  session locked(*calls.owner);
  locked.require_open();
  std::uint64_t& checked = calls.checked[is_repeated ? 1 : 0];
  const auto is_guarded = [](const array_handle* array) { return !array->guards.empty(); };
  if (calls.waits) locked.core.require_may_wait("repeat_while()");
  if (checked == locked->epoch && !locked->adopted.has_overlaps() &&
      (locked->guards == 0 || std::ranges::none_of(calls.arrays, is_guarded)))
    return;
  saved_writes before(locked, calls);
  const scope_exit restore([&] { before.restore(locked); });
  lower_round(locked, calls, is_repeated, mode);
  checked = locked->epoch;
}

void round_submitter::submit_rounds(const call_list& list, index_t rounds) {
  for (; rounds > 0 && list.steps > 0; --rounds) {
    section_replay open(list.outer_section);
    for (const auto& [call, nested, within] : list.items) {
      open.enter(within);
      if (call) {
        const call_view next = call->view();
        list.owner->entry->submit(next, context);
        ++calls;
        tasks += traits_of(next.kind).counts_as_task ? 1 : 0;
      } else if (run_nested == nullptr || !run_nested(*nested)) {
        submit_rounds(*nested->body, nested->rounds);
      }
    }
  }
}

}  // namespace placid::detail
