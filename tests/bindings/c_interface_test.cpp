// The C interface: that each call reaches the runtime, and that no argument can crash it.
#include <placid/placid.h>

#include "support/machines.hpp"

namespace placid::testing {
namespace {

MATCHER_P2(fails_with, status, words, "") {
  *result_listener << placid_last_error();
  return arg == status &&
         std::string_view(placid_last_error()).find(words) != std::string_view::npos;
}

auto is_refused(const char* words) {
  return fails_with(PLACID_USAGE_ERROR, words);
}

placid_status add_argument(const placid_call* call) {
  for (const placid_view& cells : std::span(call->views, call->view_count)) {
    for (int64_t i = cells.bounds.lo[0]; i < cells.bounds.hi[0]; ++i)
      PLACID_AT1(int, cells, i) += *static_cast<const int*>(call->argument);
  }
  return PLACID_OK;
}

class c_interface : public ::testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(placid_runtime_create("sim:devices=2", &rt), PLACID_OK);
    x = filled(0);
  }
  void TearDown() override {
    EXPECT_EQ(placid_wait(rt), PLACID_OK) << placid_last_error();
    for (placid_array each : made) EXPECT_EQ(placid_array_destroy(each), PLACID_OK);
    EXPECT_EQ(placid_runtime_destroy(rt), PLACID_OK);
  }

  static placid_access access(placid_array array, int mode, int region = PLACID_WHOLE) {
    placid_access all{};
    all.array = array;
    all.mode = mode;
    all.region = region;
    return all;
  }

  placid_array filled(int value, const placid_box& bounds = {1, {-2}, {6}}) {
    EXPECT_EQ(
        placid_array_create(rt, sizeof value, &bounds, PLACID_ROW_MAJOR, &made.emplace_back()),
        PLACID_OK);
    placid_access all = access(made.back(), PLACID_WRITE);
    all.place = PLACID_DEVICE(0);
    EXPECT_EQ(placid_fill(rt, &all, &value, sizeof value), PLACID_OK);
    return made.back();
  }

  placid_status add(const std::vector<placid_access>& accesses, int amount, placid_task task = {}) {
    std::array<int, 100> argument{amount};
    task.host = task.device = &add_argument;
    task.accesses = accesses.data();
    task.access_count = accesses.size();
    task.argument = argument.data();
    task.argument_bytes = accesses.size() > 1 ? sizeof argument : sizeof amount;
    return placid_submit(rt, &task);
  }

  int value_at(placid_array array, int64_t i) {
    const placid_access all = access(array, PLACID_READ);
    placid_view cells{};
    placid_guard guard = nullptr;
    if (placid_acquire(rt, &all, &cells, &guard) != PLACID_OK) return -1;
    const int value = PLACID_AT1(int, cells, i);
    EXPECT_EQ(placid_release(guard), PLACID_OK);
    return value;
  }

  placid_runtime rt = nullptr;
  placid_array x = nullptr;
  std::vector<placid_array> made;
};

TEST_F(c_interface, runs_tasks_on_regions_places_and_grids) {
  placid_access part = access(x, PLACID_READ_WRITE, PLACID_BOX);
  part.box = {1, {-2}, {0}};
  placid_task where{};
  where.place = PLACID_DEVICE(1);
  EXPECT_EQ(add({part}, 1, where), PLACID_OK);
  std::size_t bytes = 0;
  EXPECT_EQ(placid_bytes_copied(rt, &bytes), PLACID_OK);
  EXPECT_EQ(bytes, 2 * sizeof(int));

  placid_task spread{};
  EXPECT_EQ(placid_grid_of_all_devices(rt, 0, &spread.grid), PLACID_OK);
  EXPECT_EQ(placid_array_bounds(x, &spread.box), PLACID_OK);
  EXPECT_EQ(add({access(x, PLACID_READ_WRITE, PLACID_PIECE)}, 10, spread), PLACID_OK);
  placid_access joined = access(x, PLACID_READ_WRITE);
  joined.place = PLACID_COMPOSITE;
  joined.grid = spread.grid;
  std::vector many{joined};
  for (int i = 0; i < 20; ++i) many.push_back(access(filled(i), PLACID_READ_WRITE));
  EXPECT_EQ(add(many, 100), PLACID_OK);
  EXPECT_EQ(placid_grid_destroy(spread.grid), PLACID_OK);
  EXPECT_EQ(value_at(x, -1), 111);
  EXPECT_EQ(value_at(x, 5), 110);
  EXPECT_EQ(value_at(made.back(), 0), 119);
}

