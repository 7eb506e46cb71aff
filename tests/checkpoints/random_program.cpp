// Three arrays of one shape, in any layouts, and two files.
#include "checkpoints/random_program.hpp"

#include <optional>
#include <random>

#include "checkpoints/fixtures.hpp"

namespace placid::testing {

namespace {

class checkpoint_program {
public:
  checkpoint_program(runtime& rt, std::uint64_t seed, std::string prefix)
      : rt_(rt), random_(seed), prefix_(std::move(prefix)) {
    for (modelled& each : arrays_) {
      each.data = below(2) == 0 ? rt.create<word>(all_) : rt.create<word>(column_major, all_);
      fill(each, all_);
    }
    if (below(2) == 0) rt.set_budget(data_place::host(), 16 << (10 + below(3)));
    const std::size_t loop_bytes = all_.size() * sizeof(word) + (32 << 10);
    const bool is_tight = below(2) == 0;
    for (int device = 0; is_tight && device < rt.device_count(); ++device)
      rt.set_budget(data_place::device(device), loop_bytes);
  }

  void run(bool may_fail) {
    for (int step = 0; step < 40; ++step) {
      modelled& array = arrays_.at(below(3));
      const index_t action = below(may_fail ? 13 : 12);
      if (action < 4) add_repeatedly(array);
      if (action == 4) fill(array, random_box());
      if (action == 5) check(array);
      if (action >= 6 && action < 9) save(array, below(2), below(2) == 0 ? all_ : random_box());
      if (action >= 9 && action < 12) load(array, below(2));
      if (action == 12) save_spoiled(array);
    }
    for (const modelled& each : arrays_) check(each);
    rt_.wait();
  }

private:
  struct modelled {
    logical_data<word, 2> data;
    std::vector<word> values;
  };
  struct saved {
    box<2> cells;
    std::vector<word> values;
    index_t number;
  };

  index_t below(index_t end) { return static_cast<index_t>(random_() % end); }

  box<2> random_box() {
    box<2> cells;
    for (int d = 0; d < 2; ++d) {
      cells.lo[d] = below(all_.hi[d]);
      cells.hi[d] = cells.lo[d] + 1 + below(all_.hi[d] - cells.lo[d]);
    }
    return cells;
  }

  std::pair<partitioner, exec_place_grid> random_split() {
    const exec_place_grid all = rt_.all_devices();
    std::vector<exec_place> places(1 + below(4));
    for (exec_place& each : places) each = all[below(std::ssize(all.places()))];
    const exec_place_grid line(places);
    if (places.size() == 4 && below(2) == 0) return {blocked{}, line.reshape(2, 2)};
    if (below(4) == 0) return {tiled{16 + below(16)}, line};
    return {blocked{static_cast<int>(below(2))}, line};
  }

  template <class Visit>
  void for_each_cell(const box<2>& cells, Visit visit) const {
    for_each_point(cells, [&](const detail::point<2>& at) { visit(at[0] * all_.hi[1] + at[1]); });
  }

  [[nodiscard]] std::string name_of(index_t file) const { return prefix_ + std::to_string(file); }

  void fill(modelled& array, const box<2>& cells) {
    const word value = random_();
    rt_.fill(array.data.write(cells), value);
    array.values.resize(all_.size());
    for_each_cell(cells, [&](index_t at) { array.values[at] = value; });
  }

  /// Often enough, at times, to become a cached step.
  void add_repeatedly(modelled& array) {
    const box<2> cells = random_box();
    const auto [split, grid] = random_split();
    for (index_t left = 1 + below(5); left > 0; --left) {
      const word amount = random_();
      add(rt_, split, grid, cells, array.data.rw(piece), amount);
      for_each_cell(cells, [&](index_t at) { array.values[at] += amount; });
    }
  }

  void check(const modelled& array) {
    const auto cells = rt_.acquire(array.data.read());
    std::vector<word> found;
    for_each_point(all_, [&](const detail::point<2>& at) { found.push_back(cells(at[0], at[1])); });
    EXPECT_TRUE(found == array.values);
  }

  void save(const modelled& array, index_t file, const box<2>& cells) {
    hdf5::save(rt_, name_of(file), {{"u", array.data, cells}}, {{"number", ++saves_}});
    files_.at(file) = {cells, array.values, saves_};
  }

  void load(modelled& array, index_t file) {
    const std::optional<saved>& expected = files_.at(file);
    if (!expected) return;
    const std::vector<hdf5::dataset> into{{"u", array.data, expected->cells}};
    const auto [split, grid] = random_split();
    const hdf5::attributes values = below(4) == 0
                                        ? hdf5::load(rt_, name_of(file), into)
                                        : hdf5::load(rt_, split, grid, name_of(file), into);
    EXPECT_EQ(values.get<index_t>("number"), expected->number);
    for_each_cell(expected->cells, [&](index_t at) { array.values[at] = expected->values[at]; });
  }

  /// The file stays as it was.
  void save_spoiled(modelled& array) {
    rt_.task(array.data.rw(random_box()), [](view<word, 2>) { throw std::runtime_error("burst"); });
    hdf5::save(rt_, name_of(below(2)), {{"u", array.data}});
    EXPECT_THAT([&] { rt_.wait(); }, throws<task_error>("burst"));
    EXPECT_THAT([&] { rt_.wait(); }, throws<task_error>("cannot save \"u\"", "spoiled"));
    fill(array, all_);
  }

  runtime& rt_;
  std::mt19937_64 random_;
  std::string prefix_;
  box<2> all_{{0, 0}, {1 + below(120), 1 + below(120)}};
  std::array<modelled, 3> arrays_;
  std::array<std::optional<saved>, 2> files_;
  index_t saves_ = 0;
};

}  // namespace

void run_checkpoint_program(runtime& rt, std::uint64_t seed, const std::string& prefix,
                            bool may_fail) {
  checkpoint_program(rt, seed, prefix).run(may_fail);
}

}  // namespace placid::testing
