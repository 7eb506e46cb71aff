// Slow disks, full disks, spoiled cells and wrong files.
#include <hdf5.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <atomic>
#include <thread>

#include "checkpoints/fixtures.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

using troubled_save = with_a_file;
INSTANTIATE_TEST_SUITE_P(on, troubled_save, checkpoint_machines, name_machine);

/// Holds back each write that a thread other than this one makes.
auto writes_wait_for(const gate& opened) {
  return [opened, caller = std::this_thread::get_id()](std::string_view call) {
    if (call == "pwrite" && std::this_thread::get_id() != caller) opened.pass();
    return 0;
  };
}

TEST_P(troubled_save, holds_up_neither_later_steps_nor_other_saves) {
  rt = runtime(machine::parse(GetParam()), {.host_threads = 1, .backlog = 64});
  const auto u = field_of(64, 64);
  const gate opened;
  const watched_disk slow(writes_wait_for(opened));
  hdf5::save(rt, file, {{"u", u}});
  for (int step = 1; step <= 200; ++step) {
    add(rt, blocked{}, rt.all_devices(), u.bounds(), u.rw(piece), 1);
    if (step == 100) hdf5::save(rt, folder / "later.h5", {{"u", u}});
  }
  EXPECT_EQ(wrong_cells(rt, u, 200), 0);
  EXPECT_FALSE(std::filesystem::exists(file));
  opened.open();
  rt.wait();
  EXPECT_EQ(wrong_cells(file), 0);
  EXPECT_EQ(wrong_cells(folder / "later.h5", 100), 0);
}

TEST_P(troubled_save, is_on_disk_before_it_replaces_the_older_file) {
  std::mutex lock;
  std::string calls;
  const auto u = field_of(8, 8);
  const watched_disk log([&](std::string_view call) {
    const std::scoped_lock held(lock);
    calls += std::string(call) + ' ';
    return 0;
  });
  hdf5::save(rt, file, {{"u", u}});
  rt.wait();
  EXPECT_EQ(calls, "ftruncate pwrite pwrite fsync pwrite fsync rename fsync ");
}

TEST_P(troubled_save, fails_once_and_harms_nothing_whichever_call_fails) {
  rt.set_budget(data_place::host(), 16 << 10);  // for several windows
  hdf5::save(rt, file, {{"u", field_of(32, 64)}});
  rt.wait();
  const auto u = field_of(32, 64, 1);
  for (int sound_calls = 0;; ++sound_calls) {
    std::atomic<int> left = sound_calls;
    std::atomic<bool> is_renamed = false;
    const watched_disk full([&](std::string_view call) {
      if (call == "pread") return 0;
      if (left-- <= 0 && !is_renamed) return ENOSPC;
      is_renamed = is_renamed || call == "rename";
      return 0;
    });
    try {
      hdf5::save(rt, file, {{"u", u}});
      rt.wait();
      EXPECT_GE(sound_calls, 8);
      break;
    } catch (const error& problem) {
      EXPECT_THAT(problem.what(),
                  ::testing::HasSubstr("cannot save \"u\" to \"" + file + "\": No space left"));
    }
    EXPECT_NO_THROW(rt.wait());
    expect_only_the_file();
    ASSERT_EQ(wrong_cells(file), 0);
  }
  EXPECT_EQ(wrong_cells(file, 1), 0);
  EXPECT_EQ(wrong_cells(rt, u, 1), 0);
}