TEST_F(c_interface, records_repeats_and_runs_on_a_stream) {
  static std::function<placid_status()> step;
  placid_array left = filled(3, {});
  step = [&] {
    add({access(left, PLACID_READ_WRITE)}, -1);
    return add({access(x, PLACID_READ_WRITE)}, 1);
  };
  const placid_tasks tasks = [](void* /*argument*/) { return step(); };
  placid_recording recording = nullptr;
  int64_t rounds = 0;
  EXPECT_EQ(placid_repeat_while(rt, left, 100, tasks, nullptr, &rounds), PLACID_OK);
  EXPECT_EQ(rounds, 3);
  EXPECT_EQ(placid_record(rt, tasks, nullptr, &recording), PLACID_OK);
  EXPECT_EQ(placid_replay(recording, 10), PLACID_OK);
  EXPECT_EQ(placid_recording_destroy(recording), PLACID_OK);
  EXPECT_EQ(placid_run_on(rt, nullptr, tasks, nullptr), PLACID_OK);
  EXPECT_EQ(value_at(x, 0), 14);
  step = [&] { return add({access(nullptr, PLACID_READ)}, 1); };
  EXPECT_THAT(placid_record(rt, tasks, nullptr, &recording), is_refused("array handle is null"));
  EXPECT_EQ(recording, nullptr);
}

TEST_F(c_interface, reports_failures_and_budgets_by_their_own_codes) {
  placid_task task{};
  task.name = "doomed";
  task.host = [](const placid_call* /*call*/) { return placid_fail("no luck"); };
  EXPECT_EQ(placid_submit(rt, &task), PLACID_OK);
  EXPECT_THAT(placid_wait(rt), fails_with(PLACID_TASK_ERROR, "\"doomed\" on host failed: no luck"));
  task.host = [](const placid_call* /*call*/) {
    placid_completion end = nullptr;
    placid_complete_later(&end);
    return placid_completion_finish(end, "from outside");
  };
  EXPECT_EQ(placid_submit(rt, &task), PLACID_OK);
  EXPECT_THAT(placid_wait(rt), fails_with(PLACID_TASK_ERROR, "from outside"));
  EXPECT_EQ(placid_set_budget(rt, PLACID_DEVICE(0), 1), PLACID_OK);
  EXPECT_THAT(add({access(x, PLACID_READ_WRITE)}, 1), fails_with(PLACID_OUT_OF_MEMORY, "budget"));
}

TEST_F(c_interface, refuses_null_stale_and_foreign_handles) {
  int local = 0;
  EXPECT_THAT(placid_wait(nullptr), is_refused("runtime handle is null"));
  EXPECT_THAT(placid_wait(reinterpret_cast<placid_runtime>(&local)),
              is_refused("not one that Placid made"));
  EXPECT_THAT(placid_wait(reinterpret_cast<placid_runtime>(x)),
              is_refused("not one that Placid made"));
  placid_array stale = nullptr;
  EXPECT_EQ(placid_token_create(rt, &stale), PLACID_OK);
  EXPECT_THAT(placid_discard(rt, stale), is_refused("token"));
  EXPECT_EQ(placid_array_destroy(stale), PLACID_OK);
  EXPECT_NE(filled(1), stale);
  EXPECT_THAT(placid_array_destroy(stale), is_refused("has been destroyed"));
  EXPECT_EQ(placid_array_destroy(nullptr), PLACID_OK);
  placid_runtime other = nullptr;
  EXPECT_EQ(placid_runtime_create("host", &other), PLACID_OK);
  EXPECT_THAT(placid_discard(other, x), is_refused("another runtime's data"));
  EXPECT_EQ(placid_runtime_destroy(other), PLACID_OK);
  EXPECT_THAT(placid_runtime_create("host", nullptr), is_refused("null pointer"));
  EXPECT_THAT(placid_submit(rt, nullptr), is_refused("null pointer"));
}

TEST_F(c_interface, refuses_what_the_types_of_the_other_language_rule_out) {
  const std::array<int, 4> constants{1, 2, 3, 4};
  const placid_box two{1, {0}, {2}};
  const std::array<int64_t, 2> strides{2, 0};
  placid_array fixed = nullptr;
  EXPECT_THAT(placid_array_adopt_const(rt, constants.data(), 4, &two, 0, &strides[1], &fixed),
              is_refused("strides"));
  EXPECT_EQ(placid_array_adopt_const(rt, constants.data(), 4, &two, 0, strides.data(), &fixed),
            PLACID_OK);
  made.push_back(fixed);
  EXPECT_EQ(value_at(fixed, 1), 3);
  EXPECT_EQ(placid_array_name(fixed, "fixed"), PLACID_OK);
  EXPECT_THAT(add({access(fixed, PLACID_WRITE)}, 1), is_refused("\"fixed\" was adopted read-only"));
  EXPECT_THAT(add({access(x, 0)}, 1), is_refused("unknown mode"));
  EXPECT_THAT(add({access(x, PLACID_READ, 9)}, 1), is_refused("unknown region"));
  EXPECT_THAT(add({access(x, PLACID_READ, PLACID_BOX)}, 1), is_refused("rank 0"));
  placid_task wrong{};
  EXPECT_THAT(placid_submit(rt, &wrong), is_refused("host form"));
  wrong.place = 1;
  EXPECT_THAT(add({}, 1, wrong), is_refused("PLACID_DEVICE(n)"));
  const placid_box deep{5, {}, {}};
  EXPECT_THAT(placid_array_create(rt, 4, &deep, 0, &fixed), is_refused("rank 5"));
  const placid_access from = access(filled(1, {}), PLACID_READ);
  const placid_access to = access(x, PLACID_WRITE);
  EXPECT_THAT(placid_copy(rt, &from, &to), is_refused("ranks"));
}

