// A V(2,2) cycle for Poisson's equation with Jacobi smoothing, whose residual the host reads after
// each cycle: written plainly for Placid, and by hand for CUDA.
#include "placid_gpu_work.cuh"
#include "plain_cuda.cuh"

namespace bench::poisson {

using namespace placid;

// A level has n cells a side, and a wall of zeros around them. Right-hand sides include h^2.
constexpr int coarsest = 2;
constexpr int coarse_sweeps = 4;
constexpr int cycles_in_batch = 10;

template <class Cells, class I>
PLACID_FUNCTION double residual_at(Cells u, Cells f, I i, I j, I k) {
  return f(i, j, k) - 6 * u(i, j, k) + u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
         u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1);
}

template <class Cells, class I>
PLACID_FUNCTION double relaxed(Cells u, Cells f, I i, I j, I k) {
  return u(i, j, k) + residual_at(u, f, i, j, k) / 7;
}

template <class Cells, class I>
PLACID_FUNCTION double coarsened(Cells r, I i, I j, I k) {
  double sum = 0;
  for (int corner = 0; corner < 8; ++corner)
    sum += r(2 * i - corner / 4, 2 * j - corner / 2 % 2, 2 * k - corner % 2);
  return sum / 4;
}

PLACID_FUNCTION inline double source_at(index_t i, index_t j, index_t k) {
  return static_cast<double>((7 * i + 3 * j + k) % 11) - 4;
}

/// The same calls for both systems. `with` swaps its own buffers.
template <class System>
void cycle(System& with, std::size_t level = 0) {
  const bool is_coarsest = level + 1 == with.levels.size();
  for (int i = 0; i < (is_coarsest ? coarse_sweeps : 2); ++i) with.smooth(with.levels[level]);
  if (is_coarsest) return;
  with.descend(with.levels[level], with.levels[level + 1]);
  cycle(with, level + 1);
  with.correct(with.levels[level], with.levels[level + 1]);
  for (int i = 0; i < 2; ++i) with.smooth(with.levels[level]);
}

struct placid_system {
  using field = logical_data<double, 3>;
  using in = view<const double, 3>;
  using out = view<double, 3>;
  struct level {
    field u, next, f;
    box<3> cells;
  };

  placid_system(int side, int devices) : rt(one_gpu(devices)) {
    for (int n = side; n >= coarsest; n /= 2) {
      level& made = levels.emplace_back();
      for (field* each : {&made.u, &made.next, &made.f})
        rt.fill((*each = rt.create<double>(n + 2, n + 2, n + 2)).write(), 0.0);
      made.cells = made.u.bounds().shrunk(1);
    }
    start();
  }

  void start() {
    rt.parallel_for(
        grid, levels[0].cells, levels[0].f.write(piece),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, out f) { f(i, j, k) = source_at(i, j, k); });
  }

  void smooth(level& at) {
    rt.parallel_for(
        grid, at.cells, at.u.read(faces(1)), at.f.read(piece), at.next.write(piece),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, in u, in f, out next) {
          next(i, j, k) = relaxed(u, f, i, j, k);
        });
    std::swap(at.u, at.next);
  }

  void descend(level& fine, level& coarse) {
    rt.parallel_for(
        grid, fine.cells, fine.u.read(faces(1)), fine.f.read(piece), fine.next.write(piece),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, in u, in f, out r) {
          r(i, j, k) = residual_at(u, f, i, j, k);
        });
    const auto children = [](box<3> part) {
      for (int d = 0; d < 3; ++d) {
        part.lo[d] = 2 * part.lo[d] - 1;
        part.hi[d] = 2 * part.hi[d] - 1;
      }
      return part;
    };
    rt.parallel_for(
        grid, coarse.cells, fine.next.read(children), coarse.f.write(piece), coarse.u.write(piece),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, in r, out f, out u) {
          f(i, j, k) = coarsened(r, i, j, k);
          u(i, j, k) = 0;
        });
  }

  void correct(level& fine, level& coarse) {
    const auto parents = [](box<3> part) {
      for (int d = 0; d < 3; ++d) {
        part.lo[d] = (part.lo[d] + 1) / 2;
        part.hi[d] = part.hi[d] / 2 + 1;
      }
      return part;
    };
    rt.parallel_for(
        grid, fine.cells, coarse.u.read(parents), fine.u.rw(piece),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, in e, out u) {
          u(i, j, k) += e((i + 1) >> 1, (j + 1) >> 1, (k + 1) >> 1);
        });
  }

  void step() {
    cycle(*this);
    rt.parallel_for(
        grid, levels[0].cells, levels[0].u.read(faces(1)), levels[0].f.read(piece),
        squares.reduce(op::sum),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, in u, in f, double& sum) {
          const double r = residual_at(u, f, i, j, k);
          sum += r * r;
        });
  }

  runtime rt;
  exec_place_grid grid = rt.all_devices();
  std::vector<level> levels;
  logical_data<double, 0> squares = rt.create<double>();
};

template <class T>
struct padded {
  T* cells;
  int pitch;

  __device__ T& operator()(int i, int j, int k) const { return cells[(i * pitch + j) * pitch + k]; }
};

enum class operation : std::uint8_t { smooth, residual, coarsen, correct };

/// A thread takes `Planes` cells along the slowest axis.
template <operation Which, int Planes>
__global__ void plain_operator(int n, const double* __restrict__ a, const double* __restrict__ b,
                               double* __restrict__ to, double* __restrict__ zeroed) {
  const int k = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) + 1;
  const int j = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y) + 1;
  const int first = static_cast<int>(blockIdx.z * blockDim.z + threadIdx.z) * Planes + 1;
  using in = padded<const double>;
