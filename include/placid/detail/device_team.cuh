// A team's barrier, reduction and scan on a GPU. Only nvcc reads this file.
#pragma once

#include <cstring>
#include <placid/operators.hpp>

/// A team is one row of a block. One that is longer than a warp has the block to itself.
namespace placid::detail::device_team {

inline constexpr int warp = 32;

/// The threads of the caller's team that are in its warp.
struct lanes {
  __device__ lanes(int rank, int size)
      : own(size > warp ? rank % warp : rank),
        count(size % warp == 0 ? warp : op::min(size - rank + own, int{warp})),
        first(size < warp ? threadIdx.y * size % warp : 0),
        mask(~0U >> (warp - count) << first) {}

  /// The value that another of them has. All must ask, and those who ask beyond `count` get any.
  template <class T>
  __device__ T value_of(int lane, T value) const {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
    for (unsigned& word : words) word = __shfl_sync(mask, word, first + lane);
    memcpy(&value, words, sizeof value);
    return value;
  }

  /// Gives each the values up to its own, combined.
  template <class T, class Operator>
  __device__ T inclusive_scan(T value, Operator& combine) const {
#pragma unroll
    for (int distance = 1; distance < warp; distance *= 2) {
      const T earlier = value_of(op::max(own - distance, 0), value);
      if (own >= distance) value = combine(earlier, value);
    }
    return value;
  }

  int own;
  int count;
  int first;  // in the warp
  unsigned mask;
};

__device__ inline void sync(int rank, int size) {
  size > warp ? __syncthreads() : __syncwarp(lanes(rank, size).mask);
}

/// Combines `first`, unless it is null, and the totals of the warps before `to`. The last thread of
/// each warp has its total.
template <class T, class Operator>
__device__ T fold_warps(int rank, const lanes& here, const T& total, const T* first, int to,
                        Operator& combine) {
  __shared__ __align__(16) unsigned char totals[warp][sizeof(T)];
  if (here.own == here.count - 1) memcpy(totals[rank / warp], &total, sizeof total);
  __syncthreads();
  const auto total_of = [&](int which) {
    T found = total;
    memcpy(&found, totals[which], sizeof found);
    return found;
  };
  T result = first != nullptr ? *first : total_of(0);
  for (int i = first != nullptr ? 0 : 1; i < to; ++i) result = combine(result, total_of(i));
  __syncthreads();  // the next call uses the same memory
  return result;
}

template <class T, class Operator>
__device__ T reduce(int rank, int size, T value, Operator& combine) {
  const lanes here(rank, size);
  value = here.inclusive_scan(value, combine);
  if (size > warp)
    return fold_warps<T>(rank, here, value, nullptr, (size + warp - 1) / warp, combine);
  __syncwarp(here.mask);
  return here.value_of(here.count - 1, value);
}

template <class T, class Operator>
__device__ T exclusive_scan(int rank, int size, T value, Operator& combine, T first) {
  const lanes here(rank, size);
  value = here.inclusive_scan(value, combine);
  if (size > warp) first = fold_warps(rank, here, value, &first, rank / warp, combine);
  __syncwarp(here.mask);
  const T earlier = here.value_of(op::max(here.own - 1, 0), value);
  return here.own > 0 ? combine(first, earlier) : first;
}

}  // namespace placid::detail::device_team
