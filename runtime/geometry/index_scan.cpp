// Two passes over the indices: one for their range, and one that marks the rows within that.
#include "geometry/index_scan.hpp"

#include <atomic>
#include <cstring>
#include <limits>

#include "base/arithmetic.hpp"
#include "geometry/row_pool.hpp"

namespace placid::detail {

namespace {

constexpr index_t most_blocks = 64;
/// Fewer numbers than this are not worth waking other threads for.
constexpr index_t least_shared = 1 << 16;
/// If a part's range has more rows than this for each index, sorting beats marking.
constexpr index_t most_marks_per_index = 64;

/// Calls action(T{}) with the array's type of integer.
template <class Action>
auto with_integer_type(const integer_array& numbers, Action action) {
  const auto either = [&]<class T>(T /*zero*/) {
    return numbers.is_signed ? action(T{}) : action(std::make_unsigned_t<T>{});
  };
  const std::size_t bytes = numbers.memory.element_bytes;
  // An unsigned number too large for index_t counts as negative.
  return bytes == 8   ? action(std::int64_t{})
         : bytes == 4 ? either(std::int32_t{})
         : bytes == 2 ? either(std::int16_t{})
                      : either(std::int8_t{});
}

/// Calls visit(number as it is stored) for each cell in some rows, in order.
template <class T, class Visit>
void for_each_number(const integer_array& numbers, row_run rows, Visit visit) {
  if (rows.lo >= rows.hi) return;
  const layout& memory = numbers.memory;
  const int across = 1 - numbers.slowest;
  const auto* first = reinterpret_cast<const T*>(
      memory.address_of(with_rows(memory.box, numbers.slowest, rows).lo));
  const index_t count = rows.hi - rows.lo;
  const index_t width = extent(memory.box, across);
  const index_t pitch = memory.strides[numbers.slowest];
  const index_t stride = width > 1 ? memory.strides[across] : 1;
  if (stride == 1 && pitch == width) {
    for (index_t i = 0; i < count * width; ++i) visit(first[i]);
    return;
  }
  for (index_t i = 0; i < count; ++i) {
    for (index_t j = 0; j < width; ++j) visit(first[i * pitch + j * stride]);
  }
}

index_t widened(std::integral auto number) {
  return static_cast<index_t>(number);  // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
}

index_t count_in(const integer_array& numbers, row_run rows) {
  return (rows.hi - rows.lo) * extent(numbers.memory.box, 1 - numbers.slowest);
}

/// Calls action(block), on several threads if there are many numbers to read.
void for_each_block(part_rows& part, index_t numbers, const parallel_runner& run,
                    const std::function<void(named_block&)>& action) {
  if (numbers < least_shared) return void(std::ranges::for_each(part.blocks, std::cref(action)));
  run(part.blocks.size(), [&](std::size_t i) { action(part.blocks[i]); });
}

template <class T>
class index_scan {
public:
  index_scan(const integer_array& numbers, row_run bounds)
      : numbers_(numbers),
        bounds_(bounds),
        floor_(static_cast<T>(
            std::clamp<index_t>(bounds.lo, widened(std::numeric_limits<T>::min()), 0))) {}

  /// The least and the greatest of the numbers that name anything. If none does, they are reversed.
  [[nodiscard]] std::pair<T, T> extremes(row_run positions) const {
    // Less the floor, and without a sign, those that name nothing come after all the others. So
    // the loop has no branch, and is vectorised.
    using distance = std::make_unsigned_t<T>;
    const auto floor = static_cast<distance>(floor_);
    auto nearest = static_cast<distance>(std::numeric_limits<T>::max() - floor);
    T greatest = std::numeric_limits<T>::min();
    for_each_number<T>(numbers_, positions, [&](T number) {
      const auto above = static_cast<distance>(static_cast<distance>(number) - floor);
      nearest = above < nearest ? above : nearest;
      greatest = number > greatest ? number : greatest;
    });
    const auto least = static_cast<T>(nearest + floor);
    return {least, greatest};
  }
  [[nodiscard]] bool is_bad(T number) const {
    return number >= floor_ && (widened(number) < bounds_.lo || widened(number) >= bounds_.hi);
  }

  [[nodiscard]] bad_number find_bad(row_run positions) const {
    std::optional<bad_number> found;
    const int across = 1 - numbers_.slowest;
    const index_t width = extent(numbers_.memory.box, across);
    for_each_number<T>(numbers_, positions, [&, passed = index_t{0}](T number) mutable {
      if (!found && is_bad(number)) {
        found = {with_rows(numbers_.memory.box, numbers_.slowest, positions).lo, widened(number)};
        found->position[numbers_.slowest] += passed / width;
        found->position[across] += passed % width;
      }
      ++passed;
    });
    return found.value_or(bad_number{});
  }

  /// Sets marks[row - from] for each row that is named. Other threads may do so at the same time.
  void mark(row_run positions, std::span<char> marks, index_t from) const {
    for_each_number<T>(numbers_, positions, [marks, from, floor = floor_](T number) {
      if (number < floor) return;
      // Storing only once keeps the cores from taking the line from each other.
      const std::atomic_ref marked(marks[widened(number) - from]);
      if (marked.load(std::memory_order_relaxed) == 0) marked.store(1, std::memory_order_relaxed);
    });
  }

