// team_for and fetch_add.
#include <numeric>

#include "support/machines.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace team_bodies {

/// The map x -> a x + b. Composing such maps is associative, but their order matters.
struct affine {
  word a;
  word b;
};

struct compose {
  PLACID_FUNCTION affine operator()(affine first, affine then) const {
    return {then.a * first.a, then.a * first.b + then.b};
  }
};

/// Each thread finds by itself what the team's calls should give it.
struct try_collectives {
  PLACID_FUNCTION void operator()(team t, index_t i, view<int> sizes, index_t& wrong) const {
    const auto map_of = [i](int rank) {
      return affine{2 * static_cast<word>(rank) + 3, code_of(i)};
    };
    affine all{1, 0};
    affine before{5, 7};
    for (int rank = 0; rank < t.size(); ++rank) {
      all = compose{}(all, map_of(rank));
      if (rank < t.rank()) before = compose{}(before, map_of(rank));
    }
    const affine reduced = t.reduce(map_of(t.rank()), compose{});
    const affine scanned = t.exclusive_scan(map_of(t.rank()), compose{}, {5, 7});
    wrong = wrong + (t.exclusive_scan(2, op::sum) == 2 * t.rank() ? 0 : 1);
    wrong += reduced.a == all.a && reduced.b == all.b ? 0 : 1;
    wrong += scanned.a == before.a && scanned.b == before.b ? 0 : 1;
    if (t.rank() == t.size() - 1) sizes(i) = t.size();
  }
};

/// Reverses a row by way of two pieces of shared memory.
struct reverse_row {
  bool syncs = true;

  PLACID_FUNCTION void operator()(team t, index_t i, view<char> sign, view<word, 2> rows,
                                  view<word> row) const {
    if (t.rank() == 0) sign(0) = 1;
    for (index_t j = t.rank(); j < rows.extent(1); j += t.size()) row(j) = rows(i, j);
    if (syncs) t.sync();
    for (index_t j = t.rank(); j < rows.extent(1); j += t.size())
      rows(i, j) = row(rows.extent(1) - 1 - j) + static_cast<word>(sign(0));
  }
};

struct visit_cell {
  PLACID_FUNCTION void operator()(team t, index_t i, index_t j, view<word> counts,
                                  word& total) const {
    if (t.rank() == 0) counts.combine(j, code_of(i, j));
    if (t.rank() == t.size() / 2) total += code_of(i, j);
  }
};

struct take_ticket {
  PLACID_FUNCTION void operator()(index_t i, view<int> next, view<double, 0> half,
                                  view<int> tickets) const {
    tickets(i) = next.fetch_add(i % 2, 1);
    half.fetch_add(0.5);
  }
};

struct misbehave {
  enum class by : std::uint8_t { returning, scanning, straying, throwing } way;

  PLACID_FUNCTION void operator()(team t, index_t i, view<word> cells, view<word> tile) const {
    const bool is_last = t.rank() == t.size() - 1;
    (void)(is_last && way == by::scanning ? t.exclusive_scan(1, op::sum) : t.reduce(1, op::sum));
    if (is_last) {
      if (way == by::returning) return;
#ifndef __CUDA_ARCH__
      if (way == by::throwing) throw std::runtime_error("as planned");
#endif
      tile(4) = 1;
    }
    t.sync();
    cells(i) = 1;
  }
};

}  // namespace team_bodies

namespace {

class teams : public on_machine {
protected:
  static logical_data<word, 2> rows_of_codes(runtime& on, index_t rows, index_t length) {
    auto made = on.create<word>(rows, length);
    write_codes(on, exec_place::host(), made.write());
    return made;
  }

  /// After that many reversals, each of which adds 1.
  static index_t wrong_cells(runtime& on, const logical_data<word, 2>& rows, word times) {
    const auto cells = on.acquire(rows.read());
    index_t wrong = 0;
    for_each_point(rows.bounds(), [&](const auto& at) {
      const index_t from = times % 2 == 0 ? at[1] : cells.extent(1) - 1 - at[1];
      wrong += cells(at[0], at[1]) == code_of(at[0], from) + times ? 0 : 1;
    });
    return wrong;
  }

