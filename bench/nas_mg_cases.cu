// NAS MG as its example has it, beside Placid with indices wrapped by hand, and beside plain CUDA.
#include "nas_mg/solver.hpp"
#include "placid_gpu_work.cuh"
#include "plain_cuda.cuh"

namespace bench::mg {

using namespace placid;
using namespace nas_mg;

/// A periodic cube whose side is a power of two. Cells may be a view or a pointer.
template <class Cells>
struct wrapped {
  Cells cells;
  int mask;

  PLACID_FUNCTION auto& operator()(int i, int j, int k) const {
    if constexpr (std::is_pointer_v<Cells>) {
      return cells[((i & mask) * (mask + 1) + (j & mask)) * (mask + 1) + (k & mask)];
    } else {
      return cells(i & mask, j & mask, k & mask);
    }
  }
  PLACID_FUNCTION auto around(int i, int j, int k) const {
    return [=, *this](int di, int dj, int dk) { return (*this)(i + di, j + dj, k + dk); };
  }
};

enum class operation : std::uint8_t {
  restrict,
  prolong,
  add_prolonged,
  residual,
  update,
  first_smooth,
  smooth
};

/// One point of one operator. `n` is the side of the level that it writes.
template <operation Which, class In, class Out>
PLACID_FUNCTION void apply(int i, int j, int k, int n, stencil smoother, In from, In other,
                           Out to) {
  using enum operation;
  const int side = Which == restrict                            ? 2 * n
                   : Which == prolong || Which == add_prolonged ? n / 2
                                                                : n;
  const wrapped<In> read{from, side - 1};
  double& cell = wrapped<Out>{to, n - 1}(i, j, k);
  if constexpr (Which == restrict) cell = restricted(read.around(2 * i + 1, 2 * j + 1, 2 * k + 1));
  if constexpr (Which == prolong) cell = prolonged(i, j, k, read);
  if constexpr (Which == add_prolonged) cell += prolonged(i, j, k, read);
  if constexpr (Which == residual)
    cell = wrapped<In>{other, n - 1}(i, j, k) - laplacian(read.around(i, j, k));
  if constexpr (Which == update) cell -= laplacian(read.around(i, j, k));
  if constexpr (Which == first_smooth) cell = smoother.apply<true, false>(read.around(i, j, k));
  if constexpr (Which == smooth) cell += smoother.apply<true, false>(read.around(i, j, k));
}

/// The whole run, but for reading the norm. `with` has the levels, from the coarsest on.
template <class System>
void run_all(System& with, const problem& chosen) {
  using enum operation;
  auto& u = with.u;
  auto& r = with.r;
  const int top = chosen.levels - 1;
  with.clear_solution();
  with.template run<residual>(top, u[top], r[top]);
  with.find_norm();
  for (int cycle = 0; cycle < chosen.cycles; ++cycle) {
    for (int level = top; level > 0; --level)
      with.template run<restrict>(level - 1, r[level], r[level - 1]);
    with.template run<first_smooth>(0, r[0], u[0]);
    for (int level = 1; level < top; ++level) {
      with.template run<prolong>(level, u[level - 1], u[level]);
      with.template run<update>(level, u[level], r[level]);
      with.template run<smooth>(level, r[level], u[level]);
    }
    with.template run<add_prolonged>(top, u[top - 1], u[top]);
    with.template run<residual>(top, u[top], r[top]);
    with.template run<smooth>(top, r[top], u[top]);
    with.template run<residual>(top, u[top], r[top]);
  }
  with.find_norm();
}

std::vector<double> right_hand_side(index_t side) {
  std::vector<double> v(side * side * side);
  const charges source(side);
  for (const index_t point : source.points) v[point] = source.at(point);
  return v;
}

double norm_of(double squares, const problem& chosen) {
  return std::sqrt(squares / std::pow(static_cast<double>(chosen.side()), 3));
}

/// A thread takes `Planes` points along the slowest axis, whose neighbours it then loads only once.
template <operation Which, int Planes>
__global__ void plain_operator(int n, stencil smoother, const double* __restrict__ from,
                               const double* __restrict__ other, double* __restrict__ to) {
  const int k = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int j = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const int i = static_cast<int>(blockIdx.z * blockDim.z + threadIdx.z) * Planes;
#pragma unroll
  for (int plane = 0; plane < Planes; ++plane)
    apply<Which>(i + plane, j, k, n, smoother, from, other, to);
}

struct plain_system {
  explicit plain_system(const problem& wanted) : chosen(wanted), v(on_device(cells())) {
    for (index_t n = 2; n <= chosen.side(); n *= 2) {
      u.push_back(on_device(n * n * n));
      r.push_back(on_device(n * n * n));
    }
    check(cudaMemcpy(v.get(), right_hand_side(chosen.side()).data(), cells() * sizeof(double),
                     cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
  }

  [[nodiscard]] index_t cells() const { return chosen.side() * chosen.side() * chosen.side(); }
  void clear_solution() {
    check(cudaMemsetAsync(u.back().get(), 0, cells() * sizeof(double), order));
  }

  template <operation Which>
  void run(int level, const cuda_memory<double>& from, const cuda_memory<double>& to) {
    const int n = 2 << level;
    const dim3 block = block_for_cube(n);
    const int planes = n >= 128 ? 4 : 1;
    const dim3 grid(n / block.x, n / block.y, n / block.z / planes);
    (planes > 1 ? plain_operator<Which, 4> : plain_operator<Which, 1>)<<<grid, block, 0, order>>>(
        n, chosen.smoother, from.get(), v.get(), to.get());
  }

  void find_norm() { squares.launch(order, cells(), square_of{r.back().get()}); }

  struct square_of {
    const double* cells;
    __device__ double operator()(int i) const { return cells[i] * cells[i]; }
  };

  problem chosen;
  own_stream order;
  std::vector<cuda_memory<double>> u, r;
  cuda_memory<double> v;
  plain_sum squares;
};

template <bool AsGraph>
double plain(char name) {
  const problem chosen = problem::of_class(name);
  plain_system with(chosen);
  const own_graph graph(with.order, [&] { run_all(with, chosen); });
  const double seconds =
      with.order.time(1, [&] { AsGraph ? graph.launch(with.order) : run_all(with, chosen); });
  require(chosen.accepts(norm_of(with.squares.result(), chosen)), "the norm");
  return seconds;
}

using field = logical_data<double, 3>;

template <operation Which>
struct wrapping_body {
  int n;
  stencil smoother;

  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, view<const double, 3> from,
                                  view<const double, 3> other, view<double, 3> to) const {
    apply<Which>(static_cast<int>(i), static_cast<int>(j), static_cast<int>(k), n, smoother, from,
                 other, to);
  }
};

struct wrapping_system {
  explicit wrapping_system(const problem& wanted) : chosen(wanted) {
    const index_t side = chosen.side();
    for (index_t n = 2; n <= side; n *= 2) {
      u.push_back(rt.create<double>(n, n, n));
      r.push_back(rt.create<double>(n, n, n));
    }
    v = rt.create<double>(side, side, side);
    std::ranges::copy(right_hand_side(side), rt.acquire(v.overwrite()).data());
  }

