// Draws a step, and runs each of its calls both in a runtime and on plain vectors.
#include "support/patch_program.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <random>

namespace placid::testing::patches {

using number = std::uint64_t;
using cells_in = view<const number, 2>;
using cells_out = view<number, 2>;

constexpr index_t spacing = 16;  // of the patches, which are smaller
constexpr index_t columns = 8;

struct mix_neighbours {
  number salt;

  PLACID_FUNCTION void operator()(index_t patch, index_t i, index_t j, cells_in from,
                                  cells_out to) const {
    to(i, j) = 3 * from(i - 1, j - 1) + 5 * from(i + 1, j) + from(i, j + 1) + salt + patch;
  }
};

struct add_to_map {
  PLACID_FUNCTION void operator()(index_t patch, index_t i, index_t j, cells_in from, cells_out map,
                                  number& sum) const {
    map(i, j) += from(i, j);
    sum += from(i, j) * (patch + 1);
  }
};

struct gather_corners {
  PLACID_FUNCTION void operator()(index_t i, index_t j, std::span<const cells_in> all,
                                  cells_out map, number& sum) const {
    for (const cells_in& each : all)
      map(i, j) = 7 * map(i, j) + each(each.bounds().lo[0] + (i & 1), each.bounds().lo[1]);
    sum += map(i, j);
  }
};

/// It knows only the first address, and the order of the cells.
struct number_in_memory {
  PLACID_FUNCTION void operator()(index_t k, cells_out cells) const {
    cells.data()[k] = 11 * cells.data()[k] + k;
  }
};

struct add_sum {
  PLACID_FUNCTION void operator()(view<const number, 0> sum, view<number, 0> total) const {
    total() = 13 * total() + sum();
  }
};

template <class Visit>
void for_each_index(const box<2>& cells, Visit visit) {
  for (index_t i = cells.lo[0]; i < cells.hi[0]; ++i) {
    for (index_t j = cells.lo[1]; j < cells.hi[1]; ++j) visit(i, j);
  }
}

/// An array, and the values that it should have.
struct twin {
  twin(runtime& rt, const box<2>& bounds, index_t form)
      : is_by_columns(form % 2 == 1),
        expected(bounds.size(), 1),
        padded((bounds.extent(0) + 1) * (bounds.extent(1) + 1), 1),
        model(expected.data(), bounds, {bounds.extent(1), 1}) {
    if (form >= 2) {
      array = is_by_columns ? rt.adopt(padded.data(), strided(1, bounds.extent(0) + 1), bounds)
                            : rt.adopt(padded.data(), strided(bounds.extent(1) + 1, 1), bounds);
    } else {
      array = is_by_columns ? rt.create<number>(column_major, bounds) : rt.create<number>(bounds);
      rt.fill(array.write(), 1);
    }
  }

  void compare(runtime& rt) const {
    const auto found = rt.acquire(array.read());
    index_t wrong = 0;
    for_each_index(model.bounds(),
                   [&](index_t i, index_t j) { wrong += found(i, j) != model(i, j); });
    EXPECT_EQ(wrong, 0);
  }

  bool is_by_columns;
  std::vector<number> expected;
  std::vector<number> padded;
  cells_out model;
  logical_data<number, 2> array;
};

struct field {
  std::deque<twin> twins;
  std::vector<logical_data<number, 2>> arrays;

  template <class Declare>
  [[nodiscard]] auto each(Declare declare) const {
    std::vector<decltype(declare(arrays[0]))> all;
    all.reserve(arrays.size());
    for (const auto& array : arrays) all.push_back(declare(array));
    return all;
  }
};

class program {
public:
  program(runtime& rt, std::uint64_t seed)
      : rt_(rt),
        random_(seed),
        count_(seed % 8 == 3 ? 130 : 1 + below(12)),
        map_(rt, {{0, 0}, {spacing * (count_ / columns + 1), spacing * columns}}, below(4)) {
    for (index_t patch = 0; patch < count_; ++patch) {
      const detail::point<2> first(patch / columns * spacing, patch % columns * spacing);
      boxes_.push_back({first, {first[0] + 2 + below(9), first[1] + 2 + below(9)}});
      for (field& each : fields_)
        each.arrays.push_back(each.twins.emplace_back(rt, boxes_.back().grown(1), below(4)).array);
    }
    rt.fill(total_.write(), 0);
  }

