// Scan, sort and select on the host, beside oneTBB's.
#include <tbb/parallel_for.h>
#include <tbb/parallel_scan.h>
#include <tbb/parallel_sort.h>

#include "algorithm_work.hpp"

namespace bench::algorithms {

namespace {

using stretch = tbb::blocked_range<index_t>;

void scramble(std::vector<number>& values) {
  tbb::parallel_for(index_t{0}, elements, [&](index_t i) { values[i] = scrambled(i); });
}

double scan_by_tbb() {
  const std::vector<number> in(elements, 1);
  std::vector<number> out(elements);
  const auto pass = [from = in.data(), to = out.data()](const stretch& some, number sum,
                                                        bool is_final) {
    if (!is_final) return std::accumulate(from + some.begin(), from + some.end(), sum);
    for (index_t i = some.begin(); i < some.end(); ++i) to[i] = sum += from[i];
    return sum;
  };
  const double seconds = median_time(
      1, [&] { tbb::parallel_scan(stretch(0, elements), number{0}, pass, std::plus()); });
  check_scan(out[checked_position]);
  return seconds;
}

double sort_by_tbb() {
  std::vector<number> keys(elements);
  const double seconds = median_time(
      1, [&] { tbb::parallel_sort(keys); }, [&] { scramble(keys); }, 3);
  check_sort(keys[checked_position]);
  return seconds;
}

double select_by_tbb() {
  std::vector<number> in(elements);
  std::vector<number> out(elements);
  scramble(in);
  const auto pass = [from = in.data(), to = out.data()](const stretch& some, index_t count,
                                                        bool is_final) {
    const std::span own(from + some.begin(), some.size());
    if (!is_final) return count + std::ranges::count_if(own, is_upper_half{});
    return std::ranges::copy_if(own, to + count, is_upper_half{}).out - to;
  };
  index_t count = 0;
  const double seconds = median_time(
      1, [&] { count = tbb::parallel_scan(stretch(0, elements), index_t{0}, pass, std::plus()); });
  check_select(count);
  return seconds;
}

}  // namespace

}  // namespace bench::algorithms

void bench::add_host_algorithm_cases() {
  using namespace algorithms;
  add_case("host_scan/placid", [] { return placid_side<>(machine::host()).scan<number>(); });
  add_case("host_scan/tbb", scan_by_tbb);
  add_case("host_sort/placid", [] { return placid_side<>(machine::host()).sort<>(); });
  add_case("host_sort/tbb", sort_by_tbb);
  add_case("host_select/placid", [] { return placid_side<>(machine::host()).select(); });
  add_case("host_select/tbb", select_by_tbb);
}
