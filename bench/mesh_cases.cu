// An edge loop and a sparse product on a mesh of tetrahedra, by Placid and by hand.
#include <numeric>

#include "placid_gpu_work.cuh"
#include "plain_cuda.cuh"
#include "support/lattice_mesh.hpp"

namespace bench::meshes {

using namespace placid;
using placid::testing::lattice_mesh;

constexpr int steps = 200;
constexpr double rate = 1.0 / 32;

/// A step of either kind gives each node `rate` times its differences from its neighbours.
struct problem : lattice_mesh {
  explicit problem(int side, bool is_cut = false)
      : lattice_mesh(side, is_cut), starts(nodes() + 1), first(nodes()) {
    for (const int node : ends) ++starts[node + 1];
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    columns.resize(ends.size());
    values.assign(ends.size(), rate);
    std::vector<int> next = starts;
    for (std::size_t k = 0; k < ends.size(); ++k) columns[next[ends[k]]++] = ends[k ^ 1U];
    for (index_t i = 0; i < nodes(); ++i) first[i] = static_cast<double>(i % 7);
  }

  /// The total is kept, and the values have been smoothed.
  void check_result(const double* last) const {
    const double total = std::reduce(first.begin(), first.end());
    require(std::abs(std::reduce(last, last + nodes()) - total) < 1e-9 * total &&
                *std::max_element(last, last + nodes()) < 5,
            "the mesh");
  }

  std::vector<int> starts;
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> first;
};

struct start_values {
  PLACID_FUNCTION void operator()(index_t i, view<const double> from, view<double> x,
                                  view<double> y) const {
    x(i) = from(i);
    y(i) = 0;
  }
};

struct add_fluxes {
  PLACID_FUNCTION void operator()(index_t e, view<const int, 2> ends, view<const double> x,
                                  view<double> y) const {
    const double flux = x(ends(e, 1)) - x(ends(e, 0));
    y.combine(ends(e, 0), flux);
    y.combine(ends(e, 1), -flux);
  }
};

struct apply_fluxes {
  PLACID_FUNCTION void operator()(index_t i, view<double> x, view<double> y) const {
    x(i) += rate * y(i);
    y(i) = 0;
  }
};

struct multiply {
  PLACID_FUNCTION void operator()(index_t i, view<const int> starts, view<const int> columns,
                                  view<const double> values, view<const double> x,
                                  view<const double> own, view<double> y) const {
    double sum = own(i) * (1 - rate * (starts(i + 1) - starts(i)));
    for (int k = starts(i); k < starts(i + 1); ++k) sum += values(k) * x(columns(k));
    y(i) = sum;
  }
};

class placid_mesh {
public:
  placid_mesh(int side, int devices) : mesh_(side, devices > 1), rt_(machine::cuda(devices)) {
    const auto given = rt_.adopt(mesh_.first);
    rt_.parallel_for(by_node_, grid_, x_.bounds(), given.read(piece), x_.write(piece),
                     y_.write(piece), start_values{});
  }

  template <class I>
  void edge_step(const logical_data<I, 2>& ends) {
    rt_.parallel_for(by_edge_, grid_, box<1>(0, mesh_.edges()), ends.read(piece),
                     x_.read(via(ends)), y_.accumulate(op::sum, via(ends)), add_fluxes{});
    rt_.parallel_for(by_node_, grid_, x_.bounds(), x_.rw(piece), y_.rw(piece), apply_fluxes{});
  }
  void product_step() {
    rt_.parallel_for(by_node_, grid_, x_.bounds(), starts_.read(halo(1)),
                     columns_.read(segments(starts_)), values_.read(segments(starts_)),
                     x_.read(via(columns_, starts_)), x_.read(piece), y_.overwrite(piece),
                     multiply{});
    std::swap(x_, y_);
  }

  double time(bool is_product) {
    const double seconds = median_time(steps, [&] {
      for (int i = 0; i < steps; ++i) is_product ? product_step() : edge_step(ends_);
      rt_.wait(tasks_only);
    });
    mesh_.check_result(rt_.acquire(x_.read()).data());
    return seconds;
  }