TEST_P(troubled_save, is_thrown_once_by_a_wait_a_load_or_a_later_save_that_goes_ahead) {
  const auto u = field_of(8, 8);
  const auto spoiled = field_of(8, 8);
  rt.task(spoiled.rw(), [](view<word, 2>) { throw std::runtime_error("burst"); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("burst"));
  const auto save_badly = [&] { hdf5::save(rt, file, {{"u", spoiled}}); };
  const auto save = [&] { hdf5::save(rt, file, {{"u", u}}); };
  const auto load = [&] { hdf5::load(rt, file, {{"u", u}}); };
  const auto failure = throws<task_error>(file, "spoiled");

  save_badly();
  EXPECT_THAT(save, failure);
  load();
  save_badly();
  EXPECT_THAT(load, failure);
  load();
  save_badly();
  EXPECT_THAT([&] { rt.wait(); }, failure);
  save();
  save_badly();
  const auto save_others = [&] {
    // They go on until that save has ended, which they need not wait for.
    for (int i = 0; i < 100'000; ++i) hdf5::save(rt, folder / std::to_string(i % 16), {});
  };
  EXPECT_THAT(save_others, failure);
  rt.wait();
  EXPECT_EQ(wrong_cells(file), 0);
}

TEST_P(troubled_save, leaves_nothing_that_could_pass_for_a_checkpoint) {
  const gate opened;
  const watched_disk slow(writes_wait_for(opened));
  hdf5::save(rt, file, {{"u", field_of(8, 8)}});
  const std::string partial = folder / *files_in(folder / "").begin();
  EXPECT_THAT([&] { hdf5::load(rt, partial, {}); }, throws<usage_error>("not an HDF5 file"));
  opened.open();
  rt.wait();
}

TEST_P(troubled_save, never_has_spoiled_cells) {
  const auto u = field_of(32, 8);
  hdf5::save(rt, file, {{"u", u}});
  rt.task(u.rw(box<2>({5, 5}, {6, 6})), [](view<word, 2>) { throw std::runtime_error("burst"); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("burst"));
  hdf5::save(rt, file, {{"sound", field_of(2, 2)}, {"u", u}});
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("cannot save \"u\" to", file, "spoiled"));
  expect_only_the_file();
  hdf5::load(rt, rt.all_devices(), file, {{"u", u}});
  EXPECT_EQ(wrong_cells(rt, u), 0);
}

struct half_described {
  int kept;
  double lost;
};

}  // namespace
}  // namespace placid::testing

template <>
placid::hdf5::members<placid::testing::half_described> placid::hdf5::describe() {
  return {{"kept", &testing::half_described::kept}};
}

namespace placid::testing {
namespace {

TEST_P(troubled_save, refuses_a_wrong_call_and_leaves_the_older_file) {
  const auto u = field_of(4, 4);
  hdf5::save(rt, file, {{"u", u}});
  const auto halves = rt.create<half_described>(2);
  rt.fill(halves.write(), {});
  runtime other(machine::host());
  const auto refused = [&](const std::string& path, const std::vector<hdf5::dataset>& arrays,
                           const char* cause, const hdf5::attributes& values = {}) {
    EXPECT_THAT([&] { hdf5::save(rt, path, arrays, values); },
                throws<usage_error>("cannot save \"" + arrays.back().name, path, cause));
  };
  refused(folder / "no/run.h5", {{"u", u}}, "No such file");
  refused(folder / ".", {{"u", u}}, "not a regular file");
  refused("", {{"u", u}}, "not the name of a file");
  refused(file, {{"u", u}, {"v", rt.create<word>(3)}}, "never");
  refused(file, {{"u", u, box<2>({0, 0}, {5, 4})}}, "[0,5)");
  refused(file, {{"u", logical_data<word>()}}, "empty");
  refused(file, {{"u", other.create<word>(3)}}, "another runtime");
  refused(file, {{"u", u}, {"u", u}}, "two arrays");
  refused(file, {{"", u}}, "1 to 1024");
  refused(file, {{std::string(1025, 'u'), u}}, "1 to 1024");
  refused(file, {{"halves", halves}}, "leaves out the member at byte 8");
  refused(file, {{"u", u}}, "Placid's own", {{"placid_format", 2}});
  refused(file, {{"u", u}}, "null character", {{"text", std::string(2, '\0')}});

  const auto save = [&] { hdf5::save(rt, file, {{"u", u}}); };
  EXPECT_THAT([&] { return rt.record(save); }, throws<usage_error>("hdf5::save()", "recording"));
  rt.task(save);
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("hdf5::save()", "may not wait"));
  expect_only_the_file();
  EXPECT_EQ(wrong_cells(file), 0);
}

using troubled_load = with_a_file;
INSTANTIATE_TEST_SUITE_P(on, troubled_load, checkpoint_machines, name_machine);

TEST_P(troubled_load, refuses_a_wrong_file_or_array_and_changes_none) {
  hdf5::save(rt, file, {{"u", field_of(40, 30)}, {"v", field_of(4, 3)}});
  rt.wait();
  const auto u = field_of(40, 30, 1);
  const auto refused = [&](const std::string& path, const hdf5::dataset& second, const char* cause,
                           const partitioner& split = {}) {
    EXPECT_THAT(
        [&] {
          hdf5::load(rt, split, grid_of(2), path, {{"u", u}, second});
        },
        throws<usage_error>("cannot load \"", "\" from \"" + path, cause));
    EXPECT_EQ(wrong_cells(rt, u, 1), 0);
  };
  const hdf5::dataset v("v", rt.create<word>(4, 3));
  refused(folder / "none.h5", v, "No such file");
  refused(folder / ".", v, "not a regular file");
  refused(file, {"w", u}, "no such dataset");
  refused(file, {"v", rt.create<word>(3, 4)}, "shape (4, 3), but the array has (3, 4)");
  refused(file, {"v", rt.create<word>(12)}, "shape (4, 3), but the array has (12)");
  refused(file, {"v", rt.create<double>(4, 3)}, "holds uint64, but the array holds float64");
  refused(file, {"v", rt.create<std::int64_t>(4, 3)}, "the array holds int64");
  refused(file, v, "not boxes", cyclic{});
  refused(file, v, "cover only", blocked_at({0, 2, 4}));
  const std::vector<word> fixed(12);
  refused(file, {"v", rt.adopt(fixed.data(), 4, 3)}, "const memory");
  const auto held = field_of(4, 3);
  const auto guard = rt.acquire(held.read());
  refused(file, {"v", held}, "guard");
  EXPECT_THAT(
      [&] {
        hdf5::load(rt, exec_place::device(9), file, {{"u", u}});
      },
      throws<usage_error>("cannot load", "9"));

  const std::string whole = text_of_file(file);
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{20}, whole.size() / 2, whole.size() - 1}) {
    std::ofstream(folder / "cut.h5") << whole.substr(0, size);
    refused(folder / "cut.h5", v, "cut off");
  }
}

