// What a cell does when via() has left its rows in different states.
#include "coherence/cell.hpp"

#include "geometry/row_pool.hpp"

namespace placid::detail {

void replica::add_authors(std::span<const row_author> added, row_run range) {
  std::vector<row_author> all(authors.all().begin(), authors.all().end());
  if (!authors && writer.serial != 0)
    all.push_back({writer, added.front().rows.pool().make(range)});
  for (const row_author& next : added) {
    for (row_author& each : all) each.rows = each.rows - next.rows;
    all.push_back(next);
  }
  authors = row_authors(std::move(all));
}

void replica::set_authors(std::vector<row_author> all) {
  authors = row_authors(std::move(all));
  // The last writer must not now stand for every row, but later ones must still wait for it.
  if (!authors) add_reader(std::exchange(writer, {}));
}

void replica::forget_sound_authors(const failure_log& failures) {
  const auto is_sound = [&](const row_author& each) {
    return each.writer.is_finished() && !failures.find(each.writer.serial);
  };
  if (std::ranges::none_of(authors.all(), is_sound)) return;
  std::vector<row_author> rest;
  std::ranges::remove_copy_if(authors.all(), std::back_inserter(rest), is_sound);
  if (!rest.empty() || writer.is_finished()) set_authors(std::move(rest));
}

void replica::use_authors(task_graph& graph, const row_choice& chosen, bool only_keeps) const {
  graph.order_after(writer);
  for (const auto& [author, rows] : authors.all()) {
    if (author == graph.current() || !chosen.meets(rows)) continue;
    only_keeps ? graph.keep_result_of(author) : graph.use_result_of(author);
  }
}

void cell::lose_rows(const instance* copy) {
  scattered_rows rest = *scattered;
  std::erase_if(rest.copies, [&](const held_rows& each) { return each.copy == copy; });
  scattered = scattering(std::move(rest));
}

}  // namespace placid::detail
