// Large host loops that run in tiles together: their bits, where their chains end, and failures.
#include <stdexcept>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

using cube = logical_data<double, 3>;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct blur_cube {
  index_t reach = 1;
  index_t fails_in_plane = -1;

  void operator()(index_t i, index_t j, index_t k, view<const double, 3> from,
                  view<double, 3> to) const {
    if (i == fails_in_plane) throw std::runtime_error("planned");
    to(i, j, k) = 0.3 * (from(i - reach, j + reach, k) + from(i + reach, j - reach, k - reach) +
                         from(i, j, k + reach)) +
                  1.0 / static_cast<double>(i + 2 * j + 3 * k);
  }
};

/// It wraps one index round by hand, which its region allows if the part has that dimension whole.
template <int Wrapped>
struct roll_cube {
  void operator()(index_t i, index_t j, index_t k, view<const double, 3> from,
                  view<double, 3> to) const {
    const index_t before =
        ((Wrapped == 0 ? i : j) + from.extent(Wrapped) - 1) % from.extent(Wrapped);
    to(i, j, k) = 0.5 * (Wrapped == 0 ? from(before, j, k) : from(i - 1, before, k)) +
                  static_cast<double>(i + j);
  }
};

struct flip_cube {
  void operator()(index_t i, index_t j, index_t k, view<const double, 3> from,
                  view<double, 3> to) const {
    to(i, j, k) = from(from.extent(0) - 1 - i, j, k);
  }
};

/// Its loops wait until all have been submitted.
class cube_program {
public:
  explicit cube_program(bool is_tiled, bool is_column_major = false)
      : rt(machine::host(), {.observe = {.profile = true}}), is_column_major_(is_column_major) {
    if (is_tiled) force_host_chains(rt);
    u = fresh();
    v = fresh();
    rt.task(exec_place::host(), u.rw(),
            [held = start_](view<double, 3> /*cells*/) { held.pass(); });
  }

  cube fresh() {
    cube made = is_column_major_ ? rt.create<double>(column_major, 20, 37, 41)
                                 : rt.create<double>(41, 37, 20);
    rt.task(exec_place::host(), made.overwrite(),
            [](view<double, 3> cells) { std::fill_n(cells.data(), cells.size(), 1.0); });
    rt.wait();
    return made;
  }
  template <class Body>
  void advance(int steps, const box<3>& range, index_t reach, Body body) {
    for (int step = 0; step < steps; ++step) {
      rt.parallel_for(blocked{is_column_major_ ? 2 : 0}, rt.all_devices(), range,
                      u.read(halo(reach)), v.write(piece), body);
      std::swap(u, v);
    }
  }
  void blur(int steps, blur_cube body = {}) {
    advance(steps, u.bounds().shrunk(body.reach), body.reach, body);
  }
  void start() { start_.open(); }
  std::vector<double> result() {
    start();
    const auto cells = rt.acquire(u.read());
    return {cells.data(), cells.data() + cells.size()};
  }
  std::vector<std::string> chains() { return chains_of(rt); }

  runtime rt;
  cube u;
  cube v;

private:
  bool is_column_major_;
  gate start_;
};

/// Runs it whole and in tiles, and returns the chains of the second.
template <class Submit>
std::vector<std::string> chains_with_the_same_bits(Submit submit, bool is_column_major = false) {
  cube_program whole(false, is_column_major);
  cube_program tiled(true, is_column_major);
  submit(whole);
  submit(tiled);
  EXPECT_TRUE(whole.result() == tiled.result());
  EXPECT_THAT(whole.chains(), ElementsAre()) << "its loops are small";
  return tiled.chains();
}

TEST(host_chains, take_as_many_steps_as_stay_in_cache) {
  for (const bool is_column_major : {false, true}) {
    EXPECT_THAT(chains_with_the_same_bits([](cube_program& run) { run.blur(29); }, is_column_major),
                ElementsAre("2 of 24 loops: its length", HasSubstr("1 of 5 loops")));
  }
}

TEST(host_chains, lag_by_each_loops_own_reach) {
  const auto submit = [](cube_program& run) {
    for (const index_t reach : {3, 1, 2, 1}) run.blur(1, {reach});
  };
  EXPECT_THAT(chains_with_the_same_bits(submit), ElementsAre(HasSubstr("1 of 4 loops")));
}

TEST(host_chains, allow_for_indices_that_are_wrapped_by_hand) {
  const auto across_rows = [](cube_program& run) {
    run.advance(6, box<3>({1, 0, 0}, {40, 37, 20}), 1, roll_cube<1>{});
  };
  EXPECT_THAT(chains_with_the_same_bits(across_rows), ElementsAre(HasSubstr("1 of 6 loops")));
  const auto along_rows = [](cube_program& run) {
    run.advance(6, run.u.bounds(), 1, roll_cube<0>{});
  };
  EXPECT_THAT(chains_with_the_same_bits(along_rows), ElementsAre());
}

TEST(host_chains, end_at_a_loop_that_may_read_anywhere) {
  const auto submit = [](cube_program& run) {
    run.blur(3);
    run.rt.parallel_for(run.u.bounds(), run.u.read(), run.v.write(piece), flip_cube{});
    std::swap(run.u, run.v);
    run.blur(1);
  };
  EXPECT_THAT(chains_with_the_same_bits(submit),
              ElementsAre(HasSubstr("1 of 3 loops: a loop that needs an array whole")));
}

TEST(host_chains, end_where_a_task_waits_and_leave_out_bodies_with_references) {
  const auto submit = [](cube_program& run) {
    run.blur(4);
    run.rt.task(exec_place::host(), run.u.read(), [](view<const double, 3> /*cells*/) {});
    static const std::vector<double> table{2.0};
    for (int step = 0; step < 3; ++step) {
      run.rt.parallel_for(run.u.bounds(), run.u.rw(piece),
                          [own = table](index_t i, index_t j, index_t k, view<double, 3> cells) {
                            cells(i, j, k) *= own[0];
                          });
    }
  };
  EXPECT_THAT(chains_with_the_same_bits(submit),
              ElementsAre("1 of 4 loops: a call that cannot be tiled"));
}

TEST(host_chains, go_through_the_rounds_of_a_replay) {
  const auto submit = [](cube_program& run) { run.rt.record([&] { run.blur(2); }).replay(5); };
  EXPECT_THAT(chains_with_the_same_bits(submit), ElementsAre(HasSubstr("1 of 10 loops")));
}

TEST(host_chains, report_only_the_failure_that_whole_loops_would_meet) {
  cube_program run(true);
  run.blur(2);
  run.blur(1, {.fails_in_plane = 35});
  run.blur(1, {.fails_in_plane = 2});
  run.blur(2);
  run.start();
  EXPECT_THROW(run.rt.wait(), task_error);
  EXPECT_THAT(run.chains(), ElementsAre(HasSubstr("1 of 6 loops")));
  EXPECT_THROW((void)run.rt.acquire(run.u.read(box<3>({1, 1, 1}, {2, 2, 2}))), task_error);
}

}  // namespace
}  // namespace placid::testing