TEST_P(troubled_load, finds_any_flipped_bit_of_the_header_that_matters) {
  hdf5::save(rt, file, {{"u", field_of(2, 2)}}, {{"case", "hello"}});
  rt.wait();
  const std::string whole = text_of_file(file);
  const auto u = rt.create<word>(2, 2);
  int refused = 0;
  for (std::size_t at = 0; at < whole.size() - u.size() * sizeof(word); ++at) {
    if (whole.find_first_not_of('\0', at) > at + 8) continue;  // most of the header is unused
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    std::ofstream(file) << damaged;
#ifdef __SANITIZE_ADDRESS__  // HDF5 1.10 itself leaks each header whose checksum is wrong
    H5garbage_collect();     // or it would leak a spare block that is being watched
    const __lsan::ScopedDisabler unwatched;
#endif
    try {
      EXPECT_EQ(hdf5::load(rt, file, {{"u", u}}).get<std::string>("case"), "hello");
      EXPECT_EQ(wrong_cells(rt, u), 0);
    } catch (const usage_error& problem) {
      EXPECT_THAT(problem.what(), ::testing::HasSubstr("cannot load"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
  rt = runtime(machine::host());
  EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
}

TEST_P(troubled_load, does_not_wait_for_tasks_on_other_cells) {
  hdf5::save(rt, file, {{"u", field_of(4, 8)}});
  rt.wait();
  const auto u = field_of(8, 8);
  const gate opened;
  rt.task(u.read(box<2>({7, 0}, {8, 8})), [opened](view<const word, 2>) { opened.pass(); });
  hdf5::load(rt, far(), file, {{"u", u, box<2>({0, 0}, {4, 8})}});
  opened.open();
  rt.wait();
}

/// A load that has begun to write an array can no longer leave it as it was.
TEST_P(troubled_load, never_gives_wrong_values_whichever_read_fails) {
  hdf5::save(rt, file, {{"u", field_of(256, 128)}});
  rt.wait();
  int spoiling = 0;
  for (int sound_calls = 0;; ++sound_calls) {
    const auto u = field_of(256, 128, 1);
    std::atomic<int> left = sound_calls;
    try {
      const watched_disk broken([&](std::string_view /*call*/) { return left-- <= 0 ? EIO : 0; });
      hdf5::load(rt, grid_of(2), file, {{"u", u}});
      EXPECT_EQ(wrong_cells(rt, u), 0);
      break;
    } catch (const usage_error& problem) {
      EXPECT_THAT(problem.what(), ::testing::HasSubstr("cannot load \"u\" from \"" + file));
      EXPECT_EQ(wrong_cells(rt, u, 1), 0);
    } catch (const task_error& problem) {
      EXPECT_THAT(problem.what(), ::testing::HasSubstr("cannot load \"u\" from \"" + file));
      EXPECT_THAT([&] { return rt.acquire(u.read()); }, throws<task_error>("spoiled"));
      ++spoiling;
    }
    EXPECT_NO_THROW(rt.wait());
  }
  EXPECT_GT(spoiling, 0);
}

}  // namespace
}  // namespace placid::testing
