// Ready-made tasks that run anywhere, so that few test files need nvcc.
#pragma once

#include <cstdint>
#include <placid/core.hpp>
#include <utility>
#include <vector>

namespace placid::testing {

using word = std::uint64_t;

bool work_is_compiled_for_gpus();

/// A value that tells which cell it is in: the indices, three decimal digits each.
template <class... I>
PLACID_FUNCTION word code_of(I... indices) {
  word code = 1;
  ((code = code * 1000 + static_cast<word>(indices)), ...);
  return code;
}

/// Writes code_of() into the access's cells.
template <int N>
void write_codes(runtime& rt, const exec_place& where, const data_access<word, N>& cells);
template <int N>
void add(runtime& rt, const exec_place& where, const data_access<word, N>& cells, word amount);
/// Fails on the host, in the next wait, unless each cell holds code_of() plus `added`.
template <int N>
void expect_codes(runtime& rt, const data_access<const word, N>& cells, word added = 0);
/// Reads the cells and does nothing with them.
template <int N>
void touch(runtime& rt, const exec_place& where, const data_access<const word, N>& cells);

/// As write_codes() and add(), in a loop over a grid. The access may be relative.
void write_codes(runtime& rt, const partitioner& split, const exec_place& grid, const box<2>& cells,
                 const data_access<word, 2>& access);
void add(runtime& rt, const partitioner& split, const exec_place& grid, const box<2>& cells,
         const data_access<word, 2>& access, word amount);

/// Reads each piece with a halo of one, and does nothing with it.
void read_halos(runtime& rt, const exec_place& grid, const logical_data<word, 2>& array);

/// On device 0, if there is one.
void count_down(runtime& rt, const logical_data<word, 0>& left);

/// to = from + 1, after a pause of some milliseconds during which both are in use.
void slow_increment(runtime& rt, const exec_place& where, const data_access<const word>& from,
                    const data_access<word>& to);

/// How many words take this many MiB.
constexpr index_t words_in(std::size_t mebibytes) {
  return static_cast<index_t>((mebibytes << 20) / sizeof(word));
}

/// Calls action(cells) for each run of `length` cells of an array.
template <class Action>
void for_each_window(const logical_data<word>& array, index_t length, Action action) {
  for (index_t first = 0; first < array.size(); first += length)
    action(box<1>(first, std::min(first + length, array.size())));
}

template <class T>
std::vector<std::remove_const_t<T>> values_of(runtime& rt, const logical_data<T>& array) {
  const auto cells = rt.acquire(array.read());
  std::vector<std::remove_const_t<T>> values;
  values.reserve(cells.size());
  for (index_t i = 0; i < cells.size(); ++i) values.push_back(cells(i));
  return values;
}

/// Calls action(point) for each cell, with the last index fastest.
template <int N, class Action>
void for_each_point(const box<N>& cells, Action action) {
  detail::point<N> at = cells.lo;
  for (index_t left = cells.size(); left > 0; --left) {
    action(std::as_const(at));
    for (int d = N - 1; d >= 0 && ++at[d] == cells.hi[d]; --d) at[d] = cells.lo[d];
  }
}

/// function(at[0], at[1], ...). On the host, the function may be one for the host alone.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <int N, class Function>
PLACID_FUNCTION decltype(auto) spread(const detail::point<N>& at, Function&& function) {
  if constexpr (N == 1) return function(at[0]);
  if constexpr (N == 2) return function(at[0], at[1]);
  if constexpr (N == 3) return function(at[0], at[1], at[2]);
  if constexpr (N == 4) return function(at[0], at[1], at[2], at[3]);
}

/// Gives a loop body that takes (point, views...) the indices as a point.
template <class Body, class Dimensions>
struct by_point_of;

template <class Body, std::size_t... D>
struct by_point_of<Body, std::index_sequence<D...>> {
  Body body;

  template <class... Views>
  PLACID_FUNCTION void operator()(decltype(static_cast<index_t>(D))... indices,
                                  Views&&... views) const {
    body(detail::point<sizeof...(D)>(indices...), views...);
  }
};

template <int N, class Body>
by_point_of<Body, std::make_index_sequence<N>> by_point(const Body& body) {
  return {body};
}

template <class T, int N>
box<N> cells_of(const data_access<T, N>& access) {
  return detail::to_box<N>(access.whole ? detail::bounds_of(access.array.get()) : access.cells);
}

}  // namespace placid::testing
