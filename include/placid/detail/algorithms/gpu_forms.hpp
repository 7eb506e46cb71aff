// What the algorithms do with one block on a GPU. Only nvcc sees more than the names.
#pragma once

namespace placid::detail {

template <bool Inclusive, class In, class T, class Operator>
struct cub_scan;
template <class Key, class... Value>
struct cub_sort;
template <class T, class Predicate>
struct cub_select;
template <class... T>
struct device_concatenation;

}  // namespace placid::detail

#ifdef __CUDACC__
#include <placid/detail/algorithms/gpu_forms.cuh>
#endif
