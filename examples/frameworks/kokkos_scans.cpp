// The running totals of 200 series, and the largest of each. The Kokkos kernels are the same with
// and without Placid, which runs each series' kernels as a task on whichever device it chooses.
#include <iostream>
#include <placid/frameworks/kokkos.hpp>

using namespace placid;

namespace scans {

using space = Kokkos::DefaultExecutionSpace;
using series = Kokkos::View<long*>;
constexpr int count = 200;
constexpr int length = 20'000;

void add_up(const space& on, int seed, const series& totals) {
  Kokkos::parallel_scan(
      Kokkos::RangePolicy<space>(on, 0, length), KOKKOS_LAMBDA(int i, long& sum, bool is_final) {
        sum += (i * 7919L + seed * 104729L) % 201 - 100;
        if (is_final) totals(i) = sum;
      });
}

void find_peak(const space& on, const Kokkos::View<const long*>& totals,
               const Kokkos::View<long>& peak) {
  Kokkos::parallel_reduce(
      Kokkos::RangePolicy<space>(on, 0, length),
      KOKKOS_LAMBDA(int i, long& most) { most = totals(i) > most ? totals(i) : most; },
      Kokkos::Max<long, space::memory_space>(peak));
}

auto on_host(const series& values) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), values);
}

void with_kokkos_alone(const series& peaks) {
  const series totals("totals", length);
  for (int seed = 0; seed < count; ++seed) {
    add_up(space(), seed, totals);
    find_peak(space(), totals, Kokkos::View<long>(peaks.data() + seed));
  }
}

void with_placid(runtime& rt, const series& peaks) {
  Kokkos::fence();  // Kokkos's own work on the memory must be over before Placid uses it
  const auto all_peaks = rt.adopt(peaks);
  const exec_place place = exec_place::device_auto();
  for (int seed = 0; seed < count; ++seed) {
    const auto totals = rt.create<long>(length);
    rt.task(place, totals.overwrite(), kokkos_body([seed](const space& on, view<long> to) {
              add_up(on, seed, view_as<series>(to));
            }));
    rt.task(place, totals.read(), all_peaks.overwrite(box<1>(seed, seed + 1)),
            kokkos_body([](const space& on, view<const long> from, view<long> peak) {
              find_peak(on, view_as<Kokkos::View<const long*>>(from),
                        Kokkos::View<long>(peak.data()));
            }));
  }
  rt.wait();
}

}  // namespace scans

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);  // it must outlive the runtime
  runtime rt;
  const scans::series plain("plain", scans::count);
  const scans::series ours("ours", scans::count);
  scans::with_kokkos_alone(plain);
  scans::with_placid(rt, ours);

  const auto expected = scans::on_host(plain);
  const auto found = scans::on_host(ours);
  int wrong = 0;
  for (int seed = 0; seed < scans::count; ++seed) wrong += found(seed) != expected(seed) ? 1 : 0;
  std::cout << "machine: " << rt.describe() << "\nKokkos::" << scans::space::name() << ": " << wrong
            << " of " << scans::count << " peaks differ"
            << (wrong == 0 ? " (passed)\n" : " (FAILED)\n");
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
