// Heat in a periodic cube of 64 boxes, first by AMReX alone and then by two of Placid's calls for
// each step. Both use one kernel, since a view takes the same indices as an Array4.
#include <AMReX.H>

#include <cmath>
#include <iostream>
#include <placid/frameworks/amrex.hpp>

using amrex::Array4;
using amrex::MultiFab;
using amrex::Real;
using namespace placid;

namespace {

constexpr int side = 64;
constexpr int steps = 40;  // even, so that the result is in the first field

template <class From, class To>
constexpr void diffuse(int i, int j, int k, const From& u, const To& next) {
  next(i, j, k, 0) =
      0.4 * u(i, j, k, 0) + 0.1 * (u(i - 1, j, k, 0) + u(i + 1, j, k, 0) + u(i, j - 1, k, 0) +
                                   u(i, j + 1, k, 0) + u(i, j, k - 1, 0) + u(i, j, k + 1, 0));
}

void with_amrex_alone(MultiFab& u, MultiFab& next, const amrex::Periodicity& period) {
  for (int step = 0; step < steps; ++step) {
    u.FillBoundary(period);
    for (amrex::MFIter each(u); each.isValid(); ++each) {
      const Array4<const Real> from = u.const_array(each);
      const Array4<Real> to = next.array(each);
      amrex::ParallelFor(each.validbox(), [=](int i, int j, int k) { diffuse(i, j, k, from, to); });
    }
    std::swap(u, next);
  }
}

void with_placid(runtime& rt, MultiFab& first, MultiFab& second, const amrex::Periodicity& period) {
  adopted_multifab u(rt, first, "u");
  adopted_multifab next(rt, second, "next");
  const copy_list<4> ghosts = ghost_copies(first, period);
  const exec_place_grid grid = rt.all_devices();
  for (int step = 0; step < steps; ++step) {
    rt.copy(grid, ghosts, u.arrays());
    rt.parallel_for(
        grid, u.patches(), u.read(1), next.overwrite(),
        PLACID_LAMBDA(index_t /*patch*/, int i, int j, int k, view<const Real, 4> from,
                      view<Real, 4> to) { diffuse(i, j, k, from, to); });
    std::swap(u, next);
  }
  rt.wait();
}

bool compare(runtime& rt) {
  amrex::BoxArray boxes(amrex::Box(amrex::IntVect(0), amrex::IntVect(side - 1)));
  boxes.maxSize(side / 4);
  const amrex::DistributionMapping owners(boxes);
  const amrex::Periodicity period{amrex::IntVect(side)};
  MultiFab plain(boxes, owners, 1, 1);
  MultiFab ours(boxes, owners, 1, 1);
  MultiFab spare(boxes, owners, 1, 1);
  for (amrex::MFIter each(plain); each.isValid(); ++each) {
    const Array4<Real> to = plain.array(each);
    amrex::LoopOnCpu(each.validbox(),
                     [&](int i, int j, int k) { to(i, j, k) = std::sin(0.1 * i * j + k); });
  }
  MultiFab::Copy(ours, plain, 0, 0, 1, 0);

  with_amrex_alone(plain, spare, period);
  with_placid(rt, ours, spare, period);
  MultiFab::Subtract(ours, plain, 0, 0, 1, 0);
  const bool agree = !ours.contains_nan(0, 1, 0) && ours.norminf() < 1e-14;
  std::cout << "machine: " << rt.describe() << "\nthe warmest cell is at " << plain.norminf()
            << ", and the fields differ by " << ours.norminf()
            << (agree ? " (passed)\n" : " (FAILED)\n");
  return agree;
}

}  // namespace

int main(int argc, char** argv) try {
  runtime rt;
  amrex::Initialize(argc, argv);
  const bool agree = compare(rt);
  amrex::Finalize();
  return agree ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
