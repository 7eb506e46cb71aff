// The starts, and then the indices: each is fetched, read, and its results shared.
#include "ranks/spread_indices.hpp"

#include <set>

#include "call/call_kinds.hpp"
#include "caller/acquire.hpp"
#include "caller/array_lifetimes.hpp"
#include "caller/index_reader.hpp"
#include "plan/views.hpp"
#include "ranks/exchange.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

namespace {

/// The iterations of a part along the first dimension, and the rank that runs it, or every_rank.
struct ranked_part {
  row_run iterations;
  int rank;
};

/// Gives every rank all of the numbers. Each passes zeros for those that it does not know. `which`
/// tells apart the uses in one call.
void share_numbers(const rank_context& context, const call_stamp& call, std::uint64_t which,
                   std::vector<index_t>& numbers) {
  if (numbers.empty()) return;
  const region cells = line(0, std::ssize(numbers));
  const auto array =
      make_array(context.core, {.element_bytes = sizeof(index_t), .rank = 1, .bounds = cells});
  const auto hold = [&](access_mode mode) {
    std::array<std::byte, view_bytes(1)> unused{};
    return acquire(context.core, {array, mode}, unused.data(), nullptr);
  };
  const std::span bytes = std::as_writable_bytes(std::span(numbers));
  std::ranges::copy(bytes, hold(access_mode::overwrite)->copy->memory.base);
  context.transport.all_reduce(
      {{array, access_mode::read_write}, array->state->shape, cells}, call, which,
      [](const std::byte* low, const std::byte* high, std::span<std::byte> into) {
        std::transform(low, low + into.size(), high, into.begin(), std::bit_or{});
      });
  std::copy_n(hold(access_mode::read)->copy->memory.base, bytes.size(), bytes.begin());
}

/// One via() or segments() whose indices must be read.
class spread_reading {
public:
  spread_reading(const rank_context& context, const call_view& call, const index_reader& reader,
                 std::span<const row_run> ranges, std::span<const ranked_part> parts)
      : context_(context), call_(call), reader_(reader) {
    for (const row_run& each : ranges) all_.push_back({each});
    for (const auto& [iterations, rank] : parts)
      by_rank_[rank].insert(std::ranges::lower_bound(ranges, iterations) - ranges.begin());
    const auto own = by_rank_.find(by_rank_.contains(every_rank) ? every_rank : context.all.self);
    if (own != by_rank_.end()) own_ = own->second;
    for (const std::size_t each : own_) all_[each] = part_in_blocks(ranges[each]);
  }

  /// `cells_of` gives the access by which `read` finds what some parts name.
  void read_all(access_data (index_reader::*cells_of)(std::span<const part_rows>) const,
                void (index_reader::*read)(std::span<part_rows>) const,
                const collective_runner& collectively) {
    if (all_.empty()) return;
    const access_data whole = (reader_.*cells_of)(all_);
    {
      const session locked(context_.core);
      begin_checks(locked, traits_of(call_.kind).noun, call_.name, {.is_for_all_ranks = true})
          .check_access(whole);
      context_.directory_of(*whole.array);
    }
    const call_stamp call =
        note_call(context_, "the reading of indices", *whole.array, whole.cells);
    exchange messages(context_);
    for (const auto& [rank, numbers] : by_rank_)
      messages.want(whole.array, (reader_.*cells_of)(select(numbers)).cells, rank,
                    data_place::host());
    context_.carry_out([&] { messages.submit(call); });
    std::vector<part_rows> own = select(own_);
    collectively(call, [&] { (reader_.*read)(own); });
    for (part_rows& each : all_) each.rows = {};
    auto next = own.begin();
    for (const std::size_t each : own_) all_[each] = std::move(*next++);
    if (!by_rank_.contains(every_rank))
      share_rows(note_call(context_, "the sharing of indices", *whole.array, whole.cells));
  }

  std::vector<part_rows> take() { return std::move(all_); }

private:
  [[nodiscard]] std::vector<part_rows> select(const std::set<std::size_t>& numbers) const {
    std::vector<part_rows> some;
    some.reserve(numbers.size());
    for (const std::size_t each : numbers) some.push_back(all_[each]);
    return some;
  }

  /// First how many runs each part has, and then the runs.
  void share_rows(const call_stamp& call) {
    std::vector<index_t> counts;
    counts.reserve(all_.size());
    for (const part_rows& each : all_) counts.push_back(std::ssize(each.rows.runs()));
    share_numbers(context_, call, 0, counts);
    std::vector<index_t> edges;
    for (std::size_t i = 0; i < all_.size(); ++i) {
      for (const auto& [lo, hi] : all_[i].rows.runs()) edges.insert(edges.end(), {lo, hi});
      if (!all_[i].rows) edges.resize(edges.size() + 2 * counts[i]);
    }
    share_numbers(context_, call, 1, edges);
    auto next = edges.begin();
    for (std::size_t i = 0; i < all_.size(); ++i) {
      std::vector<row_run> runs(counts[i]);
      for (row_run& each : runs) each = {*next++, *next++};
      all_[i].rows = context_.rows.make(std::move(runs));
    }
  }

  const rank_context& context_;
  const call_view& call_;
  const index_reader& reader_;
  std::vector<part_rows> all_;
  // The numbers of parts among those.
  std::map<int, std::set<std::size_t>> by_rank_;
  std::set<std::size_t> own_;
};

void read_for_parts(const rank_context& context, const call_view& call,
                    std::span<const ranked_part> parts, const collective_runner& collectively) {
  std::vector<row_run> ranges(parts.size());
  std::ranges::transform(parts, ranges.begin(), &ranked_part::iterations);
  tidy_parts(ranges);
  // A reading leaves a rank with the indices of its own parts alone, so it serves no other
  // division.
  std::vector<index_t> readers;
  for (const auto& [iterations, rank] : parts) {
    if (rank != every_rank) readers.insert(readers.end(), {iterations.lo, rank});
  }
  call.for_each_access([&](const access_data& each) {
    if (!each.relative || !each.relative->through) return;
    std::optional<index_reader> reader;
    {
      const session locked(context.core, session::within_step);
      begin_checks(locked, traits_of(call.kind).noun, call.name, {});
      if (reader.emplace(locked, call, each, ranges, readers).use_known()) return;
    }
    spread_reading reading(context, call, *reader, ranges, parts);
    if (reader->has_starts())
      reading.read_all(&index_reader::starts_of, &index_reader::read_starts, collectively);
    if (reader->has_indices())
      reading.read_all(&index_reader::indices_of, &index_reader::read_indices, collectively);
    session locked(context.core);
    reader->keep(locked, reading.take());
  });
}

}  // namespace

/// Where each rank runs the whole call, on places of its own choice, all first read it as one part.
void read_indices(const rank_context& context, const spread_call& call,
                  const collective_runner& collectively) {
  const bool is_replicated = call.grid->is_replicated();
  std::vector<ranked_part> parts;
  call.for_each_part([&](int rank, const region& part) {
    parts.push_back({rows_in(part, 0), rank});
  });
  if (is_replicated && !parts.empty()) parts = {{rows_in(call.range, 0), every_rank}};
  read_for_parts(context, call.given, parts, collectively);
  if (!is_replicated) return;
  call_view local = call.given;
  local.place = call.grid->local;
  session locked(context.core, session::within_step);
  detail::read_indices(locked, local);
}

}  // namespace placid::detail::across
