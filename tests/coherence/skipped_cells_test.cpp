// write() keeps the cells that a body skips, and overwrite() fetches nothing.
#include <cmath>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

struct set_even_cells {
  PLACID_FUNCTION void operator()(index_t i, view<double> to) const {
    if (i % 2 == 0) to(i) = 1;
  }
};

class skipped_cells : public on_machine {
protected:
  logical_data<double> fives() {
    auto x = rt.create<double>(4);
    rt.fill(x.write().at(data_place::host()), 5.0);
    return x;
  }
};
INSTANTIATE_TEST_SUITE_P(on, skipped_cells, all_machines, name_machine);

TEST_P(skipped_cells, at_the_border_or_under_a_mask_keep_their_values) {
  const auto border = fives();
  rt.parallel_for(far(), border.bounds().shrunk(1), border.write(), set_even_cells{});
  EXPECT_THAT(values_of(rt, border), ElementsAre(5, 5, 1, 5));
  const auto split = fives();
  rt.parallel_for(grid_of(2), split.bounds(), split.write(piece), set_even_cells{});
  EXPECT_THAT(values_of(rt, split), ElementsAre(1, 5, 1, 5));
  if (GetParam().ends_with("peers=none")) return;
  const auto composite = fives();
  rt.parallel_for(grid_of(2), composite.bounds(), composite.write(), set_even_cells{});
  EXPECT_THAT(values_of(rt, composite), ElementsAre(1, 5, 1, 5));
}

TEST_P(skipped_cells, of_a_guard_keep_their_values) {
  const auto x = rt.create<double>(4);
  rt.fill(x.write().at(far().affine_data_place()), 5.0);
  rt.acquire(x.write())(2) = 7;
  EXPECT_THAT(values_of(rt, x), ElementsAre(5, 5, 7, 5));
}

TEST_P(skipped_cells, are_not_fetched_for_an_overwrite_a_fill_or_a_copy) {
  const auto x = rt.create<word>(4);
  const auto y = rt.create<word>(4);
  const auto at_host = [&] { write_codes(rt, exec_place::host(), x.overwrite()); };
  write_codes(rt, far(), y.write());
  at_host();
  write_codes(rt, far(), x.overwrite());
  at_host();
  rt.fill(x.write().at(far().affine_data_place()), 1);
  at_host();
  rt.copy(y.read(), x.write().at(far().affine_data_place()));
  write_codes(rt, far(), x.write());
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
}

TEST_P(skipped_cells, beside_spoiled_ones_survive_the_write_that_heals_those) {
  const auto x = fives();
  rt.task(x.rw(box<1>(0, 1)), [](view<double>) { throw std::runtime_error("no fuel"); });
  rt.parallel_for(far(), x.bounds(), x.write(), set_even_cells{});
  EXPECT_THAT(values_of(rt, x), ElementsAre(1, 5, 1, 5));
  EXPECT_THROW(rt.wait(), task_error);
}

TEST(undefined_cells, are_nans_on_a_simulated_device) {
  runtime rt(machine::simulated(2));
  const auto used_memory = [&] {
    rt.fill(rt.create<double>(4).write(), 5.0);
    return rt.create<double>(4);
  };
  const auto unwritten = used_memory();
  rt.parallel_for(unwritten.bounds(), unwritten.write(), set_even_cells{});
  const auto composite = used_memory();
  rt.parallel_for(rt.all_devices(), composite.bounds(), composite.write(), set_even_cells{});
  const auto promised = used_memory();
  rt.fill(promised.write(), 5.0);
  rt.parallel_for(promised.bounds(), promised.overwrite(), set_even_cells{});
  // It fails only after the next loop has been planned.
  const auto spoiled = used_memory();
  const gate later;
  rt.fill(spoiled.write(), 5.0);
  rt.task(spoiled.rw(), [later](view<double>) {
    later.pass();
    throw std::runtime_error("no fuel");
  });
  rt.parallel_for(spoiled.bounds(), spoiled.write(), set_even_cells{});
  later.open();
  for (const auto& each : {unwritten, composite, promised, spoiled})
    EXPECT_THAT(values_of(rt, each), ElementsAre(1, IsNan(), 1, IsNan()));
  EXPECT_THROW(rt.wait(), task_error);
}

TEST(kept_cells, whose_copy_fails_are_spoiled_and_not_lost_in_silence) {
  const simulation sim;
  runtime rt = sim.start();
  const auto x = rt.create<double>(4);
  rt.fill(x.write().at(data_place::host()), 5.0);
  sim.driver->inject([](std::string_view call) {
    return call.starts_with("copy") ? detail::result::unknown : detail::result::success;
  });
  rt.parallel_for(x.bounds(), x.write(), set_even_cells{});
  EXPECT_THROW(rt.wait(), device_error);
  sim.driver->inject({});
  EXPECT_THROW((void)rt.acquire(x.read()), task_error);
  rt.parallel_for(x.bounds(), x.write(), set_even_cells{});
  EXPECT_EQ(rt.acquire(x.read())(0), 1);
}

}  // namespace
}  // namespace placid::testing
