// A code that has its own decomposition: each rank smooths a stretch of a ring, and the messages
// that fill its ghost cells are tasks.
#include <cmath>
#include <iostream>
#include <placid/mpi.hpp>

#include "common/machine.hpp"

using namespace placid;

namespace {

struct smooth {
  PLACID_FUNCTION void operator()(index_t i, view<const double> u, view<double> v) const {
    v(i) = (u(i - 1) + 2 * u(i) + u(i + 1)) / 4;
  }
};

struct add_up {
  PLACID_FUNCTION void operator()(index_t i, view<const double> u, double& sum) const {
    sum += u(i);
  }
};

}  // namespace

int main() try {
  runtime rt(
      mpi::machine_for(MPI_COMM_WORLD, examples::usable_machine(examples::loops_run_on_gpus)));
  mpi::communicator ranks(rt, MPI_COMM_WORLD);
  const int left = (ranks.rank() + ranks.size() - 1) % ranks.size();
  const int right = (ranks.rank() + 1) % ranks.size();

  constexpr index_t n = 10;
  const box<1> own(0, n);
  auto u = rt.create<double>(own.grown(1));
  auto v = rt.create<double>(own.grown(1));
  rt.fill(u.write(own), ranks.rank());
  for (int step = 0; step < 100; ++step) {
    ranks.send(u.read(box<1>(0, 1)), left, 0);
    ranks.send(u.read(box<1>(n - 1, n)), right, 1);
    ranks.receive(u.write(box<1>(n, n + 1)), right, 0);
    ranks.receive(u.write(box<1>(-1, 0)), left, 1);
    rt.parallel_for(own, u.read(), v.write(own), smooth{});
    std::swap(u, v);
  }
  const auto total = rt.create<double>();
  rt.parallel_for(own, u.read(own), total.reduce(op::sum), add_up{});
  ranks.all_reduce(total.rw(), op::sum);

  const double mean = rt.get(total) / n / ranks.size();
  if (ranks.rank() == 0) std::cout << "the mean is still " << mean << '\n';
  return std::abs(mean - (ranks.size() - 1) / 2.0) < 1e-9 ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << "ring: " << problem.what() << '\n';
  return 1;
}