  void run() {
    std::vector<call> step;
    for (index_t left = 2 + below(5); left > 0; --left) step.push_back(draw_call());
    const auto submit = [&] {
      for (const call& each : step) each.submit();
    };
    const index_t rounds = count_ > 100 ? 3 : 8;
    const index_t way = below(3);
    if (way == 0) rt_.record(submit).replay(rounds);
    for (index_t round = 0; round < rounds; ++round) {
      for (const call& each : step) each.interpret();
      if (way > 0) submit();
      if (way == 1) {
        EXPECT_EQ(rt_.get(total_), expected_total_);
      }
      if (way == 2 && round % 2 == 0) rt_.wait();
    }
    EXPECT_EQ(rt_.get(total_), expected_total_);
    map_.compare(rt_);
    for (const field& each : fields_) {
      for (const twin& patch : each.twins) patch.compare(rt_);
    }
  }

private:
  struct call {
    std::function<void()> submit;
    std::function<void()> interpret;
  };

  index_t below(index_t limit) { return static_cast<index_t>(random_() % limit); }

  box<2> box_in(const box<2>& bounds, index_t rows, index_t width) {
    const index_t i = bounds.lo[0] + below(bounds.extent(0) - rows + 1);
    const index_t j = bounds.lo[1] + below(bounds.extent(1) - width + 1);
    return {{i, j}, {i + rows, j + width}};
  }

  exec_place any_one() { return grid_[below(std::ssize(grid_.places()))]; }

  /// Even, or with uneven and empty shares.
  partitioner any_division() {
    if (below(2) == 0) return blocked_at(even_offsets());
    std::vector<index_t> offsets{0, count_};
    while (offsets.size() <= grid_.size()) offsets.push_back(below(count_ + 1));
    std::ranges::sort(offsets);
    return blocked_at(offsets);
  }
  [[nodiscard]] std::vector<index_t> even_offsets() const {
    std::vector<index_t> offsets;
    const auto places = static_cast<index_t>(grid_.size());
    for (index_t place = 0; place <= places; ++place) offsets.push_back(count_ * place / places);
    return offsets;
  }

  /// Fills stretches of each patch's ghosts from the inside of any patches.
  call draw_copies(field& from, field& to) {
    std::vector<box_copy<2>> all;
    for (index_t target = 0; target < count_; ++target) {
      const auto [lo, hi] = boxes_[target];
      for (const box<2>& ghosts : {box<2>({lo[0] - 1, lo[1] - 1}, {lo[0], lo[1] + 1}),
                                   box<2>({hi[0], lo[1]}, {hi[0] + 1, lo[1] + 2}),
                                   box<2>({lo[0], hi[1]}, {lo[0] + 2, hi[1] + 1}),
                                   box<2>({lo[0], lo[1] - 1}, {lo[0] + 1, lo[1]})}) {
        const index_t source = below(count_);
        if (below(8) == 0) continue;
        all.push_back({static_cast<std::size_t>(source),
                       box_in(boxes_[source], ghosts.extent(0), ghosts.extent(1)),
                       static_cast<std::size_t>(target), ghosts});
      }
    }
    std::ranges::shuffle(all, random_);
    return {[&, list = copy_list<2>(all), split = any_division()] {
              rt_.copy(split, grid_, list, from.arrays, to.arrays);
            },
            [&, all] {
              for (const box_copy<2>& each : all) {
                for_each_index(each.to_cells, [&](index_t i, index_t j) {
                  to.twins[each.to].model(i, j) =
                      from.twins[each.from].model(i - each.to_cells.lo[0] + each.from_cells.lo[0],
                                                  j - each.to_cells.lo[1] + each.from_cells.lo[1]);
                });
              }
            }};
  }

