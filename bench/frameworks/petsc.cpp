// An iteration of PETSc's conjugate gradients with a MatShell at 64 x 64, on the host.
#include <petscksp.h>

#include <placid/frameworks/petsc.hpp>

#include "turns.hpp"

namespace {

using namespace placid;
using detail::check_petsc;

constexpr PetscInt side = 64;
constexpr PetscInt size = side * side;

/// x(di, dj) is a neighbour of the cell.
const auto stencil = [](index_t i, index_t j, auto x) {
  return 4 * x(0, 0) - (i > 0 ? x(-1, 0) : 0) - (i + 1 < side ? x(1, 0) : 0) -
         (j > 0 ? x(0, -1) : 0) - (j + 1 < side ? x(0, 1) : 0);
};

/// With a plain loop, unless the shell has a runtime.
PetscErrorCode multiply(Mat shell, Vec x, Vec y) {
  runtime* rt = nullptr;
  PetscCall(MatShellGetContext(shell, static_cast<void*>(&rt)));
  if (rt != nullptr) {
    const box<2> all({0, 0}, {side, side});
    return lend_vecs(
        *rt, read_vec(x, all), write_vec(y, all), [&](const auto& from, const auto& to) {
          rt->parallel_for(rt->all_devices(), all, from.read(faces(1)), to.overwrite(piece),
                           [](index_t i, index_t j, view<const double, 2> a, view<double, 2> b) {
                             b(i, j) =
                                 stencil(i, j, [&](int di, int dj) { return a(i + di, j + dj); });
                           });
        });
  }
  const double* a = nullptr;
  double* b = nullptr;
  PetscCall(VecGetArrayRead(x, &a));
  PetscCall(VecGetArrayWrite(y, &b));
  for (index_t i = 0; i < side; ++i) {
    for (index_t j = 0; j < side; ++j)
      b[i * side + j] = stencil(i, j, [&](int di, int dj) { return a[(i + di) * side + j + dj]; });
  }
  PetscCall(VecRestoreArrayWrite(y, &b));
  return VecRestoreArrayRead(x, &a);
}

/// Returns the iterations of several solves.
long solve(runtime* rt, Vec load, Vec solution) {
  Mat shell = nullptr;
  KSP cg = nullptr;
  check_petsc(MatCreateShell(PETSC_COMM_SELF, size, size, size, size, rt, &shell));
  check_petsc(MatShellSetOperation(shell, MATOP_MULT, reinterpret_cast<void (*)()>(&multiply)));
  check_petsc(KSPCreate(PETSC_COMM_SELF, &cg));
  check_petsc(KSPSetType(cg, KSPCG));
  check_petsc(KSPSetOperators(cg, shell, shell));
  check_petsc(KSPSetTolerances(cg, 1e-10, 0, PETSC_DEFAULT, 1000));
  for (int each = 0; each < 20; ++each) check_petsc(KSPSolve(cg, load, solution));
  PetscInt iterations = 0;
  check_petsc(KSPGetTotalIterations(cg, &iterations));
  check_petsc(KSPDestroy(&cg));
  check_petsc(MatDestroy(&shell));
  return iterations;
}

bool measure() {
  runtime rt(machine::host());
  Vec load = nullptr;
  Vec* found = nullptr;
  check_petsc(VecCreateSeq(PETSC_COMM_SELF, size, &load));
  check_petsc(VecSetRandom(load, nullptr));
  check_petsc(VecDuplicateVecs(load, 2, &found));
  bench::compare_in_turns(
      "petsc_iteration", [&] { return solve(nullptr, load, found[0]); },
      [&] { return solve(&rt, load, found[1]); }, 1.5);
  PetscBool are_equal = PETSC_FALSE;
  check_petsc(VecEqual(found[0], found[1], &are_equal));
  check_petsc(VecDestroyVecs(2, &found));
  check_petsc(VecDestroy(&load));
  return are_equal == PETSC_TRUE;
}

}  // namespace

int main(int argc, char** argv) try {
  check_petsc(PetscInitialize(&argc, &argv, nullptr, nullptr));
  if (!measure()) throw std::runtime_error("wrong result: the two solutions differ");
  return PetscFinalize();
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
} catch (const detail::petsc_failure& failure) {
  return failure.code;
}
