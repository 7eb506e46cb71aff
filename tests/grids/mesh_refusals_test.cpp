// Bad indices, starts and offsets: each is named, and nothing is lost.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class bad_meshes : public ::testing::Test {
protected:
  bad_meshes() { write_codes(rt, exec_place::device(1), x.write()); }
  void TearDown() override {
    expect_codes(rt, x.read());
    rt.wait();
  }

  template <class T>
  logical_data<T> numbers(const char* name, const std::vector<T>& values) {
    auto made = rt.create<T>(values.size()).named(name);
    std::ranges::copy(values, rt.acquire(made.overwrite()).data());
    return made;
  }

  /// A loop of four iterations that would clear the cells.
  auto clearing(const data_access<word>& cells, const partitioner& split = {}) {
    return [=, this] {
      rt.task(task_name("clear"), split, rt.all_devices(), box<1>(0, 4), cells,
              either{[](stream, view<word>) {}, [](view<word> to) { *to.data() = 0; }});
    };
  }

  runtime rt{machine::simulated(2)};
  const logical_data<word> x = rt.create<word>(8).named("x");
};

TEST_F(bad_meshes, have_an_index_past_the_array) {
  EXPECT_THAT(
      clearing(x.rw(via(numbers<int>("at", {0, 1, 8, 9})))),
      throws<task_error>(R"(task "clear" finds 8 at (2) of "at", which is outside "x" [0,8))"));
  const std::vector<unsigned> pairs{0, 1, 2, 3, 4, 5, 6, ~0U};
  EXPECT_THAT(clearing(x.rw(via(rt.adopt(pairs.data(), column_major, 2, 4).named("ends")))),
              throws<task_error>(R"(4294967295 at (1, 3) of "ends")"));
  const auto from_one = rt.create<word>(box<1>(1, 9)).named("from one");
  EXPECT_THAT(clearing(from_one.write(via(numbers<short>("at", {1, -1, 0, 2})))),
              throws<task_error>("finds 0 at (2)", "[1,9)"));
}

TEST_F(bad_meshes, have_starts_that_decrease_or_pass_the_end) {
  const auto at = numbers<int>("at", {0, 1, 2, 3, 4});
  const auto falling = numbers<int>("starts", {0, 2, 3, 1, 5});
  EXPECT_THAT(
      clearing(x.rw(segments(falling))),
      throws<task_error>(R"(1 at (3) of "starts", which is less than the start before it, 3)"));
  EXPECT_THAT(clearing(x.rw(via(at, falling))), throws<task_error>("less than"));
  EXPECT_THAT(clearing(x.rw(via(at, numbers<int>("starts", {0, 1, 2, 6, 7})))),
              throws<task_error>(R"(6 at (3) of "starts", which is outside "at" [0,5))"));
  EXPECT_THAT(clearing(x.rw(segments(numbers<int>("starts", {-1, 1, 2, 3, 4})))),
              throws<task_error>(R"(-1 at (0))", R"("x")"));
  EXPECT_THAT(clearing(x.rw(segments(numbers<int>("starts", {0, 1, 2, 3})))),
              throws<usage_error>(R"("starts", which has only 4 starts; it needs one more)"));
}

TEST_F(bad_meshes, have_offsets_of_the_wrong_number_or_order) {
  EXPECT_THAT(clearing(x.rw(piece), blocked_at({0, 4})),
              throws<usage_error>("2 offsets, but 2 places need 3"));
  EXPECT_THAT(clearing(x.rw(piece), blocked_at({})), throws<usage_error>("0 offsets"));
  EXPECT_THAT(clearing(x.rw(piece), blocked_at({0, 5, 4})),
              throws<usage_error>("offset 2 of blocked_at is 4", "less than the 5"));
  EXPECT_THAT(clearing(x.rw(piece), blocked_at({0, 1, 3})),
              throws<usage_error>("cover only [0,3)"));
}

