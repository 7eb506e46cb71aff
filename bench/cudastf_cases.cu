// The GPU cases, through CUDASTF's stream backend.
#include <cuda/experimental/stf.cuh>
#include <map>

#include "cholesky/tile_kernels.hpp"
#include "pattern_kernel.cuh"

using namespace cuda::experimental::stf;

namespace bench {

namespace {

using array = logical_data<slice<double>>;

struct session {
  stream_ctx ctx;

  ~session() { ctx.finalize(); }

  void wait() {
    check(cudaStreamSynchronize(ctx.fence()));
    check(cudaGetLastError());
  }

  array create(std::size_t cells) { return ctx.logical_data(shape_of<slice<double>>(cells)); }

  std::vector<array> small_arrays(int count) {
    std::vector<array> arrays;
    for (int i = 0; i < count; ++i) {
      arrays.push_back(create(small_cells));
      ctx.task(arrays.back().write())->*[](cudaStream_t s, auto cells) {
        check(cudaMemsetAsync(cells.data_handle(), 0, small_cells * sizeof(double), s));
        launch_increment(s, cells.data_handle());
      };
    }
    return arrays;
  }

  template <class Data>
  void write_samples(Data& x, index_t shift) {
    ctx.task(x.write())->*
        [=](cudaStream_t s, auto cells) { launch_samples(s, cells.data_handle(), shift); };
  }

  /// For checks: `count` cells, `step` apart, without moving the whole array.
  template <class Data>
  std::vector<double> peek(Data& x, index_t first, index_t count = 1, index_t step = 1) {
    std::vector<double> values(count);
    ctx.task(x.read())->*[&](cudaStream_t s, auto cells) {
      check(cudaMemcpy2DAsync(values.data(), sizeof(double), cells.data_handle() + first,
                              step * sizeof(double), sizeof(double), count, cudaMemcpyDeviceToHost,
                              s));
    };
    wait();
    return values;
  }

