// Every rank knows what all parts name, so each works out the same homes and messages.
#include "ranks/spread_rows.hpp"

#include "lower/indirect_requests.hpp"

namespace placid::detail::across {

region spread_rows::box_of(const row_set& rows) const {
  const array_shape& shape = use_.array().spread->shape();
  return with_rows(shape.bounds, shape.order.front(), rows.hull());
}

void spread_rows::add(int rank, const row_set& rows) {
  if (rows) rows_of(named_, rank) = rows_of(named_, rank) | rows;
}

void spread_rows::find_homes(std::span<const int> members) {
  directory& map = *use_.array().spread;
  map.has_rows = true;
  if (!use_.accumulates() || members.size() == 1) return void(homes_ = named_);
  row_set left;
  for (const auto& [rank, rows] : named_) left = left | rows;
  if (!left) return;
  const row_set all = left;
  const auto give = [&](int rank, const row_set& rows) {
    if (const row_set given = left & rows) rows_of(homes_, rank) = rows_of(homes_, rank) | given;
    left = left - rows;
  };
  map.for_each_owner(box_of(all), all, [&](int owner, const region& /*box*/, const row_set& rows) {
    if (std::ranges::binary_search(members, owner)) give(owner, rows);
  });
  for (const auto& [rank, rows] : named_) give(rank, rows);
}

void spread_rows::fetch(exchange& messages) const {
  for (const auto& [rank, rows] : homes_)
    messages.want(use_.access->array, box_of(rows), rank, memory_, rows);
}

void spread_rows::clear_ghosts() const {
  const int self = context_.all.self;
  const row_set ghosts = find_rows(named_, self) - find_rows(homes_, self);
  if (!ghosts) return;
  const access_data cells(use_.access->array, access_mode::overwrite, box_of(ghosts));
  context_.fill_here(only_rows(placed_at(cells, memory_), ghosts),
                     {static_cast<const std::byte*>(use_.finisher->identity(*use_.access)),
                      use_.array().spread->shape().element_bytes});
}

void spread_rows::finish(exchange& sums) const {
  if (!use_.writes()) return;
  const int self = context_.all.self;
  for (const auto& [rank, rows] : homes_) use_.array().spread->note_write(box_of(rows), rows, rank);
  if (!use_.accumulates()) return;
  const auto send = [&](int from, int to, const row_set& rows) {
    if (from != to && rows) sums.add_sums(use_, from, to, box_of(rows), rows);
  };
  for (const auto& [rank, rows] : homes_) send(self, rank, rows & find_rows(named_, self));
  for (const auto& [rank, rows] : named_) send(rank, self, rows & find_rows(homes_, self));
}

}  // namespace placid::detail::across
