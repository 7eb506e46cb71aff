// The bodies of the ready-made tasks.
#include "support/work.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace placid::testing {

namespace {

struct encoder {
  template <class... I>
  PLACID_FUNCTION word operator()(I... indices) const {
    return code_of(indices...);
  }
};

/// Adds to a cell, or else gives it its code.
struct change {
  bool adds;
  word amount;

  template <int N>
  PLACID_FUNCTION void operator()(detail::point<N> at, view<word, N> cells) const {
    word& cell = spread(at, cells);
    cell = adds ? cell + amount : spread(at, encoder{});
  }
};

struct ignore_cells {
  PLACID_FUNCTION void operator()(index_t /*i*/, index_t /*j*/,
                                  view<const word, 2> /*cells*/) const {}
};

struct decrement {
  PLACID_FUNCTION void operator()(view<word, 0> left) const { --left(); }
};

struct late_increment {
  PLACID_FUNCTION void operator()(view<const word> from, view<word> to) const {
#ifdef __CUDA_ARCH__
    for (int i = 0; i < 300; ++i) __nanosleep(100'000);
#else
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
#endif
    for (index_t i = 0; i < to.size(); ++i) to.data()[i] = from.data()[i] + 1;
  }
};

}  // namespace

bool work_is_compiled_for_gpus() {
  return detail::compiled_for_gpus;
}

template <int N>
void write_codes(runtime& rt, const exec_place& where, const data_access<word, N>& cells) {
  rt.parallel_for(where, cells_of(cells), cells, by_point<N>(change{false, 0}));
}

template <int N>
void add(runtime& rt, const exec_place& where, const data_access<word, N>& cells, word amount) {
  rt.parallel_for(where, cells_of(cells), cells, by_point<N>(change{true, amount}));
}

template <int N>
void expect_codes(runtime& rt, const data_access<const word, N>& cells, word added) {
  rt.task(task_name("expect codes"), cells, [added](view<const word, N> found) {
    for_each_point(found.bounds(), [&](const detail::point<N>& at) {
      const word expected = spread(at, encoder{}) + added;
      if (spread(at, found) == expected) return;
      throw std::runtime_error("expected " + std::to_string(expected) + ", found " +
                               std::to_string(spread(at, found)));
    });
  });
}

template <int N>
void touch(runtime& rt, const exec_place& where, const data_access<const word, N>& cells) {
  rt.task(where, cells, either{[](stream, view<const word, N>) {}, [](view<const word, N>) {}});
}

void write_codes(runtime& rt, const partitioner& split, const exec_place& grid, const box<2>& cells,
                 const data_access<word, 2>& access) {
  rt.parallel_for(split, grid, cells, access, by_point<2>(change{false, 0}));
}

void add(runtime& rt, const partitioner& split, const exec_place& grid, const box<2>& cells,
         const data_access<word, 2>& access, word amount) {
  rt.parallel_for(split, grid, cells, access, by_point<2>(change{true, amount}));
}

void read_halos(runtime& rt, const exec_place& grid, const logical_data<word, 2>& array) {
  rt.parallel_for(grid, array.bounds(), array.read(halo(1)), ignore_cells{});
}

void count_down(runtime& rt, const logical_data<word, 0>& left) {
  rt.single(left.rw(), decrement{});
}

void slow_increment(runtime& rt, const exec_place& where, const data_access<const word>& from,
                    const data_access<word>& to) {
  rt.single(where, from, to, late_increment{});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define INSTANTIATE(N)                                                                 \
  template void write_codes(runtime&, const exec_place&, const data_access<word, N>&); \
  template void add(runtime&, const exec_place&, const data_access<word, N>&, word);   \
  template void expect_codes(runtime&, const data_access<const word, N>&, word);       \
  template void touch(runtime&, const exec_place&, const data_access<const word, N>&);
// NOLINTEND(bugprone-macro-parentheses)
INSTANTIATE(1)
INSTANTIATE(2)
INSTANTIATE(3)
INSTANTIATE(4)

}  // namespace placid::testing
