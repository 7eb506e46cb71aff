// A recording whose rounds would differ from a plain loop's is refused.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class frozen_rounds : public on_machine {
protected:
  void SetUp() override {
    on_machine::SetUp();
    if (IsSkipped()) return;
    u = rt.create<word>(4).named("u");
    v = rt.create<word>(4).named("v");
    rt.fill(u.write(), 0);
  }

  void step() {
    rt.copy(u.read(), v.write());
    add(rt, far(), v.rw(), 1);
    std::swap(u, v);
  }

  logical_data<word> u;
  logical_data<word> v;
};
INSTANTIATE_TEST_SUITE_P(on, frozen_rounds,
                         ::testing::Values<std::string>("host", "sim", "cuda:devices=1"),
                         name_machine);

TEST_P(frozen_rounds, cannot_leave_handles_swapped_and_put_them_back) {
  const auto first = u;
  const auto goes_on = rt.create<word>();
  rt.fill(goes_on.write(), 1);
  const auto says_how = throws<usage_error>("record two steps");
  EXPECT_THAT([&] { (void)rt.record([&] { step(); }); }, says_how);
  EXPECT_THAT([&] { rt.repeat_while(goes_on, 9, [&] { step(); }); }, says_how);
  EXPECT_EQ(u, first);
  rt.record([&] {
      step();
      step();
    }).replay(5);
  EXPECT_EQ(values_of(rt, u)[0], 10U);
}

TEST_P(frozen_rounds, cannot_replace_a_handle_that_they_use_but_may_set_others) {
  const auto copy_of_u = [&] {
    auto made = rt.create<word>(4);
    rt.copy(u.read(), made.write());
    return made;
  };
  EXPECT_THAT([&] { (void)rt.record([&] { u = copy_of_u(); }); }, throws<usage_error>("\"u\""));
  logical_data<word> result;
  const recording copying = rt.record([&] {
    auto a = copy_of_u();
    auto b = copy_of_u();
    std::swap(a, b);
    result = a;
    v = b;
  });
  copying.replay();
  EXPECT_EQ(values_of(rt, result)[0], 0U);
}

TEST_P(frozen_rounds, start_a_mutable_body_afresh_or_refuse_it) {
  auto doubling = [amounts = std::vector<word>{4}](view<word> cells) mutable {
    cells(0) += amounts[0] *= 2;
  };
  EXPECT_THAT([&] { (void)rt.record([&] { rt.task(u.rw(), doubling); }); },
              throws<usage_error>("mutable", "std::function"));
  rt.record([&] { rt.task(u.rw(), std::function(doubling)); }).replay(3);
  EXPECT_EQ(values_of(rt, u)[0], 24U);
  rt.record([&] {
      rt.task(u.rw(), [kept = v, amount = word{4}](view<word> cells) mutable {
        cells(0) += amount *= kept.size();
      });
    }).replay(2);
  EXPECT_EQ(values_of(rt, u)[0], 56U);
}

}  // namespace
}  // namespace placid::testing
