// Runs the code that the README and the docs show, with what each block takes for granted.
#include <cmath>
#include <iostream>
#include <placid/placid.hpp>
#include <vector>

#include "support/caller.hpp"

namespace readme_program {
#include "snippets/README_1.inc"
}

namespace tutorial_program {
// clang-format off
#include "snippets/tutorial_1.inc"
#include "snippets/tutorial_2.inc"
#include "snippets/tutorial_3.inc"
#include "snippets/tutorial_4.inc"
#include "snippets/tutorial_5.inc"
// clang-format on
}  // namespace tutorial_program

using placid::index_t;
#include "snippets/embedding_1.inc"

namespace placid::testing::docs {
namespace {

struct advance {
  int step;

  PLACID_FUNCTION void operator()(index_t i, view<const double> from, view<double> to) const {
    to(i) = from(i) + step;
  }
};

struct mean_of_neighbours {
  PLACID_FUNCTION void operator()(index_t i, view<const double> from, view<double> to) const {
    to(i) = (from(i - 1) + from(i + 1)) / 2;
  }
};

struct number_cells {
  PLACID_FUNCTION void operator()(index_t i, view<double> to) const {
    to(i) = static_cast<double>(i);
  }
};

template <class T, class... Extents>
logical_data<T, sizeof...(Extents)> full_of(runtime& rt, T value, Extents... extents) {
  auto made = rt.create<T>(extents...);
  rt.fill(made.write(), value);
  return made;
}

void run_stencils(runtime& rt) {
  auto u = full_of(rt, 8.0, 9, 9);
  auto v = full_of(rt, 0.0, 9, 9);
  const tutorial_program::relax stencil;
#include "snippets/README_2.inc"
  EXPECT_EQ(rt.acquire(v.read())(1, 1), 8);
  std::swap(u, v);
  const int steps = 1;
#include "snippets/grids_1.inc"
  EXPECT_EQ(rt.acquire(u.read())(1, 1), 4);
}

void run_grids(runtime& rt) {
  const exec_place_grid grid = rt.all_devices();
  const auto x = full_of(rt, 2.0, 10);
  static std::atomic<index_t> enqueued;
  enqueued = 0;
  static const auto enqueue = [](stream, box<1> part, view<double>) { enqueued += part.size(); };
#include "snippets/grids_2.inc"
  const auto total = rt.create<double>();
  const auto worst = rt.create<double>();
#include "snippets/grids_3.inc"
  const auto particles = full_of(rt, 1, 7);
  const auto bins = full_of(rt, 0, 3);
#include "snippets/grids_4.inc"
  const auto body = [](stream, view<double>) { ++enqueued; };
#include "snippets/grids_5.inc"
  rt.wait();
  EXPECT_EQ(enqueued, 11);
  EXPECT_EQ(rt.get(total) + rt.get(worst), 22);
  EXPECT_EQ(rt.acquire(bins.read())(1), 7);
}

/// A path of four nodes.
void run_meshes(runtime& rt) {
  const index_t edges = 3;
  const std::vector<int> end_values{0, 1, 1, 2, 2, 3};
  const std::vector<int> start_values{0, 1, 3, 5, 6};
  const std::vector<int> column_values{1, 0, 2, 1, 3, 2};
  std::vector<index_t> edge_offsets(rt.all_devices().size() + 1, edges);
  std::vector<index_t> node_offsets(edge_offsets.size(), 4);
  edge_offsets[0] = node_offsets[0] = 0;
  if (edge_offsets.size() > 2) edge_offsets[1] = node_offsets[1] = 2;
  const auto ends = rt.adopt(end_values.data(), edges, 2);
  const auto x = rt.create<double>(4);
  const auto y = full_of(rt, 0.0, 4);
  rt.parallel_for(x.bounds(), x.write(), number_cells{});
#include "snippets/meshes_1.inc"
#include "snippets/meshes_2.inc"
  const auto starts = rt.adopt(start_values);
  const auto columns = rt.adopt(column_values);
  const auto values = full_of(rt, 2.0, 6);
  const auto& p = x;
  const auto& q = y;
#include "snippets/meshes_3.inc"
  EXPECT_EQ(rt.acquire(q.read())(1), 2 * (0.25 + 2));
  EXPECT_EQ(rt.acquire(q.read())(2), 2 * (1 + 2.75));
}

void run_teams(runtime& rt) {
  const index_t rows = 5;
  const auto a = full_of(rt, 2.0, rows, 300);
  const auto sums = rt.create<double>(rows);
#include "snippets/teams_1.inc"
  EXPECT_EQ(rt.acquire(sums.read())(4), 600);
  const auto x = rt.create<double>(512);
  rt.parallel_for(x.bounds(), x.write(), number_cells{});
#include "snippets/teams_2.inc"
  EXPECT_EQ(rt.acquire(x.read())(257), 510);
  const auto kept = rt.create<double>(512);
  const auto count = full_of(rt, 0);
#include "snippets/teams_3.inc"
  EXPECT_EQ(rt.get(count), 11);
}

struct move_on {
  PLACID_FUNCTION void operator()(index_t i, view<double> position, view<double> speed,
                                  view<int> home) const {
    position(i) += speed(i);
    home(i) = position(i) < 8 ? 0 : 1;
  }
};

void remove_particles(runtime& rt) {
  const auto grid = rt.all_devices();
  const auto spare = static_cast<int>(grid.size());
  std::vector<int> keys{1, spare, 0, 1, spare};
  std::vector<double> values{10, 11, 12, 13, 14};
  auto home = rt.create<int>(5);
  auto position = rt.create<double>(5);
  auto speed = full_of(rt, 2.0, 5);
  rt.copy(rt.adopt(keys).read(), home.write());
  rt.copy(rt.adopt(values).read(), position.write());
  std::vector<index_t> offsets{0, 2, 5};
#include "snippets/algorithms_3.inc"
  EXPECT_THAT(offsets, ::testing::ElementsAre(0, 1, 3));
  const auto left = rt.acquire(position.read());
  EXPECT_THAT(std::vector(left.data(), left.data() + left.size()),
              ::testing::ElementsAre(12, 10, 13));
}

void run_algorithms(runtime& rt) {
  std::vector<double> values{3, -1, 0, 2, 7};
  const auto x = rt.adopt(values);
  const auto kept = rt.create<double>(5);
  const auto sums = rt.create<double>(5);
#include "snippets/algorithms_1.inc"
  EXPECT_EQ(rt.get(count), 3);
  EXPECT_EQ(rt.acquire(kept.read())(1), 2);
  EXPECT_EQ(rt.acquire(sums.read())(3), 4);
  const auto& position = x;
  const auto speed = full_of(rt, 2.0, 5);
  const auto home = full_of(rt, 0, 5);
  const int steps = 3;
  const move_on push;
#include "snippets/algorithms_2.inc"
  EXPECT_THAT(offsets, ::testing::ElementsAre(0, 2, 5));
}

void run_windows(runtime& rt) {
  const index_t n = 1000;
  const index_t window = 300;
  const number_cells body;
#include "snippets/memory_1.inc"
  EXPECT_EQ(rt.acquire(x.read())(999), 999);
#include "snippets/cudastf_2.inc"
  EXPECT_EQ(corner, 1);
}

struct add_one_to_cell {
  PLACID_FUNCTION void operator()(index_t i, view<const double> from, view<double> to) const {
    to(i) = from(i) + 1;
  }
};

void run_chain(runtime& rt) {
  auto u = full_of(rt, 0.0, 8);
  auto v = full_of(rt, 0.0, 8);
  const int steps = 5;
  const add_one_to_cell stencil;
#include "snippets/chains_1.inc"
  EXPECT_EQ(rt.acquire(u.read())(3), 5);
}

void run_replays(runtime& rt) {
  auto u = full_of(rt, 0.0, 8);
  auto v = rt.create<double>(8);
  const box<1> cells = u.bounds();
  const int steps = 4;
  {
#include "snippets/replay_1.inc"
  }
  const auto add_one = [&](const auto& from, const auto& to) {
    rt.parallel_for(cells, from.read(), to.write(), docs::advance{1});
  };
  {
    const auto& step = add_one;
#include "snippets/replay_3.inc"
  }
  {
    const auto advance = [&](const auto& one, const auto& other) {
      add_one(one, other);
      add_one(other, one);
    };
#include "snippets/observing_1.inc"
  }
  EXPECT_EQ(rt.acquire(u.read())(7), 6 + 1000 + 8);
  const auto goes_on = full_of(rt, word{5});
  const index_t max_rounds = 3;
  const auto iterate = [&](const auto& flag) { count_down(rt, flag); };
#include "snippets/replay_4.inc"
  EXPECT_EQ(rounds, 3);
  const auto& is_far = goes_on;
  const auto is_rough = rt.create<word>();
  const auto start_linear_solve = [&](const auto& flag) { rt.fill(flag.write(), 4); };
  const auto& take_newton_step = iterate;
#include "snippets/replay_5.inc"
  EXPECT_EQ(rt.get(is_far) + rt.get(is_rough), 0U);
}

using manual = as_caller;
INSTANTIATE_TEST_SUITE_P(on, manual, machines_with_devices, name_machine);

TEST_P(manual, shows_programs_that_pass) {
  const environment_variable chosen("PLACID_MACHINE", GetParam());
  EXPECT_EQ(readme_program::main(), 0);
  EXPECT_EQ(tutorial_program::main(), 0);
}

TEST_P(manual, shows_loops_that_give_the_right_values) {
  for (const auto run : {run_stencils, run_grids, run_meshes, run_teams, run_algorithms,
                         remove_particles, run_windows, run_chain, run_replays})
    run(rt);
}

void show_patches(runtime& rt) {
#include "snippets/patches_1.inc"
  EXPECT_EQ(rt.acquire(v[0].read(patches[0]))(0), 3.5);
  EXPECT_EQ(rt.acquire(v[4].read(patches[4]))(49), 4.5);
}

TEST_P(manual, shows_a_step_on_patches) {
  show_patches(rt);
}

TEST_P(manual, shows_an_array_type_of_the_users) {
  std::vector<float> pixels(6);
  const image picture{pixels.data(), 2, 2, 3};
  rt.task(rt.adopt(picture).rw(), [](view<float, 2> cells) {
    const auto same = view_as<image>(cells);
    same.pixels[same.pitch + 1] = 5;
  });
  EXPECT_EQ(pixels[4], 5);
}

void show_adoption(runtime& rt) {
#include "snippets/adopting_1.inc"
  EXPECT_EQ(values[0], 510);
  EXPECT_EQ(values[1], 21);
}

TEST_P(manual, shows_adopted_memory_going_back_and_forth) {
  show_adoption(rt);
}

void show_first_calls() {
#include "snippets/reference_1.inc"
  EXPECT_EQ(last, 100);
}

TEST_P(manual, shows_the_calls_that_every_program_uses) {
  show_first_calls();
}

void show_translation() {
#include "snippets/cudastf_1.inc"
  EXPECT_EQ(values[999], 2);
}

TEST_P(manual, shows_a_program_translated_from_cudastf) {
  show_translation();
}

void show_buffer(runtime& rt) {
#include "snippets/buffers_1.inc"
  EXPECT_EQ(kind, memory_type::device);
  EXPECT_THAT(doubled, ::testing::ElementsAre(2, 4, 6));
}

TEST_P(manual, shows_an_adopted_buffer) {
  show_buffer(rt);
}

TEST_P(manual, shows_automatic_placement) {
  const auto a = full_of(rt, 1.0, 3);
  const auto x = rt.create<double>(3);
  const box<1> ik(0, 1);
  const box<1> jk(1, 2);
  const box<1> ij(2, 3);
  const auto gemm = [](stream, view<const double>, view<const double>, view<double>) {};
#include "snippets/placement_1.inc"
  const statistics counts = rt.stats();
  EXPECT_EQ(counts.tasks_placed(exec_place::device(0)) + counts.tasks_placed(exec_place::device(1)),
            2U);
}

TEST(manual_shows, runtimes_with_options) {
  const environment_variable chosen("PLACID_MACHINE", "sim:devices=3");
  {
#include "snippets/reference_2.inc"
    EXPECT_EQ(rt.device_count() + other.device_count(), 7);
  }
  {
#include "snippets/placement_2.inc"
    const auto x = rt.create<word>(8);
    write_codes(rt, exec_place::device(2), x.write());
    add(rt, exec_place::device_auto(), x.rw(), 1);
    EXPECT_EQ(rt.stats().tasks_placed(exec_place::device(2)), 1U);
  }
  const auto submit_tasks = [](runtime& on) {
    on.task(task_name("gemm"), on.token().write(), [](stream) {});
  };
#include "snippets/placement_3.inc"
  EXPECT_NEAR(rt.seconds(), 300e-6, 50e-6);
}

#ifdef __CUDACC__
__global__ void axpy(double a, const double* x, double* y, index_t n) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}

__global__ void my_kernel(double* cells) {
  cells[1] *= 10;
}

void* pool_allocate(std::size_t bytes) {
  void* memory = nullptr;
  return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : nullptr;
}

void pool_deallocate(void* memory, std::size_t /*bytes*/) {
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

using manual_for_gpus = as_caller;
INSTANTIATE_TEST_SUITE_P(on, manual_for_gpus, gpu_machines, name_machine);

TEST_P(manual_for_gpus, shows_a_kernel_task) {
  const index_t n = 8;
  const double a = 3;
  const unsigned blocks = 1;
  const unsigned threads = 32;
  const std::size_t shared_bytes = 0;
  const auto x = full_of(rt, 2.0, n);
  const auto y = full_of(rt, 1.0, n);
#include "snippets/replay_2.inc"
  EXPECT_EQ(rt.acquire(y.read())(7), 7);
}

TEST_P(manual_for_gpus, shows_loops_on_the_callers_stream) {
  std::array values{2.0, 0.0, 4.0};
  device_buffer<double> memory;
  memory.copy_from_host(values.data(), 3);
  double* const my_device_pointer = memory.data();
  const cudaStream_t my_stream = own.get();
  const box<1> inside(1, 2);
  const unsigned blocks = 1;
  const unsigned threads = 1;
#include "snippets/embedding_2.inc"
  own.synchronize();
  memory.copy_to_host(values.data(), 3);
  EXPECT_EQ(values[1], 30);
}
#endif

}  // namespace
}  // namespace placid::testing::docs
