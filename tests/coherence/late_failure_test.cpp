// A task may fail while the planner is looking at the cells that it wrote.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "coherence/row_holders.hpp"
#include "geometry/row_pool.hpp"

namespace placid::testing {
namespace {

/// Drops the failed copies of a box with one copy again and again, while its writer fails. Returns
/// whether that copy is still valid: if not, a reader would get no transfer, and so no error.
bool keeps_only_copy(bool is_by_rows) {
  const detail::array_shape shape{detail::line(0, 8), {0, 1, 2, 3}, 1, 8};
  const detail::array_state array(shape, detail::label({}));
  detail::instance copy{detail::place_id::host(), detail::memory_kind::pageable,
                        shape.dense(shape.bounds)};
  detail::row_pool pool;
  const detail::op_ref writer{nullptr, 2};
  detail::cell held{{{.copy = &copy, .valid = true, .writer = writer}}};
  if (is_by_rows)
    held.replicas[0].authors = detail::row_authors({{writer, pool.make(detail::row_run{2, 4})}});

  detail::failure_log failures;
  failures.spoil(1, {});
  std::atomic<bool> has_begun = false;
  const std::jthread failing([&] {
    has_begun.wait(false);
    failures.spoil(writer.serial, {});
  });
  while (!failures.find(writer.serial)) {
    if (!has_begun.exchange(true)) has_begun.notify_one();
    drop_failed_copies(array, held, failures);
  }
  return held.replicas[0].valid;
}

TEST(late_failure, leaves_the_only_copy_valid_so_that_its_readers_are_skipped) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    ASSERT_TRUE(keeps_only_copy(false));
    ASSERT_TRUE(keeps_only_copy(true));
  }
}

}  // namespace
}  // namespace placid::testing
