// The GPU cases, through Placid.
#include <placid/core.hpp>

#include "placid_gpu_work.cuh"

using namespace placid;

namespace bench {

namespace {

using cholesky::loop_order;
using array = logical_data<double>;
using in = view<const double>;
using out = view<double>;

std::vector<array> small_arrays(runtime& rt, int count) {
  std::vector<array> arrays;
  for (int i = 0; i < count; ++i) {
    arrays.push_back(rt.create<double>(small_cells));
    rt.fill(arrays.back().write(), 1.0);
  }
  return arrays;
}

template <class... Extents>
logical_data<double, sizeof...(Extents)> samples(runtime& rt, index_t shift, Extents... extents) {
  auto made = rt.create<double>(extents...);
  rt.task(made.write(), [shift](stream s, view<double, sizeof...(Extents)> cells) {
    launch_samples(s, cells.data(), shift);
  });
  return made;
}

/// Times `count` calls of submit(i), then a wait.
template <class Submit>
double time_tasks(runtime& rt, int count, Submit submit) {
  return median_time(count, [&] {
    for (int i = 0; i < count; ++i) submit(i);
    rt.wait();
  });
}

double empty_task() {
  runtime rt = one_gpu();
  const auto x = small_arrays(rt, 3);
  long submitted = 0;
  long ran = 0;
  const double seconds = time_tasks(rt, small_tasks, [&](int) {
    ++submitted;
    rt.task(x[0].read(), x[1].read(), x[2].rw(), [&ran](stream, in, in, out) { ++ran; });
  });
  require(ran == submitted, "bodies run");
  return seconds;
}

double kernel_chain() {
  runtime rt = one_gpu();
  const auto x = small_arrays(rt, 1);
  const double seconds = time_tasks(
      rt, small_tasks, [&](int) { rt.task(x[0].rw(), [](stream s, out) { launch_empty(s); }); });
  check(cudaGetLastError());
  return seconds;
}

double kernel_stencil() {
  runtime rt = one_gpu();
  const auto x = small_arrays(rt, 2 * columns);
  const double seconds = time_tasks(rt, small_tasks, [&](int task) {
    const array* from = &x[task / columns % 2 * columns];
    const int i = task % columns;
    rt.task(from[(i + columns - 1) % columns].read(), from[i].read(),
            from[(i + 1) % columns].read(), x[(task + columns) % (2 * columns)].write(),
            [](stream s, in, in, in, out) { launch_empty(s); });
  });
  check(cudaGetLastError());
  return seconds;
}

double round_trip() {
  runtime rt = one_gpu();
  const array x = small_arrays(rt, 1)[0];
  double expected = 1;
  const double seconds = time_tasks(rt, round_trips, [&](int) {
    rt.task(x.rw(), [](stream s, out cells) { launch_increment(s, cells.data()); });
    rt.task(x.rw(), [](out cells) {
      for (int i = 0; i < small_cells; ++i) cells(i) += 1;
    });
    expected += 2;
  });
  require(rt.acquire(x.read())(small_cells - 1) == expected, "round trips");
  return seconds;
}

double host_tasks() {
  runtime rt = one_gpu();
  const auto x = small_arrays(rt, sleepers);
  double expected = 1;
  const double seconds = median_time(1, [&] {
    for (const array& each : x)
      rt.task(each.rw(), [](out cells) { busy_for_a_millisecond(cells(0)); });
    rt.wait();
    expected += 1;
  });
  for (const array& each : x) require(rt.acquire(each.read())(0) == expected, "host tasks");
  return seconds;
}

double one_element() {
  runtime rt = one_gpu();
  const array x = rt.create<double>(large_cells);
  index_t shift = 0;
  const auto rewrite = [&] {
    rt.task(x.write(),
            [by = ++shift](stream s, out cells) { launch_samples(s, cells.data(), by); });
    rt.wait();
  };
  const auto read = [&] {
    const index_t i = shift * 1'000'003;  // another element each time
    require(rt.acquire(x.read(box<1>(i, i + 1)))(i) == sample(i + shift), "one element");
  };
  return median_time(1, read, rewrite);
}

double triad_loop() {
  runtime rt = one_gpu();
  const array a = samples(rt, 0, large_cells);
  const array b = samples(rt, 1, large_cells);
  const array c = rt.create<double>(large_cells);
  const auto body = PLACID_LAMBDA(index_t i, in x, in y, out z) {
    z(i) = triad(x(i), y(i));
  };
  const double seconds = time_tasks(
      rt, sweeps, [&](int) { rt.parallel_for(c.bounds(), a.read(), b.read(), c.write(), body); });
  check_triad([&](index_t i) { return rt.acquire(c.read(box<1>(i, i + 1)))(i); });
  return seconds;
}

/// The twin of python_heat.py's large case.
double plate_loop() {
  runtime rt = one_gpu();
  auto u = rt.create<double>(8192, 8192);
  auto v = rt.create<double>(8192, 8192);
  for (const auto& each : {u, v}) {
    rt.fill(each.write(), 1.0);
    rt.fill(each.write(box<2>({0, 0}, {1, 8192})), 100.0);
  }
  const auto body =
      PLACID_LAMBDA(index_t i, index_t j, view<const double, 2> a, view<double, 2> b) {
    b(i, j) = 0.25 * (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1));
  };
  const double seconds = time_tasks(rt, 200, [&](int) {
    rt.parallel_for(rt.all_devices(), u.bounds().shrunk(1), u.read(faces(1)), v.write(piece), body);
    std::swap(u, v);
  });
  const double near_edge = rt.acquire(u.read(box<2>({9, 9}, {10, 10})))(9, 9);
  require(near_edge > 1 && near_edge < 100, "the heat");
  return seconds;
}

double dot_loop() {
  runtime rt = one_gpu();
  const array a = samples(rt, 0, large_cells);
  const array b = samples(rt, 1, large_cells);
  const auto total = rt.create<double>();
  const auto body = PLACID_LAMBDA(index_t i, in x, in y, double& sum) {
    sum += x(i) * y(i);
  };
  const double seconds = time_tasks(rt, sweeps, [&](int) {
    rt.parallel_for(a.bounds(), a.read(), b.read(), total.reduce(op::sum), body);
  });
  double expected = 0;
  for (index_t i = 0; i < large_cells; ++i) expected += sample(i) * sample(i + 1);
  require(std::abs(rt.get(total) / expected - 1) < 1e-10, "dot product");
  return seconds;
}

struct smooth_cell {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, view<const double, 3> a,
                                  view<double, 3> b) const {
    b(i, j, k) = smooth(a(i, j, k), a(i - 1, j, k) + a(i + 1, j, k) + a(i, j - 1, k) +
                                        a(i, j + 1, k) + a(i, j, k - 1) + a(i, j, k + 1));
  }
};

