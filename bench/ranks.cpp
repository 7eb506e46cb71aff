// Run it under mpirun. It times heat3d's step against a hand-written halo exchange, and then one
// rank's planning in dry runs of up to 4,096.
#include <array>
#include <cstdio>
#include <placid/mpi.hpp>

#include "api/runtime_core.hpp"
#include "common/diffuse.hpp"
#include "measure.hpp"
#include "ranks/coordinator.hpp"

using namespace placid;

namespace {

constexpr int rounds = 15;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

struct start {
  static double at(index_t i, index_t j, index_t k) {
    return static_cast<double>((7 * i + 3 * j + k) % 11);
  }
  void operator()(index_t i, index_t j, index_t k, view<double, 3> u, view<double, 3> v) const {
    u(i, j, k) = v(i, j, k) = at(i, j, k);
  }
};

/// A cube of side n, and its walls, in slabs.
class placid_heat {
public:
  placid_heat(runtime& rt, exec_place_grid grid, const box<3>& interior)
      : rt_(rt),
        grid_(std::move(grid)),
        interior_(interior),
        u_(rt.create<double>(interior.grown(1))),
        v_(rt.create<double>(interior.grown(1))) {
    rt.parallel_for(blocked{}.over(interior), grid_, u_.bounds(), u_.write(piece), v_.write(piece),
                    start{});
  }

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      rt_.parallel_for(grid_, interior_, u_.read(faces(1)), v_.write(piece), examples::diffuse{});
      std::swap(u_, v_);
    }
    rt_.wait();
  }
  [[nodiscard]] const logical_data<double, 3>& field() const { return u_; }

private:
  runtime& rt_;
  exec_place_grid grid_;
  box<3> interior_;
  logical_data<double, 3> u_;
  logical_data<double, 3> v_;
};

/// The same, with the inner planes computed while the faces travel.
class handwritten_heat {
public:
  handwritten_heat(int n, int rank, int size)
      : side_(n + 2),
        planes_(n / size + (rank < n % size ? 1 : 0)),
        first_(rank * (n / size) + std::min(rank, n % size)),
        peers_{rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL},
        u_((planes_ + 2) * side_ * side_) {
    for (index_t at = 0; at < std::ssize(u_); ++at)
      u_[at] = start::at(first_ + at / side_ / side_, at / side_ % side_, at % side_);
    v_ = u_;
    MPI_Type_vector(n, n, n + 2, MPI_DOUBLE, &face_);
    MPI_Type_commit(&face_);
  }
  handwritten_heat(const handwritten_heat&) = delete;
  handwritten_heat& operator=(const handwritten_heat&) = delete;
  ~handwritten_heat() { MPI_Type_free(&face_); }

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      std::array<MPI_Request, 4> requests{};
      for (int high = 0; high < 2; ++high) {
        MPI_Irecv(face_of(high * (planes_ + 1)), 1, face_, peers_[high], 0, MPI_COMM_WORLD,
                  &requests[high]);
        MPI_Isend(face_of(high != 0 ? planes_ : 1), 1, face_, peers_[high], 0, MPI_COMM_WORLD,
                  &requests[2 + high]);
        if (peers_[high] != MPI_PROC_NULL) bytes_sent += sizeof(double) * (side_ - 2) * (side_ - 2);
      }
      for (index_t i = 2; i < planes_; ++i) compute(u_.data(), v_.data(), i);
      MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
      compute(u_.data(), v_.data(), 1);
      compute(u_.data(), v_.data(), planes_);
      std::swap(u_, v_);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  [[nodiscard]] bool matches(const view<const double, 3>& all) const {
    const std::span own(&all(first_ + 1, 0, 0), planes_ * side_ * side_);
    return std::equal(own.begin(), own.end(), u_.begin() + side_ * side_);
  }

  std::size_t bytes_sent = 0;

private:
  double* face_of(index_t plane) { return &u_[(plane * side_ + 1) * side_ + 1]; }

