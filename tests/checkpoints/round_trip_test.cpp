// What is saved comes back: on other grids, in other layouts, and within budgets.
#include "checkpoints/fixtures.hpp"
#include "hdf5/file_header.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

namespace fs = std::filesystem;

using checkpoint = with_a_file;
INSTANTIATE_TEST_SUITE_P(on, checkpoint, checkpoint_machines, name_machine);

TEST_P(checkpoint, has_the_values_at_its_place_in_the_order) {
  const auto u = field_of(50, 30);
  hdf5::save(rt, folder / "first.h5", {{"u", u}});
  add(rt, blocked{1}, grid_of(3), u.bounds(), u.rw(piece), 5);
  hdf5::save(rt, file, {{"u", u}});
  rt.fill(u.write(), 0);
  rt.wait();
  EXPECT_EQ(wrong_cells(folder / "first.h5"), 0);
  EXPECT_EQ(wrong_cells(file, 5), 0);
}

TEST_P(checkpoint, loads_on_any_grid_and_into_either_layout) {
  const auto u = rt.create<word>(column_major, 37, 23);
  write_codes(rt, blocked{}, grid_of(4).reshape(2, 2), u.bounds(), u.write(piece));
  hdf5::save(rt, file, {{"u", u}});
  for (const auto& [split, grid] :
       std::vector<std::pair<partitioner, exec_place>>{{blocked{}, far()},
                                                       {blocked{1}, grid_of(3)},
                                                       {tiled{5}, grid_of(4).reshape(2, 2)},
                                                       {blocked_at({0, 0, 30, 37}), grid_of(3)}}) {
    for (const auto& into : {rt.create<word>(37, 23), rt.create<word>(column_major, 37, 23)}) {
      hdf5::load(rt, split, grid, file, {{"u", into}});
      EXPECT_EQ(wrong_cells(rt, into), 0) << split.to_string();
    }
  }
}

TEST_P(checkpoint, gives_each_device_only_its_own_part) {
  if (devices() == 0) return;
  hdf5::save(rt, file, {{"u", field_of(400, 64)}});
  rt.wait();
  const auto u = rt.create<word>(400, 64);
  hdf5::load(rt, rt.all_devices(), file, {{"u", u}});
  const statistics loaded = rt.stats();
  EXPECT_EQ(loaded.bytes_in_use(data_place::host()), 0U);
  for (int device = 0; device < devices(); ++device)
    EXPECT_EQ(loaded.bytes_in_use(data_place::device(device)), sizeof(word) * 100 * 64);
  add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
  EXPECT_EQ(rt.stats().bytes_copied(), loaded.bytes_copied());
  EXPECT_EQ(wrong_cells(rt, u, 1), 0);
}

TEST_P(checkpoint, streams_within_the_budgets) {
  if (devices() == 0) return;
  constexpr std::size_t piece_bytes = sizeof(word) * 256 * 256;
  constexpr std::size_t host_bytes = piece_bytes / 4;
  rt.set_budget(data_place::host(), host_bytes);
  for (int device = 0; device < devices(); ++device)
    rt.set_budget(data_place::device(device), piece_bytes);
  hdf5::save(rt, file, {{"u", field_of(1024, 256)}});
  rt.wait();
  const auto u = rt.create<word>(1024, 256);
  hdf5::load(rt, rt.all_devices(), file, {{"u", u}});
  const statistics after = rt.stats();
  // One more block says how the writes ended.
  EXPECT_LE(after.peak_bytes(data_place::host()), host_bytes + detail::block_alignment);
  EXPECT_EQ(after.bytes_in_use(data_place::host()), 0U);
  EXPECT_EQ(after.evictions(data_place::device(0)), 0U);
  EXPECT_EQ(wrong_cells(rt, u), 0);
}

TEST_P(checkpoint, takes_arrays_that_are_larger_than_a_device) {
  if (devices() == 0) return;
  rt.set_budget(data_place::device(0), 64 << 10);
  const auto u = rt.create<word>(200, 256);
  for (index_t row = 0; row < 200; row += 10)
    write_codes(rt, exec_place::device(0), u.overwrite(box<2>({row, 0}, {row + 10, 256})));
  hdf5::save(rt, file, {{"u", u}});
  rt.fill(u.write(), 0);
  hdf5::load(rt, exec_place::device(0), file, {{"u", u}});
  EXPECT_EQ(wrong_cells(rt, u), 0);
}