void check_smoothed(runtime& rt, const logical_data<double, 3>& v) {
  check_smoothing([&](index_t cell) {
    const index_t i = cell / cube / cube;
    const index_t j = cell / cube % cube;
    const index_t k = cell % cube;
    return rt.acquire(v.read(box<3>({i, j, k}, {i + 1, j + 1, k + 1})))(i, j, k);
  });
}

/// The arrays swap, so every step exchanges its halos.
template <int Devices>
double stencil_steps() {
  runtime rt = one_gpu(Devices);
  const exec_place_grid grid = rt.all_devices();
  auto u = rt.create<double>(cube, cube, cube);
  auto v = rt.create<double>(cube, cube, cube);
  const box<3> interior = u.bounds().shrunk(1);
  const auto start =
      PLACID_LAMBDA(index_t i, index_t j, index_t k, view<double, 3> a, view<double, 3> b) {
    a(i, j, k) = b(i, j, k) = sample((i * cube + j) * cube + k);
  };
  const auto reset = [&] {
    rt.parallel_for(blocked{}.over(interior), grid, u.bounds(), u.write(piece), v.write(piece),
                    start);
  };
  const auto step = [&](int) {
    rt.parallel_for(grid, interior, u.read(faces(1)), v.write(piece), smooth_cell{});
    std::swap(u, v);
  };
  reset();
  const double seconds = time_tasks(rt, 2 * sweeps, step);
  reset();
  step(0);
  check_smoothed(rt, u);
  return seconds;
}

