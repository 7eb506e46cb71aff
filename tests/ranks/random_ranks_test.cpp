// Random programs over ranks give what a sequential interpreter does.
#include <random>

#include "ranks/fixtures.hpp"
#include "ranks/kernels.hpp"
#include "support/chain_program.hpp"
#include "support/patch_program.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

struct set_even_columns {
  word value;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<word, 2> to) const {
    if (j % 2 == 0) to(i, j) = value;
  }
};

/// Every rank makes the same choices, and keeps all of the expected values.
class ranks_program {
public:
  ranks_program(std::uint64_t seed, const machine& each)
      : random_(seed),
        rt_(MPI_COMM_WORLD, each, {.backlog = pick(2) == 0 ? 2U : 512U}),
        rows_(1 + pick(13)),
        columns_(1 + pick(pick(4) == 0 ? 700 : 9)) {
    memory_.assign(rows_ * columns_, 7);
    arrays_ = {rt_.create<word>(rows_, columns_), rt_.create<word>(column_major, rows_, columns_),
               rt_.adopt(memory_.data(), rows_, columns_)};
    expected_.fill(memory_);
    rt_.fill(arrays_[0].write(), 7);
    rt_.fill(arrays_[1].write(), 7);
    if (rt_.device_count() > 0 && pick(2) == 0)
      rt_.set_budget(data_place::device(0),
                     3 * sizeof(word) * (rows_ + 4) * (columns_ + 4) + 65536);
  }

  /// Returns how many steps ran from the cache.
  std::size_t run() {
    using step = void (ranks_program::*)();
    constexpr std::array<step, 17> steps{
        &ranks_program::stencil,    &ranks_program::stencil,
        &ranks_program::stencil,    &ranks_program::flip,
        &ranks_program::fill,       &ranks_program::copy,
        &ranks_program::reduce,     &ranks_program::deposit,
        &ranks_program::host_task,  &ranks_program::check,
        &ranks_program::change,     &ranks_program::fail,
        &ranks_program::regrow,     &ranks_program::stencil,
        &ranks_program::write_some, &ranks_program::wait_and_change,
        &ranks_program::repeat};
    for (int i = 0; i < 60; ++i) {
      from_ = pick(3);
      to_ = (from_ + 1 + pick(2)) % 3;
      (this->*steps[pick(std::ssize(steps))])();
    }
    for (from_ = 0; from_ < 2; ++from_) check(all());
    const words other_handle = arrays_[2];
    pick(2) == 0 ? arrays_[2].detach() : void(arrays_[2] = {});
    EXPECT_EQ(memory_, expected_[2]);
    rt_.wait();
    return cached_runs(rt_);
  }

private:
  index_t pick(index_t count) { return static_cast<index_t>(random_() % count); }
  [[nodiscard]] box<2> all() const { return {{0, 0}, {rows_, columns_}}; }
  word& cell(index_t array, index_t i, index_t j) {
    return expected_[array][(i + 9 * rows_) % rows_ * columns_ + (j + 9 * columns_) % columns_];
  }

  box<2> some_box() {
    if (pick(2) == 0) return all();
    const index_t i = pick(rows_);
    const index_t j = pick(columns_);
    return {{i, j}, {i + pick(rows_ - i + 1), j + 1 + pick(columns_ - j)}};
  }

  template <class Visit>
  static void each_of(const box<2>& cells, Visit visit) {
    for (index_t i = cells.lo[0]; i < cells.hi[0]; ++i) {
      for (index_t j = cells.lo[1]; j < cells.hi[1]; ++j) visit(i, j);
    }
  }

  exec_place_grid some_grid() {
    exec_place_grid every = rt_.all_devices();
    const index_t kind = pick(8);
    if (kind < 4) return every;
    if (kind == 4) return {exec_place::device(rt_.device_count() - 1), exec_place::host()};
    std::vector<exec_place> places(kind == 5 ? 1 + pick(3) : 6);
    for (exec_place& each : places) each = every[pick(static_cast<index_t>(every.size()))];
    const exec_place_grid line(places);
    return kind == 5 ? line : line.reshape(3, 2);
  }

  partitioner some_boxes(const exec_place_grid& grid) {
    const index_t kind = pick(5);
    if (kind == 0) return tiled(1 + pick(3), 1 + columns_ / 3);
    if (kind == 1) return blocked{}.over(all());
    return kind == 2 && grid.rank() == 1 ? blocked{1} : blocked{};
  }

