// Halves the columns, down to blocks whose inverses are known.
#include "block_solver.hpp"

namespace cholesky {

namespace {

constexpr int width = 256;
constexpr double one = 1.0;

template <class T>
block<T> columns(const block<T>& whole, int first, int end) {
  return whole.part(0, first, whole.rows, end - first);
}

/// Multiplying by a block's inverse may amplify rounding errors this much more than substitution.
constexpr double most_amplification = 100;

__device__ double& at(const output& cells, std::size_t row, std::size_t column) {
  return cells.data[column * cells.lead + row];
}

__device__ double at(const input& cells, std::size_t row, std::size_t column) {
  return cells.data[column * cells.lead + row];
}

/// Lays identity matrices side by side. `addresses` lists the diagonal blocks of `l`, then those.
__global__ void start_inverses(input l, output inverses, const double** addresses) {
  const std::size_t column = blockIdx.x;
  at(inverses, threadIdx.x, column) = threadIdx.x == column % width ? 1 : 0;
  if (threadIdx.x != 0 || column % width != 0) return;
  addresses[column / width] = l.data + column * (l.lead + 1);
  addresses[(gridDim.x + column) / width] = &at(inverses, 0, column);
}

/// For each diagonal block, whether a row of |L| |L⁻¹| sums to too much.
__global__ void judge_blocks(input l, input inverses, bool* is_ill_conditioned) {
  __shared__ double row_sums[width];
  const std::size_t first = blockIdx.x * width;
  const unsigned row = threadIdx.x;
  double sum = 0;
  for (unsigned k = 0; k <= row; ++k) sum += fabs(at(inverses, row, first + k));
  row_sums[row] = sum;
  __syncthreads();
  sum = 0;
  for (unsigned k = 0; k <= row; ++k) sum += fabs(at(l, first + row, first + k)) * row_sums[k];
  const bool is_too_much = __syncthreads_or(sum <= most_amplification ? 0 : 1) != 0;
  if (row == 0) is_ill_conditioned[blockIdx.x] = is_too_much;
}

/// x = b L⁻ᵀ for one block, if it is needed. A thread has a row.
__global__ void substitute(const bool* is_needed, input l, input b, output x) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (!*is_needed || row >= static_cast<unsigned>(x.rows)) return;
  for (int j = 0; j < width; ++j) {
    double rest = at(b, row, j);
    for (int k = 0; k < j; ++k) rest -= at(x, row, k) * at(l, j, k);
    at(x, row, j) = rest / at(l, j, j);
  }
}

}  // namespace

void multiply(cublasHandle_t blas, double sign, input a, input b, double keep, output c) {
  check(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, c.rows, c.columns, a.columns, &sign, a.data,
                    a.lead, b.data, b.lead, &keep, c.data, c.lead),
        "cublasDgemm");
}

struct block_solver::problem {
  input l;
  output inverses;  // of its diagonal blocks, side by side
  bool* is_ill_conditioned;
  output rest;  // what is left of the right-hand side
  output x;
};

block_solver::block_solver(cublasHandle_t blas, cudaStream_t order)
    : blas_(blas), order_(order), cells_(order), addresses_(order), verdicts_(order) {}

void block_solver::solve(input l, output b) {
  const int n = b.columns;
  if (n % width != 0) {
    return check(cublasDtrsm(blas_, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                             CUBLAS_DIAG_NON_UNIT, b.rows, n, &one, l.data, l.lead, b.data, b.lead),
                 "cublasDtrsm");
  }
  const std::size_t strip = static_cast<std::size_t>(width) * n;
  double* cells = cells_.reserve(strip + static_cast<std::size_t>(b.rows) * n);
  const int count = n / width;
  const problem whole{
      l, {cells, width, n, width}, verdicts_.reserve(count), {cells + strip, b.rows, n, b.rows}, b};
  const double** addresses = addresses_.reserve(2 * static_cast<std::size_t>(count));
  start_inverses<<<n, width, 0, order_>>>(l, whole.inverses, addresses);
  check(cublasDtrsmBatched(blas_, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                           CUBLAS_DIAG_NON_UNIT, width, width, &one, addresses, l.lead,
                           const_cast<double**>(addresses + count), width, count),
        "cublasDtrsmBatched");
  judge_blocks<<<count, width, 0, order_>>>(l, whole.inverses, whole.is_ill_conditioned);
  const std::size_t line = b.rows * sizeof(double);
  check(cudaMemcpy2DAsync(whole.rest.data, line, b.data, b.lead * sizeof(double), line, n,
                          cudaMemcpyDeviceToDevice, order_),
        "cudaMemcpy2DAsync");
  solve_columns(whole, 0, n);
  check(cudaGetLastError(), "a kernel of the triangular solve");
}

void block_solver::solve_columns(const problem& whole, int first, int end) {
  if (end - first == width) {
    const output x = columns(whole.x, first, end);
    const output rest = columns(whole.rest, first, end);
    multiply(blas_, 1, rest, columns(whole.inverses, first, end), 0, x);
    constexpr int threads = 256;
    substitute<<<(x.rows + threads - 1) / threads, threads, 0, order_>>>(
        whole.is_ill_conditioned + first / width, whole.l.part(first, first, width, width), rest,
        x);
    return;
  }
  const int middle = first + (end - first) / width / 2 * width;
  solve_columns(whole, first, middle);
  multiply(blas_, -1, columns(whole.x, first, middle),
           whole.l.part(middle, first, end - middle, middle - first), 1,
           columns(whole.rest, middle, end));
  solve_columns(whole, middle, end);
}

}  // namespace cholesky
