// A step of heat with a ghost exchange among 64 boxes of 16^3 cells, on the host. AMReX gets as
// many threads as Placid has, as OMP_NUM_THREADS says.
#include <AMReX.H>
#include <omp.h>

#include <placid/frameworks/amrex.hpp>

#include "turns.hpp"

namespace {

using amrex::Real;
using namespace placid;

constexpr int steps = 200;

const auto relax = [](int i, int j, int k, const auto& u, const auto& to) {
  to(i, j, k, 0) = (u(i - 1, j, k, 0) + u(i + 1, j, k, 0) + u(i, j - 1, k, 0) + u(i, j + 1, k, 0) +
                    u(i, j, k - 1, 0) + u(i, j, k + 1, 0)) *
                   (1.0 / 6);
};

void measure() {
  const amrex::Periodicity period{amrex::IntVect(64)};
  const amrex::BoxArray boxes = amrex::BoxArray(period.Domain()).maxSize(16);
  const amrex::DistributionMapping owners(boxes);
  std::array<amrex::MultiFab, 4> fields;
  for (amrex::MultiFab& each : fields) {
    each.define(boxes, owners, 1, 1);
    for (const int number : each.IndexArray()) each[number].setVal(1.0 + number);
  }
  const auto alone = [&] {
    for (int step = 0; step < steps; ++step) {
      fields[step % 2].FillBoundary(period);
#pragma omp parallel
      for (amrex::MFIter each(fields[0]); each.isValid(); ++each) {
        const auto from = fields[step % 2].const_array(each);
        const auto to = fields[1 - step % 2].array(each);
        amrex::ParallelFor(each.validbox(), [=](int i, int j, int k) { relax(i, j, k, from, to); });
      }
    }
    return steps;
  };

  runtime rt(machine::host(), {.host_threads = omp_get_max_threads()});
  const std::array adopted{adopted_multifab(rt, fields[2]), adopted_multifab(rt, fields[3])};
  const copy_list<4> ghosts = ghost_copies(fields[2], period);
  const auto with_placid = [&](bool waits) {
    for (int step = 0; step < steps; ++step) {
      const adopted_multifab<Real>& u = adopted[step % 2];
      rt.copy(ghosts, u.arrays());
      rt.parallel_for(u.patches(), u.read(1), adopted[1 - step % 2].overwrite(),
                      [](index_t /*patch*/, int i, int j, int k, view<const Real, 4> from,
                         view<Real, 4> to) { relax(i, j, k, from, to); });
      if (waits) rt.wait();
    }
    rt.wait();
    return steps;
  };
  std::cout << omp_get_max_threads() << " threads\n";
  bench::compare_in_turns(
      "amrex_step", alone, [&] { return with_placid(false); }, 1.5);
  bench::compare_in_turns(
      "amrex_step_and_wait", alone, [&] { return with_placid(true); }, 1.5);
  amrex::MultiFab::Subtract(fields[2], fields[0], 0, 0, 1, 0);
  if (!(fields[2].norm1() < 1e-6)) throw std::runtime_error("wrong result: the two fields differ");
}

}  // namespace

int main(int argc, char** argv) try {
  amrex::Initialize(argc, argv);
  measure();
  amrex::Finalize();
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
