// Lists of patches, of copies and of arrays that no kernel's arguments could hold.
#include "support/caller.hpp"

namespace placid::testing::long_lists {

struct shift_right {
  PLACID_FUNCTION void operator()(index_t /*patch*/, index_t i, view<const word> from,
                                  view<word> to) const {
    to(i) = from(i - 1) + 1;
  }
};

struct number_cells {
  PLACID_FUNCTION void operator()(index_t /*patch*/, index_t i, view<word> to) const { to(i) = i; }
};

struct add_first_cells {
  PLACID_FUNCTION void operator()(index_t i, std::span<const view<const word>> all,
                                  view<word> sums) const {
    sums(i) = 0;
    for (const view<const word>& each : all) sums(i) += each(each.bounds().lo[0] + 1 + i);
  }
};

struct number_in_rows {
  PLACID_FUNCTION void operator()(index_t patch, index_t i, index_t j, index_t k, view<word, 3> to,
                                  word& count) const {
    to(i, j, k) += ((patch * 1000 + i) * 1000 + j) * 1000 + k;
    ++count;
  }
};

struct add_cell_before {
  PLACID_FUNCTION void operator()(index_t patch, index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to(i, j) += from(i - 1, j - 1) + patch;
  }
};

struct number_in_square {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<word, 2> to) const {
    to(i, j) = i * 10'000 + j;
  }
};

/// A ring of patches, each with a ghost on its left.
class on_a_gpu : public as_caller {
protected:
  using arrays = std::vector<logical_data<word>>;
  static constexpr index_t count = 2000;
  static constexpr index_t length = 3;
  static constexpr index_t cells = count * length;

  void make_ring() {
    for (std::size_t patch = 0; patch < count; ++patch) {
      const index_t first = length * static_cast<index_t>(patch);
      const index_t before = (first + cells - 1) % cells;
      boxes.emplace_back(first, first + length);
      for (arrays* each : {&u, &v})
        each->push_back(rt.create<word>(box<1>(first - 1, first + length)));
      copies.push_back(
          {(patch + count - 1) % count, {before, before + 1}, patch, {first - 1, first}});
    }
    rt.parallel_for(boxes, writes(u), number_cells{});
  }

  static std::vector<data_access<const word>> reads(const arrays& field) {
    std::vector<data_access<const word>> all;
    for (const auto& each : field) all.push_back(each.read());
    return all;
  }
  static std::vector<data_access<word>> writes(const arrays& field) {
    std::vector<data_access<word>> all;
    for (const auto& each : field) all.push_back(each.overwrite(piece));
    return all;
  }

  void step(const arrays& from, const arrays& to) {
    rt.copy(copy_list<1>(copies), from);
    rt.parallel_for(boxes, reads(from), writes(to), shift_right{});
  }

  void expect_steps(index_t steps) {
    index_t wrong = 0;
    for (index_t i = 0; i < cells; ++i) {
      const auto expected = static_cast<word>((i + cells - steps) % cells + steps);
      if (rt.acquire(u[i / length].read(boxes[i / length]))(i) != expected) ++wrong;
    }
    EXPECT_EQ(wrong, 0);
  }

  std::vector<box<1>> boxes;
  std::vector<box_copy<1>> copies;
  arrays u;
  arrays v;
};
INSTANTIATE_TEST_SUITE_P(long_lists, on_a_gpu, gpu_machines, name_machine);

TEST_P(on_a_gpu, are_one_kernel_each_whose_table_lasts_as_long_as_the_callers_graph) {
  make_ring();
  const auto sums = rt.create<word>(length);
  detail::owned_graph& graph = capture(own, [&] {
    rt.run_on(own, [&] {
      step(u, v);
      step(v, u);
      rt.parallel_for(sums.bounds(), reads(u), sums.overwrite(), add_first_cells{});
    });
  });
  std::size_t nodes = 0;
  ASSERT_EQ(cudaGraphGetNodes(std::bit_cast<cudaGraph_t>(graph.handle()), nullptr, &nodes),
            cudaSuccess);
  EXPECT_EQ(nodes, 5U);

  // Each of these has another table, and together they take the memory of all that are not leased.
  const auto other = rt.create<word>(count + 100);
  rt.fill(other.write(), 0);
  for (index_t shift = 0; shift < 100; ++shift) {
    std::vector<box<1>> single_cells;
    single_cells.reserve(count);
    for (index_t i = 0; i < count; ++i) single_cells.emplace_back(shift + i, shift + i + 1);
    rt.parallel_for(single_cells, other.rw(piece), number_cells{});
  }
  EXPECT_EQ(values_of(rt, other)[count + 98], count + 98);

  launch(graph, own, 3);
  rt.release_captured(own);
  expect_steps(6);
  EXPECT_EQ(values_of(rt, sums)[1], count * (count - 1) / 2 * length + count * 7);
}