  void compute(const double* __restrict u, double* __restrict v, index_t i) const {
    const index_t side = side_;
    for (index_t j = 1; j + 1 < side; ++j) {
      const index_t row = (i * side + j) * side;
      for (index_t at = row + 1; at < row + side - 1; ++at) {
        const double around = u[at - side * side] + u[at + side * side] + u[at - side] +
                              u[at + side] + u[at - 1] + u[at + 1];
        v[at] = u[at] + examples::diffusion * (around - 6 * u[at]);
      }
    }
  }

  index_t side_;
  index_t planes_;
  index_t first_;
  std::array<int, 2> peers_;
  std::vector<double> u_;
  std::vector<double> v_;
  MPI_Datatype face_{};
};

void compare_heat(int n, int steps) {
  mpi::runtime rt(MPI_COMM_WORLD, machine::host(), {.host_threads = 1});
  placid_heat ours(rt, rt.all_devices(), box<3>({1, 1, 1}, {n + 1, n + 1, n + 1}));
  handwritten_heat theirs(n, rt.rank(), rt.size());
  std::array<std::vector<double>, 3> found;
  for (int round = 0; round < rounds; ++round) {
    found[0].push_back(bench::median_time(
        steps, [&] { ours.run(steps); }, {}, 1));
    found[1].push_back(bench::median_time(
        steps, [&] { theirs.run(steps); }, {}, 1));
    found[2].push_back(found[0].back() / found[1].back());
  }
  const std::size_t sent = rt.bytes_sent();
  bench::require(sent == theirs.bytes_sent, "the bytes sent differ");
  bench::require(theirs.matches(rt.acquire(ours.field().read())), "the fields differ");
  if (rt.rank() > 0) return;
  std::printf(
      "heat3d, n = %3d, on %d ranks: %8.1f us a step, by hand %8.1f us: %.2fx (%s); each sent %zu "
      "bytes\n",
      n, rt.size(), 1e6 * median(found[0]), 1e6 * median(found[1]), median(found[2]),
      median(found[2]) <= 1.1 ? "within 1.1x" : "over 1.1x", sent);
}

/// A rank away from the edges, with a simulated device whose bodies and messages are skipped.
class dry_run {
public:
  dry_run(int side, bool is_cube) : ranks(is_cube ? side * side * side : side) {
    using namespace detail::across;
    const int self = is_cube ? (side * side + side + 1) * (side / 2) : side / 2;
    detail::engine& core = detail::runtime_core::of(rt_);
    core.entry = std::make_unique<coordinator>(core, own_communicator(MPI_COMM_SELF),
                                               rank_table{self, std::vector(ranks, 1)});
    const index_t across = is_cube ? side : 1;
    heat_.emplace(rt_, is_cube ? rt_.all_devices().reshape(side, side, side) : rt_.all_devices(),
                  box<3>({0, 0, 0}, {index_t{64} * side, 64 * across, 64 * across}));
  }

  void measure() {
    constexpr int steps = 400;
    seconds.push_back(bench::median_time(
        steps, [&] { heat_->run(steps); }, {}, 1));
  }

  const int ranks;
  std::vector<double> seconds;

private:
  runtime rt_{
      machine{.type = machine::kind::simulated, .clock = virtual_clock{.skips_bodies = true}}};
  std::optional<placid_heat> heat_;
};

void compare_planning(const char* shape, bool is_cube, std::initializer_list<int> sides) {
  std::list<dry_run> runs;
  for (const int side : sides) runs.emplace_back(side, is_cube);
  for (int round = 0; round < rounds; ++round) std::ranges::for_each(runs, &dry_run::measure);
  for (const dry_run& each : runs) {
    std::printf("planning, one of %4d ranks in a %s: %6.1f us a step, %.2fx the fewest\n",
                each.ranks, shape, 1e6 * median(each.seconds),
                median(each.seconds) / median(runs.front().seconds));
  }
}

}  // namespace

int main() try {
  const bool is_first = mpi::runtime(MPI_COMM_WORLD, machine::host()).rank() == 0;
  compare_heat(64, 400);
  compare_heat(128, 40);
  compare_heat(256, 5);
  if (!is_first) return 0;
  compare_planning("line", false, {4, 64, 512, 4096});
  compare_planning("cube", true, {3, 4, 8, 16});
} catch (const std::exception& problem) {
  (void)std::fprintf(stderr, "placid_mpi_bench: %s\n", problem.what());
  return 1;
}
