// Indices are read at the host, through a guard like the caller's own.
#include "caller/index_reader.hpp"

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "caller/acquire.hpp"
#include "plan/views.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// An array of indices keeps what it names for at most this many different loops.
constexpr std::size_t most_derivations = 4096;

row_run rows_of(const array_handle& array) {
  return rows_in(array.state->shape.bounds, array.state->slowest());
}

std::string describe(const bad_number& bad, const guard_state& held, const array_handle& named,
                     row_run bounds) {
  const array_shape& shape = held.array->state->shape;
  const std::string found =
      concat("finds ", bad.value, " at (", to_string(bad.position, shape.rank, ", "), ") of ",
             held.array->state->name.text());
  if (bad.before) return concat(found, ", which is less than the start before it, ", *bad.before);
  return concat(found, ", which is outside ", named.state->name.text(), ' ',
                to_string(line(bounds.lo, bounds.hi), 1));
}

/// Returns false if it has let go of the lock, so that an earlier access may be out of date.
bool resolve(session& locked, const call_view& call, const access_data& access,
             std::span<const row_run> parts) {
  const index_reader reader(locked, call, access, parts);
  if (reader.use_known()) return true;
  if (!locked.may_wait()) {
    locked->calls.builder.checks.refuse(
        *access.array,
        "has via() or segments(), whose indices must be read first; a task may not wait for that");
  }
  std::vector<part_rows> found;
  std::ranges::transform(parts, std::back_inserter(found), part_in_blocks);
  locked.outside([&] {
    reader.read_starts(found);
    reader.read_indices(found);
  });
  reader.keep(locked, std::move(found));
  return false;
}

}  // namespace

index_reader::index_reader(const session& locked, const call_view& call, const access_data& access,
                           std::span<const row_run> parts, std::span<const index_t> readers)
    : core_(locked.core),
      call_(call),
      array_(*access.array),
      rule_(*access.relative->through),
      bounds_(rows_of(array_)) {
  const call_checks& checks = locked->calls.builder.checks;
  const auto watch = [&](const index_array& numbers) {
    checks.check_handle(numbers.array.get());
    if (numbers.array->detached) checks.refuse(*numbers.array, "has been detached");
    return numbers.array->changes.begin();
  };
  if (rule_.type != indirection::kind::rows) {
    versions_.second = watch(rule_.starts);
    const row_run have = rows_of(*rule_.starts.array);
    if (!parts.empty() && parts.back().hi == have.hi)
      checks.refuse(*rule_.starts.array,
                    concat("has only ", have.hi - have.lo,
                           " starts; it needs one more, for the end of the last row"));
  }
  if (rule_.type != indirection::kind::segments) {
    versions_.first = watch(rule_.indices);
    index_bounds_ = rule_.indices.array->state->shape.bounds;
    index_dimension_ = rule_.indices.array->state->slowest();
  }
  key_.reserve(5 + 2 * parts.size() + readers.size());
  key_.assign({static_cast<index_t>(rule_.type),
               has_starts() ? static_cast<index_t>(rule_.starts.array->number) : 0, bounds_.lo,
               bounds_.hi, std::ssize(parts)});
  for (const auto& [lo, hi] : parts) key_.insert(key_.end(), {lo, hi});
  key_.insert(key_.end(), readers.begin(), readers.end());
}

bool index_reader::use_known() const {
  const auto found = known().find(key_);
  if (found == known().end() || found->second.versions != versions_) return false;
  rule_.named = found->second.named;
  return true;
}

/// Bounds the results that are kept for other loops: in all they may have as many runs of rows as
/// the array has numbers, and a few more. Beyond that the outdated ones are dropped, and if need be
/// the rest. Returns whether any were.
bool index_reader::make_room() const {
  constexpr index_t free_runs = 1 << 16;
  const index_t most_runs = volume(keeper().state->shape.bounds) + free_runs;
  const auto is_full = [&] {
    index_t runs = 0;
    for (const auto& [key, each] : known()) {
      for (const part_rows& part : each.named->parts)
        runs += key == key_ ? 0 : std::ssize(part.rows.runs());
    }
    return runs > most_runs || known().size() >= most_derivations;
  };
  if (!is_full()) return false;
  std::erase_if(known(), [&](const auto& each) { return each.second.versions != versions_; });
  if (is_full()) known().clear();
  return true;
}