TEST_P(on_a_gpu, repeat_from_cached_plans_and_recordings) {
  make_ring();
  const copy_list<1> ghosts(copies);
  const auto two_steps = [&] {
    for (int i = 0; i < 2; ++i, std::swap(u, v)) {
      rt.copy(rt.all_devices(), ghosts, u);
      rt.parallel_for(rt.all_devices(), boxes, reads(u), writes(v), shift_right{});
    }
  };
  for (int i = 0; i < 10; ++i) two_steps();
  rt.record(two_steps).replay(10);
  expect_steps(40);
}

TEST_P(on_a_gpu, of_large_and_uneven_boxes_visit_each_cell_once) {
  const box<3> bounds({-5, 0, 0}, {200, 130, 300});
  const std::vector<box<3>> parts{{{-5, 0, 0}, {100, 130, 300}},
                                  {{100, 3, 7}, {199, 10, 8}},
                                  {{0, 0, 0}, {0, 0, 0}},
                                  {{100, 10, 1}, {200, 129, 258}}};
  for (const auto& x : {rt.create<word>(bounds), rt.create<word>(column_major, bounds)}) {
    const auto visits = rt.create<word>();
    rt.fill(x.write(), 0);
    rt.parallel_for(parts, x.rw(piece), visits.reduce(op::sum), number_in_rows{});
    // One large copy among many small ones.
    const auto y = rt.create<word>(bounds);
    std::vector<box_copy<3>> slabs{
        {0, {bounds.lo, {150, 130, 300}}, 0, {bounds.lo, {150, 130, 300}}}};
    for (index_t i = 150; i < 200; ++i)
      slabs.push_back({0, {{i, 0, 0}, {i + 1, 130, 300}}, 0, {{i, 0, 0}, {i + 1, 130, 300}}});
    rt.copy(copy_list<3>(slabs), std::vector{x}, std::vector{y});

    const auto found = rt.acquire(y.read());
    word right = 0;
    for (index_t patch = 0; patch < std::ssize(parts); ++patch) {
      const auto [lo, hi] = parts[patch];
      for (index_t i = lo[0]; i < hi[0]; ++i) {
        for (index_t j = lo[1]; j < hi[1]; ++j) {
          for (index_t k = lo[2]; k < hi[2]; ++k) {
            const auto expected = static_cast<word>(((patch * 1000 + i) * 1000 + j) * 1000 + k);
            if (found(i, j, k) == expected) ++right;
          }
        }
      }
    }
    EXPECT_EQ(right, parts[0].size() + parts[1].size() + parts[3].size());
    EXPECT_EQ(rt.get(visits), right);
  }
}

/// After add_cell_before has run on the box `own` of an array of ones.
template <class Cells>
index_t count_wrong_sums(const Cells& found, const box<2>& own, index_t patch) {
  index_t wrong = 0;
  for (index_t i = 0; i <= own.hi[0]; ++i) {
    for (index_t j = 0; j <= own.hi[1]; ++j) {
      const bool is_own = i > 0 && j > 0 && i < own.hi[0] && j < own.hi[1];
      const index_t added = is_own ? (i - 1) * 10'000 + j - 1 + patch : 0;
      if (found(i, j) != static_cast<word>(1 + added)) ++wrong;
    }
  }
  return wrong;
}

TEST_P(on_a_gpu, visit_each_cell_once_whatever_the_layout_of_each_patch) {
  // Together they are large enough to be unrolled, and each ends partway through a chunk.
  const box<2> own({1, 1}, {703, 1002});
  const std::vector<box<2>> parts(3, own);
  for (const unsigned by_columns : {0b000U, 0b111U, 0b010U, 0b101U}) {
    std::vector<logical_data<word, 2>> results;
    std::vector<data_access<const word, 2>> from;
    std::vector<data_access<word, 2>> to;
    for (std::size_t patch = 0; patch < parts.size(); ++patch) {
      const auto create = [&] {
        return (by_columns >> patch & 1U) != 0 ? rt.create<word>(column_major, own.grown(1))
                                               : rt.create<word>(own.grown(1));
      };
      const auto source = create();
      rt.parallel_for(source.bounds(), source.write(), number_in_square{});
      rt.fill(results.emplace_back(create()).write(), 1);
      from.push_back(source.read(halo(1)));
      to.push_back(results.back().rw());
    }
    rt.parallel_for(parts, from, to, add_cell_before{});
    index_t wrong = 0;
    for (index_t patch = 0; patch < std::ssize(parts); ++patch)
      wrong += count_wrong_sums(rt.acquire(results[patch].read()), own, patch);
    EXPECT_EQ(wrong, 0) << "by columns: " << by_columns;
  }
}

}  // namespace placid::testing::long_lists