  call draw_stencil(field& from, field& to) {
    const mix_neighbours body{random_()};
    const exec_place place = below(3) == 0 ? any_one() : exec_place(grid_);
    return {[&, body, place] {
              rt_.parallel_for(place, boxes_,
                               from.each([](const auto& x) { return x.read(halo(1)); }),
                               to.each([](const auto& x) { return x.overwrite(piece); }), body);
            },
            [&, body] {
              for (index_t patch = 0; patch < count_; ++patch) {
                for_each_index(boxes_[patch], [&](index_t i, index_t j) {
                  body(patch, i, j, from.twins[patch].model, to.twins[patch].model);
                });
              }
            }};
  }

  call draw_map_update(field& from) {
    return {[&, split = any_division()] {
              rt_.parallel_for(split, grid_, boxes_,
                               from.each([](const auto& x) { return x.read(); }),
                               map_.array.rw(piece), sum_.reduce(op::sum), add_to_map{});
              rt_.single(sum_.read(), total_.rw(), add_sum{});
            },
            [&] {
              number sum = 0;
              for (index_t patch = 0; patch < count_; ++patch) {
                for_each_index(boxes_[patch], [&](index_t i, index_t j) {
                  add_to_map{}(patch, i, j, from.twins[patch].model, map_.model, sum);
                });
              }
              expected_total_ = 13 * expected_total_ + sum;
            }};
  }

  call draw_list_loop(field& from) {
    std::vector<data_access<const number, 2>> reads;
    std::vector<cells_in> models;
    for (index_t left = below(2) == 0 ? below(4) : 40; left > 0; --left) {
      const twin& chosen = from.twins[below(std::min<index_t>(count_, 12))];
      reads.push_back(chosen.array.read());
      models.emplace_back(chosen.model);
    }
    const box<2> range = box_in(map_.model.bounds(), 1 + below(spacing), 1 + below(40));
    return {[this, reads, range] {
              rt_.parallel_for(grid_, range, reads, map_.array.rw(piece), sum_.reduce(op::sum),
                               gather_corners{});
              rt_.single(sum_.read(), total_.rw(), add_sum{});
            },
            [this, models, range] {
              number sum = 0;
              for_each_index(range, [&](index_t i, index_t j) {
                gather_corners{}(i, j, models, map_.model, sum);
              });
              expected_total_ = 13 * expected_total_ + sum;
            }};
  }

  call draw_packed_loop(twin& chosen) {
    const box<2> bounds = chosen.model.bounds();
    const box<2> cells =
        box_in(bounds, 1 + below(std::min(bounds.extent(0), spacing)), 1 + below(bounds.extent(1)));
    return {[&, cells, place = any_one()] {
              rt_.parallel_for(place, box<1>(0, cells.size()), chosen.array.rw(cells).packed(),
                               number_in_memory{});
            },
            [&, cells] {
              for_each_index(cells, [&](index_t i, index_t j) {
                const index_t row = i - cells.lo[0];
                const index_t column = j - cells.lo[1];
                chosen.model(i, j) = 11 * chosen.model(i, j) +
                                     (chosen.is_by_columns ? column * cells.extent(0) + row
                                                           : row * cells.extent(1) + column);
              });
            }};
  }

  call draw_call() {
    const index_t first = below(2);
    field& from = fields_[first];
    switch (below(8)) {
      case 0:
      case 1:
        return draw_copies(from, fields_[below(2)]);
      case 2:
      case 3:
        return draw_stencil(from, fields_[1 - first]);
      case 4:
        return draw_map_update(from);
      case 5:
        return draw_list_loop(from);
      default:
        return draw_packed_loop(below(2) == 0 ? map_ : from.twins[below(count_)]);
    }
  }

  runtime& rt_;
  std::mt19937_64 random_;
  const index_t count_;
  const exec_place_grid grid_ = rt_.all_devices();
  std::vector<box<2>> boxes_;
  std::array<field, 2> fields_;
  twin map_;  // one array under all the patches
  const logical_data<number, 0> sum_ = rt_.create<number>();
  const logical_data<number, 0> total_ = rt_.create<number>();
  number expected_total_ = 0;
};

}  // namespace placid::testing::patches

void placid::testing::run_patch_program(runtime& rt, std::uint64_t seed) {
  patches::program(rt, seed).run();
}
