// Solves Poisson's equation with PETSc's conjugate gradients and a MatShell, whose product is first
// a plain loop and then a loop over Placid's devices. PETSc's options work, such as -ksp_monitor
// or -vec_type cuda.
#include <petscksp.h>

#include <iostream>
#include <placid/frameworks/petsc.hpp>

using namespace placid;

namespace {

constexpr PetscInt side = 64;
constexpr box<2> plate({0, 0}, {side, side});

struct laplacian {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const PetscScalar, 2> x,
                                  view<PetscScalar, 2> y) const {
    const PetscScalar edge = 0;
    y(i, j) = 4.0 * x(i, j) - (i > 0 ? x(i - 1, j) : edge) - (i + 1 < side ? x(i + 1, j) : edge) -
              (j > 0 ? x(i, j - 1) : edge) - (j + 1 < side ? x(i, j + 1) : edge);
  }
};

PetscErrorCode multiply_plainly(Mat /*shell*/, Vec x, Vec y) {
  const PetscScalar* from = nullptr;
  PetscScalar* to = nullptr;
  PetscCall(VecGetArrayRead(x, &from));
  PetscCall(VecGetArray(y, &to));
  for (index_t i = 0; i < side; ++i) {
    for (index_t j = 0; j < side; ++j)
      laplacian{}(i, j, {from, plate, {side, 1}}, {to, plate, {side, 1}});
  }
  PetscCall(VecRestoreArray(y, &to));
  return VecRestoreArrayRead(x, &from);
}

PetscErrorCode multiply_with_placid(Mat shell, Vec x, Vec y) {
  runtime* rt = nullptr;
  PetscCall(MatShellGetContext(shell, static_cast<void*>(&rt)));
  return lend_vecs(*rt, read_vec(x, plate), write_vec(y, plate),
                   [rt](const auto& from, const auto& to) {
                     rt->parallel_for(rt->all_devices(), plate, from.read(faces(1)),
                                      to.overwrite(piece), laplacian{});
                   });
}

PetscErrorCode solve(PetscErrorCode (*multiply)(Mat, Vec, Vec), runtime* rt, Vec load, Vec solution,
                     PetscInt* iterations) {
  constexpr PetscInt size = side * side;
  Mat shell = nullptr;
  KSP solver = nullptr;
  VecType type = nullptr;
  PetscCall(VecGetType(load, &type));
  PetscCall(MatCreateShell(PETSC_COMM_SELF, size, size, size, size, rt, &shell));
  PetscCall(MatShellSetVecType(shell, type));
  PetscCall(MatShellSetOperation(shell, MATOP_MULT, reinterpret_cast<void (*)()>(multiply)));
  PetscCall(KSPCreate(PETSC_COMM_SELF, &solver));
  PetscCall(KSPSetOperators(solver, shell, shell));
  PetscCall(KSPSetType(solver, KSPCG));
  PetscCall(KSPSetTolerances(solver, 1e-10, 0, PETSC_DEFAULT, 1000));
  PetscCall(KSPSetErrorIfNotConverged(solver, PETSC_TRUE));
  PetscCall(KSPSetFromOptions(solver));
  PetscCall(KSPSolve(solver, load, solution));
  PetscCall(KSPGetIterationNumber(solver, iterations));
  PetscCall(KSPDestroy(&solver));
  return MatDestroy(&shell);
}

PetscErrorCode compare(runtime& rt, bool* agree) {
  Vec load = nullptr;
  Vec* solutions = nullptr;
  PetscInt plain = 0;
  PetscInt ours = 0;
  PetscReal difference = 0;
  PetscCall(VecCreate(PETSC_COMM_SELF, &load));
  PetscCall(VecSetSizes(load, side * side, side * side));
  PetscCall(VecSetFromOptions(load));
  PetscCall(VecSetRandom(load, nullptr));
  PetscCall(VecDuplicateVecs(load, 2, &solutions));
  PetscCall(solve(multiply_plainly, nullptr, load, solutions[0], &plain));
  PetscCall(solve(multiply_with_placid, &rt, load, solutions[1], &ours));
  PetscCall(VecAXPY(solutions[1], -1, solutions[0]));
  PetscCall(VecNorm(solutions[1], NORM_INFINITY, &difference));
  *agree = ours == plain && difference < 1e-8;
  std::cout << "machine: " << rt.describe() << "\niterations: " << ours << ", and " << plain
            << " without Placid; the solutions differ by " << difference
            << (*agree ? " (passed)\n" : " (FAILED)\n");
  PetscCall(VecDestroyVecs(2, &solutions));
  return VecDestroy(&load);
}

}  // namespace

int main(int argc, char** argv) try {
  runtime rt;
  bool agree = false;
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(compare(rt, &agree));
  PetscCall(PetscFinalize());
  return agree ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
