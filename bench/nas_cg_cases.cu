// NAS CG, beside a graph of kernels by hand, with a warp for each row or with cuSPARSE's product.
#include <cusparse.h>

#include <map>

#include "nas_cg/solver.hpp"
#include "plain_cuda.cuh"

namespace bench::cg {

using nas_cg::matrix;
using nas_cg::problem;

constexpr int threads = 256;
constexpr int rows_in_block = threads / 32;

int repeats_for(const problem& chosen) {
  return chosen.name == 'A' ? 25 : 3;
}

const matrix& matrix_of(const problem& chosen) {
  static std::map<char, matrix> made;
  return made.try_emplace(chosen.name, chosen).first->second;
}

/// With `reads_each`, the host reads the result after every solve, and otherwise after the last.
double time_placid(const problem& chosen, bool reads_each) {
  placid::runtime rt(placid::machine::cuda(1));
  nas_cg::solver solver(rt, chosen, matrix_of(chosen));
  const auto run = [&] {
    solver.start();
    for (int i = 0; i < chosen.solves; ++i) {
      solver.solve();
      if (reads_each) solver.last_result();
    }
    require(chosen.accepts(solver.last_result().zeta), "zeta");
  };
  return median_time(1, run, {}, repeats_for(chosen));
}

/// Each block also leaves its rows' share of p.q.
__global__ void __launch_bounds__(threads)
    multiply(int order, const int* __restrict__ starts, const int* __restrict__ columns,
             const double* __restrict__ values, const double* __restrict__ p,
             double* __restrict__ q, double* __restrict__ shares) {
  __shared__ double of_rows[rows_in_block];
  const int row = blockIdx.x * rows_in_block + threadIdx.x / 32;
  double sum = 0;
  const int end = row < order ? starts[row + 1] : 0;
  for (int k = row < order ? starts[row] + threadIdx.x % 32 : 0; k < end; k += 32)
    sum += values[k] * p[columns[k]];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) of_rows[threadIdx.x / 32] = row < order ? (q[row] = sum) * p[row] : 0;
  __syncthreads();
  if (threadIdx.x != 0) return;
  double all = 0;
  for (const double each : of_rows) all += each;
  shares[blockIdx.x] = all;
}

struct product_of {
  const double* a;
  const double* b;
  __device__ double operator()(int i) const { return a[i] * b[i]; }
};

struct squared_difference {
  const double* a;
  const double* b;
  __device__ double operator()(int i) const { return (a[i] - b[i]) * (a[i] - b[i]); }
};

struct start_solve {
  const double* x;
  double *z, *r, *p;
  __device__ double operator()(int i) const {
    z[i] = 0;
    return (r[i] = p[i] = x[i]) * x[i];
  }
};

struct advance_solution {
  const double *rho, *pq, *p, *q;
  double *z, *r;
  __device__ double operator()(int i) const {
    const double alpha = *rho / *pq;
    z[i] += alpha * p[i];
    const double next = r[i] -= alpha * q[i];
    return next * next;
  }
};

__global__ void turn(int order, const double* rho, const double* next, const double* r, double* p) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i < order) p[i] = r[i] + *next / *rho * p[i];
}

__global__ void normalise(int order, const double* zz, const double* z, double* x) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i < order) x[i] = z[i] / sqrt(*zz);
}

void check_sparse(cusparseStatus_t code) {
  if (code != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(code));
}

