// Wrong loops over grids are refused, and change nothing.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class grid_refusal : public ::testing::Test {
protected:
  grid_refusal() { write_codes(rt, exec_place::host(), x.write()); }

  template <class Call, class... Parts>
  void expect_refusal(const Call& call, Parts... parts) {
    const statistics before = rt.stats();
    EXPECT_THAT(call, throws<usage_error>(parts...));
    EXPECT_EQ(rt.stats().tasks(), before.tasks());
    EXPECT_EQ(rt.stats().bytes_copied(), before.bytes_copied());
    EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(0)), 0U);
    expect_codes(rt, x.read());
    EXPECT_NO_THROW(rt.wait());
  }

  auto adding(const data_access<word, 2>& access, const partitioner& split = {}) {
    return [=, this] { add(rt, split, grid, x.bounds(), access, 1); };
  }

  runtime rt{machine::parse("sim:devices=2,peers=none")};
  exec_place_grid grid = rt.all_devices();
  logical_data<word, 2> x = rt.create<word>(8, 8).named("x");
};

TEST_F(grid_refusal, of_two_places_writing_one_cell) {
  expect_refusal(adding(x.rw(halo(1))), "\"x\" [3,5)x[0,8)", "two places, dev0 and dev1");
  expect_refusal(adding(x.write(x.bounds())), "two places", "write(piece)");
  expect_refusal(adding(x.write([](box<2>) {
                   return box<2>({0, 0}, {1, 1});
                 })),
                 "[0,1)x[0,1)", "two places");
}

TEST_F(grid_refusal, of_a_grid_or_partitioner_that_does_not_suit_the_loop) {
  expect_refusal(adding(x.rw(piece), blocked{2}), "blocked{2}", "dimension");
  expect_refusal(adding(x.rw(piece), tiled{0}), "length below 1");
  expect_refusal(adding(x.rw(piece), cyclic{}), "not boxes");
  expect_refusal(adding(x.rw(piece), blocked{}.over(box<1>(0, 3))), "rank");
  expect_refusal(adding(x.rw().at(data_place::host()),
                        [](coordinates at, coordinates, coordinates) { return at; }),
                 "puts (2, 0) at (2), outside the grid of 2");
  grid = grid.reshape(2, 1, 1);
  expect_refusal(adding(x.rw(piece)), "grid has rank 3");
  grid = {exec_place::device(0), exec_place::device(5)};
  expect_refusal(adding(x.rw(piece)), "no dev5");
}

TEST_F(grid_refusal, of_more_iterations_than_a_function_can_be_asked_about) {
  const auto in_turn = [](coordinates at, coordinates, coordinates) { return at[0] % 2; };
  expect_refusal(
      [&] { rt.parallel_for(in_turn, grid, box<1>(0, index_t{1} << 40), [](index_t) {}); },
      "at most 2147483648 iterations");
}

TEST_F(grid_refusal, of_a_composite_without_links) {
  expect_refusal(adding(x.rw()), "\"x\"", "dev0 and dev1 have no peer link");
}

TEST_F(grid_refusal, of_a_relative_region_that_makes_no_sense) {
  expect_refusal(adding(x.rw(halo({1, 2, 3}))), "3 radii");
  expect_refusal(adding(x.rw(halo(-1))), "radius of -1");
  expect_refusal(adding(x.rw(piece.periodic(2))), "dimension that it lacks");
  expect_refusal(adding(x.rw(halo({0, 1}).periodic())), "periodic");
  expect_refusal(adding(x.rw([](box<1>) { return box<2>(); })), "takes a box<1>");
  expect_refusal([&] { rt.fill(x.write(piece), 0); }, "needs a loop");
  expect_refusal([&] { touch(rt, exec_place::host(), x.read(halo(1))); }, "needs a loop");
}

TEST_F(grid_refusal, of_a_halo_that_was_never_written_though_faces_need_no_corners) {
  auto y = rt.create<word>(3, 3).named("y");
  rt.fill(y.write(box<2>({1, 0}, {2, 3})).at(data_place::host()), 1);
  rt.fill(y.write(box<2>({0, 1}, {3, 2})).at(data_place::host()), 1);
  const auto read = [&](const relative_region& around) {
    rt.parallel_for(exec_place::host(), y.bounds().shrunk(1), y.read(around),
                    [](index_t, index_t, view<const word, 2>) {});
  };
  expect_refusal([&] { read(halo(1)); }, "never written");
  EXPECT_NO_THROW(read(faces(1)));
}

TEST(grid, of_no_places_or_the_wrong_shape_is_refused) {
  const exec_place_grid two({exec_place::host(), exec_place::device(3)});
  EXPECT_EQ(two.reshape(1, 2)[1], exec_place::device(3));
  EXPECT_THROW(exec_place_grid(std::vector<exec_place>{}), usage_error);
  EXPECT_THROW(exec_place_grid({two, exec_place::host()}), usage_error);
  EXPECT_THAT([&] { (void)two.reshape(-1, -2); }, throws<usage_error>("reshaped to -1 x -2"));
  EXPECT_THROW((void)two[2], usage_error);
}

}  // namespace
}  // namespace placid::testing
