// A failure that no call has thrown is not lost, however the runtime or the process ends.
#include <cstdlib>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void fail_in(runtime& rt, const char* name, const data_access<word, 0>& scalar) {
  rt.task(task_name(name), scalar, [](view<word, 0>) { throw std::runtime_error("no fuel"); });
}

class unreported_failures : public on_machine {
protected:
  void SetUp() override {
    on_machine::SetUp();
    if (IsSkipped()) return;
    rt = runtime(machine::parse(GetParam()),
                 {.on_unreported = [this](const error& each) { told_.emplace_back(each.what()); }});
  }

  const std::vector<std::string>& told_at_the_end() {
    rt = runtime(machine::host());
    return told_;
  }

private:
  std::vector<std::string> told_;
};
INSTANTIATE_TEST_SUITE_P(on, unreported_failures, all_machines, name_machine);

TEST_P(unreported_failures, go_to_the_handler_unless_they_or_their_consequences_were_thrown) {
  const auto sound = rt.create<word>();
  const auto x = rt.create<word>();
  fail_in(rt, "waited for", rt.create<word>().write());
  EXPECT_THROW(rt.wait(), task_error);
  fail_in(rt, "first", rt.create<word>().write());
  fail_in(rt, "read", x.write());
  count_down(rt, x);
  fail_in(rt, "second", rt.create<word>().write());
  rt.fill(sound.write(), 3);
  EXPECT_EQ(rt.get(sound), 3U);
  EXPECT_THROW(rt.get(x), task_error);
  EXPECT_THAT(told_at_the_end(), ElementsAre(HasSubstr("\"first\""), HasSubstr("\"second\"")));
}

TEST_P(unreported_failures, of_a_loops_parts_are_one_failure) {
  const auto x = rt.create<word>(4);
  const auto give_up = [](auto&&... /*anything*/) { throw std::runtime_error("no fuel"); };
  rt.task(grid_of(4), x.write(piece), either{give_up, give_up});
  EXPECT_THROW((void)rt.acquire(x.read(box<1>(3, 4))), task_error);
  EXPECT_THAT(told_at_the_end(), IsEmpty());
}

TEST_P(unreported_failures, past_those_that_are_kept_are_counted) {
  const auto x = rt.create<word>();
  for (int i = 0; i < 1100; ++i) {
    fail_in(rt, "heard", x.write());
    EXPECT_THROW(rt.get(x), task_error);
  }
  for (int i = 0; i < 3; ++i) fail_in(rt, "lost", x.write());
  EXPECT_THAT(told_at_the_end(), ElementsAre("3 more tasks failed"));
}

TEST(unreported_fault, goes_to_the_handler) {
  const simulation sim;
  std::string told;
  {
    runtime rt = sim.start({}, {.on_unreported = [&](const error& each) { told += each.what(); }});
    sim.driver->inject([](std::string_view call) {
      return call == "fill" ? detail::result::illegal_address : detail::result::success;
    });
    rt.fill(rt.create<word>(8).write().at(data_place::device(0)), 1);
  }
  sim.driver->inject({});
  EXPECT_THAT(told, HasSubstr("a device has faulted"));
}

class without_a_handler : public ::testing::Test {
protected:
  without_a_handler() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static runtime failing() {
    runtime rt(machine::host());
    fail_in(rt, "save", rt.create<word>().write());
    return rt;
  }

  static void exit_beside_a_runtime(int status, bool waits) {
    runtime rt = failing();
    if (waits) {
      EXPECT_THROW(rt.wait(), task_error);
    }
    std::exit(status);
  }
};

TEST_F(without_a_handler, the_runtimes_end_prints_the_failure_and_terminates) {
  EXPECT_DEATH(failing(), "task \"save\" .* failed: no fuel");
}

TEST_F(without_a_handler, it_only_prints_while_an_exception_unwinds) {
  const auto program = [] {
    const runtime rt = failing();
    throw std::logic_error("another");
  };
  ::testing::internal::CaptureStderr();
  EXPECT_THROW(program(), std::logic_error);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("no fuel"));
}

TEST_F(without_a_handler, a_process_that_never_ends_its_runtime_does_not_succeed) {
  EXPECT_EXIT(exit_beside_a_runtime(0, false), ExitedWithCode(1), "no fuel");
  EXPECT_EXIT(exit_beside_a_runtime(3, false), ExitedWithCode(3), "");
  EXPECT_EXIT(exit_beside_a_runtime(0, true), ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace placid::testing
