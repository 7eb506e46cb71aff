// Short kernels are gathered on one stream only while that costs nothing.
#include <gtest/gtest.h>

#include "execute/streams/kernel_gathering.hpp"

namespace placid::detail {
namespace {

using std::chrono::microseconds;

constexpr microseconds usual(5);

/// Returns the number of operations in it.
int run_window(kernel_gathering& watch, microseconds pace = usual, bool kept_up = true) {
  int count = 1;
  while (!watch.count(nullptr)) ++count;
  watch.end_window(count * pace, kept_up);
  return count;
}

/// Runs good windows of one kind until it gathers, and returns how many that took.
int windows_until_on(kernel_gathering& watch) {
  int windows = 0;
  for (; !watch.is_on() && windows < 5000; ++windows) run_window(watch);
  return windows;
}

TEST(kernel_gathering, never_starts_while_the_device_falls_behind_now_and_then) {
  kernel_gathering watch;
  for (int i = 0; i < 100; ++i) {
    run_window(watch, usual, i % 3 != 0);
    ASSERT_FALSE(watch.is_on());
  }
}

TEST(kernel_gathering, ends_when_the_device_falls_behind_the_pace_drops_or_the_body_is_new) {
  kernel_gathering watch;
  windows_until_on(watch);
  run_window(watch);
  ASSERT_TRUE(watch.is_on());
  run_window(watch, usual, false);
  EXPECT_FALSE(watch.is_on());

  windows_until_on(watch);
  run_window(watch, 3 * usual);
  EXPECT_FALSE(watch.is_on());

  windows_until_on(watch);
  for (const char& kind : "several, since two can share a bit") watch.count(&kind);
  EXPECT_FALSE(watch.is_on());
}

TEST(kernel_gathering, is_tried_more_rarely_after_each_short_try_until_one_lasts) {
  kernel_gathering watch;
  const int first = windows_until_on(watch);
  watch.interrupt();
  EXPECT_EQ(windows_until_on(watch), 2 * first);
  for (int i = 0; i < 10; ++i) run_window(watch);
  watch.interrupt();
  EXPECT_EQ(windows_until_on(watch), first);
}

TEST(kernel_gathering, windows_grow_only_while_a_try_lasts) {
  kernel_gathering watch;
  windows_until_on(watch);
  const int short_window = run_window(watch);
  for (int i = 0; i < 10; ++i) run_window(watch);
  EXPECT_GT(run_window(watch), short_window);
  EXPECT_TRUE(watch.is_on());
  watch.interrupt();
  EXPECT_EQ(run_window(watch), short_window);
}

}  // namespace
}  // namespace placid::detail
