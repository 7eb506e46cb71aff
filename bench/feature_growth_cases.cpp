// The time and memory for each item of meshes, teams, particles, chains, cached steps, patches and
// checkpoints, at a usual size and at ten times that size. All run on simulated devices.
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <placid/hdf5.hpp>
#include <placid/placid.hpp>

#include "measure.hpp"
#include "support/lattice_mesh.hpp"

namespace bench::feature_growth {

using namespace placid;

/// It runs at a size, checks its result, and returns how many items it had.
using program = index_t (*)(runtime&, index_t size);

index_t edge_loops(runtime& rt, index_t side) {
  constexpr int steps = 3;
  const testing::lattice_mesh mesh(static_cast<int>(side), true);
  const auto ends = rt.adopt(mesh.ends.data(), mesh.edges(), 2);
  const auto ones = rt.create<int>(mesh.nodes());
  const auto degrees = rt.create<int>(mesh.nodes());
  rt.fill(ones.write(), 1);
  rt.fill(degrees.write(), 0);
  for (int step = 0; step < steps; ++step) {
    rt.parallel_for(blocked_at(mesh.edge_offsets), rt.all_devices(), box<1>(0, mesh.edges()),
                    ends.read(piece), ones.read(via(ends)), degrees.accumulate(op::sum, via(ends)),
                    [](index_t e, view<const int, 2> at, view<const int> one, view<int> sum) {
                      sum.combine(at(e, 0), one(at(e, 1)));
                      sum.combine(at(e, 1), one(at(e, 0)));
                    });
  }
  require(rt.acquire(degrees.read())(0) == 7 * steps, "the mesh");
  return mesh.edges();
}

index_t team_sums(runtime& rt, index_t teams) {
  const auto sums = rt.create<int>(teams);
  rt.team_for(rt.all_devices(), sums.bounds(), team_size(32), sums.overwrite(piece),
              [](team own, index_t i, view<int> out) {
                const int all = own.reduce(1, op::sum);
                if (own.rank() == 0) out(i) = all / own.size();
              });
  require(rt.acquire(sums.read())(teams - 1) == 1, "the teams");
  return teams;
}

/// In each step, one particle in a hundred goes to the next device.
index_t moving_particles(runtime& rt, index_t count) {
  const exec_place_grid grid = rt.all_devices();
  const auto home = rt.create<int>(count);
  rt.parallel_for(grid, home.bounds(), home.overwrite(piece),
                  [=](index_t i, view<int> to) { to(i) = static_cast<int>(4 * i / count); });
  std::vector<index_t> offsets = rt.redistribute(grid, home.read(), home.rw());
  for (int step = 0; step < 3; ++step) {
    rt.parallel_for(blocked_at(offsets), grid, home.bounds(), home.rw(piece),
                    [](index_t i, view<int> at) { at(i) = (at(i) + (i % 100 == 0 ? 1 : 0)) % 4; });
    offsets = rt.redistribute(offsets, grid, home.read(), home.rw());
  }
  const auto homes = rt.acquire(home.read());
  require(std::is_sorted(homes.data(), homes.data() + count), "the particles");
  return count;
}

index_t chained_stencil(runtime& rt, index_t rows, index_t steps) {
  constexpr index_t columns = 32;
  rt.set_budget(data_place::device(0), 1 << 20);
  auto u = rt.create<double>(rows, columns);
  auto v = rt.create<double>(rows, columns);
  rt.fill(u.write(), 0.0);
  for (index_t step = 0; step < steps; ++step, std::swap(u, v)) {
    rt.parallel_for(exec_place::device(0), u.bounds(), u.read(halo({1, 0}).periodic()),
                    v.overwrite(piece),
                    [](index_t i, index_t j, view<const double, 2> from, view<double, 2> to) {
                      to(i, j) = 1 + (from(i - 1, j) + from(i + 1, j)) / 2;
                    });
  }
  require(rt.acquire(u.read())(0, 0) == static_cast<double>(steps), "the chain");
  return rows * steps;
}

index_t repeating_step(runtime& rt, index_t loops) {
  constexpr int rounds = 50;
  std::vector<logical_data<int>> arrays(loops);
  for (auto& each : arrays) rt.fill((each = rt.create<int>(8)).write(), 0);
  for (int round = 1; round <= rounds; ++round) {
    for (const auto& each : arrays) {
      rt.parallel_for(rt.all_devices(), each.bounds(), each.rw(piece),
                      [](index_t i, view<int> cells) { ++cells(i); });
    }
    rt.wait();
  }
  require(rt.acquire(arrays.back().read())(7) == rounds, "the steps");
  return loops * rounds;
}

/// A ring of patches, each with a ghost on its left.
index_t patch_steps(runtime& rt, index_t count) {
  constexpr index_t length = 64;
  constexpr int steps = 6;
  std::vector<box<1>> boxes;
  std::vector<box_copy<1>> copies;
  std::vector<logical_data<int>> arrays;
  std::vector<data_access<int>> updates;
  for (index_t patch = 0; patch < count; ++patch) {
    const box<1>& own = boxes.emplace_back(patch * length, (patch + 1) * length);
    const index_t before = (patch + count - 1) % count;
    copies.push_back({static_cast<std::size_t>(before),
                      {(before + 1) * length - 1, (before + 1) * length},
                      static_cast<std::size_t>(patch),
                      {own.lo[0] - 1, own.lo[0]}});
    rt.fill(arrays.emplace_back(rt.create<int>(own.grown(1))).write(), 0);
    updates.push_back(arrays.back().rw());
  }
  const copy_list<1> ghosts(copies);
  for (int step = 0; step < steps; ++step) {
    rt.copy(rt.all_devices(), ghosts, arrays);
    rt.parallel_for(rt.all_devices(), boxes, updates,
                    [](index_t patch, index_t i, view<int> cells) {
                      cells(i) = cells(patch * length - 1) + 1;
                    });
  }
  require(rt.acquire(arrays.front().read())(0) == steps, "the patches");
  return count;
}

/// Each device has room for a quarter of its patches.
index_t tiled_patch_steps(runtime& rt, index_t count) {
  constexpr index_t patch_bytes = 512;
  for (int device = 0; device < rt.device_count(); ++device)
    rt.set_budget(data_place::device(device), count / rt.device_count() / 4 * patch_bytes);
  return patch_steps(rt, count);
}

/// Loops that each sum a list of arrays, of which a quarter fit the device.
index_t tiled_lists(runtime& rt, index_t count) {
  constexpr index_t length = 4096;
  rt.set_budget(data_place::device(0), count * length * sizeof(int) / 4);
  std::vector<data_access<const int>> fields;
  for (index_t i = 0; i < count; ++i) {
    const auto field = rt.create<int>(length);
    rt.fill(field.write(), 1);
    fields.push_back(field.read(halo(1)));
  }
  const auto sums = rt.create<int>(length);
  for (int step = 0; step < 3; ++step) {
    // Most iterations do nothing, so that the time is the runtime's and not the body's.
    rt.parallel_for(exec_place::device(0), sums.bounds(), fields, sums.overwrite(piece),
                    [](index_t i, std::span<const view<const int>> all, view<int> sum) {
                      sum(i) = 0;
                      for (const view<const int>& each : all.first(i == 0 ? all.size() : 0))
                        sum(i) += each(i);
                    });
  }
  require(rt.acquire(sums.read())(0) == count, "the lists");
  return count;
}

index_t save_and_load(runtime& rt, index_t count, index_t length) {
  const std::filesystem::path file = std::filesystem::temp_directory_path() /
                                     ("placid_growth_" + std::to_string(getpid()) + ".h5");
  std::vector<logical_data<double>> arrays(count);
  std::vector<hdf5::dataset> all;
  for (auto& each : arrays) {
    rt.fill((each = rt.create<double>(length)).write(), 1.0);
    all.emplace_back(std::to_string(all.size()), each);
  }
  hdf5::save(rt, file, all);
  rt.fill(arrays.back().write(), 2.0);
  hdf5::load(rt, rt.all_devices(), file, all);
  const double last = rt.acquire(arrays.back().read())(length - 1);
  rt.wait();
  std::filesystem::remove(file);
  require(last == 1, "the checkpoint");
  return count * length;
}

index_t run(program which, index_t size) {
  runtime rt(machine::simulated(4), {.host_threads = 1});
  return which(rt, size);
}

double seconds_for_item(program which, index_t size) {
  index_t items = 0;
  const double seconds = median_time(
      1, [&] { items = run(which, size); }, {}, 5);
  return seconds / static_cast<double>(items);
}

/// The most resident memory since the last call. That includes the simulated devices'.
double peak_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  require(status && std::ofstream("/proc/self/clear_refs") << 5 << std::flush,
          "the peak of memory");
  return kibibytes * 1024;
}