/// If the indices name what they did before, the steps that were cached for them stay good.
void index_reader::keep(session& locked, std::vector<part_rows> parts) const {
  // A held call may use what this replaces.
  if (locked->steps.matcher.has_begun()) end_step(locked);
  const bool has_dropped = make_room();
  derivation& kept = known()[key_];
  kept.versions = versions_;
  if (kept.named && kept.named->parts == parts) return void(rule_.named = kept.named);
  const bool replaces = kept.named != nullptr || has_dropped;
  kept.named = rule_.named =
      std::make_shared<const named_rows>(named_rows{locked->lists.pool.new_id(), std::move(parts)});
  if (replaces || locked->lists.is_due()) locked.open_planner().store().sweep_lists();
}

access_data index_reader::starts_of(std::span<const part_rows> parts) const {
  return {rule_.starts.array, access_mode::read,
          line(parts.front().iterations.lo, parts.back().iterations.hi + 1)};
}

access_data index_reader::indices_of(std::span<const part_rows> parts) const {
  std::optional<row_run> all;
  for (const part_rows& each : parts) {
    if (has_starts() && !each.rows) continue;
    const row_run rows = has_starts() ? each.rows.hull() : each.iterations;
    all = {std::min(all.value_or(rows).lo, rows.lo), std::max(all.value_or(rows).hi, rows.hi)};
  }
  return {rule_.indices.array, access_mode::read,
          with_rows(index_bounds_, index_dimension_, all.value_or(row_run{}))};
}

void index_reader::read(const access_data& cells, bool is_signed, scanner& scan,
                        const array_handle& named, row_run bounds,
                        std::span<part_rows> parts) const {
  std::string subject;
  row_pool* pool = nullptr;
  {
    const session locked(core_);
    step_builder& builder = begin_checks(locked, traits_of(call_.kind).noun, call_.name, {});
    builder.check_access(cells);
    subject = builder.checks.subject();
    pool = &locked->lists.pool;
  }
  std::array<std::byte, view_bytes(max_rank)> unused{};
  const guard_pointer held = acquire(core_, cells, unused.data(), nullptr);
  integer_array numbers{{}, held->array->state->slowest(), is_signed};
  if (held->copy != nullptr) {
    numbers.memory = held->copy->memory;
    numbers.memory.base = numbers.memory.address_of(held->cells.lo);
  }
  numbers.memory.box = held->cells;
  const parallel_runner run = std::bind_front(&host_pool::for_each, &core_.runner.pool());
  if (held->copy == nullptr) {
    // Rows without a single cell name nothing.
    for (part_rows& each : parts) each = {each.iterations};
    return;
  }
  // A part's scan has stretches for one thread, and other parts fill those.
  std::vector<std::optional<bad_number>> found(parts.size());
  run(parts.size(), [&](std::size_t i) { found[i] = scan(parts[i], numbers, bounds, *pool, run); });
  for (const std::optional<bad_number>& bad : found) {
    if (!bad) continue;
    const session locked(core_);
    throw task_error(concat(subject, ' ', describe(*bad, *held, named, bounds)));
  }
}

void index_reader::read_starts(std::span<part_rows> parts) const {
  if (!has_starts() || parts.empty()) return;
  read(starts_of(parts), rule_.starts.is_signed, scan_starts,
       has_indices() ? *rule_.indices.array : array_,
       has_indices() ? rows_in(index_bounds_, index_dimension_) : bounds_, parts);
}

void index_reader::read_indices(std::span<part_rows> parts) const {
  if (has_indices() && !parts.empty())
    read(indices_of(parts), rule_.indices.is_signed, scan_indices, array_, bounds_, parts);
}

void tidy_parts(std::vector<row_run>& parts) {
  std::erase_if(parts, [](const row_run& each) { return each.lo >= each.hi; });
  std::ranges::sort(parts);
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
}

void read_indices(session& locked, const call_view& call) {
  for (bool is_current = false; !is_current;) {
    locked.require_open();
    std::vector<row_run> parts;
    for (const placed_part& each : locked->calls.parts_of(call)) {
      if (!is_empty(each.part.range)) parts.push_back(rows_in(each.part.range, 0));
    }
    tidy_parts(parts);
    is_current = true;
    call.for_each_access([&](const access_data& each) {
      if (is_current && each.relative && each.relative->through)
        is_current = resolve(locked, call, each, parts);
    });
  }
}

void submit_indirect(engine& core, const call_view& call, const submit_context& context) {
  submit(core, call, context, [&](session& locked) { read_indices(locked, call); });
}

}  // namespace placid::detail
