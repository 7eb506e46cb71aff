// The report warns of traffic that a cheaper call would spare, and not of traffic that is needed.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

class traffic_warnings : public ::testing::Test {
protected:
  std::vector<std::string> warnings() {
    rt.wait(tasks_only);
    return rt.stats().profile().warnings;
  }

  /// Only the regions matter to the traffic.
  template <class... Accesses>
  void sweep(const exec_place& where, const box<2>& cells, const Accesses&... accesses) {
    rt.parallel_for(where, cells, accesses..., [](index_t, index_t, auto... /*views*/) {});
  }

  runtime rt{machine::simulated(4), {.observe = {.profile = true}}};
  const exec_place gpu = exec_place::device(0);
};

TEST_F(traffic_warnings, name_a_write_that_keeps_fetching) {
  const auto kept = rt.create<word>(8).named("kept");
  const auto spared = rt.create<word>(8).named("spared");
  for (int step = 0; step < 20; ++step) {
    for (const exec_place& where : {exec_place::host(), gpu}) {
      write_codes(rt, where, kept.write());
      write_codes(rt, where, spared.overwrite());
    }
  }
  EXPECT_THAT(warnings(),
              AllOf(Contains(AllOf(HasSubstr("write() keeps fetching \"kept\""),
                                   HasSubstr("overwrite()"), Not(HasSubstr("more like")))),
                    Not(Contains(HasSubstr("bounces")))));
}

TEST_F(traffic_warnings, name_a_wait_that_keeps_handing_back_even_what_is_only_read) {
  std::vector<word> own(8, 1);
  const auto x = rt.adopt(own).named("x");
  const auto names_it = Contains(AllOf(HasSubstr("handing \"x\" back"), HasSubstr("tasks_only")));
  for (int step = 0; step < 20; ++step) {
    add(rt, gpu, x.rw(), 1);
    step % 10 == 0 ? rt.wait() : rt.wait(tasks_only);
  }
  EXPECT_THAT(warnings(), Not(names_it));
  for (int step = 0; step < 20; ++step) {
    touch(rt, gpu, x.read());
    rt.wait();
  }
  EXPECT_THAT(warnings(), AllOf(names_it, Not(Contains(HasSubstr("evicted")))));
}

TEST_F(traffic_warnings, leave_hand_cut_halos_alone) {
  auto u = rt.create<word>(32, 32);
  auto v = rt.create<word>(32, 32);
  rt.fill(u.write(), 0);
  for (int step = 0; step < 60; ++step, std::swap(u, v)) {
    for (int device = 0; device < 4; ++device) {
      const box<2> own({8 * device, 0}, {8 * device + 8, 32});
      const box<2> around({std::max<index_t>(own.lo[0] - 1, 0), 0},
                          {std::min<index_t>(own.hi[0] + 1, 32), 32});
      sweep(exec_place::device(device), own, u.read(around), v.write(own));
    }
  }
  EXPECT_THAT(warnings(), Not(Contains(HasSubstr("bounces"))));
}

TEST_F(traffic_warnings, leave_a_multigrid_cycle_alone) {
  struct level {
    logical_data<word, 2> u, next, f;
  };
  const exec_place_grid all = rt.all_devices();
  std::vector<level> levels;
  for (index_t n = 129; n >= 5; n = n / 2 + 1) {
    levels.push_back({rt.create<word>(n, n), rt.create<word>(n, n), rt.create<word>(n, n)});
    for (const auto& each : {levels.back().u, levels.back().next, levels.back().f})
      sweep(all, each.bounds(), each.write(piece));
  }
  const auto smooth = [&](const level& at) {
    sweep(all, at.u.bounds().shrunk(1), at.u.read(faces(1)), at.f.read(piece),
          at.next.write(piece));
    sweep(all, at.u.bounds().shrunk(1), at.next.read(faces(1)), at.f.read(piece),
          at.u.write(piece));
  };
  const auto finer = [](box<2> p) {
    return box<2>({2 * p.lo[0] - 1, 2 * p.lo[1] - 1}, {2 * p.hi[0], 2 * p.hi[1]});
  };
  const auto coarser = [](box<2> p) {
    return box<2>({p.lo[0] / 2, p.lo[1] / 2}, {p.hi[0] / 2 + 1, p.hi[1] / 2 + 1});
  };
  for (int cycle = 0; cycle < 25; ++cycle) {
    for (std::size_t i = 0; i + 1 < levels.size(); ++i) {
      const level& coarse = levels[i + 1];
      smooth(levels[i]);
      sweep(all, coarse.f.bounds().shrunk(1), levels[i].u.read(finer), coarse.f.write(piece));
      sweep(all, coarse.u.bounds(), coarse.u.write(piece));
    }
    for (std::size_t i = levels.size() - 1; i > 0; --i) {
      smooth(levels[i]);
      sweep(all, levels[i - 1].u.bounds(), levels[i].u.read(coarser), levels[i - 1].u.rw(piece));
    }
  }
  EXPECT_THAT(warnings(), Not(Contains(HasSubstr("bounces"))));
}

}  // namespace
}  // namespace placid::testing
