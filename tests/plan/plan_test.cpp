// What each kind of call is planned as: its operations, and which edges they have and lack.
#include "support/machines.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {

namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class planning : public ::testing::Test {
protected:
  static constexpr index_t side = 64;
  static constexpr std::size_t row_bytes = side * sizeof(word);

  /// Each device of the grid has its own rows.
  logical_data<word, 2> spread_array(const exec_place_grid& over) {
    auto made = rt.create<word>(side, side);
    write_codes(rt, blocked{}, over, made.bounds(), made.write(piece));
    return made;
  }

  void stencil(const char* name, const exec_place_grid& over,
               const data_access<const word, 2>& from, const logical_data<word, 2>& to) {
    rt.parallel_for(task_name(name), over, to.bounds(), from, to.overwrite(piece),
                    [](index_t i, index_t j, view<const word, 2> in, view<word, 2> out) {
                      out(i, j) = in(i, j);
                    });
  }

  template <class... Accesses>
  void task(const char* name, int device, const Accesses&... accesses) {
    const auto nothing = [](auto... /*anything*/) {};
    rt.task(task_name(name), exec_place::device(device), accesses..., either{nothing, nothing});
  }

  static data_place device(int ordinal) { return data_place::device(ordinal); }

  runtime rt{machine::simulated(3)};
  const exec_place_grid all = rt.all_devices();
};

TEST_F(planning, gives_a_writer_one_edge_for_a_whole_chain_of_readers) {
  const auto x = rt.create<word>(side);
  const auto sum = rt.create<word>(side);
  const plan_query plan(rt, [&] {
    task("first", 0, x.overwrite(), sum.overwrite());
    task("apart", 0, x.read());
    for (int i = 0; i < 5; ++i) task("chained", 0, x.read(), sum.rw());
    task("last", 0, x.overwrite());
  });
  EXPECT_THAT(
      plan[plan.tasks("last").front()].after,
      ::testing::UnorderedElementsAre(plan.tasks("first").front(), plan.tasks("apart").front(),
                                      plan.tasks("chained").back()));
}

TEST_F(planning, brings_a_list_of_neighbouring_accesses_in_one_transfer) {
  const auto x = rt.create<word>(side);
  task("room", 1, x.overwrite());
  task("values", 0, x.overwrite());
  std::vector<data_access<const word>> cells;
  cells.reserve(side / 2);
  for (index_t i = 0; i < side / 2; ++i) cells.push_back(x.read(box<1>(i, i + 1)));
  const plan_query plan(rt, [&] { task("reader", 1, cells); });
  EXPECT_THAT(plan.bytes(device(0), device(1)), ElementsAre(row_bytes / 2));
}

TEST_F(planning, orders_readers_after_a_writer_and_before_the_next_but_not_among_themselves) {
  const auto x = rt.create<word>(side);
  const plan_query plan(rt, [&] {
    task("first", 0, x.overwrite());
    task("reader", 0, x.read());
    task("reader", 0, x.read());
    task("last", 0, x.overwrite());
  });
  ASSERT_EQ(plan.size(), 4U);
  EXPECT_THAT(plan[1].after, ElementsAre(0));
  EXPECT_THAT(plan[2].after, ElementsAre(0));
  EXPECT_TRUE(plan.orders(1, 3) && plan.orders(2, 3));
}

TEST_F(planning, leaves_writers_of_disjoint_boxes_unordered) {
  const auto x = rt.create<word>(side);
  write_codes(rt, exec_place::device(0), x.write());
  const plan_query plan(rt, [&] {
    task("low", 0, x.rw(box<1>(0, 32)));
    task("high", 0, x.rw(box<1>(32, 64)));
    task("across", 0, x.read(box<1>(31, 33)));
  });
  ASSERT_EQ(plan.size(), 3U);
  EXPECT_TRUE(plan.are_independent(0, 1));
  EXPECT_THAT(plan[2].after, ElementsAre(0, 1));
}

TEST_F(planning, moves_stale_cells_once_and_none_for_an_overwrite) {
  const auto x = rt.create<word>(side);
  write_codes(rt, exec_place::device(0), x.write());
  const plan_query plan(rt, [&] {
    task("reader", 1, x.read());
    task("reader", 1, x.read());
    task("writer", 2, x.overwrite());
  });
  ASSERT_THAT(plan.transfers(), SizeIs(1));
  EXPECT_THAT(plan.bytes(device(0), device(1)), ElementsAre(row_bytes));
  for (const std::size_t reader : plan.tasks("reader")) {
    EXPECT_THAT(plan[reader].after, ElementsAre(plan.transfers().front()));
    EXPECT_TRUE(plan.are_independent(reader, plan.tasks("writer").at(0))) << "their copies differ";
  }
}

TEST_F(planning,
       makes_a_steady_halo_step_of_one_kernel_for_each_place_and_one_transfer_for_each_side) {
  const auto x = spread_array(all);
  const auto y = spread_array(all);
  const auto step = [&] {
    stencil("there", all, x.read(halo(1)), y);
    stencil("back", all, y.read(halo(1)), x);
  };
  step();
  const plan_query plan(rt, step);
  const std::vector<std::size_t> there = plan.tasks("there");
  const std::vector<std::size_t> back = plan.tasks("back");
  ASSERT_THAT(there, SizeIs(3));
  ASSERT_THAT(back, SizeIs(3));
  EXPECT_EQ(plan.size(), 6U + 8U);
  for (const auto& [from, to] : {std::pair(0, 1), {1, 0}, {1, 2}, {2, 1}})
    EXPECT_THAT(plan.bytes(device(from), device(to)), ElementsAre(row_bytes, row_bytes));
  EXPECT_TRUE(plan.are_independent(there[0], there[1]));
  EXPECT_TRUE(plan.orders(there[1], back[0]));
  EXPECT_TRUE(plan.are_independent(there[2], back[0])) << "they are not neighbours";
}