  void stencil() {
    const exec_place_grid grid = some_grid();
    const partitioner split = some_boxes(grid);
    const box<2> range = some_box();
    blend body{pick(3), pick(3), pick(2) == 0, all()};
    relative_region around =
        body.has_corners ? halo({body.rows, body.columns}) : faces({body.rows, body.columns});
    for (int d = 0; d < 2; ++d) {
      if (pick(2) == 0) continue;
      around = around.periodic(d);
      body.readable.lo[d] -= 2;
      body.readable.hi[d] += 2;
    }
    const auto submit = [&](index_t from, index_t to) {
      rt_.parallel_for(split, grid, range, arrays_[from].read(around), arrays_[to].write(piece),
                       body);
    };
    const auto expect = [&](index_t from, index_t to) {
      each_of(range, [&](index_t i, index_t j) {
        cell(to, i, j) = body.at(i, j, [&](index_t a, index_t b) { return cell(from, a, b); });
      });
    };
    const index_t rounds = pick(4) == 0 ? 3 : 0;
    rt_.record([&] {
         submit(from_, to_);
         submit(to_, from_);
       })
        .replay(rounds);
    submit(from_, to_);
    for (index_t round = 0; round <= 2 * rounds; ++round)
      round % 2 == 0 ? expect(from_, to_) : expect(to_, from_);
  }

  /// The same few calls come again and again, so that they run from the cache.
  void repeat() {
    const std::mt19937 phase = random_;
    const std::pair arrays(from_, to_);
    for (int round = 0; round < 6; ++round) {
      random_ = phase;
      std::tie(from_, to_) = arrays;
      stencil();
      std::swap(from_, to_);
      pick(2) == 0 ? deposit() : pick(2) == 0 ? flip() : copy();
      pick(2) == 0 ? reduce() : check();
    }
  }

  void flip() {
    const exec_place_grid grid = some_grid();
    const partitioner split = some_boxes(grid);
    const box<2> range = some_box();
    const auto flipped = [rows = rows_](const box<2>& part) {
      return box<2>({rows - part.hi[0], part.lo[1]}, {rows - part.lo[0], part.hi[1]});
    };
    const auto same = [](const box<2>& part) { return part; };
    rt_.parallel_for(split, grid, range, arrays_[from_].read(flipped),
                     pick(2) == 0 ? arrays_[to_].rw(piece) : arrays_[to_].rw(same),
                     add_flipped{rows_ - 1});
    each_of(range, [&](index_t i, index_t j) {
      cell(to_, i, j) = cell(to_, i, j) * 3 + cell(from_, rows_ - 1 - i, j);
    });
  }

  void fill() { fill(some_box()); }
  void fill(const box<2>& cells) {
    const auto value = static_cast<word>(random_());
    rt_.fill(arrays_[to_].write(cells), value);
    each_of(cells, [&](index_t i, index_t j) { cell(to_, i, j) = value; });
  }

  void copy() {
    if (pick(2) == 0) to_ = from_;
    const box<2> source = some_box();
    const index_t down = pick(rows_ - source.extent(0) + 1);
    const index_t right = pick(columns_ - source.extent(1) + 1);
    const box<2> target({down, right}, {down + source.extent(0), right + source.extent(1)});
    rt_.copy(arrays_[from_].read(source), arrays_[to_].write(target));
    const std::vector<word> before = expected_[from_];
    each_of(source, [&](index_t i, index_t j) {
      cell(to_, i - source.lo[0] + down, j - source.lo[1] + right) = before[i * columns_ + j];
    });
  }

  void reduce() {
    const exec_place_grid grid = some_grid();
    const box<2> range = some_box();
    const auto sum = rt_.create<word>();
    const index_t kind = pick(4);
    const auto by_sum = [](coordinates at, coordinates /*extents*/, coordinates places) {
      return (at[0] + at[1]) % (places[0] * places[1]);
    };
    const partitioner split = kind == 0   ? cyclic{}
                              : kind == 1 ? partitioner(by_sum)
                                          : some_boxes(grid);
    rt_.parallel_for(split, grid, range,
                     kind < 2 ? arrays_[from_].read() : arrays_[from_].read(piece),
                     sum.reduce(op::sum), weigh{});
    word wanted = 0;
    each_of(range,
            [&](index_t i, index_t j) { wanted += cell(from_, i, j) * number_cells{1}.at(i, j); });
    EXPECT_EQ(rt_.get(sum), wanted);
  }

  void deposit() {
    const exec_place_grid grid = some_grid();
    const box<2> range = some_box();
    const words& to = arrays_[to_];
    rt_.parallel_for(grid, range, arrays_[from_].read(piece),
                     pick(2) == 0 ? to.accumulate(op::sum) : to.accumulate(op::sum, halo({1, 0})),
                     deposit_below{rows_});
    each_of(range, [&](index_t i, index_t j) {
      cell(to_, std::min(i + 1, rows_ - 1), j) += cell(from_, i, j);
    });
  }