  void clear_solution() { rt.fill(u.back().write(), 0.0); }

  template <operation Which>
  void run(int level, const field& from, const field& to) {
    rt.parallel_for(to.bounds(), from.read(), v.read(), to.write(),
                    wrapping_body<Which>{2 << level, chosen.smoother});
  }

  void find_norm() {
    rt.parallel_for(
        v.bounds(), r.back().read(), squares.reduce(op::sum),
        PLACID_LAMBDA(index_t i, index_t j, index_t k, view<const double, 3> x, double& sum) {
          sum += x(i, j, k) * x(i, j, k);
        });
  }

  problem chosen;
  runtime rt = one_gpu();
  std::vector<field> u, r;
  field v;
  logical_data<double, 0> squares = rt.create<double>();
};

double wrapped_by_hand(char name) {
  const problem chosen = problem::of_class(name);
  wrapping_system with(chosen);
  return median_time(1, [&] {
    run_all(with, chosen);
    require(chosen.accepts(norm_of(with.rt.get(with.squares), chosen)), "the norm");
  });
}

double periodic_regions(char name) {
  const problem chosen = problem::of_class(name);
  runtime rt = one_gpu();
  solver cycles(rt, chosen);
  return median_time(1, [&] { require(chosen.accepts(cycles.run()), "the norm"); });
}

/// The first run of class S in a new runtime, or the second.
double early_run(bool is_second, bool replays) {
  const problem chosen = problem::of_class('S');
  std::optional<runtime> rt;
  std::optional<solver> cycles;
  const auto start_afresh = [&] {
    cycles.reset();
    rt.emplace(machine::cuda(1), runtime_options{.automatic_replay = replays});
    cycles.emplace(*rt, chosen);
    if (is_second) cycles->run();
    rt->wait();
  };
  return median_time(
      1, [&] { require(chosen.accepts(cycles->run()), "the norm"); }, start_afresh);
}

}  // namespace bench::mg

void bench::add_nas_mg_cases() {
  for (const char name : {'S', 'W', 'B'}) {
    const std::string row = std::string("nas_mg_") + name;
    add_case(row + "/placid", [name] { return mg::periodic_regions(name); });
    add_case(row + "/wrapped", [name] { return mg::wrapped_by_hand(name); });
    add_case(row + "/handwritten", [name] { return mg::plain<false>(name); });
    add_case(row + "/own_graph", [name] { return mg::plain<true>(name); });
  }
  for (const bool is_second : {false, true}) {
    const std::string row = is_second ? "second_run" : "first_run";
    add_case(row + "/placid", [is_second] { return mg::early_run(is_second, true); });
    add_case(row + "/replay_off", [is_second] { return mg::early_run(is_second, false); });
  }
}