TEST_F(planning, joins_the_ends_of_a_periodic_halo) {
  const auto x = spread_array(all);
  const auto y = spread_array(all);
  const auto step = [&] {
    stencil("there", all, x.read(halo({1, 0}).periodic(0)), y);
    stencil("back", all, y.read(piece), x);
  };
  step();
  const plan_query plan(rt, step);
  EXPECT_THAT(plan.transfers(), SizeIs(6));
  EXPECT_THAT(plan.bytes(device(2), device(0)), ElementsAre(row_bytes));
  EXPECT_THAT(plan.bytes(device(0), device(2)), ElementsAre(row_bytes));
}

TEST_F(planning, folds_a_reduction_at_the_first_place_from_one_value_of_each_other) {
  const auto x = spread_array(all);
  const auto sum = rt.create<word>();
  const plan_query plan(rt, [&] {
    rt.parallel_for(
        all, x.bounds(), x.read(piece), sum.reduce(op::sum),
        [](index_t i, index_t j, view<const word, 2> in, word& total) { total += in(i, j); });
  });
  const std::vector<std::size_t> tasks = plan.tasks();
  ASSERT_THAT(tasks, SizeIs(3 + 1));
  EXPECT_THAT(plan.transfers(), SizeIs(2));
  for (const int other : {1, 2})
    EXPECT_THAT(plan.bytes(device(other), device(0)), ElementsAre(sizeof(word)));
  EXPECT_EQ(plan[tasks.back()].processor.ordinal(), 0);
  for (std::size_t part = 0; part < 3; ++part) EXPECT_TRUE(plan.orders(tasks[part], tasks.back()));
}

TEST_F(planning, follows_the_parts_that_share_a_whole_array_with_one_join) {
  const auto x = rt.create<word>(side, side);
  const plan_query plan(rt, [&] {
    write_codes(rt, blocked{}, all, x.bounds(), x.overwrite());
    task("reader", 0, x.read());
  });
  ASSERT_THAT(plan.tasks(), SizeIs(3 + 1 + 1));
  EXPECT_TRUE(plan.are_independent(0, 1) && plan.are_independent(1, 2));
  EXPECT_THAT(plan[3].after, ElementsAre(0, 1, 2));
  EXPECT_TRUE(plan.orders(3, plan.tasks("reader").at(0)));
}

TEST_F(planning, gives_each_built_in_only_its_own_operations) {
  const auto x = rt.create<word>(side);
  const auto y = rt.create<word>(side);
  const plan_query plan(rt, [&] {
    rt.fill(x.write().at(device(0)), 1);
    rt.copy(x.read().at(device(0)), y.write().at(device(1)));
    rt.prefetch(y.read().at(device(2)));
    rt.migrate(y, device(2));
    rt.discard(x);
  });
  EXPECT_THAT(plan.tasks(), IsEmpty());
  EXPECT_THAT(plan.fills(), ElementsAre(0));
  ASSERT_THAT(plan.transfers(), ElementsAre(1, 2));
  EXPECT_EQ(plan.size(), 3U);
  EXPECT_THAT(plan.bytes(device(0), device(1)), ElementsAre(row_bytes));
  EXPECT_THAT(plan.bytes(device(1), device(2)), ElementsAre(row_bytes));
  EXPECT_TRUE(plan.orders(0, 2));
}

TEST_F(planning, wraps_all_sides_of_a_periodic_halo_on_one_device_in_one_transfer) {
  const auto x = rt.create<word>(8, 8, 8);
  write_codes(rt, exec_place::device(0), x.write());
  const auto step = [&] {
    rt.parallel_for(exec_place::device(0), x.bounds(), x.read(halo(1).periodic()),
                    [](index_t, index_t, index_t, view<const word, 3>) {});
    add(rt, exec_place::device(0), x.rw(), 1);
  };
  step();
  const plan_query plan(rt, step);
  EXPECT_THAT(plan.tasks(), SizeIs(2));
  EXPECT_THAT(plan.bytes(device(0), device(0)), ElementsAre((1000 - 512) * sizeof(word)));
}

TEST_F(planning, routes_through_the_host_between_devices_without_a_link) {
  rt = runtime(machine::parse("sim:devices=3,peers=none"));
  const auto x = rt.create<word>(side);
  write_codes(rt, exec_place::device(0), x.write());
  const plan_query plan(rt, [&] {
    task("reader", 1, x.read());
    task("reader", 2, x.read());
  });
  EXPECT_THAT(plan.transfers(), SizeIs(3));
  EXPECT_THAT(plan.bytes(device(0), data_place::host()), ElementsAre(row_bytes));
  EXPECT_THAT(plan.bytes(data_place::host(), device(2)), ElementsAre(row_bytes));
}

TEST_F(planning, fetches_a_log_that_was_written_cell_by_cell_in_one_transfer) {
  const auto log = rt.create<word>(1000);
  for (index_t i = 0; i < log.size(); ++i) rt.fill(log.write(box<1>(i, i + 1)).at(device(0)), i);
  rt.wait();
  const plan_query plan(rt, [&] { task("reader", 1, log.read()); });
  EXPECT_THAT(plan.bytes(device(0), device(1)), ElementsAre(1000 * sizeof(word)));
  EXPECT_EQ(values_of(rt, log)[777], 777U);
}

}  // namespace

}  // namespace placid::testing