  void host_task() {
    const box<2> cells = some_box();
    const exec_place place =
        pick(3) == 0 ? exec_place::host() : mpi::on_rank(static_cast<int>(pick(rt_.size())));
    rt_.task(place, arrays_[from_].read(cells), arrays_[to_].rw(cells),
             [](view<const word, 2> from, view<word, 2> to) {
               each_of(to.bounds(), [&](index_t i, index_t j) { to(i, j) ^= from(i, j) + 1; });
             });
    each_of(cells, [&](index_t i, index_t j) { cell(to_, i, j) ^= cell(from_, i, j) + 1; });
  }

  /// It skips every other column, on one rank or over all.
  void write_some() {
    const box<2> cells = some_box();
    const auto value = static_cast<word>(random_());
    if (pick(2) == 0) {
      const exec_place_grid grid = some_grid();
      rt_.parallel_for(some_boxes(grid), grid, cells, arrays_[to_].write(piece),
                       set_even_columns{value});
    } else {
      rt_.parallel_for(mpi::on_rank(static_cast<int>(pick(rt_.size()))), cells,
                       arrays_[to_].write(), set_even_columns{value});
    }
    each_of(cells, [&](index_t i, index_t j) {
      if (j % 2 == 0) cell(to_, i, j) = value;
    });
  }

  void wait_and_change() {
    rt_.wait();
    EXPECT_EQ(memory_, expected_[2]);
    const index_t which = pick(std::ssize(memory_));
    memory_[which] = expected_[2][which] = random_();
  }

  void check() { check(some_box()); }
  void check(const box<2>& cells) {
    const auto found = rt_.acquire(arrays_[from_].read(cells));
    index_t wrong = 0;
    each_of(cells,
            [&](index_t i, index_t j) { wrong += found(i, j) == cell(from_, i, j) ? 0 : 1; });
    EXPECT_EQ(wrong, 0);
  }

  void change() {
    const box<2> cells = some_box();
    const auto held = rt_.acquire(arrays_[to_].rw(cells));
    each_of(cells, [&](index_t i, index_t j) {
      held(i, j) += 5;
      cell(to_, i, j) += 5;
    });
  }

  /// The first row is spoiled, and the others stay readable.
  void fail() {
    const box<2> row({0, 0}, {1, columns_});
    rt_.task(mpi::on_rank(static_cast<int>(pick(rt_.size()))), arrays_[to_].rw(row),
             [](view<word, 2> /*cells*/) { throw std::runtime_error("on purpose"); });
    from_ = to_;
    EXPECT_THAT([&] { (void)rt_.acquire(arrays_[to_].read()); }, throws<task_error>("on purpose"));
    check({{1, 0}, {rows_, columns_}});
    EXPECT_THAT([&] { rt_.wait(); }, throws<task_error>("on purpose"));
    if (pick(2) == 0) return fill(row);
    // Its messages have sound cells among the spoiled ones.
    rt_.task(arrays_[to_].write(), [row](view<word, 2> cells) {
      each_of(row, [&](index_t i, index_t j) { cells(i, j) = 1; });
    });
    each_of(row, [&](index_t i, index_t j) { cell(to_, i, j) = 1; });
  }

  void regrow() {
    const index_t kept = pick(rows_ + 1);
    to_ = 0;
    kept == 0 ? rt_.discard(arrays_[0]) : arrays_[0].resize(kept);
    arrays_[0].resize(rows_);
    fill({{kept, 0}, {rows_, columns_}});
    rt_.migrate(arrays_[1], data_place::host());
  }

  std::mt19937 random_;
  std::vector<word> memory_;
  mpi::runtime rt_;
  index_t rows_;
  index_t columns_;
  std::array<words, 3> arrays_;
  std::array<std::vector<word>, 3> expected_;
  index_t from_ = 0;
  index_t to_ = 0;
};

using random_ranks = on_ranks;
INSTANTIATE_TEST_SUITE_P(on, random_ranks, rank_machines, name_machine);

TEST_P(random_ranks, programs_match_the_interpreter) {
  const auto [first, count] = test_seeds(12);
  std::size_t cached = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    cached += ranks_program(seed, each()).run();
  }
  if (count >= 12) {
    EXPECT_GT(cached, 0U);
  }
}

TEST_P(random_ranks, chains_of_loops_match_the_interpreter) {
  const auto [first, count] = test_seeds(2);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    mpi::runtime rt(MPI_COMM_WORLD, each());
    force_host_chains(rt);
    limit_for_chain_program(rt, seed, static_cast<int>(rt.all_devices().size()));
    run_chain_program(rt, seed);
  }
}

TEST_P(random_ranks, match_it_on_patches) {
  const auto [first, count] = test_seeds(4);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    mpi::runtime rt(MPI_COMM_WORLD, each());
    run_patch_program(rt, seed);
  }
}

}  // namespace
}  // namespace placid::testing