double stencil_loop() {
  runtime rt = one_gpu();
  const auto u = samples(rt, 0, cube, cube, cube);
  const auto v = samples(rt, 1, cube, cube, cube);
  const box<3> interior = u.bounds().shrunk(1);
  const double seconds = time_tasks(rt, sweeps, [&](int) {
    rt.parallel_for(interior, u.read(), v.write(interior), smooth_cell{});
  });
  check_smoothed(rt, v);
  return seconds;
}

template <index_t Order, std::size_t Budget, loop_order Loops>
double tiled_cholesky() {
  runtime rt = one_gpu();
  rt.set_budget(data_place::device(0), Budget);
  const cholesky::tiled_matrix a(rt, "A", Order, tile_order, cholesky::placement::cyclic);
  if (Budget != no_budget) cholesky::reserve_at_host(rt, a);
  const auto generate = [&] { generate_tiles(rt, a); };
  const auto factor = [&] {
    cholesky::factor(rt, a, Loops);
    rt.wait();
  };
  const double seconds = median_time(1, factor, generate, cholesky_repeats);
  require(rt.stats().peak_bytes(data_place::device(0)) <= Budget, "the peak");
  check_factor_of(rt, a);
  return seconds;
}

double out_of_core_sweep() {
  constexpr index_t window = sweep_window_bytes / sizeof(double);
  runtime rt = one_gpu();
  rt.set_budget(data_place::device(0), sweep_budget);
  const auto x = rt.create<double>(sweep_bytes / sizeof(double));
  rt.fill(x.write().at(data_place::host()), 1.0);
  double expected = 1;
  const auto sweep = [&] {
    for (index_t first = 0; first < x.size(); first += window) {
      const box<1> cells(first, first + window);
      rt.parallel_for(
          cells, x.rw(cells), PLACID_LAMBDA(index_t i, out v) { v(i) += 1; });
    }
    rt.wait();
    ++expected;
  };
  const double seconds = median_time(1, sweep);
  require(rt.stats().peak_bytes(data_place::device(0)) <= sweep_budget, "the peak");
  for (index_t i = 0; i < x.size(); i += window / 2 - 1)
    require(rt.acquire(x.read(box<1>(i, i + 1)))(i) == expected, "sweep");
  return seconds;
}

}  // namespace

void add_placid_gpu_cases() {
  add_case("empty_task/placid", empty_task);
  add_case("kernel_chain/placid", kernel_chain);
  add_case("kernel_stencil/placid", kernel_stencil);
  add_case("round_trip/placid", round_trip);
  add_case("host_tasks/placid", host_tasks);
  add_case("one_element/placid", one_element);
  add_case("triad/placid", triad_loop);
  add_case("stencil_3d/placid", stencil_loop);
  add_case("plate/placid", plate_loop);
  add_case("dot/placid", dot_loop);
  add_case("four_devices/placid", stencil_steps<4>);
  add_case("four_devices/one_device", stencil_steps<1>);
  add_case("cholesky/placid", tiled_cholesky<matrix_order, no_budget, loop_order::right_looking>);
  add_case("sweep/placid", out_of_core_sweep);
  constexpr std::size_t half = (std::size_t{47} << 30) / 10;
  add_case("half_cholesky/placid", tiled_cholesky<49152, half, loop_order::left_looking>);
  add_case("half_cholesky/in_core", tiled_cholesky<49152, no_budget, loop_order::left_looking>);
  add_case("half_right/placid", tiled_cholesky<49152, half, loop_order::right_looking>);
  add_case("half_right/in_core", tiled_cholesky<49152, no_budget, loop_order::right_looking>);
}

}  // namespace bench
