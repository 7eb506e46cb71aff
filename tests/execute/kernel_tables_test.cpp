// The tables that kernels read from a device's memory: their sharing, and their lifetime.
#include <set>

#include "api/runtime_core.hpp"
#include "engine/session.hpp"
#include "support/caller.hpp"

namespace placid::testing {
namespace {

class tables_on_a_device : public as_caller {
protected:
  static constexpr std::size_t words = 8192;
  static constexpr word kept_tables = detail::kernel_tables::kept_bytes / (words * sizeof(word));

  /// A table that has this value throughout.
  detail::table_lease table_of(word value) {
    const detail::place_id first = detail::place_id::device(0);
    detail::device_set& all = detail::runtime_core::of(rt).runner.devices();
    all.open(first);
    const detail::context_scope scope(gpu(), all.lanes(first).for_graphs().gpu());
    const std::vector<word> values(words, value);
    return all.tables(first).find_or_upload(std::as_bytes(std::span(values)));
  }
  static const word* words_of(const detail::table_lease& table) {
    return reinterpret_cast<const word*>(*table);
  }
};
INSTANTIATE_TEST_SUITE_P(on, tables_on_a_device, machines_with_devices, name_machine);

TEST_P(tables_on_a_device, are_shared_if_equal_and_kept_while_leased_and_do_not_pile_up) {
  const detail::table_lease leased = table_of(0);
  std::set<const word*> addresses;
  for (word value = 1; value < 40 * kept_tables; ++value) {
    const word* const address = words_of(table_of(value));
    EXPECT_EQ(words_of(table_of(value)), address);
    EXPECT_THAT(read(own, address + words - 1, 1), ::testing::Each(value));
    addresses.insert(address);
  }
  EXPECT_LT(addresses.size(), 20 * kept_tables);
  EXPECT_EQ(table_of(0), leased);
  EXPECT_THAT(read(own, words_of(leased), words), ::testing::Each(0U));
}

TEST_P(tables_on_a_device, outlive_their_last_lease_for_work_that_has_been_issued) {
  const auto seen = rt.create<word>(words);
  rt.run_on(own, [&] {
    for (int i = 0; i < 10; ++i) delay(own);
    rt.task(seen.overwrite(), [table = table_of(7)](stream order, view<word> to) {
      const detail::copy_shape whole{reinterpret_cast<std::byte*>(to.data()),
                                     const_cast<std::byte*>(*table), words * sizeof(word)};
      gpu().check(gpu().copy_strided(handle_of(order), whole), "read the table");
    });
  });
  for (word value = 8; value < 6 * kept_tables; ++value) table_of(value);
  EXPECT_THAT(values_of(rt, seen), ::testing::Each(7U));
}

TEST_P(tables_on_a_device, are_retired_without_an_event_in_the_callers_capture) {
  const auto seen = rt.create<word>(words);
  const auto body = [this](stream order, view<word> to) {
    for (word value = 0; value < 6 * kept_tables; ++value) table_of(value);
    fill(order, to.data(), words, 7);
  };
  const auto tasks = [&] { rt.task(exec_place::device(0), seen.overwrite(), body); };
  launch(capture(own, [&] { rt.run_on(own, tasks); }), own);
  rt.release_captured(own);
  EXPECT_THAT(values_of(rt, seen), ::testing::Each(7U));
}

}  // namespace
}  // namespace placid::testing