TEST_P(checkpoint, takes_boxes_scalars_fills_empty_arrays_and_the_callers_memory) {
  const auto padded = rt.create<word>(box<2>({-1, -1}, {7, 5}));
  const box<2> inside = padded.bounds().shrunk(1);
  write_codes(rt, far(), padded.write(inside));
  const auto count = rt.create<int>();
  const auto filled = rt.create<float>(2, 3, 4, 5);
  rt.fill(count.write(), 7);
  rt.fill(filled.write(), 0.5F);
  const std::vector<double> given{1, 2, 3};
  const auto none = rt.create<double>(0, 4);
  hdf5::save(rt, file,
             {{"u", padded, inside},
              {"count", count},
              {"filled", filled},
              {"given", rt.adopt(given)},
              {"none", none}});
  rt.fill(count.write(), 0);
  rt.fill(filled.write(), 0);
  std::vector<double> every_other(6, -1);
  hdf5::load(rt, file,
             {{"count", count},
              {"filled", filled},
              {"none", none},
              {"given", rt.adopt(every_other.data(), strided{2}, 3)}});
  EXPECT_EQ(wrong_cells(file), 0);
  EXPECT_EQ(rt.get(count), 7);
  EXPECT_EQ(rt.acquire(filled.read())(1, 2, 3, 4), 0.5F);
  EXPECT_THAT(every_other, ::testing::ElementsAre(1, -1, 2, -1, 3, -1));
  EXPECT_THAT(hdf5::extents_of(rt, file, "none"), ::testing::ElementsAre(0, 4));
}

TEST_P(checkpoint, keeps_a_time_loop_on_its_cached_steps) {
  const auto u = field_of(16, 16);
  ignore_pauses(rt);
  for (word step = 1; step <= 3000; ++step) {
    add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
    if (step % 1000 == 0) hdf5::save(rt, folder / std::to_string(step), {{"u", u}});
  }
  rt.wait();
  for (const word step : {1000, 2000, 3000})
    EXPECT_EQ(wrong_cells(folder / std::to_string(step), step), 0);
  EXPECT_GT(cached_runs(rt), 0U);
  EXPECT_GT(rt.stats().tasks_replayed(), 2400U);
}

class saved_file : public ::testing::Test {
protected:
  const temporary_folder folder;
  const std::string file = folder / "run.h5";
  runtime rt{machine::host()};
};

TEST_F(saved_file, keeps_every_name_apart) {
  using namespace std::string_literals;
  const std::vector<std::string> names{"u",
                                       "/u",
                                       "a/b",
                                       "a%2Fb",
                                       "a%252Fb",
                                       ".",
                                       "..",
                                       "%2E",
                                       "100%",
                                       "%",
                                       "a\0b"s,
                                       "a",
                                       " ",
                                       "\n",
                                       "\xFF",
                                       "θ \"",
                                       std::string(1024, '/')};
  std::vector<hdf5::dataset> arrays;
  hdf5::attributes values;
  std::vector<logical_data<std::size_t, 0>> scalars;
  for (const std::string& name : names) {
    values.set(name, arrays.size());
    rt.fill(scalars.emplace_back(rt.create<std::size_t>()).write(), arrays.size());
    arrays.emplace_back(name, scalars.back());
  }
  hdf5::save(rt, file, arrays, values);
  for (const auto& each : scalars) rt.fill(each.write(), 99);
  values = hdf5::load(rt, file, arrays);
  for (std::size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(rt.get(scalars[i]), i);
    EXPECT_EQ(values.get<std::size_t>(names[i]), i);
  }
}

