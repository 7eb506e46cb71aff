// What a task costs through the C interface, beside the same task in C++.
#include <placid/placid.h>

#include <placid/core.hpp>

#include "measure.hpp"

using namespace placid;

namespace bench {

namespace {

constexpr int host_tasks_each = 100'000;
constexpr long all_host_tasks = 10L * host_tasks_each;

double through_cpp() {
  std::array<long, 3> values{1, 0, 0};
  runtime rt(machine::host());
  const std::array x{rt.adopt(values.data()), rt.adopt(&values[1]), rt.adopt(&values[2])};
  const double seconds = median_time(host_tasks_each, [&] {
    for (int i = 0; i < host_tasks_each; ++i) {
      rt.task(x[0].read(), x[1].read(), x[2].rw(),
              [](view<const long, 0> a, view<const long, 0> b, view<long, 0> sum) {
                sum() += a() + b();
              });
    }
    rt.wait();
  });
  require(values[2] == all_host_tasks, "the sum");
  return seconds;
}

double through_c() {
  const auto check = [](placid_status status) {
    if (status != PLACID_OK) throw std::runtime_error(placid_last_error());
  };
  std::array<long, 3> values{1, 0, 0};
  placid_runtime rt = nullptr;
  check(placid_runtime_create("host", &rt));
  std::array<placid_access, 3> accesses{};
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const placid_box scalar{};
    check(
        placid_array_adopt(rt, &values[i], sizeof(long), &scalar, 0, nullptr, &accesses[i].array));
    accesses[i].mode = i < 2 ? PLACID_READ : PLACID_READ_WRITE;
  }
  placid_task task{};
  task.accesses = accesses.data();
  task.access_count = accesses.size();
  task.host = [](const placid_call* call) {
    const auto cell = [call](int i) -> long& { return *static_cast<long*>(call->views[i].data); };
    cell(2) += cell(0) + cell(1);
    return PLACID_OK;
  };
  const double seconds = median_time(host_tasks_each, [&] {
    for (int i = 0; i < host_tasks_each; ++i) check(placid_submit(rt, &task));
    check(placid_wait(rt));
  });
  for (const placid_access& each : accesses) check(placid_array_destroy(each.array));
  check(placid_runtime_destroy(rt));
  require(values[2] == all_host_tasks, "the sum");
  return seconds;
}

}  // namespace

void add_language_cases() {
  add_case("c_task/placid", through_c);
  add_case("c_task/cpp", through_cpp);
}

}  // namespace bench
