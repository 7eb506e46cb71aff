// Boxes, maps of boxes, copy shapes and footprints, against brute force.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

#include "driver/host_copy.hpp"
#include "geometry/box_map.hpp"
#include "geometry/footprint.hpp"
#include "support/work.hpp"

namespace placid::detail {
namespace {

using testing::for_each_point;

const region whole_box{{}, {5, 6, 7, 3}};

region random_region(std::mt19937& random) {
  region cells;
  for (int d = 0; d < max_rank; ++d) {
    cells.lo[d] = static_cast<index_t>(random()) % whole_box.hi[d];
    cells.hi[d] =
        cells.lo[d] + 1 + static_cast<index_t>(random()) % (whole_box.hi[d] - cells.lo[d]);
  }
  return cells;
}

dimension_order random_order(std::mt19937& random) {
  dimension_order order{0, 1, 2, 3};
  std::shuffle(order.begin(), order.end(), random);
  return order;
}

std::set<indices> cells_in(const region& cells) {
  std::set<indices> all;
  for_each_point(to_box<4>(cells), [&](const point<4>& at) {
    all.insert({at[0], at[1], at[2], at[3]});
  });
  return all;
}

TEST(box, shrinks_grows_and_counts) {
  const box<2> cells({0, 2}, {std::size_t{4}, 12});
  EXPECT_EQ(cells.size(), 40);
  EXPECT_EQ(cells.shrunk(1), box<2>({1, 3}, {3, 11}));
  EXPECT_EQ(cells.grown(2), box<2>({-2, 0}, {6, 14}));
  EXPECT_EQ(cells.shrunk(3).size(), 0);
  EXPECT_EQ(box<0>().size(), 1);
}

TEST(box_map, agrees_with_a_value_for_every_cell) {
  std::mt19937 random(1);
  box_map<int> boxes(whole_box, 4, random_order(random));
  std::map<indices, int> plain;
  for (int round = 0; round < 300; ++round) {
    const region changed = random_region(random);
    boxes.update(changed, [&](int& value, const region&) { value = (value + round) % 3; });
    for (const indices& at : cells_in(changed)) plain[at] = (plain[at] + round) % 3;
    if (round % 7 == 0) boxes.merge([](int) {});

    const region seen = random_region(random);
    index_t visited = 0;
    boxes.inspect(seen, [&](int value, const region& part) {
      visited += volume(part);
      for (const indices& at : cells_in(part)) ASSERT_EQ(value, plain[at]);
    });
    ASSERT_EQ(visited, volume(seen));
  }
}

TEST(box_map, has_two_boxes_for_each_column_of_a_triangle_once_oriented_for_it) {
  constexpr index_t order = 100;
  const auto column = [](index_t j) { return region{{j, j}, {order, j + 1, 1, 1}}; };
  box_map<index_t> boxes({{}, {order, order, 1, 1}}, 2, {0, 1, 2, 3});
  *boxes.uniform() = -1;
  boxes.orient_for(column(0));
  for (index_t j = 0; j < order; ++j) boxes.assign(column(j), j);
  EXPECT_EQ(boxes.boxes(), 2 * order - 1);
  EXPECT_EQ(boxes.at({70, 30}), 30);
  EXPECT_EQ(boxes.at({30, 70}), -1);
}

TEST(box_map, stays_small_under_a_sliding_window) {
  box_map<int> boxes({{}, {100'000, 1, 1, 1}}, 1, {0, 1, 2, 3});
  std::size_t most = 0;
  for (index_t i = 0; i < 90'000; ++i) {
    boxes.update({{i}, {i + 16, 1, 1, 1}}, [](int& value, const region&) { value = 1; });
    boxes.tidy([](int) {});
    most = std::max(most, boxes.boxes());
  }
  EXPECT_LT(most, 100U);
}

TEST(coalesce, joins_a_tiling_into_one_box) {
  std::vector<region> tiles;
  for (const indices& at : cells_in(whole_box))
    tiles.push_back({at, {at[0] + 1, at[1] + 1, at[2] + 1, at[3] + 1}});
  coalesce(tiles);
  EXPECT_EQ(tiles, std::vector{whole_box});
}

TEST(copy_shape, moves_exactly_its_cells_between_any_layouts_in_pieces_of_any_size) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> source(volume(whole_box));
    std::iota(source.begin(), source.end(), 1);
    std::vector<int> target(source.size());
    layout from = dense_layout_of(whole_box, random_order(random), sizeof(int));
    layout to =
        round % 2 == 0 ? from : dense_layout_of(whole_box, random_order(random), sizeof(int));
    from.base = reinterpret_cast<std::byte*>(source.data());
    to.base = reinterpret_cast<std::byte*>(target.data());
    const region cells = round < 4 ? whole_box : random_region(random);

    const std::size_t limit = 1 + random() % 600;
    const shape_pieces pieces(simplified(shape_by_element(to, cells, from, cells.lo)), limit);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      std::vector<std::byte> buffer(limit);
      ASSERT_LE(pieces[i].bytes(), limit);
      copy_on_host(to_packed(pieces[i], buffer.data()));
      copy_on_host(from_packed(pieces[i], buffer.data()));
    }
    const std::set<indices> copied = cells_in(cells);
    for (const indices& at : cells_in(whole_box)) {
      ASSERT_EQ(target[to.offset_of(at) / sizeof(int)],
                copied.contains(at) ? source[from.offset_of(at) / sizeof(int)] : 0);
    }
  }
}

TEST(footprint, conflicts_exactly_when_boxes_overlap_and_one_is_written) {
  std::mt19937 random(3);
  std::vector<std::byte> memory(volume(whole_box) * 8);
  for (int round = 0; round < 2000; ++round) {
    layout cells = dense_layout_of(whole_box, random_order(random), 8);
    cells.base = memory.data();
    const region a = random_region(random);
    const region b = random_region(random);
    ASSERT_EQ(conflict(footprint_of(cells, a, true), footprint_of(cells, b, false)), overlap(a, b));
    ASSERT_FALSE(conflict(footprint_of(cells, a, false), footprint_of(cells, b, false)));
  }
}

}  // namespace
}  // namespace placid::detail
