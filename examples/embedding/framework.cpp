// A small framework keeps its own allocator and stream, and hands Placid one loop of each step.
#include <cstdio>
#include <map>
#include <mutex>
#include <placid/placid.hpp>

using namespace placid;

/// Stands for the framework's pool. It keeps what comes back, and gives it out again.
class pool {
public:
  explicit pool(data_place place) : place_(std::move(place)) {}

  void* allocate(std::size_t bytes) {
    const std::scoped_lock held(lock_);
    if (auto idle = idle_.extract(bytes)) return idle.mapped();
    return blocks_.emplace_back(bytes, place_).data();
  }
  void deallocate(void* memory, std::size_t bytes) {
    const std::scoped_lock held(lock_);
    idle_.emplace(bytes, memory);
  }
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }

private:
  data_place place_;
  std::mutex lock_;
  std::vector<device_buffer<std::byte>> blocks_;
  std::multimap<std::size_t, void*> idle_;
};

struct mean_of_neighbours {
  PLACID_FUNCTION void operator()(index_t i, view<const double> from, view<double> to) const {
    to(i) = (from(i - 1) + from(i + 1)) / 2;
  }
};

int main() try {
  constexpr index_t n = 1000;
  constexpr int steps = 10;
  const data_place place =
      runtime().device_count() > 0 ? data_place::device(0) : data_place::host();
  pool memory(place);
  const owned_stream order;  // or any cudaStream_t
  mirrored_buffer field((n + 2) * sizeof(double), mirror::pinned,
                        place);  // with a cell at each end
  auto* values = field.host_data<double>();
  for (index_t i = 0; i < n + 2; ++i) values[i] = i == n / 2 ? 1024 : 0;

  runtime rt(
      {.allocators = {{place, [&](std::size_t bytes) { return memory.allocate(bytes); },
                       [&](void* block, std::size_t bytes) { memory.deallocate(block, bytes); }}}});
  const box<1> inside(0, n);
  const auto next = rt.create<double>(inside);
  field.upload(order);
  for (int step = 0; step < steps; ++step) {
    rt.run_on(order, [&] {
      const auto u = rt.adopt(field.device_data<double>(), inside.grown(1));
      rt.parallel_for(inside, u.read(), next.write(), mean_of_neighbours{});
      rt.copy(next.read(), u.write(inside));
    });
    // The framework's own kernels would go here, on the same stream.
  }
  field.download(order);
  order.synchronize();
  rt.wait();

  std::printf("%s: peak %g, blocks from the pool: %zu\n", rt.describe().c_str(), values[n / 2],
              memory.blocks());
  return values[n / 2] == 252 && memory.blocks() > 0 ? 0 : 1;
} catch (const std::exception& problem) {
  (void)std::fprintf(stderr, "framework: %s\n", problem.what());
  return 1;
}