/// In millions, so that the table shows bytes where it has microseconds.
double bytes_for_item(program which, index_t size) {
  malloc_trim(0);
  peak_bytes();
  const double before = peak_bytes();
  const auto items = static_cast<double>(run(which, size));
  return (peak_bytes() - before) / items / 1e6;
}

void add_rows(const std::string& row, program which, index_t usual, index_t large) {
  for (const auto& [system, size] : {std::pair("/usual", usual), {"/placid", large}}) {
    add_case(row + system, [which, size = size] { return seconds_for_item(which, size); });
    add_case(row + "_bytes" + system, [which, size = size] { return bytes_for_item(which, size); });
  }
}

}  // namespace bench::feature_growth

void bench::add_feature_growth_cases() {
  using namespace feature_growth;
  add_rows("more_edges", edge_loops, 24, 52);
  add_rows("more_teams", team_sums, 10'000, 100'000);
  add_rows("more_particles", moving_particles, 100'000, 1'000'000);
  add_rows(
      "wider_chain", [](runtime& rt, index_t rows) { return chained_stencil(rt, rows, 4); }, 4096,
      40'960);
  add_rows(
      "longer_chain", [](runtime& rt, index_t steps) { return chained_stencil(rt, 4096, steps); },
      8, 80);
  add_rows("longer_step", repeating_step, 20, 200);
  add_rows("more_patches", patch_steps, 200, 2000);
  add_rows("tiled_patches", tiled_patch_steps, 1000, 10'000);
  add_rows("tiled_lists", tiled_lists, 500, 5000);
  add_rows(
      "more_datasets", [](runtime& rt, index_t count) { return save_and_load(rt, count, 1); }, 100,
      1000);
  add_rows(
      "larger_save", [](runtime& rt, index_t length) { return save_and_load(rt, 1, length); },
      1'000'000, 10'000'000);
}
