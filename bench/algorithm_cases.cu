// Scan, sort and select on a GPU, beside CUB's; and particles that change device.
#include "algorithm_work.hpp"
#include "plain_cuda.cuh"

namespace bench::algorithms {

template <class T, bool Scrambles>
__global__ void set_by_hand(T* cells) {
  const index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  cells[i] = Scrambles ? scrambled(i) : 1;
}

/// Times call(memory, bytes), with the workspace that it asks for.
template <class Call>
double time_cub(const own_stream& order, int rounds, Call call,
                const std::function<void()>& reset = {}) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes));
  const auto work = on_device<std::byte>(static_cast<index_t>(bytes));
  const auto batch = [&] {
    for (int i = 0; i < rounds; ++i) check(call(work.get(), bytes));
    check(cudaStreamSynchronize(order));
  };
  return median_time(rounds, batch, reset);
}

template <class T>
double scan_by_cub() {
  const own_stream order;
  const auto in = on_device<T>(elements);
  const auto out = on_device<T>(elements);
  set_by_hand<T, false><<<elements / 256, 256, 0, order>>>(in.get());
  const double seconds = time_cub(order, 10, [&](void* work, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(work, bytes, in.get(), out.get(), int{elements}, order);
  });
  check_scan(fetch(out.get() + checked_position));
  return seconds;
}

double sort_by_cub(bool has_values) {
  const own_stream order;
  const auto memory = on_device<number>(4 * elements);
  cub::DoubleBuffer keys(memory.get(), memory.get() + elements);
  cub::DoubleBuffer values(memory.get() + 2 * elements, memory.get() + 3 * elements);
  const auto sort = [&](void* work, std::size_t& bytes) {
    using radix = cub::DeviceRadixSort;
    return has_values ? radix::SortPairs(work, bytes, keys, values, elements, 0, 32, order)
                      : radix::SortKeys(work, bytes, keys, elements, 0, 32, order);
  };
  const double seconds = time_cub(order, 1, sort, [&] {
    set_by_hand<number, true><<<elements / 256, 256, 0, order>>>(keys.Current());
    check(cudaStreamSynchronize(order));
  });
  check_sort(fetch(keys.Current() + checked_position));
  return seconds;
}

double select_by_cub() {
  const own_stream order;
  const auto in = on_device<number>(elements);
  const auto out = on_device<number>(elements);
  const auto count = on_device<index_t>(1);
  set_by_hand<number, true><<<elements / 256, 256, 0, order>>>(in.get());
  const double seconds = time_cub(order, 10, [&](void* work, std::size_t& bytes) {
    return cub::DeviceSelect::If(work, bytes, static_cast<const number*>(in.get()), out.get(),
                                 count.get(), elements, is_upper_half{}, order);
  });
  check_select(fetch(count.get()));
  return seconds;
}

struct particle {
  double position[3];
  double velocity[3];
};

/// One in a hundred goes to the next place.
struct choose_homes {
  index_t starts[4];

  PLACID_FUNCTION void operator()(index_t i, view<particle> all, view<int> homes) const {
    const int own = (i >= starts[1] ? 1 : 0) + (i >= starts[2] ? 1 : 0) + (i >= starts[3] ? 1 : 0);
    all(i).position[0] += all(i).velocity[0];
    homes(i) = (own + (i % 100 == 0 ? 1 : 0)) % 4;
  }
};

class moving_particles {
public:
  static constexpr index_t count = 16'000'000;
  /// A byte counts as a picosecond, so that the table shows megabytes.
  static constexpr double unit_of_bytes = 1e-12;

  moving_particles() { rt_.fill(all_.write(), {}); }

  double time(bool redistributes) {
    constexpr int steps = 5;
    return median_time(steps, [&] {
      for (int i = 0; i < steps; ++i) step(redistributes);
      rt_.wait();
    });
  }

  double bytes_in_a_step() {
    step(true);
    const std::size_t before = rt_.stats().bytes_copied();
    step(true);
    return static_cast<double>(rt_.stats().bytes_copied() - before) * unit_of_bytes;
  }

private:
  void step(bool redistributes) {
    rt_.parallel_for(blocked_at(offsets_), rt_.all_devices(), all_.bounds(), all_.rw(piece),
                     homes_.overwrite(piece),
                     choose_homes{{offsets_[0], offsets_[1], offsets_[2], offsets_[3]}});
    if (redistributes)
      offsets_ = rt_.redistribute(offsets_, rt_.all_devices(), homes_.read(), all_.rw());
    require(offsets_[2] == count / 2, "the offsets");
  }

  runtime rt_{machine::cuda(4)};
  logical_data<particle> all_ = rt_.create<particle>(count);
  logical_data<int> homes_ = rt_.create<int>(count);
  std::vector<index_t> offsets_{0, count / 4, count / 2, count / 4 * 3, count};
};

template <class Time>
void add_rows(const std::string& row, Time time, const std::function<double()>& by_cub) {
  add_case(row + "/placid", [=] { return time(placid_side<>(machine::cuda(1))); });
  add_case(row + "/cub", by_cub);
  add_case(row + "_on_4/placid", [=] { return time(placid_side<>(machine::cuda(4))); });
  add_case(row + "_on_4/one_device", [=] { return time(placid_side<>(machine::cuda(1))); });
}

}  // namespace bench::algorithms

void bench::add_algorithm_cases() {
  using namespace algorithms;
  add_rows(
      "scan", [](placid_side<> side) { return side.scan<number>(); }, scan_by_cub<number>);
  add_rows(
      "float_scan", [](placid_side<> side) { return side.scan<float>(); }, scan_by_cub<float>);
  add_rows(
      "sort", [](placid_side<> side) { return side.sort<>(); }, [] { return sort_by_cub(false); });
  add_rows(
      "sort_pairs", [](placid_side<> side) { return side.sort<number>(); },
      [] { return sort_by_cub(true); });
  add_rows(
      "select", [](placid_side<> side) { return side.select(); }, select_by_cub);
  add_case("particle_bytes/placid", [] { return moving_particles().bytes_in_a_step(); });
  add_case("particle_bytes/leavers", [] {
    return moving_particles::unit_of_bytes * sizeof(particle) * moving_particles::count / 100;
  });
  add_case("particle_step/placid", [] { return moving_particles().time(true); });
  add_case("particle_step/staying", [] { return moving_particles().time(false); });
}
