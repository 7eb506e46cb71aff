// Lets clang-tidy read CUDA source with a toolkit newer than it knows, by standing in for clang's
// own wrapper. The toolkit's headers are read as a host compiler would read them.
#pragma clang system_header

#include <cmath>

#define __CUDACC__ 1
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/host_defines.h>
#undef __noinline__
#undef __CUDACC__

#include <cublas_v2.h>
#include <cuda_runtime.h>
#define __CUDACC__ 1

#include <__clang_cuda_builtin_vars.h>

extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute, int);
__device__ long long clock64();
__device__ void __nanosleep(unsigned);
__device__ unsigned __shfl_down_sync(unsigned, unsigned, unsigned);
__device__ unsigned __shfl_sync(unsigned, unsigned, int);
__device__ int __syncthreads_or(int);
__device__ void __syncwarp(unsigned);
__device__ double atomicAdd(double*, double);
__device__ double fabs(double);
__device__ double sqrt(double);
__device__ void* memcpy(void*, const void*, size_t);

// What Placid and its benchmarks use of CUB.
namespace cuda::std {
template <class T = void>
struct plus {};
}  // namespace cuda::std

namespace cub {
template <class T>
struct DoubleBuffer {
  DoubleBuffer();
  DoubleBuffer(T*, T*);
  T* Current();
  T* d_buffers[2];
};

#define CUB_CALL(name)                                      \
  template <class... Arguments>                             \
  static cudaError_t name(void*, size_t&, Arguments&&...) { \
    return {};                                              \
  }
struct DeviceScan {
  CUB_CALL(InclusiveScan) CUB_CALL(ExclusiveScan) CUB_CALL(InclusiveSum)
};
struct DeviceSelect {
  CUB_CALL(If)
};
struct DeviceRadixSort {
  CUB_CALL(SortKeys) CUB_CALL(SortPairs)
};
}  // namespace cub
