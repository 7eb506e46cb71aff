// Stream bodies that call CUB. Each says through workspace() how much scratch it needs.
#pragma once

// GCC takes CUB's empty members for uninitialised.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#pragma GCC diagnostic pop

#include <cuda/std/functional>
#include <placid/detail/algorithms/sort_keys.hpp>
#include <placid/error.hpp>
#include <placid/operators.hpp>
#include <placid/stream.hpp>
#include <placid/view.hpp>
#include <span>
#include <string>
#include <type_traits>

namespace placid::detail {

inline void check_cuda(cudaError_t code) {
  if (code != cudaSuccess)
    throw device_error(std::string("CUDA could not start its work: ") + cudaGetErrorString(code));
}

template <bool Inclusive, class In, class T, class Operator>
struct cub_scan {
  /// CUB adds up in the type that the operator returns.
  struct in_output_type {
    std::decay_t<Operator> combine;

    PLACID_FUNCTION T operator()(T a, T b) const { return combine(a, b); }
  };

  std::decay_t<Operator> combine;
  T first;

  /// CUB is tuned for its own sum, and for 32-bit counts.
  [[nodiscard]] auto for_cub() const {
    if constexpr (std::is_same_v<In, T> &&
                  std::is_same_v<Operator, built_in_operator<operator_code::sum>>) {
      return ::cuda::std::plus<>();
    } else {
      return in_output_type{combine};
    }
  }

  cudaError_t call(void* memory, std::size_t& bytes, const In* in, T* out, index_t count,
                   cudaStream_t order) const {
    const auto items = static_cast<std::uint32_t>(count);
    if constexpr (Inclusive) {
      return cub::DeviceScan::InclusiveScan(memory, bytes, in, out, for_cub(), items, order);
    } else {
      return cub::DeviceScan::ExclusiveScan(memory, bytes, in, out, for_cub(), first, items, order);
    }
  }

  [[nodiscard]] std::size_t workspace(index_t count) const {
    std::size_t bytes = 0;
    check_cuda(call(nullptr, bytes, nullptr, nullptr, count, nullptr));
    return bytes;
  }

  void operator()(stream order, view<const In> in, view<T> out, view<std::byte> work) const {
    std::size_t bytes = work.size();
    if (in.size() > 0)
      check_cuda(call(work.data(), bytes, in.data(), out.data(), in.size(), order));
  }
};

template <class T, class Predicate>
struct cub_select {
  Predicate passes;

  [[nodiscard]] std::size_t workspace(index_t count) const {
    std::size_t bytes = 0;
    check_cuda(cub::DeviceSelect::If(nullptr, bytes, static_cast<const T*>(nullptr),
                                     static_cast<T*>(nullptr), static_cast<index_t*>(nullptr),
                                     count, passes));
    return bytes;
  }

  template <int N>
  void operator()(stream order, view<const T> in, view<T> out, view<index_t, N> count,
                  view<std::byte> work) const {
    std::size_t bytes = work.size();
    check_cuda(cub::DeviceSelect::If(work.data(), bytes, in.data(), out.data(), count.data(),
                                     in.size(), passes, order));
  }
};

template <class T>
void copy_on_device(T* to, const T* from, index_t count, cudaStream_t order) {
  if (count > 0 && to != from)
    check_cuda(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, order));
}

template <class Index>
__global__ void write_positions(Index* positions, index_t count) {
  const index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) positions[i] = i;
}

template <class T>
__global__ void gather_by_position(T* to, const T* from, const index_t* positions, index_t count) {
  const index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[positions[i]];
}

/// There is one Value, or none.
template <class Key, class... Value>
struct cub_sort {
  /// CUB moves such values with the keys. For others it moves their positions.
  static constexpr bool moves_values =
      ((sizeof(Value) <= 8 && sizeof(Value) == std::alignment_of_v<Value>)&&...);

  using stored_key = std::conditional_t<
      std::is_floating_point_v<Key>, Key,
      std::conditional_t<std::is_signed_v<Key>, std::make_signed_t<unsigned_of_size<sizeof(Key)>>,
                         unsigned_of_size<sizeof(Key)>>>;
  template <class T>
  using moved = unsigned_of_size<moves_values ? sizeof(T) : sizeof(index_t)>;