TEST_F(bad_meshes, have_indices_that_cannot_be_read) {
  const auto at = rt.create<int>(4).named("at");
  rt.fill(at.write(box<1>(0, 3)), -1);
  EXPECT_THAT(clearing(x.rw(via(at))),
              throws<usage_error>(R"(task "clear" reads "at" [0,4), but [3,4) was never written)"));
  rt.task(exec_place::host(), at.write(),
          [](view<int> /*to*/) { throw std::runtime_error("no mesh"); });
  EXPECT_THAT(clearing(x.rw(via(at))), throws<task_error>(R"("at")", "no mesh"));
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_THAT(clearing(x.rw(via(logical_data<int>()))), throws<usage_error>("empty handle"));
  runtime other(machine::host());
  EXPECT_THAT(clearing(x.rw(via(other.create<int>(4)))), throws<usage_error>("another runtime"));
}

TEST_F(bad_meshes, name_a_cell_that_was_never_written_or_that_a_guard_holds) {
  const auto y = rt.create<word>(8).named("y");
  const auto at = numbers<int>("at", {0, 2, 5, 7});
  for (const index_t i : {0, 2, 7}) rt.fill(y.write(box<1>(i, i + 1)), 1);
  EXPECT_THAT(clearing(y.rw(via(at))), throws<usage_error>("[5,6) was never written"));
  rt.fill(y.write(box<1>(5, 6)), 1);
  const auto beside = rt.acquire(y.write(box<1>(3, 5)));
  EXPECT_NO_THROW(clearing(y.rw(via(at)))());
  const auto held = rt.acquire(y.read(box<1>(2, 3)));
  EXPECT_THAT(clearing(y.rw(via(at))), throws<usage_error>("a live guard"));
}

TEST_F(bad_meshes, have_two_places_write_one_cell) {
  EXPECT_THAT(clearing(x.rw(via(numbers<int>("at", {0, 6, 7, 6})))),
              throws<usage_error>(R"(writes "x" [6,7) from two places, dev0 and dev1)"));
}

TEST_F(bad_meshes, are_not_for_calls_without_a_box) {
  const auto at = numbers<int>("at", {0, 1, 2, 3});
  EXPECT_THAT([&] { rt.fill(x.write(via(at)), 0); }, throws<usage_error>("needs a loop"));
  EXPECT_THAT([&] { (void)rt.acquire(x.read(via(at))); }, throws<usage_error>("needs a loop"));
  EXPECT_THAT([&] { rt.task(rt.all_devices(), x.read(via(at)), [](stream, view<const word>) {}); },
              throws<usage_error>("have a box"));
}

TEST_F(bad_meshes, lose_only_the_cells_of_a_part_that_fails) {
  const auto at = numbers<int>("at", {0, 2, 4, 6, 1, 3, 5, 7});
  const auto y = rt.create<word>(8);
  const auto write_all = [&](bool fails) {
    rt.parallel_for(rt.all_devices(), at.bounds(), at.read(piece), y.write(via(at)),
                    [fails](index_t i, view<const int> node, view<word> to) {
                      if (fails && i >= 4) throw std::runtime_error("as planned");
                      to(node(i)) = code_of(node(i));
                    });
  };
  write_all(true);
  // Neither a skipped reader nor an eviction may mix the good cells up with the others.
  touch(rt, exec_place::device(0), y.read());
  for (const int device : {1, 0}) {
    rt.set_budget(data_place::device(device), 0);
    rt.set_budget(data_place::device(device), no_budget);
  }
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("as planned"));
  for (index_t i = 0; i < 8; i += 2) {
    EXPECT_EQ(rt.acquire(y.read(box<1>(i, i + 1)))(i), code_of(i));
    EXPECT_THROW((void)rt.acquire(y.read(box<1>(i + 1, i + 2))), task_error);
  }
  write_all(false);
  expect_codes(rt, y.read());
}

TEST_F(bad_meshes, have_a_body_read_a_cell_that_is_not_named) {
  const auto at = numbers<int>("at", {0, 2, 5, 7});
  rt.parallel_for(rt.all_devices(), box<1>(0, 4), x.read(via(at)),
                  [](index_t i, view<const word> from) { (void)from(i < 2 ? 0 : 6); });
  EXPECT_THAT([&] { rt.wait(); },
              throws<task_error>(R"(index (6) of "x" is not among the cells that via() names)"));
}

}  // namespace
}  // namespace placid::testing
