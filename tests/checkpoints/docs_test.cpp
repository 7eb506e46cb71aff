// Runs the code that docs/checkpoints.md shows, with what each block takes for granted.
#include "checkpoints/fixtures.hpp"

using namespace placid;

#include "snippets/checkpoints_2.inc"

namespace placid::testing::docs {
namespace {

/// The blocks name their files without a folder.
class checkpoints_manual : public ::testing::Test {
protected:
  checkpoints_manual() { std::filesystem::current_path(folder_ / ""); }
  ~checkpoints_manual() override { std::filesystem::current_path(before_); }

private:
  const temporary_folder folder_;
  const std::filesystem::path before_ = std::filesystem::current_path();
};

TEST_F(checkpoints_manual, shows_a_loop_that_goes_on_where_it_stopped) {
  const auto stencil = [](index_t i, index_t j, view<const double, 2> from, view<double, 2> to) {
    to(i, j) = from(i, j) + 1;
  };
  int loops = 0;
  for (const index_t steps : {2500, 2600}) {
    runtime rt(machine::simulated(2));
    const index_t n = 4;
    const std::size_t before = rt.stats().tasks();
#include "snippets/checkpoints_1.inc"
    EXPECT_EQ(rt.acquire(u.read())(1, 1), 1.0 + static_cast<double>(steps));
    loops = static_cast<int>(rt.stats().tasks() - before);
  }
  EXPECT_LT(loops, 700);
}

TEST_F(checkpoints_manual, shows_an_array_whose_length_the_file_gives) {
  runtime rt(machine::simulated(2));
  const auto earlier = rt.create<particle>(5);
  rt.fill(earlier.write(), {{1, 2, 3}, 4});
  hdf5::save(rt, "run.h5", {{"particles", earlier}});
#include "snippets/checkpoints_3.inc"
  EXPECT_EQ(values_of(rt, particles).at(4).id, 4);
}

}  // namespace
}  // namespace placid::testing::docs
