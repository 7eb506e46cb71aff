// The forms of a loop whose code Numba has compiled. placid/_loop_source.py writes the other side.
#pragma once

#include <atomic>
#include <placid/core.hpp>
#include <span>
#include <vector>

#include "base/immovable.hpp"

namespace placid::binding {

/// An argument in Numba's calling convention, through which a function says what it raised.
struct raised_exception {
  const char* pickled;
  int bytes;
};

/// Runs a box of iterations. A loop that reduces adds them to the results of one share.
using host_function = int (*)(void* result, const raised_exception** raised, const index_t* own,
                              const std::byte* views, const detail::region* box, index_t share,
                              index_t is_first);

struct loop_code {
  host_function host;           // may be null
  detail::kernel_entry device;  // likewise
  int rank;
  bool is_reversed;  // the first index is the fastest
  bool is_unrolled;
  bool is_checked;
  bool reduces;
  /// A call's *own* words are its plain numbers and its arrays' shapes. Those of the part's
  /// index_map follow, for this many dimensions.
  std::size_t own_words;
  std::size_t mapped_dimensions;
  std::size_t view_words;
};

/// A body as the runtime keeps it. Its own words follow it.
struct stored_call {
  const class compiled_loop* loop;
  detail::region range;
  index_t shares = 1;

  [[nodiscard]] index_t* words() { return reinterpret_cast<index_t*>(this + 1); }
  [[nodiscard]] const index_t* words() const { return reinterpret_cast<const index_t*>(this + 1); }
};

/// Plans point to its forms, so none is ever destroyed. Nor is Numba's code.
class compiled_loop : detail::immovable {
public:
  explicit compiled_loop(const loop_code& made);

  /// A kernel's arguments can have no more, beside its tile.
  static constexpr std::size_t most_words = 480;

  const loop_code code;
  detail::task_forms forms;
  /// For each argument that reduces or accumulates, in order.
  std::vector<const class compiled_combiner*> combiners;

private:
  static void run_on_host(void* body, const std::byte* views, index_t begin, index_t end);
  static void run_on_device(void* body, const std::byte* views, stream order);

  std::atomic<float> iteration_cost_{0};
  std::array<std::size_t, 3> argument_sizes_;
};

/// What checked code calls at each index, with a view's last word and a use_kind. It returns 1 or
/// 0.
index_t is_stray(index_t tail, index_t use, index_t rank, index_t i, index_t j, index_t k,
                 index_t l);
/// What it calls in each iteration of a scattered loop.
void name_iteration(index_t rank, index_t i, index_t j, index_t k, index_t l);

}  // namespace placid::binding
