// Finds what is missing here, and what others lack of this rank's cells.
#include "ranks/exchange.hpp"

#include "call/call_kinds.hpp"
#include "lower/indirect_requests.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

byte_combiner combiner_of(const access_use& use) {
  const std::shared_ptr<access_data> kept = use.finisher->clone(*use.access);
  kept->array.reset();
  kept->relative.reset();
  return [finisher = use.finisher, kept](const std::byte* low, const std::byte* high,
                                         std::span<std::byte> into) {
    finisher->combine(*kept, low, high, into);
  };
}

void exchange::add(const std::shared_ptr<array_handle>& array, int from, int to,
                   const region& cells, const data_place& place, const row_set& rows) {
  cell_batch& made = batches_[{array->spread->number(), from, to, reason_}];
  if (!made.array) made = {array, {}, place};
  made.boxes.push_back({nullptr, cells, rows});
}

void exchange::add_fill(const std::shared_ptr<array_handle>& array, const cell_owner& filled,
                        const region& cells, const data_place& place, const row_set& rows) {
  if (fills_.empty() || fills_.back().element != filled.filling ||
      fills_.back().cells.array != array || fills_.back().cells.place != place)
    fills_.push_back({filled.filling, {array, {}, place}});
  fills_.back().cells.boxes.push_back({nullptr, cells, rows});
}

void exchange::receive_missing(const std::shared_ptr<array_handle>& array, const region& cells,
                               const data_place& place) {
  const int self = context_.all.self;
  std::vector<region> missing;
  array->spread->inspect(cells, [&](const cell_owner& each, const region& part) {
    if (each.is_here) return;
    missing.push_back(part);
    if (each.filling) return add_fill(array, each, part, place);
    if (!each.owners) return add(array, each.owner, self, part, place);
    each.owners->for_each_owner(
        part, [&](int owner, const region& box) { add(array, owner, self, box, place); });
  });
  for (const region& part : missing)
    array->spread->update(part, [](cell_owner& each) { each.is_here = true; });
}

void exchange::send_own(const std::shared_ptr<array_handle>& array, const region& cells, int to) {
  const int self = context_.all.self;
  const auto lacks = [](const cell_owner& each, int rank) {
    return !each.is_everywhere && !std::ranges::binary_search(each.holders, rank);
  };
  std::vector<region> lacking;
  array->spread->inspect(cells, [&](const cell_owner& each, const region& part) {
    if (each.owner == self && lacks(each, to)) lacking.push_back(part);
  });
  const auto send = [&](cell_owner& each, const region& part) {
    if (to != every_rank) {
      add(array, self, to, part, each.place);
      each.holders.insert(std::ranges::upper_bound(each.holders, to), to);
      return;
    }
    for (int rank = 0; rank < context_.all.size(); ++rank) {
      if (rank != self && lacks(each, rank)) add(array, self, rank, part, each.place);
    }
    each.is_everywhere = true;
    each.holders.clear();
  };
  for (const region& part : lacking) array->spread->update(part, send);
}

void exchange::want(const std::shared_ptr<array_handle>& array, const region& cells, int by,
                    const data_place& place, const row_set& rows) {
  const bool has_rows = array->spread->has_rows;
  if (by == context_.all.self || by == every_rank)
    has_rows ? receive_rows(array, cells, place, rows) : receive_missing(array, cells, place);
  if (by != context_.all.self)
    has_rows ? send_rows(array, cells, by, rows) : send_own(array, cells, by);
}

void exchange::add_sums(const access_use& use, int from, int to, const region& cells,
                        const row_set& rows) {
  batches_[{use.array().spread->number(), from, to, transfer_reason::needed}] = {
      use.access->array, {{nullptr, cells, rows}}, data_place::host(), combiner_of(use)};
}

void exchange::pass_token(const access_data& token, const spread_grid& users) {
  const int self = context_.all.self;
  const std::vector<int> next = users.has_every_rank ? std::vector{every_rank} : users.members;
  const bool writes = token.mode != access_mode::read;
  for (const std::vector<int>& earlier : token.array->spread->users_of_token.add(next, writes)) {
    const auto pass = [&](int from, int to) {
      if (from != to && token_users::includes(earlier, from) && token_users::includes(next, to))
        add(token.array, from, to, {}, {});
    };
    for (int rank = 0; rank < context_.all.size(); ++rank) {
      pass(self, rank);
      pass(rank, self);
    }
  }
}

void exchange::submit_fills() {
  for (const auto& [element, due] : std::exchange(fills_, {})) {
    for (const wanted_cells& each : due.in_order(context_.rows))
      context_.fill_here(
          only_rows(
              placed_at(access_data(due.array, access_mode::overwrite, each.cells), due.place),
              each.rows),
          *element);
  }
}

void exchange::submit(const call_stamp& call) {
  submit_fills();
  std::map<std::pair<const array_handle*, transfer_reason>, std::size_t> avoidable;
  for (const auto& [route, each] : std::exchange(batches_, {})) {
    const auto [array, from, to, reason] = route;
    const bool sends = from == context_.all.self;
    const array_shape& shape = each.array->spread->shape();
    const access_mode mode = shape.is_token() || (each.adding && !sends) ? access_mode::read_write
                             : sends                                     ? access_mode::read
                                                                         : access_mode::overwrite;
    const access_data access = placed_at(access_data(each.array, mode), each.place);
    for (const auto& [none, cells, rows] : each.in_order(context_.rows)) {
      const envelope address{sends ? to : from, call.call, counts_[{from, to}]++, call};
      message_cells message(access, shape, cells, rows);
      message.adding = each.adding;
      message.may_be_spoiled = reason != transfer_reason::needed;
      sends ? context_.transport.send(message, address)
            : context_.transport.receive(message, address);
      if (!sends && (reason == transfer_reason::kept || reason == transfer_reason::wait))
        avoidable[{each.array.get(), reason}] += message.holds.bytes;
    }
  }
  for (const auto& [key, bytes] : avoidable) {
    if (const session locked(context_.core, session::within_step); locked->trace)
      locked->trace->note_messages(*key.first->state, key.second, bytes);
  }
}

void gather(const rank_context& context, const std::shared_ptr<array_handle>& array,
            const region& cells, const data_place& place, const call_stamp& call,
            transfer_reason reason) {
  exchange messages(context);
  messages.set_reason(reason);
  messages.want(array, cells, every_rank, place);
  context.carry_out([&] { messages.submit(call); });
}

}  // namespace placid::detail::across
