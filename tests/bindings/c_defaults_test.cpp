// What the C interface does by default: handing back, kept cells, checks and the last failures.
#define PLACID_CHECK

#include <placid/placid.h>

#include "support/machines.hpp"

namespace placid::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Its argument is the index.
placid_status set_one_cell(const placid_call* call) {
  PLACID_AT1(int, call->views[0], *static_cast<const int*>(call->argument)) = 7;
  return PLACID_OK;
}

placid_status double_argument(const placid_call* call) {
  PLACID_AT1(int, call->views[0], 0) += *static_cast<int*>(call->argument) *= 2;
  return PLACID_OK;
}

class c_defaults : public ::testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(placid_runtime_create("sim", &rt), PLACID_OK);
    const placid_box bounds{1, {0}, {3}};
    ASSERT_EQ(
        placid_array_adopt(rt, own.data(), sizeof(int), &bounds, PLACID_ROW_MAJOR, nullptr, &x),
        PLACID_OK);
  }
  void TearDown() override {
    EXPECT_EQ(placid_array_destroy(x), PLACID_OK);
    EXPECT_EQ(placid_runtime_destroy(rt), PLACID_OK) << placid_last_error();
  }

  [[nodiscard]] placid_access access(int mode) const {
    placid_access made{};
    made.array = x;
    made.mode = mode;
    return made;
  }

  /// On the device.
  placid_status submit(placid_body body, int mode, int argument) {
    const placid_access cells = access(mode);
    placid_task task{};
    task.host = task.device = body;
    task.accesses = &cells;
    task.access_count = 1;
    task.argument = &argument;
    task.argument_bytes = sizeof argument;
    return placid_submit(rt, &task);
  }

  std::array<int, 3> own{5, 5, 5};
  placid_runtime rt = nullptr;
  placid_array x = nullptr;
};

TEST_F(c_defaults, a_write_keeps_cells_and_only_a_plain_wait_hands_them_back) {
  ASSERT_EQ(submit(&set_one_cell, PLACID_WRITE, 1), PLACID_OK);
  ASSERT_EQ(placid_wait_tasks_only(rt), PLACID_OK);
  EXPECT_THAT(own, ElementsAre(5, 5, 5));
  ASSERT_EQ(placid_wait(rt), PLACID_OK);
  EXPECT_THAT(own, ElementsAre(5, 7, 5));
  ASSERT_EQ(submit(&set_one_cell, PLACID_OVERWRITE, 0), PLACID_OK);
  ASSERT_EQ(placid_wait(rt), PLACID_OK);
  EXPECT_THAT(own, ElementsAre(7, -1, -1));
}

TEST_F(c_defaults, each_round_has_a_fresh_argument_and_destroying_the_handle_hands_back) {
  const placid_tasks tasks = [](void* self) {
    return static_cast<decltype(this)>(self)->submit(&double_argument, PLACID_READ_WRITE, 4);
  };
  placid_recording made = nullptr;
  ASSERT_EQ(placid_record(rt, tasks, this, &made), PLACID_OK);
  ASSERT_EQ(placid_replay(made, 3), PLACID_OK);
  ASSERT_EQ(placid_array_destroy(std::exchange(x, nullptr)), PLACID_OK);
  EXPECT_EQ(own[0], 29);
  EXPECT_EQ(placid_recording_destroy(made), PLACID_OK);
}

TEST_F(c_defaults, destroying_the_runtime_returns_every_stray_index_that_nobody_has_heard_of) {
  ASSERT_EQ(submit(&set_one_cell, PLACID_WRITE, 3), PLACID_OK);
  ASSERT_EQ(submit(&set_one_cell, PLACID_WRITE, -1), PLACID_OK);
  EXPECT_EQ(placid_runtime_destroy(rt), PLACID_TASK_ERROR);
  EXPECT_THAT(placid_last_error(),
              AllOf(HasSubstr("index 3 in dimension 0 of views[0]"), HasSubstr("index -1")));
  EXPECT_EQ(placid_wait(std::exchange(rt, nullptr)), PLACID_USAGE_ERROR);
}

TEST_F(c_defaults, an_array_that_has_a_kind_takes_no_other) {
  const placid_access all = access(PLACID_WRITE);
  const float value = 1;
  ASSERT_EQ(placid_array_set_kind(x, PLACID_INTEGER), PLACID_OK);
  EXPECT_EQ(placid_array_set_kind(x, PLACID_REAL), PLACID_USAGE_ERROR);
  EXPECT_EQ(placid_array_set_kind(x, 99), PLACID_USAGE_ERROR);
  EXPECT_EQ(placid_fill_kind(rt, &all, &value, sizeof value, PLACID_REAL), PLACID_USAGE_ERROR);
  EXPECT_THAT(placid_last_error(), HasSubstr("needs an integer of 4 bytes, not a real"));
  EXPECT_STREQ(placid_version(), PLACID_VERSION);
}

}  // namespace
}  // namespace placid::testing