  [[nodiscard]] std::vector<row_run> sorted_runs(row_run positions) const {
    std::vector<index_t> rows;
    for_each_number<T>(numbers_, positions, [&](T number) {
      if (number >= floor_) rows.push_back(widened(number));
    });
    std::ranges::sort(rows);
    std::vector<row_run> runs;
    for (const index_t row : rows) {
      if (runs.empty() || row > runs.back().hi) runs.push_back({row, row});
      runs.back().hi = row + 1;
    }
    return runs;
  }

private:
  const integer_array& numbers_;
  row_run bounds_;
  T floor_;  // those below it name nothing
};

std::vector<row_run> runs_of_marks(const std::vector<char>& marks, index_t from) {
  const auto find = [&](index_t start, char value) {
    const void* found = std::memchr(marks.data() + start, value, marks.size() - start);
    return found != nullptr ? static_cast<const char*>(found) - marks.data() : std::ssize(marks);
  };
  std::vector<row_run> runs;
  for (index_t lo = find(0, 1); lo < std::ssize(marks); lo = find(runs.back().hi - from, 1))
    runs.push_back({from + lo, from + find(lo, 0)});
  return runs;
}

template <class T>
std::optional<bad_number> scan_as(part_rows& part, const integer_array& numbers, row_run bounds,
                                  row_pool& pool, const parallel_runner& run) {
  const index_scan<T> scan(numbers, bounds);
  const std::vector<named_block> read = part.blocks;
  const auto positions_of = [&](const named_block& block) {
    return read[&block - part.blocks.data()].rows;
  };
  const row_run positions{read.front().rows.lo, read.back().rows.hi};
  const index_t count = count_in(numbers, positions);
  std::atomic<bool> has_bad = false;
  for_each_block(part, count, run, [&](named_block& block) {
    const auto [least, greatest] = scan.extremes(block.rows);
    block.rows = {};
    if (least > greatest) return;
    if (scan.is_bad(least) || scan.is_bad(greatest)) return void(has_bad = true);
    block.rows = {widened(least), widened(greatest) + 1};
  });
  if (has_bad) return scan.find_bad(positions);

  row_run range{bounds.hi, bounds.lo};
  for (const auto& [iterations, rows] : part.blocks) {
    if (rows.lo < rows.hi) range = hull(range, rows);
  }
  if (range.lo >= range.hi || (range.hi - range.lo) / most_marks_per_index > count) {
    part.rows = pool.make(scan.sorted_runs(positions));
    return {};
  }
  std::vector<char> marks(static_cast<std::size_t>(range.hi - range.lo));
  for_each_block(part, count, run,
                 [&](named_block& block) { scan.mark(positions_of(block), marks, range.lo); });
  part.rows = pool.make(runs_of_marks(marks, range.lo));
  return {};
}

template <class T>
std::optional<bad_number> scan_starts_as(part_rows& part, const integer_array& starts,
                                         row_run bounds, const parallel_runner& run) {
  const auto at = [&](index_t i) {
    return widened(*reinterpret_cast<const T*>(starts.memory.address_of({i})));
  };
  const auto [first, last] = part.iterations;
  std::atomic<bool> decreases = false;
  for_each_block(part, last - first, run, [&](named_block& block) {
    const auto [lo, hi] = block.iterations;
    bool found = false;
    for_each_number<T>(starts, {lo, hi + 1}, [&, before = at(lo)](T number) mutable {
      found |= widened(number) < std::exchange(before, widened(number));
    });
    if (found) decreases = true;
  });
  for (index_t i = first + 1; decreases && i <= last; ++i) {
    if (at(i) < at(i - 1)) return bad_number{{i}, at(i), at(i - 1)};
  }
  if (at(first) < bounds.lo) return bad_number{{first}, at(first)};
  for (index_t i = first; at(last) > bounds.hi; ++i) {
    if (at(i) > bounds.hi) return bad_number{{i}, at(i)};
  }
  for (auto& [iterations, rows] : part.blocks) rows = {at(iterations.lo), at(iterations.hi)};
  return {};
}

}  // namespace

part_rows part_in_blocks(row_run iterations) {
  constexpr index_t shortest = 256;
  const index_t length = std::max(divide_up(iterations.hi - iterations.lo, most_blocks), shortest);
  part_rows part{iterations};
  for (index_t lo = iterations.lo; lo < iterations.hi; lo += length) {
    const row_run block{lo, std::min(lo + length, iterations.hi)};
    part.blocks.push_back({block, block});
  }
  return part;
}

std::optional<bad_number> scan_starts(part_rows& part, const integer_array& starts, row_run bounds,
                                      row_pool& pool, const parallel_runner& run) {
  const std::optional<bad_number> bad = with_integer_type(
      starts, [&]<class T>(T /*zero*/) { return scan_starts_as<T>(part, starts, bounds, run); });
  if (!bad) part.rows = pool.make(row_run{part.blocks.front().rows.lo, part.blocks.back().rows.hi});
  return bad;
}

std::optional<bad_number> scan_indices(part_rows& part, const integer_array& numbers,
                                       row_run bounds, row_pool& pool, const parallel_runner& run) {
  return with_integer_type(
      numbers, [&]<class T>(T /*zero*/) { return scan_as<T>(part, numbers, bounds, pool, run); });
}

}  // namespace placid::detail