  /// A step whose parts all name new ghosts, less a steady one. The new indices are at the host,
  /// and at their devices too.
  double time_to_derive() {
    const double steady = time(false);
    const auto fresh = rt_.create<int>(mesh_.edges(), 2);
    std::vector<int> ends = mesh_.ends;
    int changes = 0;
    const auto renew = [&] {
      for (int part = 0; part < 4; ++part) {
        ends[2 * mesh_.edge_offsets[part] + 1] =
            static_cast<int>(mesh_.node_offsets[(part + 2) % 4] + mesh_.nodes() / 8 + ++changes);
      }
      std::ranges::copy(ends, rt_.acquire(fresh.overwrite()).data());
      rt_.task(by_edge_, grid_, box<1>(0, mesh_.edges()), fresh.read(piece),
               [](stream, view<const int, 2>) {});
      rt_.wait(tasks_only);
    };
    const auto take_step = [&] {
      edge_step(fresh);
      rt_.wait(tasks_only);
    };
    return median_time(1, take_step, renew) - steady;
  }
  [[nodiscard]] double entries() const { return static_cast<double>(mesh_.ends.size()); }

private:
  const problem mesh_;
  runtime rt_;
  const exec_place_grid grid_ = rt_.all_devices();
  const blocked_at by_node_{mesh_.node_offsets};
  const blocked_at by_edge_{mesh_.edge_offsets};
  const logical_data<const int, 2> ends_ = rt_.adopt(mesh_.ends.data(), mesh_.edges(), 2);
  const logical_data<const int> starts_ = rt_.adopt(mesh_.starts);
  const logical_data<const int> columns_ = rt_.adopt(mesh_.columns);
  const logical_data<const double> values_ = rt_.adopt(mesh_.values);
  logical_data<double> x_ = rt_.create<double>(mesh_.nodes());
  logical_data<double> y_ = rt_.create<double>(mesh_.nodes());
};

__global__ void add_fluxes_by_hand(int count, const int* __restrict__ ends,
                                   const double* __restrict__ x, double* y) {
  const unsigned e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= count) return;
  const double flux = x[ends[2 * e + 1]] - x[ends[2 * e]];
  atomicAdd(y + ends[2 * e], flux);
  atomicAdd(y + ends[2 * e + 1], -flux);
}

__global__ void apply_fluxes_by_hand(int count, double* __restrict__ x, double* __restrict__ y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  x[i] += rate * y[i];
  y[i] = 0;
}

__global__ void multiply_by_hand(int count, const int* __restrict__ starts,
                                 const int* __restrict__ columns, const double* __restrict__ values,
                                 const double* __restrict__ x, double* __restrict__ y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  double sum = x[i] * (1 - rate * (starts[i + 1] - starts[i]));
  for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * x[columns[k]];
  y[i] = sum;
}

double time_by_hand(int side, bool is_product) {
  const problem mesh(side);
  const auto nodes = static_cast<int>(mesh.nodes());
  const auto edges = static_cast<int>(mesh.edges());
  const auto indices = uploaded(is_product ? mesh.columns : mesh.ends);
  const auto starts = uploaded(mesh.starts);
  const auto values = uploaded(mesh.values);
  auto x = uploaded(mesh.first);
  std::vector<double> last(nodes);
  auto y = uploaded(last);
  check(cudaDeviceSynchronize());
  const own_stream order;
  const double seconds = order.time(steps, [&] {
    if (is_product) {
      multiply_by_hand<<<(nodes + 255) / 256, 256, 0, order>>>(nodes, starts.get(), indices.get(),
                                                               values.get(), x.get(), y.get());
      return std::swap(x, y);
    }
    add_fluxes_by_hand<<<(edges + 255) / 256, 256, 0, order>>>(edges, indices.get(), x.get(),
                                                               y.get());
    apply_fluxes_by_hand<<<(nodes + 255) / 256, 256, 0, order>>>(nodes, x.get(), y.get());
  });
  check(cudaMemcpy(last.data(), x.get(), last.size() * sizeof(double), cudaMemcpyDeviceToHost));
  mesh.check_result(last.data());
  return seconds;
}

}  // namespace bench::meshes

void bench::add_mesh_cases() {
  using meshes::placid_mesh;
  // The sides give 10 and 101 million entries.
  for (const auto& [size, side] : {std::pair("10M", 90), {"100M", 194}}) {
    for (const bool is_product : {false, true}) {
      const std::string row = (is_product ? "product_" : "edges_") + std::string(size);
      const auto on = [=, side = side](int devices) {
        return [=] { return placid_mesh(side, devices).time(is_product); };
      };
      add_case(row + "/placid", on(1));
      add_case(row + "/handwritten",
               [=, side = side] { return meshes::time_by_hand(side, is_product); });
      add_case(row + "_on_4/placid", on(4));
      add_case(row + "_on_4/one_device", on(1));
    }
  }
  add_case("ghosts/placid", [] { return placid_mesh(90, 4).time_to_derive(); });
  add_case("ghosts/fifty_steps", [] { return 50 * placid_mesh(90, 4).time(false); });
  for (const auto& [system, side] : {std::pair("usual", 90), {"placid", 194}}) {
    add_case(std::string("more_ghosts/") + system, [side = side] {
      placid_mesh mesh(side, 4);
      return mesh.time_to_derive() / mesh.entries() * 1e6;  // for a million entries
    });
  }
}
