// via() and segments() over several ranks.

#include "ranks/fixtures.hpp"
#include "support/edge_loop.hpp"
#include "support/mesh_program.hpp"

namespace placid::testing {
namespace {

class meshes_on_ranks : public on_ranks {
protected:
  template <class Play>
  static void for_each_seed(std::uint64_t usual_count, Play play) {
    const auto [first, count] = test_seeds(usual_count);
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
      SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
      mpi::runtime rt(MPI_COMM_WORLD, each(), {.backlog = seed % 3 == 0 ? 2U : 512U});
      play(rt, seed);
    }
  }

  static std::size_t sent_by_all(const mpi::runtime& rt) {
    std::uint64_t bytes = rt.bytes_sent();
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return bytes;
  }
};
INSTANTIATE_TEST_SUITE_P(on, meshes_on_ranks, rank_machines, name_machine);

TEST_P(meshes_on_ranks, match_the_interpreter) {
  for_each_seed(5, [](runtime& rt, std::uint64_t seed) { run_mesh_program(rt, seed); });
}

TEST_P(meshes_on_ranks, send_exactly_the_stale_rows_and_the_sums) {
  std::size_t checked = 0;
  for_each_seed(3, [&](mpi::runtime& rt, std::uint64_t seed) {
    checked += run_metered_mesh_program(
        rt, seed, {rt.all_devices().size() / size, [&] { return sent_by_all(rt); }});
  });
  EXPECT_EQ(checked > 0, size > 1);
}

TEST_P(meshes_on_ranks, send_only_the_ghosts_of_a_large_mesh) {
  if (size != 4 || GetParam().starts_with("sim"))
    GTEST_SKIP() << "it is for four ranks, with one place each";
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const lattice_mesh mesh(64, true);
  edge_loop loop(rt, rt.all_devices(), mesh);
  loop.step();
  const std::size_t before = sent_by_all(rt);
  loop.step();
  EXPECT_EQ(sent_by_all(rt) - before, 2 * mesh.ghosts() * sizeof(word));
  EXPECT_EQ(values_of(rt, loop.x), loop.expected());
}

struct link_to_earlier {
  int nodes;

  PLACID_FUNCTION void operator()(index_t e, view<int, 2> ends) const {
    ends(e, 0) = static_cast<int>(e);
    ends(e, 1) = static_cast<int>(e + nodes - 2) % nodes;
  }
};

TEST_P(meshes_on_ranks, keep_only_their_own_indices_and_pages) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  std::vector<exec_place> firsts;
  for (std::size_t first = 0; first < rt.all_devices().size();
       first += std::max(rt.device_count(), 1))
    firsts.push_back(rt.all_devices()[first]);
  const exec_place_grid all(firsts);
  constexpr std::size_t part_mib = 4;
  const auto nodes = static_cast<int>(words_in(part_mib) * size);
  const auto ends = rt.create<int>(nodes, 2);
  const auto x = rt.create<word>(nodes);
  const auto y = rt.create<word>(nodes);
  rt.parallel_for(all, x.bounds(), ends.write(piece), link_to_earlier{nodes});
  rt.parallel_for(all, x.bounds(), x.write(piece), y.write(piece), start_nodes{});
  rt.parallel_for(all, x.bounds(), ends.read(piece), x.read(via(ends)),
                  y.accumulate(op::sum, via(ends)), add_differences{});
  EXPECT_EQ(rt.acquire(y.read(box<1>(0, 1)))(0),
            code_of(index_t{nodes - 2} * (nodes - 2)) + code_of(4) - 2 * code_of(0));
  EXPECT_LT(rt.bytes_sent(), 1024U);
  // Three arrays have a part each, and two of them a page of ghosts. A simulated device also has
  // the list of named rows that its kernels are checked against.
  for (int device = -1; device < std::min(rt.device_count(), 1); ++device) {
    const std::size_t parts = device == 0 && GetParam().starts_with("sim") ? 4 : 3;
    EXPECT_LE(rt.stats().peak_bytes(data_place::device(device)), (parts * part_mib + 5) << 20);
  }
}

TEST_P(meshes_on_ranks, all_fetch_indices_that_only_one_has_read) {
  const auto play = [](runtime& rt, const exec_place& one) {
    std::vector<int> zeros(16);
    const auto ends = rt.adopt(zeros.data(), 8, 2);
    const auto x = rt.create<word>(8);
    const auto y = rt.create<word>(8);
    rt.parallel_for(exec_place::host(), x.bounds(), x.write(piece), y.write(piece), start_nodes{});
    rt.parallel_for(one, x.bounds(), ends.write(piece), link_to_earlier{8});
    const exec_place each_rank = exec_place_grid({exec_place::host(), exec_place::host()});
    for (const exec_place& place : {one, each_rank}) {
      rt.parallel_for(place, x.bounds(), ends.read(piece), x.read(via(ends)),
                      y.accumulate(op::sum, via(ends)), add_differences{});
    }
    return values_of(rt, y);
  };
  runtime alone(machine::host());
  mpi::runtime rt(MPI_COMM_WORLD, each());
  EXPECT_EQ(play(rt, mpi::on_rank(0)), play(alone, exec_place::host()));
}

TEST_P(meshes_on_ranks, agree_after_a_failure_on_what_they_had_acquired) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const std::vector<int> indices{2 * size - 1, 2 * size};
  const auto ends = rt.adopt(indices.data(), 1, 2);
  const auto x = rt.create<word>(4 * size);
  const auto y = rt.create<word>(4 * size);
  rt.parallel_for(rt.all_devices(), x.bounds(), x.write(piece), y.write(piece), start_nodes{});
  std::vector<word> expected = values_of(rt, y);
  rt.parallel_for(mpi::on_rank(0), box<1>(0, 1), ends.read(piece), x.read(via(ends)),
                  y.accumulate(op::sum, via(ends)), add_differences{});
  rt.task(mpi::on_rank(0), [] { throw std::runtime_error("as planned"); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("as planned"));
  const word flux =
      code_of(index_t{indices[1]} * indices[1]) - code_of(index_t{indices[0]} * indices[0]);
  expected[indices[0]] += flux;
  expected[indices[1]] -= flux;
  EXPECT_EQ(values_of(rt, y), expected);
}

TEST_P(meshes_on_ranks, all_refuse_an_index_that_one_finds) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  const std::vector<int> indices{0, 1, 2, 3, 4, 5, 6, 9};
  const auto ends = rt.adopt(indices.data(), 4, 2).named("ends");
  const auto x = rt.create<word>(8).named("x");
  const auto y = rt.create<word>(8);
  rt.parallel_for(rt.all_devices(), x.bounds(), x.write(piece), y.write(piece), start_nodes{});
  EXPECT_THAT(
      [&] {
        rt.parallel_for(rt.all_devices(), box<1>(0, 4), ends.read(piece), x.read(via(ends)),
                        y.accumulate(op::sum, via(ends)), add_differences{});
      },
      throws<task_error>(R"(9 at (3, 1) of "ends")"));
  EXPECT_EQ(values_of(rt, y), std::vector<word>(8));
}

}  // namespace
}  // namespace placid::testing
