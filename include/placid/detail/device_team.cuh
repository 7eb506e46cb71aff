// A team's barrier, reduction and scan on a GPU. Only nvcc reads this file.
#pragma once

#include <cstring>
#include <placid/operators.hpp>

/// A team is one row of a block. One that is longer than a warp has the block to itself.
namespace placid::detail::device_team {

inline constexpr int warp = 32;

/// A shuffle moves one word at a time.
template <class T, class Shuffle>
__device__ T by_words(T value, Shuffle shuffle) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof value);
  return value;
}

/// The threads of the caller's team that are in its warp.
struct lanes {
  __device__ lanes(unsigned rank, unsigned size)
      : own(rank % warp),
        count(size % warp == 0 ? warp : op::min(size - rank + own, unsigned{warp})),
        first(size % warp == 0 || size > warp ? 0 : threadIdx.y * size % warp),
        mask(~0U >> (warp - count) << first) {}

  /// The value that another of them has. All must ask, and those who ask beyond `count` get any.
  template <class T>
  __device__ T value_of(int lane, T value) const {
    return by_words(value, [&](unsigned word) { return __shfl_sync(mask, word, first + lane); });
  }

  /// Gives the first of them all their values, combined in order.
  template <class T, class Operator>
  __device__ T total(T value, Operator& combine) const {
#pragma unroll
    for (int distance = 1; distance < warp; distance *= 2) {
      const T later =
          by_words(value, [&](unsigned word) { return __shfl_down_sync(mask, word, distance); });
      if (count == warp || own + distance < count) value = combine(value, later);
    }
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

/// A value from each warp of a block of at most `Warps`.
template <class T, int Warps = warp>
class warp_totals {
public:
  /// It is a barrier, and one thread of each warp gives the value.
  __device__ warp_totals(unsigned rank, bool gives, const T& total) : any_(total) {
    __syncthreads();  // an earlier one may have the same memory
    if (gives) memcpy(memory(rank / warp), &total, sizeof total);
    __syncthreads();
  }

  __device__ T operator[](int which) const {
    T found = any_;
    memcpy(&found, memory(which), sizeof found);
    return found;
  }

  /// Combines `result` and the totals [from, to).
  template <class Operator>
  __device__ T fold(T result, int from, int to, Operator& combine) const {
    for (int i = from; i < to; ++i) result = combine(result, (*this)[i]);
    return result;
  }

private:
  __device__ static void* memory(unsigned which) {
    __shared__ __align__(16) unsigned char totals[Warps][sizeof(T)];
    return totals[which];
  }

  T any_;  // since T may have no default constructor
};

/// The threads with `needs` get the result. The others may get any value.
template <int Warps, class T, class Operator>
__device__ T reduce_for(bool needs, unsigned rank, unsigned size, T value, Operator& combine) {
  const lanes here(rank, size);
  value = here.total(value, combine);
  if (size <= warp) {
    __syncwarp(here.mask);
    return here.value_of(0, value);
  }
  const warp_totals<T, Warps> totals(rank, here.own == 0, value);
  return needs ? totals.fold(totals[0], 1, (size + warp - 1) / warp, combine) : value;
}

template <class T, class Operator>
__device__ T reduce(int rank, int size, T value, Operator& combine) {
  return reduce_for<warp>(true, rank, size, value, combine);
}

template <class T, class Operator>
__device__ T exclusive_scan(int rank, int size, T value, Operator& combine, T first) {
  const lanes here(rank, size);
  value = here.inclusive_scan(value, combine);
  if (size > warp) {
    const warp_totals<T> totals(rank, here.own == here.count - 1, value);
    first = totals.fold(first, 0, rank / warp, combine);
  }
  __syncwarp(here.mask);
  const T earlier = here.value_of(op::max(here.own - 1, 0), value);
  return here.own > 0 ? combine(first, earlier) : first;
}

}  // namespace placid::detail::device_team