template <class T>
cuda_memory<T> uploaded(const std::vector<T>& values) {
  cuda_memory<T> made = on_device<T>(std::ssize(values));
  check(cudaMemcpy(made.get(), values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return made;
}

class solver_by_hand {
public:
  solver_by_hand(const problem& chosen, const matrix& a, bool uses_cusparse)
      : problem_(chosen),
        uses_cusparse_(uses_cusparse),
        starts_(uploaded(a.starts)),
        columns_(uploaded(a.columns)),
        values_(uploaded(a.values)) {
    check_sparse(cusparseCreate(&library_));
    check_sparse(cusparseSetStream(library_, order_));
    check_sparse(cusparseCreateCsr(&matrix_, n_, n_, std::ssize(a.values), starts_.get(),
                                   columns_.get(), values_.get(), CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    check_sparse(cusparseCreateDnVec(&factor_, n_, p_, CUDA_R_64F));
    check_sparse(cusparseCreateDnVec(&product_, n_, q_, CUDA_R_64F));
    std::size_t bytes = 0;
    call_cusparse(cusparseSpMV_bufferSize, &bytes);
    workspace_ = on_device<std::byte>(static_cast<index_t>(bytes) + 1);
    call_cusparse(cusparseSpMV_preprocess, workspace_.get());
  }
  solver_by_hand(const solver_by_hand&) = delete;
  ~solver_by_hand() {
    cusparseDestroyDnVec(product_);
    cusparseDestroyDnVec(factor_);
    cusparseDestroySpMat(matrix_);
    cusparseDestroy(library_);
  }

  double time(bool reads_each) {
    const own_graph solve(order_, [this] { enqueue_solve(); });
    const std::vector<double> ones(n_, 1);
    const auto run = [&] {
      for (int i = 0; i < problem_.solves; ++i) {
        solve.launch(order_);
        if (reads_each || i + 1 == problem_.solves) check(cudaStreamSynchronize(order_));
      }
      require(problem_.accepts(problem_.shift + 1 / results_[0]), "zeta");
    };
    const auto reset = [&] {
      check(cudaMemcpy(x_, ones.data(), n_ * sizeof(double), cudaMemcpyDefault));
      check(cudaDeviceSynchronize());
    };
    return median_time(1, run, reset, repeats_for(problem_));
  }

private:
  template <class Call, class Last>
  void call_cusparse(Call call, Last last) const {
    constexpr double one = 1;
    constexpr double zero = 0;
    check_sparse(call(library_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, factor_, &zero,
                      product_, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last));
  }

  void add_shares(int count, double* total) const {
    sum_in_blocks<<<1, threads, 0, order_>>>(count, plain_sum::element{shares_}, total);
  }

  template <class Term>
  void sum(Term term, double* total) const {
    sum_in_blocks<<<blocks_, threads, 0, order_>>>(n_, term, shares_);
    add_shares(blocks_, total);
  }

  /// q = A p, and p.q
  void enqueue_product(double* p) const {
    if (uses_cusparse_) {
      check_sparse(cusparseDnVecSetValues(factor_, p));
      call_cusparse(cusparseSpMV, workspace_.get());
      return sum(product_of{p, q_}, pq_);
    }
    const int blocks = (n_ + rows_in_block - 1) / rows_in_block;
    multiply<<<blocks, threads, 0, order_>>>(n_, starts_.get(), columns_.get(), values_.get(), p,
                                             q_, shares_);
    add_shares(blocks, pq_);
  }

  void enqueue_solve() const {
    sum(start_solve{x_, z_, r_, p_}, rho_);
    for (int i = 0; i < nas_cg::steps; ++i) {
      enqueue_product(p_);
      sum(advance_solution{rho_ + i % 2, pq_, p_, q_, z_, r_}, rho_ + 1 - i % 2);
      turn<<<blocks_, threads, 0, order_>>>(n_, rho_ + i % 2, rho_ + 1 - i % 2, r_, p_);
    }
    enqueue_product(z_);
    sum(product_of{x_, z_}, results_.get());
    sum(squared_difference{x_, q_}, results_.get() + 1);
    sum(product_of{z_, z_}, pq_);
    normalise<<<blocks_, threads, 0, order_>>>(n_, pq_, z_, x_);
  }

  problem problem_;
  bool uses_cusparse_;
  int n_ = problem_.order;
  int blocks_ = (n_ + threads - 1) / threads;
  own_stream order_;
  cuda_memory<int> starts_;
  cuda_memory<int> columns_;
  cuda_memory<double> values_;
  cuda_memory<double> results_ = pinned(2);
  cuda_memory<double> memory_ = on_device(6 * blocks_ * threads + 3);
  double* x_ = memory_.get();
  double* z_ = x_ + blocks_ * threads;
  double* r_ = z_ + blocks_ * threads;
  double* p_ = r_ + blocks_ * threads;
  double* q_ = p_ + blocks_ * threads;
  double* shares_ = q_ + blocks_ * threads;
  double* rho_ = shares_ + blocks_ * threads;  // two of them
  double* pq_ = rho_ + 2;

  cusparseHandle_t library_ = nullptr;
  cusparseSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t factor_ = nullptr;
  cusparseDnVecDescr_t product_ = nullptr;
  cuda_memory<std::byte> workspace_{nullptr, cudaFree};
};

}  // namespace bench::cg

void bench::add_nas_cg_cases() {
  for (const std::string kind : {"A", "B", "A_read", "B_read"}) {
    const cg::problem chosen = cg::problem::of_class(kind.front());
    const bool reads_each = kind.size() > 1;
    const std::string row = "nas_cg_" + kind;
    add_case(row + "/placid", [=] { return cg::time_placid(chosen, reads_each); });
    for (const bool uses_cusparse : {false, true}) {
      add_case(row + (uses_cusparse ? "/cusparse" : "/own_graph"), [=] {
        return cg::solver_by_hand(chosen, cg::matrix_of(chosen), uses_cusparse).time(reads_each);
      });
    }
  }
}