  static cudaError_t call(void* memory, std::size_t& bytes, index_t count, cudaStream_t order,
                          cub::DoubleBuffer<stored_key>& keys,
                          cub::DoubleBuffer<moved<Value>>&... values) {
    constexpr int bits = 8 * sizeof(Key);
    if constexpr (sizeof...(Value) == 0) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, keys, count, 0, bits, order);
    } else {
      return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, values..., count, 0, bits, order);
    }
  }

  template <class Stored>
  static cub::DoubleBuffer<Stored> buffers(void* own, void* spare) {
    return {static_cast<Stored*>(own), static_cast<Stored*>(spare)};
  }

  /// Leaves the result in the first of each two buffers.
  template <class... Buffers>
  static void sort(std::span<std::byte> work, index_t count, cudaStream_t order, Buffers... all) {
    std::size_t bytes = work.size();
    check_cuda(call(work.data(), bytes, count, order, all...));
    (copy_on_device(all.d_buffers[0], all.Current(), count, order), ...);
  }

  template <class... Buffers>
  static std::size_t bytes_for_cub(index_t count, Buffers... all) {
    std::size_t bytes = 0;
    check_cuda(call(nullptr, bytes, count, nullptr, all...));
    return bytes;
  }

  static std::size_t bytes_of_positions(index_t count) {
    return moves_values ? 0 : 2 * count * sizeof(index_t);
  }

  [[nodiscard]] std::size_t workspace(index_t count) const {
    return bytes_of_positions(count) + bytes_for_cub(count, cub::DoubleBuffer<stored_key>(),
                                                     cub::DoubleBuffer<moved<Value>>()...);
  }

  void operator()(stream order, view<Key> keys, view<Value>... values, view<Key> spare_keys,
                  view<Value>... spare_values, view<std::byte> work) const {
    const index_t count = keys.size();
    if (count == 0) return;
    const auto both_keys = buffers<stored_key>(keys.data(), spare_keys.data());
    const auto rest = std::span(work.data(), work.size()).subspan(bytes_of_positions(count));
    if constexpr (moves_values) {
      sort(rest, count, order, both_keys,
           buffers<moved<Value>>(values.data(), spare_values.data())...);
    } else {
      sort_by_positions(rest, count, order, both_keys, reinterpret_cast<index_t*>(work.data()),
                        values.data()..., spare_values.data()...);
    }
  }

  template <class T>
  static void sort_by_positions(std::span<std::byte> work, index_t count, cudaStream_t order,
                                cub::DoubleBuffer<stored_key> keys, index_t* positions, T* values,
                                T* spare) {
    constexpr unsigned threads = 256;
    const auto blocks = static_cast<unsigned>((count + threads - 1) / threads);
    write_positions<<<blocks, threads, 0, order>>>(positions, count);
    sort(work, count, order, keys, buffers<moved<T>>(positions, positions + count));
    gather_by_position<<<blocks, threads, 0, order>>>(spare, values, positions, count);
    check_cuda(cudaGetLastError());
    copy_on_device(values, spare, count, order);
  }
};

/// As host_concatenation.
template <class... T>
struct device_concatenation {
  void operator()(stream order, std::span<const view<const T>>... runs, view<T>... to) const {
    (append_all(order, runs, to), ...);
  }

  template <class Element>
  static void append_all(cudaStream_t order, std::span<const view<const Element>> runs,
                         view<Element> to) {
    constexpr std::size_t bytes = sizeof(Element);
    index_t first = 0;
    for (const view<const Element>& run : runs) {
      if (to.stride(0) == 1) {
        copy_on_device(to.data() + first, run.data(), run.size(), order);
      } else if (run.size() > 0) {
        check_cuda(cudaMemcpy2DAsync(to.data() + first * to.stride(0), to.stride(0) * bytes,
                                     run.data(), bytes, bytes, run.size(), cudaMemcpyDefault,
                                     order));
      }
      first += run.size();
    }
  }
};

}  // namespace placid::detail
