// Finds directories and grids, and keeps the ranks in step when one of them meets an error.
#include "ranks/rank_context.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

directory& rank_context::directory_of(array_handle& array) const {
  array.spread->forget_copies_after_failure(failures, all.self);
  if (array.was_adopted && !array.spread->is_lent.exchange(true))
    lent[array.spread->number()] = array.weak_from_this();
  return *array.spread;
}

/// Comparing two grids takes time in proportion to their size, so a grid is recognised by the
/// address of its list of places.
std::shared_ptr<const spread_grid> rank_context::find_grid(const exec_place& place) const {
  constexpr std::size_t most_kept = 16;
  const auto found = std::ranges::find_if(recent_grids, [&](const auto& each) {
    return place.is_grid() && each->given.is_grid()
               ? &place.as_grid().places() == &each->given.as_grid().places()
               : place == each->given;
  });
  if (found != recent_grids.end()) {
    std::rotate(recent_grids.begin(), found, found + 1);
  } else {
    recent_grids.insert(recent_grids.begin(), std::make_shared<const spread_grid>(place, all));
  }
  std::shared_ptr<const spread_grid> latest = recent_grids.front();
  if (recent_grids.size() > most_kept) recent_grids.pop_back();
  return latest;
}

void rank_context::submit_or_fail(std::string_view name, const std::function<void()>& submit,
                                  const std::function<std::vector<access_data>()>& writes) const {
  try {
    submit();
  } catch (const error&) {
    submit_failure(core, name, writes(), std::current_exception());
  }
}

void rank_context::fill_here(access_data cells, std::span<const std::byte> element) const {
  cells.mode = access_mode::overwrite;
  const auto fill = [&](const access_data& to) {
    submit(core, built_in_call(call_kind::fill, to, nullptr, element).view());
  };
  const auto submit = [&] {
    try {
      fill(cells);
    } catch (const out_of_memory&) {  // use the host, so that the reader fails and not the fill
      fill(placed_at(cells, data_place::host()));
    }
  };
  submit_or_fail("fill", submit, [&] { return std::vector{cells}; });
}

void rank_context::carry_out(const std::function<void()>& steps) const {
  try {
    steps();
  } catch (const usage_error& problem) {
    transport.note(fingerprint() << "refused",
                   [&] { return concat("the refusal (", problem.what(), ')'); });
    throw;
  } catch (const error&) {
    throw;
  } catch (...) {
    transport.give_up(concat("an exception on rank ", all.self, " left a call half made"));
    throw;
  }
}

call_stamp note_call(const rank_context& context, std::string_view verb, array_handle& array,
                     const region& cells, fingerprint more) {
  const int rank = array.spread->shape().rank;
  return context.transport.note(more << verb << array.spread->number() << cells, [&] {
    return concat(verb, " of ", name_of(&array), rank > 0 ? ' ' + to_string(cells, rank) : "");
  });
}

}  // namespace placid::detail::across