TEST_F(c_interface, gives_an_empty_piece_for_a_box_that_is_inside_out) {
  placid_task task{};
  task.box = {1, {5}, {2}};
  int64_t length = -1;
  task.argument = &length;
  task.host = [](const placid_call* call) {
    *static_cast<int64_t*>(call->argument) = call->piece.hi[0] - call->piece.lo[0];
    return PLACID_OK;
  };
  EXPECT_EQ(placid_submit(rt, &task), PLACID_OK);
  EXPECT_EQ(placid_wait(rt), PLACID_OK);
  EXPECT_EQ(length, 0);
}

TEST(c_interface_at_exit, still_keeps_messages) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fail_twice_and_exit = [] {
    (void)placid_fail("a message that is too long to be kept inside its string");
    (void)std::atexit([] {
      (void)placid_fail(std::string(200, 'x').c_str());
      (void)std::fprintf(stderr, "kept %zu", std::string(placid_last_error()).size());
    });
    std::exit(0);
  };
  EXPECT_EXIT(fail_twice_and_exit(), ::testing::ExitedWithCode(0), "kept 200");
}

/// The views are the starts, the columns, x and y.
placid_status sum_named(const placid_call* call) {
  const placid_view* v = call->views;
  for (int64_t i = call->piece.lo[0]; i < call->piece.hi[0]; ++i) {
    PLACID_AT1(int, v[3], i) = 0;
    for (int k = PLACID_AT1(int, v[0], i); k < PLACID_AT1(int, v[0], i + 1); ++k)
      PLACID_AT1(int, v[3], i) += PLACID_AT1(int, v[2], PLACID_AT1(int, v[1], k));
  }
  return PLACID_OK;
}

TEST_F(c_interface, multiplies_a_sparse_matrix_over_uneven_parts) {
  const auto adopted = [&](std::vector<int>& values) {
    const placid_box bounds{1, {0}, {std::ssize(values)}};
    EXPECT_EQ(placid_array_adopt(rt, values.data(), sizeof(int), &bounds, PLACID_ROW_MAJOR, nullptr,
                                 &made.emplace_back()),
              PLACID_OK);
    return made.back();
  };
  std::array<std::vector<int>, 4> values{
      {{0, 2, 2, 5}, {0, 4, 1, 4, 4}, {1, 10, 0, 0, 100}, {7, 7, 7}}};
  std::array accesses{access(adopted(values[0]), PLACID_READ, PLACID_HALO),
                      access(adopted(values[1]), PLACID_READ, PLACID_SEGMENTS),
                      access(adopted(values[2]), PLACID_READ, PLACID_VIA),
                      access(adopted(values[3]), PLACID_OVERWRITE, PLACID_PIECE)};
  accesses[0].radius[0] = 1;
  accesses[1].starts = accesses[2].starts = accesses[0].array;
  placid_task task{};
  task.host = task.device = sum_named;
  task.accesses = accesses.data();
  task.access_count = accesses.size();
  task.box = {1, {0}, {3}};
  placid_grid even = nullptr;
  const std::array<int64_t, 3> offsets{0, 1, 3};
  ASSERT_EQ(placid_grid_of_all_devices(rt, 0, &even), PLACID_OK);
  EXPECT_THAT(placid_grid_blocked_at(even, nullptr, 3, &task.grid), is_refused("null"));
  ASSERT_EQ(placid_grid_blocked_at(even, offsets.data(), offsets.size(), &task.grid), PLACID_OK);
  EXPECT_THAT(placid_submit(rt, &task), is_refused("handle is null"));
  accesses[2].indices = accesses[1].array;
  EXPECT_EQ(placid_submit(rt, &task), PLACID_OK) << placid_last_error();
  EXPECT_EQ(placid_wait(rt), PLACID_OK);
  EXPECT_THAT(values[3], ::testing::ElementsAre(101, 0, 210));

  values[1][3] = 5;
  EXPECT_THAT(placid_submit(rt, &task), fails_with(PLACID_TASK_ERROR, "finds 5 at (3)"));
  ASSERT_EQ(placid_array_set_kind(accesses[1].array, PLACID_REAL), PLACID_OK);
  EXPECT_THAT(placid_submit(rt, &task), is_refused("cannot be indices"));
  EXPECT_EQ(placid_wait(rt), PLACID_OK);
  for (placid_grid each : {even, task.grid}) EXPECT_EQ(placid_grid_destroy(each), PLACID_OK);
}

}  // namespace
}  // namespace placid::testing