  static void reverse(runtime& on, const logical_data<word, 2>& rows, index_t threads,
                      bool syncs = true) {
    on.team_for(on.all_devices(), box<1>(0, rows.bounds().hi[0]), team_size(threads),
                shared<char>(1), rows.rw(piece), shared<word>(rows.bounds().hi[1]),
                team_bodies::reverse_row{syncs});
  }
};
INSTANTIATE_TEST_SUITE_P(on, teams, all_machines, name_machine);

TEST_P(teams, reduce_and_scan_in_the_order_of_ranks_at_any_size) {
  const auto sizes = rt.create<int>(9);
  const auto wrong = rt.create<index_t>();
  for (const int threads : {1, 2, 5, 8, 32, 33, 96, 128, 250, 256, 1024}) {
    rt.team_for(rt.all_devices(), sizes.bounds(), team_size(threads), sizes.overwrite(piece),
                wrong.reduce(op::sum), team_bodies::try_collectives{});
    EXPECT_EQ(rt.get(wrong), 0) << threads;
    // A kernel's registers may keep the largest team smaller.
    const int most = devices() == 0 ? 1 : GetParam().starts_with("sim") ? 8 : 256;
    EXPECT_THAT(values_of(rt, sizes),
                ::testing::Each(::testing::AllOf(::testing::Ge(std::min(threads, most)),
                                                 ::testing::Le(threads))));
  }
}

TEST_P(teams, share_memory_of_any_size_up_to_the_devices) {
  for (const auto& [length, threads] :
       {std::pair(1, 4), {37, 8}, {37, 32}, {1500, 16}, {7000, 128}}) {
    const auto rows = rows_of_codes(rt, 23, length);
    reverse(rt, rows, threads);
    EXPECT_EQ(wrong_cells(rt, rows, 1), 0) << length;
  }
}

TEST_P(teams, take_columns_and_empty_boxes) {
  const auto rows = rt.create<word>(column_major, 5, 40);
  write_codes(rt, exec_place::host(), rows.write());
  for (const index_t count : {5, 0}) {
    rt.team_for(box<1>(0, count), team_size(64), shared<char>(1), rows.rw(), shared<word>(40),
                team_bodies::reverse_row{});
  }
  EXPECT_EQ(wrong_cells(rt, rows, 1), 0);
}

TEST_P(teams, reduce_and_accumulate_under_any_partitioner) {
  const box<2> range({-3, 0}, {120, 70});
  std::vector<word> expected(70);
  for_each_point(range, [&](const auto& at) { expected[at[1]] += code_of(at[0], at[1]); });
  for (const partitioner& split : std::vector<partitioner>{blocked{}, cyclic{}, tiled{7}}) {
    const auto counts = rt.create<word>(70);
    const auto total = rt.create<word>();
    rt.fill(counts.write(), 0);
    rt.team_for(split, grid_of(3), range, team_size(4), counts.accumulate(op::sum),
                total.reduce(op::sum), team_bodies::visit_cell{});
    EXPECT_EQ(values_of(rt, counts), expected);
    EXPECT_EQ(rt.get(total), std::reduce(expected.begin(), expected.end()));
  }
}

TEST_P(teams, are_replayed_with_the_size_of_each_call) {
  ignore_pauses(rt);
  const auto rows = rows_of_codes(rt, 8, 50);
  for (int step = 0; step < 20; ++step) {
    for (int i = 0; i < 8; ++i) reverse(rt, rows, step < 15 ? 32 : 3 + step * i);
    rt.wait();
  }
  EXPECT_GT(cached_runs(rt), 0U);
  rt.record([&] { reverse(rt, rows, 64); }).replay(41);
  EXPECT_EQ(wrong_cells(rt, rows, 201), 0);
}

TEST_P(teams, that_are_too_large_are_refused) {
  const auto rows = rows_of_codes(rt, 2, 40'000);
  EXPECT_THAT([&] { reverse(rt, rows, 1025); }, throws<usage_error>("team_size is 1025"));
  EXPECT_THAT([&] { reverse(rt, rows, 0); }, throws<usage_error>("1 to 1024"));
  EXPECT_THAT(
      [&] {
        rt.team_for(box<1>(0, 2), team_size(1), shared<char>(-1), rows.rw(), shared<word>(1),
                    team_bodies::reverse_row{});
      },
      throws<usage_error>("cannot share -1 elements"));
  if (devices() > 0) {
    EXPECT_THAT([&] { reverse(rt, rows, 32); }, throws<usage_error>("320016 bytes", "device 0"));
  }
  EXPECT_EQ(wrong_cells(rt, rows, 0), 0);
}

TEST_P(teams, fetch_add_gives_each_caller_another_number) {
  const auto next = rt.create<int>(2);
  const auto half = rt.create<double>();
  const auto tickets = rt.create<int>(100'000);
  rt.fill(next.write(), 0);
  rt.fill(half.write(), 0);
  rt.parallel_for(tickets.bounds(), next.rw(), half.rw(), tickets.overwrite(),
                  team_bodies::take_ticket{});
  std::vector<int> found = values_of(rt, tickets);
  for (int i = 0; i < std::ssize(found); ++i) found[i] = 2 * found[i] + i % 2;
  std::ranges::sort(found);
  std::vector<int> expected(found.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(rt.get(half), 50'000);
}

using simulated_teams = teams;
INSTANTIATE_TEST_SUITE_P(on, simulated_teams, ::testing::Values("sim"), name_machine);

TEST_P(simulated_teams, give_wrong_values_without_a_barrier) {
  const auto rows = rows_of_codes(rt, 1, 64);
  reverse(rt, rows, 32, false);
  EXPECT_GT(wrong_cells(rt, rows, 1), 0);
}

TEST_P(simulated_teams, fail_as_a_whole_if_one_thread_does) {
  using enum team_bodies::misbehave::by;
  const auto cells = rt.create<word>(3);
  for (const auto& [way, text] : {std::pair(returning, "returned early"),
                                  {scanning, "the same calls"},
                                  {straying, "index (4) is outside the team's shared memory [0,4)"},
                                  {throwing, "as planned"}}) {
    rt.team_for(cells.bounds(), team_size(8), cells.overwrite(), shared<word>(4),
                team_bodies::misbehave{way});
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>(text));
  }
}

}  // namespace
}  // namespace placid::testing