  /// Times `count` calls of submit(i), then a wait.
  template <class Submit>
  double time_tasks(int count, Submit submit) {
    return median_time(count, [&] {
      for (int i = 0; i < count; ++i) submit(i);
      wait();
    });
  }
};

double empty_task() {
  session stf;
  auto x = stf.small_arrays(3);
  long submitted = 0;
  long ran = 0;
  const double seconds = stf.time_tasks(small_tasks, [&](int) {
    ++submitted;
    stf.ctx.task(x[0].read(), x[1].read(), x[2].rw())->*[&](cudaStream_t, auto, auto, auto) {
      ++ran;
    };
  });
  require(ran == submitted, "bodies run");
  return seconds;
}

double kernel_chain() {
  session stf;
  auto x = stf.small_arrays(1);
  return stf.time_tasks(small_tasks, [&](int) {
    stf.ctx.task(x[0].rw())->*[](cudaStream_t s, auto) { launch_empty(s); };
  });
}

double kernel_stencil() {
  session stf;
  auto x = stf.small_arrays(2 * columns);
  return stf.time_tasks(small_tasks, [&](int task) {
    array* from = &x[task / columns % 2 * columns];
    const int i = task % columns;
    stf.ctx.task(from[(i + columns - 1) % columns].read(), from[i].read(),
                 from[(i + 1) % columns].read(), x[(task + columns) % (2 * columns)].write())
            ->*[](cudaStream_t s, auto, auto, auto, auto) { launch_empty(s); };
  });
}

double round_trip() {
  session stf;
  array x = stf.small_arrays(1)[0];
  double expected = 1;
  const double seconds = stf.time_tasks(round_trips, [&](int) {
    stf.ctx.task(x.rw())->*
        [](cudaStream_t s, auto cells) { launch_increment(s, cells.data_handle()); };
    stf.ctx.host_launch(x.rw())->*[](auto cells) {
      for (int i = 0; i < small_cells; ++i) cells(i) += 1;
    };
    expected += 2;
  });
  require(stf.peek(x, small_cells - 1)[0] == expected, "round trips");
  return seconds;
}

double host_tasks() {
  session stf;
  auto x = stf.small_arrays(sleepers);
  double expected = 1;
  const double seconds = median_time(1, [&] {
    for (array& each : x) {
      stf.ctx.host_launch(each.rw())->*[](auto cells) { busy_for_a_millisecond(cells(0)); };
    }
    stf.wait();
    expected += 1;
  });
  for (array& each : x) require(stf.peek(each, 0)[0] == expected, "host tasks");
  return seconds;
}

double one_element() {
  session stf;
  array x = stf.create(large_cells);
  index_t shift = 0;
  const auto rewrite = [&] {
    stf.write_samples(x, ++shift);
    stf.wait();
  };
  const auto read = [&] {
    const index_t i = shift * 1'000'003;
    double value = 0;
    stf.ctx.host_launch(x.read())->*[&](auto cells) { value = cells(i); };
    stf.wait();
    require(value == sample(i + shift), "one element");
  };
  return median_time(1, read, rewrite);
}

double triad_loop() {
  session stf;
  array a = stf.create(large_cells), b = stf.create(large_cells), c = stf.create(large_cells);
  stf.write_samples(a, 0);
  stf.write_samples(b, 1);
  auto body = [] __device__(size_t i, slice<const double> x, slice<const double> y,
                            slice<double> z) { z(i) = triad(x(i), y(i)); };
  const double seconds = stf.time_tasks(sweeps, [&](int) {
    stf.ctx.parallel_for(c.shape(), a.read(), b.read(), c.write())->*decltype(body)(body);
  });
  check_triad([&](index_t i) { return stf.peek(c, i)[0]; });
  return seconds;
}

double stencil_loop() {
  session stf;
  using cube_shape = shape_of<slice<double, 3>>;
  auto u = stf.ctx.logical_data(cube_shape(cube, cube, cube));
  auto v = stf.ctx.logical_data(cube_shape(cube, cube, cube));
  stf.write_samples(u, 0);
  auto body = [] __device__(size_t i, size_t j, size_t k, slice<const double, 3> a,
                            slice<double, 3> b) {
    b(i, j, k) = smooth(a(i, j, k), a(i - 1, j, k) + a(i + 1, j, k) + a(i, j - 1, k) +
                                        a(i, j + 1, k) + a(i, j, k - 1) + a(i, j, k + 1));
  };
  const double seconds = stf.time_tasks(sweeps, [&](int) {
    stf.ctx.parallel_for(inner<1>(u.shape()), u.read(), v.write())->*decltype(body)(body);
  });
  check_smoothing([&](index_t i) { return stf.peek(v, i)[0]; });
  return seconds;
}

/// The loops and library calls of examples/cholesky, with one array for each tile.
double tiled_cholesky() {
  constexpr int tiles = matrix_order / tile_order;
  constexpr int b = tile_order;
  std::map<cudaStream_t, cholesky::gpu> libraries;
  session stf;
  const auto on = [&](cudaStream_t s) -> cholesky::gpu& {
    return libraries.try_emplace(s, s).first->second;
  };
  const auto in = [](auto tile) { return cholesky::input(tile.data_handle(), b, b, b); };
  const auto out = [](auto tile) { return cholesky::output(tile.data_handle(), b, b, b); };
  std::vector<std::vector<array>> a(tiles);
  for (int i = 0; i < tiles; ++i) {
    for (int j = 0; j <= i; ++j) a[i].push_back(stf.create(b * b));
  }
  auto status = stf.ctx.logical_data(shape_of<slice<int>>(1));

  const auto generate = [&] {
    for (int i = 0; i < tiles; ++i) {
      for (int j = 0; j <= i; ++j) {
        stf.ctx.task(a[i][j].write())->*[&](cudaStream_t s, auto tile) {
          launch_generate(s, tile.data_handle(), b, i * b, j * b);
        };
      }
    }
    stf.wait();
  };
  const auto factor = [&] {
    for (int k = 0; k < tiles; ++k) {
      stf.ctx.task(a[k][k].rw(), status.write())->*[&](cudaStream_t s, auto tile, auto info) {
        on(s).potrf(out(tile), info.data_handle());
      };
      for (int i = k + 1; i < tiles; ++i) {
        stf.ctx.task(a[k][k].read(), a[i][k].rw())->*[&](cudaStream_t s, auto l, auto tile) {
          on(s).trsm(in(l), out(tile));
        };
      }
      for (int j = k + 1; j < tiles; ++j) {
        stf.ctx.task(a[j][k].read(), a[j][j].rw())->*[&](cudaStream_t s, auto x, auto tile) {
          on(s).syrk(in(x), out(tile));
        };
        for (int i = j + 1; i < tiles; ++i) {
          stf.ctx.task(a[i][k].read(), a[j][k].read(), a[i][j].rw())
                  ->*[&](cudaStream_t s, auto x, auto y, auto tile) {
                        on(s).gemm(in(x), in(y), out(tile));
                      };
        }
      }
    }
    stf.wait();
  };
  const double seconds = median_time(1, factor, generate, cholesky_repeats);
  check_factor([&](index_t i) {
    std::vector<double> row;
    for (array& tile : a[i / b]) {
      const std::vector<double> part = stf.peek(tile, i % b, b, b);
      row.insert(row.end(), part.begin(), part.end());
    }
    return row;
  });
  libraries.clear();  // while their streams exist
  return seconds;
}

double stf_pattern(const pattern& shape) {
  session stf;
  std::vector<array> outputs;
  for (int i = 0; i < shape.tasks(); ++i) outputs.push_back(stf.create(1));
  const auto run = [&](const std::vector<pattern_task>& tasks) {
    for (pattern_task each : tasks) {
      auto task = stf.ctx.task();
      for (int k = 0; k < each.count; ++k) task.add_deps(outputs[each.sources[k]].read());
      task.add_deps(outputs[each.number].write());
      task->*[&](cudaStream_t s) {
        const auto address = [&](int k) {
          return reinterpret_cast<stamp*>(task.get<slice<double>>(k).data_handle());
        };
        for (int k = 0; k < each.count; ++k) each.inputs[k] = address(k);
        each.output = address(each.count);
        launch_pattern_task(s, each);
      };
    }
    stf.wait();
  };
  return shortest_task(shape, {1, run, [&](int task) {
                                 return std::bit_cast<stamp>(stf.peek(outputs[task], 0)[0]);
                               }});
}

}  // namespace

void add_cudastf_cases() {
  add_case("empty_task/cudastf", empty_task);
  add_case("kernel_chain/cudastf", kernel_chain);
  add_case("kernel_stencil/cudastf", kernel_stencil);
  add_case("round_trip/cudastf", round_trip);
  add_case("host_tasks/cudastf", host_tasks);
  add_case("one_element/cudastf", one_element);
  add_case("triad/cudastf", triad_loop);
  add_case("stencil_3d/cudastf", stencil_loop);
  add_case("cholesky/cudastf", tiled_cholesky);
  add_pattern_cases("gpu", "cudastf", stf_pattern);
}

}  // namespace bench
