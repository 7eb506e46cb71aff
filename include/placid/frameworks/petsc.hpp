// Lends PETSc's vectors to a runtime for the length of one call.
#pragma once

#include <petscdevice.h>
#include <petscvec.h>

#include <exception>
#include <placid/core.hpp>
#include <string>
#include <tuple>
#include <type_traits>

namespace placid {

namespace detail {

/// PETSc has already reported it.
struct petsc_failure {
  PetscErrorCode code;
};

inline void check_petsc(PetscErrorCode code) {
  if (code != PetscErrorCode{}) throw petsc_failure{code};
}

template <class T, int N>
struct vec_loan {
  Vec vector;
  box<N> cells;
};

inline box<1> own_entries(Vec vector) {
  PetscInt length = 0;
  (void)VecGetLocalSize(vector, &length);  // lending it asks again, and reports the error
  return {0, length};
}

/// Holds a vector's memory, on whichever side PETSc has it.
template <class T>
class vec_memory {
public:
  explicit vec_memory(Vec vector) : vector_(vector) {
    if constexpr (std::is_const_v<T>) {
      check_petsc(VecGetArrayReadAndMemType(vector, &data, &side));
    } else {
      check_petsc(VecGetArrayAndMemType(vector, &data, &side));
    }
  }
  vec_memory(const vec_memory&) = delete;
  vec_memory& operator=(const vec_memory&) = delete;
  ~vec_memory() {
    if constexpr (std::is_const_v<T>) {
      (void)VecRestoreArrayReadAndMemType(vector_, &data);
    } else {
      (void)VecRestoreArrayAndMemType(vector_, &data);
    }
  }

  T* data = nullptr;
  PetscMemType side = PETSC_MEMTYPE_HOST;

private:
  Vec vector_;
};

template <class Lent, class Tasks>
void lend_each(runtime& /*owner*/, const Lent& lent, Tasks& tasks) {
  std::apply(tasks, lent);
}

/// Each call adopts afresh, since PETSc changes its vectors, and reuses their memory, unseen.
template <class Lent, class T, int N, class... Rest>
void lend_each(runtime& owner, const Lent& lent, const vec_loan<T, N>& loan, Rest&... rest) {
  PetscInt length = 0;
  check_petsc(VecGetLocalSize(loan.vector, &length));
  if (length != loan.cells.size()) {
    throw usage_error("a Vec with " + std::to_string(length) + " local entries was lent as " +
                      std::to_string(loan.cells.size()) + " cells");
  }
  const vec_memory<T> memory(loan.vector);
  if (PetscMemTypeDevice(memory.side)) {
    PetscDeviceContext context = nullptr;
    check_petsc(PetscDeviceContextGetCurrentContext(&context));
    check_petsc(PetscDeviceContextSynchronize(context));
  }
  const logical_data<T, N> cells = owner.adopt(memory.data, loan.cells);
  try {
    lend_each(owner, std::tuple_cat(lent, std::tie(cells)), rest...);
  } catch (...) {
    try {
      cells.detach();
    } catch (const task_error&) {  // NOLINT(bugprone-empty-catch): the first failure is reported
    }
    throw;
  }
  cells.detach();
}

}  // namespace detail

/// For lend_vecs: a vector's local entries, as a row-major array with these indices.
template <int N>
[[nodiscard]] detail::vec_loan<const PetscScalar, N> read_vec(Vec vector, const box<N>& cells) {
  return {vector, cells};
}
[[nodiscard]] inline auto read_vec(Vec vector) {
  return read_vec(vector, detail::own_entries(vector));
}

/// The same for one that the tasks may change.
template <int N>
[[nodiscard]] detail::vec_loan<PetscScalar, N> write_vec(Vec vector, const box<N>& cells) {
  return {vector, cells};
}
[[nodiscard]] inline auto write_vec(Vec vector) {
  return write_vec(vector, detail::own_entries(vector));
}

/// lend_vecs(rt, vectors..., tasks) calls `tasks` with a logical_data for each read_vec or
/// write_vec, and returns once PETSc has them back, up to date. It throws nothing: an exception, or
/// the failure of a task that writes one of them, becomes PETSc's error.
template <class... Arguments>
[[nodiscard]] PetscErrorCode lend_vecs(runtime& owner, const Arguments&... arguments) noexcept {
  const auto report = [](const char* what) {
    return PetscError(PETSC_COMM_SELF, __LINE__, "lend_vecs", __FILE__, PETSC_ERR_LIB,
                      PETSC_ERROR_INITIAL, "%s", what);
  };
  try {
    detail::require_may_wait(owner, "lend_vecs()");
    detail::lend_each(owner, std::tuple<>(), arguments...);
    return {};
  } catch (const detail::petsc_failure& failure) {
    return failure.code;
  } catch (const std::exception& problem) {
    return report(problem.what());
  } catch (...) {
    return report("the tasks threw something that is not a std::exception");
  }
}

}  // namespace placid
