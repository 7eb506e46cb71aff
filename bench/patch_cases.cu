// A step of heat on a periodic cube of boxes, with their ghost copies, by Placid and by hand.
#include "placid_gpu_work.cuh"
#include "plain_cuda.cuh"

namespace bench::patches {

using namespace placid;

constexpr int steps = 200;

PLACID_FUNCTION double heated(double own, double neighbours) {
  return 0.4 * own + 0.1 * neighbours + 1;
}

/// Every cell begins at 0, so its value is the number of steps unless a ghost was stale.
void check_result(double corner, int steps_taken) {
  require(std::abs(corner - steps_taken) < 1e-6, "the patches");
}

/// `across` cubed boxes, each of `side` cubed cells and a layer of ghosts.
struct boxed_cube {
  boxed_cube(int across, int side) {
    for (int number = 0; number < across * across * across; ++number) {
      const std::array at{number / across / across, number / across % across, number % across};
      box<3>& own = boxes.emplace_back();
      for (int d = 0; d < 3; ++d) own.hi[d] = (own.lo[d] = at[d] * side) + side;
      for (int direction = 0; direction < 27; ++direction) {
        const std::array toward{direction / 9 - 1, direction / 3 % 3 - 1, direction % 3 - 1};
        box_copy<3> copy{0, own, static_cast<std::size_t>(number), own};
        for (int d = 0; d < 3; ++d) {
          const int other = (at[d] + toward[d] + across) % across;
          copy.from = copy.from * across + other;
          if (toward[d] == 0) continue;
          copy.to_cells.lo[d] = toward[d] < 0 ? own.lo[d] - 1 : own.hi[d];
          copy.to_cells.hi[d] = copy.to_cells.lo[d] + 1;
          copy.from_cells.lo[d] = other * side + (toward[d] < 0 ? side - 1 : 0);
          copy.from_cells.hi[d] = copy.from_cells.lo[d] + 1;
        }
        if (toward != std::array{0, 0, 0}) copies.push_back(copy);
      }
    }
  }

  std::vector<box<3>> boxes;
  std::vector<box_copy<3>> copies;
};

struct heat_cell {
  PLACID_FUNCTION void operator()(index_t /*patch*/, index_t i, index_t j, index_t k,
                                  view<const double, 3> u, view<double, 3> v) const {
    v(i, j, k) = heated(u(i, j, k), u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
                                        u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1));
  }
};

double time_with_placid(int across, int side, bool is_recorded) {
  const boxed_cube cube(across, side);
  const copy_list<3> ghosts(cube.copies);
  runtime rt(machine::cuda(1));
  struct field {
    std::vector<logical_data<double, 3>> arrays;
    std::vector<data_access<const double, 3>> reads;
    std::vector<data_access<double, 3>> writes;
  } u, v;
  for (field* each : {&u, &v}) {
    for (const box<3>& cells : cube.boxes) {
      const auto& array = each->arrays.emplace_back(rt.create<double>(cells.grown(1)));
      rt.fill(array.write(), 0.0);
      each->reads.push_back(array.read(halo(1)));
      each->writes.push_back(array.overwrite(piece));
    }
  }
  const auto take_steps = [&](int count) {
    for (int i = 0; i < count; ++i, std::swap(u, v)) {
      rt.copy(ghosts, u.arrays);
      rt.parallel_for(cube.boxes, u.reads, v.writes, heat_cell{});
    }
  };
  const recording two_steps = rt.record([&] { take_steps(2); });
  int taken = 0;
  const double seconds = median_time(
      steps,
      [&] {
        is_recorded ? two_steps.replay(steps / 2) : take_steps(steps);
        taken += steps;
        rt.wait();
      },
      {}, 5);
  check_result(rt.acquire(u.arrays[0].read(cube.boxes[0]))(0, 0, 0), taken);
  return seconds;
}

// By hand, the boxes are of one size and in one allocation, so only the copies need a table.
struct plain_copy {
  int from;
  int to;
  int extents[3];
};

__global__ void copy_by_hand(const plain_copy* __restrict__ all, int pitch, double* u) {
  const plain_copy own = all[blockIdx.x];
  const auto [planes, rows, length] = own.extents;
  for (int n = static_cast<int>(threadIdx.x); n < planes * rows * length; n += 256) {
    const int offset = (n / length / rows * pitch + n / length % rows) * pitch + n % length;
    u[own.to + offset] = u[own.from + offset];
  }
}

template <int Side>
__global__ void heat_by_hand(const double* __restrict__ u, double* __restrict__ v) {
  constexpr int pitch = Side + 2;
  constexpr int plane = pitch * pitch;
  const unsigned n = blockIdx.x * 256 + threadIdx.x;
  const unsigned at = (n / Side / Side / Side * pitch + n / Side / Side % Side + 1) * plane +
                      (n / Side % Side + 1) * pitch + n % Side + 1;
  v[at] = heated(
      u[at], u[at - plane] + u[at + plane] + u[at - pitch] + u[at + pitch] + u[at - 1] + u[at + 1]);
}

template <int Side>
double time_by_hand(int across) {
  constexpr int pitch = Side + 2;
  const boxed_cube cube(across, Side);
  const auto offset_of = [&](std::size_t patch, const box<3>& cells) {
    auto offset = static_cast<index_t>(patch);
    for (int d = 0; d < 3; ++d) offset = offset * pitch + cells.lo[d] - cube.boxes[patch].lo[d] + 1;
    return static_cast<int>(offset);
  };
  std::vector<plain_copy> copies;
  for (const auto& [from, from_cells, to, to_cells] : cube.copies) {
    plain_copy& made = copies.emplace_back(offset_of(from, from_cells), offset_of(to, to_cells));
    for (int d = 0; d < 3; ++d) made.extents[d] = static_cast<int>(to_cells.extent(d));
  }
  const auto table = uploaded(copies);
  const std::vector<double> zeros(cube.boxes.size() * pitch * pitch * pitch);
  auto u = uploaded(zeros);
  auto v = uploaded(zeros);
  check(cudaDeviceSynchronize());
  const own_stream order;
  const own_graph batch(order, [&] {
    for (int i = 0; i < steps; ++i, std::swap(u, v)) {
      copy_by_hand<<<copies.size(), 256, 0, order>>>(table.get(), pitch, u.get());
      heat_by_hand<Side>
          <<<cube.boxes.size() * Side * Side * Side / 256, 256, 0, order>>>(u.get(), v.get());
    }
  });
  int taken = 0;
  const double seconds = order.time(1, [&] {
    batch.launch(order);
    taken += steps;
  });
  check_result(fetch(u.get() + offset_of(0, cube.boxes[0])), taken);
  return seconds / steps;
}

template <int Side>
void add_row(const std::string& row, int across) {
  add_case(row + "/placid", [=] { return time_with_placid(across, Side, false); });
  add_case(row + "/recorded", [=] { return time_with_placid(across, Side, true); });
  add_case(row + "/own_graph", [=] { return time_by_hand<Side>(across); });
}

}  // namespace bench::patches

void bench::add_patch_cases() {
  patches::add_row<16>("small_patches", 4);
  patches::add_row<64>("large_patches", 4);
  patches::add_row<32>("many_patches", 8);
}