#pragma unroll
  for (int i = first; i < first + Planes; ++i) {
    double& cell = padded<double>{to, n + 2}(i, j, k);
    if constexpr (Which == operation::smooth) cell = relaxed(in{a, n + 2}, in{b, n + 2}, i, j, k);
    if constexpr (Which == operation::residual)
      cell = residual_at(in{a, n + 2}, in{b, n + 2}, i, j, k);
    if constexpr (Which == operation::correct)
      cell += in{a, n / 2 + 2}((i + 1) >> 1, (j + 1) >> 1, (k + 1) >> 1);
    if constexpr (Which == operation::coarsen) {
      cell = coarsened(in{a, 2 * n + 2}, i, j, k);
      padded<double>{zeroed, n + 2}(i, j, k) = 0;
    }
  }
}

struct plain_system {
  struct level {
    int n;
    cuda_memory<double> u, next, f;
  };

  struct squared_residual {
    padded<const double> u, f;
    int bits;  // of the side

    __device__ double operator()(int cell) const {
      const int mask = (1 << bits) - 1;
      const double r =
          residual_at(u, f, (cell >> 2 * bits) + 1, (cell >> bits & mask) + 1, (cell & mask) + 1);
      return r * r;
    }
  };

  explicit plain_system(int side) {
    for (int n = side; n >= coarsest; n /= 2) {
      const index_t pitch = n + 2;
      std::vector<double> cells(pitch * pitch * pitch);
      const auto upload = [&] {
        auto made = on_device(std::ssize(cells));
        check(
            cudaMemcpy(made.get(), cells.data(), cells.size() * sizeof(double), cudaMemcpyDefault));
        return made;
      };
      level& made = levels.emplace_back(level{n, upload(), upload(), {nullptr, cudaFree}});
      for (index_t at = 0; at < std::ssize(cells); ++at)
        cells[at] = source_at(at / pitch / pitch, at / pitch % pitch, at % pitch);
      made.f = upload();
    }
    check(cudaDeviceSynchronize());
  }

  template <operation Which>
  void run(int n, const double* a, const double* b, double* to, double* zeroed = nullptr) {
    const dim3 block = block_for_cube(n);
    const int planes = n >= 128 ? 4 : 1;
    const dim3 grid(n / block.x, n / block.y, n / block.z / planes);
    (planes > 1 ? plain_operator<Which, 4> : plain_operator<Which, 1>)<<<grid, block, 0, order>>>(
        n, a, b, to, zeroed);
  }

  void smooth(level& at) {
    run<operation::smooth>(at.n, at.u.get(), at.f.get(), at.next.get());
    std::swap(at.u, at.next);
  }
  void descend(level& fine, level& coarse) {
    run<operation::residual>(fine.n, fine.u.get(), fine.f.get(), fine.next.get());
    run<operation::coarsen>(coarse.n, fine.next.get(), nullptr, coarse.f.get(), coarse.u.get());
  }
  void correct(level& fine, level& coarse) {
    run<operation::correct>(fine.n, coarse.u.get(), nullptr, fine.u.get());
  }

  void step() {
    cycle(*this);
    const level& top = levels[0];
    squares.launch(order, index_t{top.n} * top.n * top.n,
                   squared_residual{{top.u.get(), top.n + 2},
                                    {top.f.get(), top.n + 2},
                                    std::countr_zero(static_cast<unsigned>(top.n))});
  }

  own_stream order;
  std::vector<level> levels;
  plain_sum squares;
};

/// Times step(), which returns the squares of the residual. The 20th must be that of plain
/// launches.
template <class Step>
double time_cycles(int side, Step step) {
  constexpr std::size_t compared = 20;
  plain_system reference(side);
  for (std::size_t i = 0; i < compared; ++i) reference.step();
  check(cudaStreamSynchronize(reference.order));
  std::vector<double> squares;
  const double seconds = median_time(cycles_in_batch, [&] {
    for (int i = 0; i < cycles_in_batch; ++i) squares.push_back(step());
  });
  require(squares.back() < squares.front() / 100 &&
              std::abs(squares[compared - 1] / reference.squares.result() - 1) < 1e-6,
          "the residual");
  return seconds;
}

template <bool AsGraph>
double plain(int side) {
  plain_system with(side);
  const own_graph graph(with.order, [&] { with.step(); });
  return time_cycles(side, [&] {
    AsGraph ? graph.launch(with.order) : with.step();
    check(cudaStreamSynchronize(with.order));
    return with.squares.result();
  });
}

double with_placid(int side, int devices, bool is_recorded) {
  placid_system with(side, devices);
  const recording recorded = is_recorded ? with.rt.record([&] { with.step(); }) : recording();
  return time_cycles(side, [&] {
    is_recorded ? recorded.replay() : with.step();
    return with.rt.get(with.squares);
  });
}

}  // namespace bench::poisson

void bench::add_multigrid_cases() {
  for (const int side : {64, 256}) {
    const std::string row = "multigrid_" + std::to_string(side);
    add_case(row + "/placid", [side] { return poisson::with_placid(side, 1, false); });
    add_case(row + "/handwritten", [side] { return poisson::plain<false>(side); });
    add_case(row + "/own_graph", [side] { return poisson::plain<true>(side); });
  }
  add_case("recorded_cycle/placid", [] { return poisson::with_placid(64, 1, true); });
  add_case("recorded_cycle/own_graph", [] { return poisson::plain<true>(64); });
  add_case("eight_devices/placid", [] { return poisson::with_placid(256, 8, false); });
  add_case("eight_devices/one_device", [] { return poisson::with_placid(256, 1, false); });
}
