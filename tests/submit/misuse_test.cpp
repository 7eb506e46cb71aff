// Mistakes that could crash or hang are usage errors, and a forked child is left in peace.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using misuse = on_machine;
INSTANTIATE_TEST_SUITE_P(on, misuse, ::testing::Values<std::string>("host", "sim:devices=2"),
                         name_machine);

TEST_P(misuse, of_a_null_function_is_refused) {
  const auto x = rt.create<word>(8);
  const auto is_null = throws<usage_error>("is a null function");
  void (*const no_task)(view<word>) = nullptr;
  void (*const no_loop)(index_t, view<word>) = nullptr;
  void (*const no_tasks)() = nullptr;
  box<1> (*const no_region)(box<1>) = nullptr;
  index_t (*const no_split)(coordinates, coordinates, coordinates) = nullptr;
  EXPECT_THAT([&] { rt.task(x.write(), no_task); }, is_null);
  EXPECT_THAT([&] { rt.task(x.write(), std::function<void(view<word>)>()); }, is_null);
  EXPECT_THAT([&] { rt.task(x.write(), either{[](stream, view<word>) {}, no_task}); }, is_null);
  EXPECT_THAT([&] { rt.parallel_for(x.bounds(), x.write(), no_loop); }, is_null);
  EXPECT_THAT([&] { (void)rt.record(no_tasks); }, is_null);
  EXPECT_THAT([&] { (void)x.read(no_region); }, is_null);
  EXPECT_THAT([&] { (void)partitioner(no_split); }, is_null);
  EXPECT_EQ(rt.stats().tasks(), 0U);
}

TEST_P(misuse, of_the_runtime_by_a_partitioning_or_region_function_is_refused) {
  const auto x = rt.create<word>(8);
  const auto nothing = [](index_t /*i*/, view<word> /*cells*/) {};
  const auto splits = [&](coordinates, coordinates, coordinates) { return rt.stats().tasks(); };
  const auto names = [&](box<1> part) {
    rt.wait();
    return part;
  };
  const auto is_refused = throws<usage_error>("must not call it");
  EXPECT_THAT([&] { rt.parallel_for(splits, grid_of(2), x.bounds(), x.write(), nothing); },
              is_refused);
  EXPECT_THAT([&] { rt.parallel_for(grid_of(2), x.bounds(), x.write(names), nothing); },
              is_refused);
}

TEST_P(misuse, of_a_released_guard_is_refused) {
  auto cells = rt.acquire(rt.create<word>(8).write());
  auto scalar = rt.acquire(rt.create<word>().write());
  const auto taken = std::move(scalar);
  cells.release();
  EXPECT_THAT([&] { cells(0) = 1; }, throws<usage_error>("has been released"));
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_THAT([&] { scalar() = 1; }, throws<usage_error>("moved from"));
}

TEST_P(misuse, of_a_piece_that_passes_its_array_is_refused_unless_it_is_clipped) {
  const auto u = rt.create<word>(8, 8).named("u");
  rt.fill(u.write(), 0);
  const box<2> too_wide({0, 0}, {7, 9});
  const auto count = [](index_t i, index_t j, view<word, 2> cells) {
    if (j < 8) ++cells(i, j);
  };
  for (const exec_place& where : {far(), exec_place(grid_of(2))}) {
    EXPECT_THAT([&] { rt.parallel_for(where, too_wide, u.rw(piece), count); },
                throws<usage_error>("\"u\"", "[0,7)x[0,9) passes its edge", "clipped(piece)"));
    rt.parallel_for(where, too_wide, u.rw(clipped(piece)), count);
  }
  EXPECT_EQ(rt.acquire(u.read())(6, 7), 2U);
}

#ifndef __SANITIZE_THREAD__  // which allows no threads after a fork
TEST_P(misuse, of_its_parents_runtime_is_refused_in_a_child_that_can_still_end) {
  std::vector<word> own(8, 1);
  auto x = rt.adopt(own);
  auto held = rt.acquire(rt.create<word>(8).write());
  const gate later;
  rt.task(x.rw(), [later](view<word>) { later.pass(); });
  add(rt, far(), x.rw(), 1);
#ifdef __SANITIZE_ADDRESS__  // whose allocator stays locked in the child if a busy thread held it
  usleep(500'000);
#endif
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_refused =
        ::testing::Value([&] { rt.wait(); }, throws<usage_error>("forked child"));
    held.release();
    x = {};
    rt = runtime(machine::parse(GetParam()));
    add(rt, far(), rt.adopt(own).rw(), 5);
    rt = runtime(machine::host());
#ifdef __SANITIZE_ADDRESS__  // which would report what the child must leave alone
    _exit(is_refused && own[0] == 6 ? 0 : 1);
#else
    std::exit(is_refused && own[0] == 6 ? 0 : 1);
#endif
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  later.open();
  rt.wait();
  EXPECT_EQ(own[0], 2U);
}
#endif

TEST(host_threads, beyond_the_cores_print_nothing) {
  ::testing::internal::CaptureStderr();
  {
    runtime rt(machine::host(),
               {.host_threads = 4 * static_cast<int>(std::thread::hardware_concurrency())});
    for (int i = 0; i < 100; ++i) write_codes(rt, exec_place::host(), rt.create<word>(9).write());
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(version, is_the_same_in_the_macros_and_the_library) {
  EXPECT_EQ(version(), std::to_string(PLACID_VERSION_MAJOR) + '.' +
                           std::to_string(PLACID_VERSION_MINOR) + '.' +
                           std::to_string(PLACID_VERSION_PATCH));
}

}  // namespace
}  // namespace placid::testing
