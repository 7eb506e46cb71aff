// Files of each version of the format, and files that h5py reads and writes.
#include "checkpoints/fixtures.hpp"
#include "hdf5/format.hpp"

namespace placid::testing::formats {

struct spin {
  bool is_up;
  std::int16_t turns;
};

struct particle {
  std::array<float, 3> position;
  double mass;
  spin state;
};

struct blob {
  char tag;
  std::array<char, 4> rest;
};

}  // namespace placid::testing::formats

template <>
placid::hdf5::members<placid::testing::formats::spin> placid::hdf5::describe() {
  using testing::formats::spin;
  return {{"is_up", &spin::is_up}, {"turns", &spin::turns}};
}

template <>
placid::hdf5::members<placid::testing::formats::particle> placid::hdf5::describe() {
  using testing::formats::particle;
  return {
      {"position", &particle::position}, {"mass", &particle::mass}, {"state", &particle::state}};
}

namespace placid::testing::formats {
namespace {

const std::string here = CHECKPOINT_TESTS;

/// The arrays that h5py_peer.py knows, and that each format_N.h5 holds.
class known_arrays : public ::testing::Test {
protected:
  [[nodiscard]] std::vector<hdf5::dataset> all() const {
    return {{"u", u},         {"particles", particles}, {"waves", waves}, {"points", points},
            {"blobs", blobs}, {"flags/set", flags},     {"count", count}};
  }

  void write_values() {
    write_codes(rt, exec_place::host(), u.write());
    rt.fill(particles.write(), {{1, 2, 3}, 0.25, {true, -7}});
    rt.fill(waves.write(), {1, -2});
    rt.fill(points.write(), {4, 5});
    rt.fill(blobs.write(), {'a', {'b', 'c', 'd', 'e'}});
    rt.fill(flags.write(), true);
    rt.fill(count.write(), -5);
  }

  void expect_to_load(const std::string& path) {
    SCOPED_TRACE(path);
    std::apply([&](const auto&... each) { (rt.fill(each.write(), {}), ...); },
               std::tie(u, particles, waves, points, blobs, flags, count));
    const hdf5::attributes values = hdf5::load(rt, rt.all_devices(), path, all());
    EXPECT_EQ(wrong_cells(rt, u), 0);
    const particle last = values_of(rt, particles).back();
    EXPECT_THAT(last.position, ::testing::ElementsAre(1, 2, 3));
    EXPECT_EQ(std::tuple(last.mass, last.state.is_up, last.state.turns),
              std::tuple(0.25, true, -7));
    EXPECT_EQ(values_of(rt, waves).back(), std::complex<double>(1, -2));
    EXPECT_THAT(values_of(rt, points).back(), ::testing::ElementsAre(4, 5));
    EXPECT_EQ(values_of(rt, blobs).back().rest.back(), 'e');
    EXPECT_TRUE(rt.acquire(flags.read())(2));
    EXPECT_EQ(rt.get(count), -5);
    EXPECT_EQ(values.get<int>("step"), 12);
    EXPECT_EQ(values.get<double>("time"), 0.5);
    EXPECT_EQ(values.get<std::string>("case"), "θ wave");
    EXPECT_THAT(values.get<std::vector<int>>("offsets"), ::testing::ElementsAre(0, 3, 9));
  }

  void run_h5py(const std::string& action) const {
    const outcome ran = run_command(std::string(PYTHON_WITH_H5PY) + " '" + here +
                                    "/h5py_peer.py' " + action + " '" + folder / "" + "'");
    ASSERT_EQ(ran.status, 0) << ran.output;
  }

  const temporary_folder folder;
  runtime rt{machine::simulated(3)};
  const logical_data<word, 2> u = rt.create<word>(column_major, 40, 30);
  const logical_data<particle> particles = rt.create<particle>(3);
  const logical_data<std::complex<double>> waves = rt.create<std::complex<double>>(3);
  const logical_data<std::array<int, 2>> points = rt.create<std::array<int, 2>>(3);
  const logical_data<blob> blobs = rt.create<blob>(3);
  const logical_data<bool> flags = rt.create<bool>(3);
  const logical_data<std::int8_t, 0> count = rt.create<std::int8_t>();
};

TEST_F(known_arrays, load_from_each_version_of_the_format) {
  for (int version = 1; version <= detail::format_version; ++version)
    expect_to_load(here + "/format_" + std::to_string(version) + ".h5");
}

TEST_F(known_arrays, are_plain_datasets_to_h5py) {
  write_values();
  hdf5::save(rt, folder / "saved.h5", all(),
             {{"step", 12}, {"time", 0.5}, {"case", "θ wave"}, {"offsets", std::vector{0, 3, 9}}});
  rt.wait();
  run_h5py("check");
  // This is how the file of a new version is made.
  if (const char* kept = std::getenv("PLACID_TEST_KEEP_FILE"))
    std::filesystem::copy_file(folder / "saved.h5", kept);
}

TEST_F(known_arrays, load_however_h5py_has_stored_them) {
  run_h5py("write");
  for (const char* name : {"plain", "chunked", "compressed", "swapped", "newest"})
    expect_to_load(folder / name);

  const auto other = rt.create<word>(40, 30);
  hdf5::load(rt, rt.all_devices(), folder / "extended", {{"added/u", u}, {"unwritten", other}});
  EXPECT_EQ(wrong_cells(rt, u), 0);
  EXPECT_EQ(rt.acquire(other.read())(39, 29), 0U);

  for (const auto& [name, cause] : {std::pair{"damaged", "HDF5 reports"},
                                    {"lzf", "lzf"},
                                    {"external", "in other files"},
                                    {"virtual", "in other files"},
                                    {"later", "version 2"}}) {
    add(rt, exec_place::host(), u.rw(), 1);
    const std::string path = folder / name;
    EXPECT_THAT(
        [&] {
          hdf5::load(rt, rt.all_devices(), path, {{"u", u}});
        },
        throws<usage_error>("cannot load \"u\" from", path, cause));
    EXPECT_EQ(wrong_cells(rt, u, 1), 0);
    write_codes(rt, exec_place::host(), u.write());
  }
}

}  // namespace
}  // namespace placid::testing::formats
