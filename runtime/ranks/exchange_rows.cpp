// The messages for an array that via() has named, whose cells may be anywhere row by row.
#include "ranks/exchange.hpp"

namespace placid::detail::across {

namespace {

row_set rows_wanted(row_pool& pool, const row_set& named, const region& part, int d) {
  return named ? named.within(rows_in(part, d)) : pool.make(rows_in(part, d));
}

row_set rows_written_by_via(const cell_owner& owners) {
  row_set all;
  for (const rank_rows& each : owners.row_writers) all = all | each.rows;
  return all;
}

}  // namespace

/// For an array that has_rows, there is one message for each box of its other dimensions.
std::vector<wanted_cells> exchange::cell_batch::in_order(row_pool& pool) const {
  const array_shape& shape = array->spread->shape();
  std::vector<wanted_cells> all;
  if (!array->spread->has_rows) {
    std::vector<region> plain(boxes.size());
    std::ranges::transform(boxes, plain.begin(), &wanted_cells::cells);
    for (const region& each : canonical_boxes(std::move(plain), shape.rank, shape.order))
      all.push_back({nullptr, each});
    return all;
  }
  const int d = shape.order.front();
  const region section = with_rows(shape.bounds, d, {0, 1});
  box_map<row_set> sections(section, shape.rank, shape.order);
  for (const wanted_cells& each : boxes)
    sections.update(with_rows(each.cells, d, {0, 1}), [&](row_set& rows) {
      rows = rows | rows_wanted(pool, each.rows, each.cells, d);
    });
  sections.merge([](const row_set& /*rows*/) {});
  sections.inspect(section, [&](const row_set& rows, const region& part) {
    if (rows) all.push_back({nullptr, with_rows(part, d, rows.hull()), rows});
  });
  return all;
}

void exchange::receive_rows(const std::shared_ptr<array_handle>& array, const region& cells,
                            const data_place& place, const row_set& rows) {
  const int self = context_.all.self;
  const int d = array->spread->shape().order.front();
  const region changed = array->spread->uncut(cells, rows);
  array->spread->update(changed, [&](cell_owner& each, const region& part) {
    const row_set written = rows_written_by_via(each);
    row_set missing = rows_wanted(context_.rows, rows, part, d) - each.rows_here;
    if (each.is_here) missing = missing & written;
    if (const row_set filled = each.filling ? missing - written : row_set())
      add_fill(array, each, part, place, filled);
    for_each_owner(each, part, d, missing, [&](int owner, const region& box, const row_set& some) {
      if (owner != self && owner != every_rank) add(array, owner, self, box, place, some);
    });
    each.is_here |= !rows;
    each.rows_here = each.rows_here | (each.is_here ? missing & written : missing);
  });
}

void exchange::send_rows(const std::shared_ptr<array_handle>& array, const region& cells, int to,
                         const row_set& rows) {
  const int self = context_.all.self;
  const int d = array->spread->shape().order.front();
  const region changed = array->spread->uncut(cells, rows);
  array->spread->update(changed, [&](cell_owner& each, const region& part) {
    const row_set written = find_rows(each.row_writers, self);
    if (each.owner != self && !written) return;
    const row_set wanted = rows_wanted(context_.rows, rows, part, d);
    const row_set own =
        (wanted & written) | (each.owner == self ? wanted - rows_written_by_via(each) : row_set());
    const auto send = [&](int rank) {
      const row_set lacking = own - find_rows(each.rows_sent, rank);
      const bool has_box = each.is_everywhere || std::ranges::binary_search(each.holders, rank);
      const row_set due = has_box ? lacking & written : lacking;
      if (!due) return;
      add(array, self, rank, part, each.place, due);
      rows_of(each.rows_sent, rank) = rows_of(each.rows_sent, rank) | due;
    };
    if (to != every_rank) return send(to);
    for (int rank = 0; rank < context_.all.size(); ++rank) {
      if (rank != self) send(rank);
    }
  });
}

}  // namespace placid::detail::across
