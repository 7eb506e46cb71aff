// What choosing a victim costs, among few and among many live arrays.
#include <deque>
#include <placid/core.hpp>

#include "measure.hpp"
#include "residency/eviction_index.hpp"

using namespace placid;
using namespace placid::detail;

namespace bench {

namespace {

/// Two arrays in three fit a simulated device, and each task uses the next of a cycle.
template <std::size_t Arrays>
double evicting_task() {
  constexpr std::size_t tasks = 100'000;
  constexpr index_t cells = 32;
  const data_place device = data_place::device(0);
  runtime rt(machine::parse("sim"));
  rt.set_budget(device, Arrays * cells * sizeof(double) * 2 / 3);
  std::vector<logical_data<double>> arrays;
  for (std::size_t i = 0; i < Arrays; ++i) {
    arrays.push_back(rt.create<double>(cells));
    rt.fill(arrays.back().write().at(data_place::host()), 1.0);
  }
  std::size_t evictions = 0;
  const auto batch = [&] {
    const std::size_t before = rt.stats().evictions(device);
    for (std::size_t i = 0; i < tasks; ++i)
      rt.task(arrays[i % Arrays].rw(), [](stream, view<double>) {});
    rt.wait();
    evictions = rt.stats().evictions(device) - before;
  };
  const double seconds = median_time(tasks, batch, {}, 5);
  require(evictions > tasks / 4 && evictions < tasks / 2, "the share of misses");
  return seconds;
}

template <class Action>
double seconds_for(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return seconds_since(start);
}

/// The planner's books for that cycle, without the tasks and copies that dwarf them. Either all
/// of it is timed, with the uses that come between evictions, or only choosing a victim and taking
/// it off the books.
template <std::size_t Arrays, bool TimesAll>
double choose_victim() {
  constexpr std::size_t account = 2;
  constexpr std::size_t room = Arrays * 2 / 3;
  constexpr std::size_t steps = 300'000;
  const array_shape shape{{}, {0, 1, 2, 3}, 0, 8};
  std::deque<array_state> arrays;
  std::deque<instance> copies;
  for (std::size_t i = 0; i < Arrays; ++i) {
    arrays.emplace_back(shape, label({}));
    copies.push_back({place_id::device(0), memory_kind::device, shape.dense(shape.bounds)});
  }
  eviction_index books;
  std::size_t resident = 0;
  std::size_t evictions = 0;
  std::vector<double> choosing;  // the seconds for each victim, in each batch
  const auto batch = [&] {
    evictions = 0;
    double seconds = 0;
    for (std::size_t step = 0; step < steps; ++step) {
      instance& copy = copies[step % Arrays];
      books.begin();
      if (copy.whole == nullptr && resident++ >= room) {
        const auto evict = [&] {
          books.press(account);
          evictable& victim = *books.choose(account, 2);
          eviction_index::remember(victim);
          books.remove(victim);
        };
        TimesAll ? evict() : void(seconds += seconds_for(evict) - seconds_for([] {}));
        ++evictions;
      }
      if (copy.whole == nullptr)
        books.add(arrays[step % Arrays], copy, account, evictable::form::block, {0, 8},
                  shape.bounds);
      books.touch(copy, shape.bounds, true);
    }
    choosing.push_back(seconds / static_cast<double>(evictions));
  };
  const double seconds = median_time(1, batch);
  require(evictions > steps / 4 && evictions < steps / 2, "the share of misses");
  std::sort(choosing.begin() + 1, choosing.end());
  return TimesAll ? seconds / static_cast<double>(evictions) : choosing[choosing.size() / 2];
}

}  // namespace

void add_eviction_cases() {
  add_case("evicting_task/placid", evicting_task<100'000>);
  add_case("evicting_task/few_arrays", evicting_task<1'000>);
  add_case("victim/placid", choose_victim<100'000, false>);
  add_case("victim/few_arrays", choose_victim<1'000, false>);
  add_case("victim_books/placid", choose_victim<100'000, true>);
  add_case("victim_books/few_arrays", choose_victim<1'000, true>);
}

}  // namespace bench
