// Loops over all devices, beside the same arithmetic on the host.
#include <vector>

#include "known_answers.hpp"

namespace info {

using namespace placid;

namespace {

#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Cells>
PLACID_FUNCTION word stirred(const Cells& at, index_t i, index_t j) {
  return at(i, j) + 3 * at(i - 1, j) + 5 * at(i + 1, j) + 7 * at(i, j - 1) + 11 * at(i + 1, j + 1);
}

struct stir {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to(i, j) = stirred(from, i, j);
  }
};

struct write_pattern {
  PLACID_FUNCTION void operator()(index_t i, view<word> cells) const { cells(i) = pattern_at(i); }
};

struct triple {
  PLACID_FUNCTION void operator()(index_t i, view<word> cells) const { cells(i) *= 3; }
};

struct add_up {
  PLACID_FUNCTION void operator()(index_t i, view<const word> cells, word& sum) const {
    sum += cells(i) * static_cast<word>(2 * i + 1);
  }
};

void require_sum(runtime& rt, const logical_data<word, 0>& sum, index_t count, word factor = 1) {
  word expected = 0;
  for (index_t i = 0; i < count; ++i)
    expected += factor * pattern_at(i) * static_cast<word>(2 * i + 1);
  if (rt.get(sum) != expected) throw std::runtime_error("a sum is wrong");
}

index_t words_in(std::size_t bytes) {
  return static_cast<index_t>(bytes / sizeof(word));
}

/// Steps of a periodic stencil. An even count of devices splits columns too.
void run_stencil(runtime& rt, index_t side, int steps) {
  const exec_place_grid line = rt.all_devices();
  const exec_place_grid grid = line.size() % 2 == 0 ? line.reshape(line.size() / 2, 2) : line;
  std::vector<word> expected(side * side);
  for (index_t i = 0; i < side * side; ++i) expected[i] = pattern_at(i);
  auto u = rt.create<word>(side, side);
  auto v = rt.create<word>(side, side);
  std::ranges::copy(expected, rt.acquire(u.overwrite()).data());
  for (int step = 0; step < steps; ++step) {
    rt.parallel_for(grid, u.bounds(), u.read(halo(1).periodic()), v.overwrite(piece), stir{});
    std::swap(u, v);
  }
  for (int step = 0; step < steps; ++step) {
    const auto before = [side, cells = expected](index_t i, index_t j) {
      return cells[(i + side) % side * side + (j + side) % side];
    };
    for (index_t i = 0; i < side * side; ++i) expected[i] = stirred(before, i / side, i % side);
  }
  require_cells(rt, u, [&](index_t i, index_t j) { return expected[i * side + j]; });
}

}  // namespace

void check_halos(runtime& rt) {
  run_stencil(rt, 192, 4);
}

void check_reduction(runtime& rt) {
  const auto x = rt.create<word>(50'001);
  const auto sum = rt.create<word>();
  rt.parallel_for(rt.all_devices(), x.bounds(), x.write(piece), write_pattern{});
  rt.parallel_for(rt.all_devices(), x.bounds(), x.read(piece), sum.reduce(op::sum), add_up{});
  require_sum(rt, sum, x.size());
}

void check_replay(runtime& rt) {
  run_stencil(rt, 32, 500);
  if (rt.stats().tasks_replayed() == 0) throw not_applicable("no step was replayed");
}

/// Each device reads every other's pages in place. Then one copies them all to its own memory.
void check_composite(runtime& rt, const exec_place_grid& linked, std::size_t page) {
  if (linked.size() < 2) throw not_applicable("no two devices are linked");
  const data_place everywhere = data_place::composite(blocked{}, linked);
  const auto x = rt.create<word>(words_in(2 * page) * linked.size());
  const auto sum = rt.create<word>();
  rt.parallel_for(linked, x.bounds(), x.write().at(everywhere), write_pattern{});
  for (const exec_place& reader : linked.places()) {
    rt.parallel_for(reader, x.bounds(), x.read().at(everywhere), sum.reduce(op::sum), add_up{});
    require_sum(rt, sum, x.size());
  }
  rt.parallel_for(linked[0], x.bounds(), x.read(), sum.reduce(op::sum), add_up{});
  require_sum(rt, sum, x.size());
}

void check_eviction(runtime& rt, std::size_t page) {
  if (rt.device_count() == 0) throw not_applicable("there is no device");
  const exec_place_grid all = rt.all_devices();
  for (const exec_place& each : all.places()) rt.set_budget(each.affine_data_place(), 6 * page);
  std::vector<logical_data<word>> arrays(8);
  for (logical_data<word>& x : arrays) {
    x = rt.create<word>(words_in(page) * all.size());
    rt.parallel_for(all, x.bounds(), x.write(piece), write_pattern{});
  }
  for (const logical_data<word>& x : arrays)
    rt.parallel_for(all, x.bounds(), x.rw(piece), triple{});
  const auto sum = rt.create<word>();
  for (const logical_data<word>& x : arrays) {
    rt.parallel_for(exec_place::host(), x.bounds(), x.read(), sum.reduce(op::sum), add_up{});
    require_sum(rt, sum, x.size(), 3);
  }
  if (rt.stats().evictions(data_place::device(0)) == 0)
    throw std::runtime_error("nothing was evicted");
}

bool loops_run_on_gpus() {
#ifdef __CUDACC__
  return true;
#else
  return false;
#endif
}

}  // namespace info
