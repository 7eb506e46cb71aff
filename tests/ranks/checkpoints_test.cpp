// Saves and loads over several ranks, in a folder that they share.
#include "checkpoints/fixtures.hpp"
#include "checkpoints/random_program.hpp"
#include "ranks/fixtures.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

class checkpoints_on_ranks : public on_ranks {
protected:
  checkpoints_on_ranks() {
    MPI_Bcast(folder.data(), static_cast<int>(folder.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    file = folder + "run.h5";
  }
  ~checkpoints_on_ranks() override { MPI_Barrier(MPI_COMM_WORLD); }

  const temporary_folder own_folder;
  std::string folder = own_folder / "";
  std::string file;
};
INSTANTIATE_TEST_SUITE_P(on, checkpoints_on_ranks,
                         ::testing::Values<std::string>("host", "sim:devices=2,peers=none",
                                                        "cuda:devices=1"),
                         name_machine);

TEST_P(checkpoints_on_ranks, match_a_plain_vector) {
  const auto [first, count] = test_seeds(4);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    mpi::runtime rt(MPI_COMM_WORLD, each());
    run_checkpoint_program(rt, seed, folder, false);
  }
}

TEST_P(checkpoints_on_ranks, pass_between_one_process_and_many_and_move_nothing) {
  const index_t rows = index_t{32} * size;
  if (rank == 0) {
    runtime alone(machine::host());
    hdf5::save(alone, file, {{"u", make_field(alone, exec_place::host(), rows, 64)}});
  }
  mpi::runtime rt(MPI_COMM_WORLD, each());
  rt.set_budget(data_place::host(), rank == size - 1 ? 16 << 10 : 1 << 20);
  const auto u = rt.create<word>(rows, 64);
  hdf5::load(rt, rt.all_devices(), file, {{"u", u}});
  const statistics loaded = rt.stats();
  std::size_t held = 0;
  for (int device = -1; device < rt.device_count(); ++device)
    held += loaded.bytes_in_use(data_place::device(device));
  EXPECT_EQ(held, sizeof(word) * 32 * 64);

  add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
  hdf5::save(rt, file, {{"u", u}},
             {{"by", std::string(5000 * static_cast<std::size_t>(rank), 'x')}});
  rt.wait();
  EXPECT_LE(rt.bytes_sent(), 64U);  // how this rank's writes ended
  EXPECT_EQ(wrong_cells(file, 1), 0);
}

TEST_P(checkpoints_on_ranks, are_written_by_every_rank_even_within_one_window) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  hdf5::save(rt, file, {{"u", make_field(rt, rt.all_devices(), index_t{64} * size, 256)}});
  rt.wait();
  EXPECT_LE(rt.bytes_sent(), 64U);
  EXPECT_EQ(wrong_cells(file), 0);
}

TEST_P(checkpoints_on_ranks, of_the_users_own_delay_no_acquire_of_new_values) {
  mpi::runtime rt(MPI_COMM_WORLD, each(), {.host_threads = 2});
  if (rt.device_count() == 0) return;
  const auto u = make_field(rt, rt.all_devices(), 16, 16);
  const gate started;
  const gate opened;
  rt.task(u.read(), [=](view<const word, 2> old) {
    started.open();
    opened.pass();
    EXPECT_EQ(old(0, 0), code_of(0, 0));
  });
  started.pass();
  add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
  EXPECT_EQ(rt.acquire(u.read(box<2>({0, 0}, {1, 1})))(0, 0), code_of(0, 0) + 1);
  opened.open();
  EXPECT_EQ(wrong_cells(rt, u, 1), 0);
  rt.wait();
}

TEST_P(checkpoints_on_ranks, fail_on_all_if_they_fail_on_one) {
  mpi::runtime rt(MPI_COMM_WORLD, each());
  rt.set_budget(data_place::host(), 16 << 10);
  const auto u = make_field(rt, rt.all_devices(), 64, 64);
  const auto save = [&] { hdf5::save(rt, file, {{"u", u}}); };
  save();
  rt.wait();
  add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
  for (const std::string_view failing : {"fsync", "pread"}) {
    const watched_disk broken(
        [&](std::string_view call) { return rank == size - 1 && call == failing ? ENOSPC : 0; });
    if (failing == "fsync") {
      const auto failure = throws<task_error>("cannot save \"u\" to", file, "No space left");
      save();
      EXPECT_THAT(save, failure);
      EXPECT_THAT([&] { rt.wait(); }, failure);
    } else {
      EXPECT_THAT(
          [&] {
            hdf5::load(rt, file, {{"u", u}});
          },
          throws<usage_error>("cannot load \"u\" from", file));
    }
  }
  EXPECT_THAT(
      [&] {
        hdf5::save(rt, folder + "no/run.h5", {{"u", u}});
      },
      throws<usage_error>("No such file"));
  EXPECT_EQ(wrong_cells(rt, u, 1), 0);

  rt.task(mpi::on_rank(size - 1), u.rw(box<2>({0, 0}, {1, 1})),
          [](view<word, 2>) { throw std::runtime_error("burst"); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("burst"));
  save();
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("cannot save \"u\" to", file, "spoiled"));
  EXPECT_THAT(files_in(folder), ::testing::ElementsAre("run.h5"));
  EXPECT_EQ(wrong_cells(file), 0);
}

TEST_P(checkpoints_on_ranks, need_one_file_in_a_folder_that_all_share) {
  if (size == 1) return;
  mpi::runtime rt(MPI_COMM_WORLD, each());
  rt.set_budget(data_place::host(), 16 << 10);
  const auto u = make_field(rt, rt.all_devices(), 64, 64);
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(own_folder / "");
  hdf5::save(rt, "run.h5", {{"u", u}});
  std::filesystem::current_path(before);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("all ranks must share the folder"));
  MPI_Barrier(MPI_COMM_WORLD);  // or a rank that is still waiting may hear of the next error
  const std::vector<hdf5::dataset> arrays(rank == 0 ? 1 : 0, {"u", u});
  EXPECT_THAT([&] { hdf5::save(rt, file, arrays); }, throws<usage_error>("different programs"));
  EXPECT_THAT(files_in(own_folder / ""), ::testing::IsEmpty());
}

}  // namespace
}  // namespace placid::testing