TEST_F(saved_file, keeps_attributes_of_every_kind) {
  const std::vector<index_t> many(20'000, -3);
  const std::string text(100'000, 'x');
  hdf5::save(rt, file, {},
             {{"step", 12},
              {"time", 0.1},
              {"seed", ~std::uint64_t{0}},
              {"on", true},
              {"empty", ""},
              {"text", text},
              {"many", many},
              {"none", std::vector<double>()}});
  const hdf5::attributes saved = hdf5::load(rt, file, {});
  EXPECT_EQ(saved.get<int>("step"), 12);
  EXPECT_EQ(saved.get<double>("step"), 12);
  EXPECT_EQ(saved.get<double>("time"), 0.1);
  EXPECT_EQ(saved.get<std::uint64_t>("seed"), ~std::uint64_t{0});
  EXPECT_TRUE(saved.get<bool>("on"));
  EXPECT_EQ(saved.get<std::string>("empty"), "");
  EXPECT_EQ(saved.get<std::string>("text"), text);
  EXPECT_EQ(saved.get<std::vector<index_t>>("many"), many);
  EXPECT_THAT(saved.get<std::vector<double>>("none"), ::testing::IsEmpty());
  EXPECT_FALSE(saved.contains("placid_format"));

  EXPECT_THAT([&] { return saved.get<int>("stop"); },
              throws<usage_error>("\"stop\"", file, "missing"));
  EXPECT_THAT([&] { return saved.get<int>("time"); }, throws<usage_error>("not an integer"));
  EXPECT_THAT([&] { return saved.get<long>("seed"); }, throws<usage_error>("past the range"));
  EXPECT_THAT([&] { return saved.get<long>("many"); }, throws<usage_error>("is a list"));
  EXPECT_THAT([&] { return saved.get<long>("text"); }, throws<usage_error>("numbers"));
  EXPECT_THAT([&] { return saved.get<std::string>("on"); }, throws<usage_error>("not text"));
}

TEST_F(saved_file, has_its_header_before_its_cells_however_many_arrays_there_are) {
  const auto u = make_field(rt, exec_place::host(), 256, 64);
  std::vector<hdf5::dataset> arrays;
  arrays.reserve(300);
  for (std::size_t i = 0; i < 300; ++i) arrays.emplace_back(std::string(i * 3, '/') + 'u', u);
  hdf5::save(rt, file, arrays, {{"note", std::string(10'000, 'x')}});
  rt.wait();
  EXPECT_EQ(wrong_cells(file), 0);
  // The header is made in memory, so it must not stretch over the cells.
  const std::size_t cell_bytes = arrays.size() * u.size() * sizeof(word);
  const detail::file_header header({detail::file_call::direction::save, file, arrays}, arrays, {});
  EXPECT_LT(header.bytes.size(), cell_bytes / 20);
  EXPECT_LT(fs::file_size(file), cell_bytes + cell_bytes / 20);
}

TEST_F(saved_file, follows_links_and_keeps_the_older_files_permissions) {
  fs::create_symlink("run.h5", folder / "latest");
  hdf5::save(rt, folder / "latest", {{"u", make_field(rt, exec_place::host(), 3, 3)}});
  rt.wait();
  fs::permissions(file, fs::perms::owner_all);
  hdf5::save(rt, folder / "latest", {{"u", make_field(rt, exec_place::host(), 3, 3, 1)}});
  EXPECT_THAT(hdf5::extents_of(rt, file, "u"), ::testing::ElementsAre(3, 3));
  EXPECT_EQ(wrong_cells(file, 1), 0);
  EXPECT_TRUE(fs::is_symlink(folder / "latest"));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_all);
}

TEST_F(saved_file, removes_what_a_killed_save_left_and_nothing_else) {
  const std::set<std::string> others{"run.h5.partial", "run.h5.my-own-best-copy.partial",
                                     "fun.h5.0123456789abcdef.partial"};
  for (const std::string& each : others) std::ofstream(folder / each) << "kept";
  std::ofstream(file + ".0123456789abcdef.partial") << "left";
  hdf5::save(rt, file, {});
  rt.wait();
  std::set<std::string> expected = others;
  expected.insert("run.h5");
  EXPECT_EQ(files_in(folder / ""), expected);
}

TEST_F(saved_file, is_finished_by_the_end_of_its_runtime) {
  hdf5::save(rt, file, {{"u", make_field(rt, exec_place::host(), 30, 30)}});
  rt = runtime(machine::host());
  EXPECT_EQ(wrong_cells(file), 0);
}

}  // namespace
}  // namespace placid::testing
