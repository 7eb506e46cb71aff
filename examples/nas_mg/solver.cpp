// Each operator is one loop, which says how far it reads. Nobody wraps an index.
#include "nas_mg/solver.hpp"

#include "common/machine.hpp"

using namespace placid;

namespace nas_mg {

namespace {

using in = view<const double, 3>;
using out = view<double, 3>;

constexpr relative_region neighbours = halo(1).periodic();

/// The cells around one, by their offsets.
struct around {
  const in& cells;
  index_t i, j, k;

  PLACID_FUNCTION double operator()(int di, int dj, int dk) const {
    return cells(i + di, j + dj, k + dk);
  }
};

box<3> fine_points_of(box<3> coarse) {
  for (int d = 0; d < 3; ++d) {
    coarse.lo[d] = 2 * coarse.lo[d];
    coarse.hi[d] = 2 * coarse.hi[d] + 1;
  }
  return coarse;
}

box<3> coarse_points_of(box<3> fine) {
  for (int d = 0; d < 3; ++d) {
    fine.lo[d] = (fine.lo[d] - 1) >> 1;
    fine.hi[d] = (fine.hi[d] + 1) >> 1;
  }
  return fine;
}

struct place_charges {
  charges source;
  index_t side;

  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, out v) const {
    v(i, j, k) = source.at((i * side + j) * side + k);
  }
};

struct restriction {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in fine, out coarse) const {
    coarse(i, j, k) = restricted(around{fine, 2 * i + 1, 2 * j + 1, 2 * k + 1});
  }
};

template <bool Adds>
struct prolongation {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in coarse, out fine) const {
    fine(i, j, k) = (Adds ? fine(i, j, k) : 0) + prolonged(i, j, k, coarse);
  }
};

struct residual {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in u, in v, out r) const {
    r(i, j, k) = v(i, j, k) - laplacian(around{u, i, j, k});
  }
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in u, out r) const {
    r(i, j, k) -= laplacian(around{u, i, j, k});
  }
};

struct smoothing {
  stencil weights;

  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in r, out u) const {
    u(i, j, k) += weights.apply<true, false>(around{r, i, j, k});
  }
};

struct add_square {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, in r, double& sum) const {
    sum += r(i, j, k) * r(i, j, k);
  }
};

}  // namespace

bool solver::runs_on_gpus() {
  return examples::loops_run_on_gpus;
}

solver::solver(runtime& rt, const problem& chosen)
    : rt_(rt),
      problem_(chosen),
      grid_(rt.all_devices()),
      squares_(rt.create<double>().named("squares")) {
  const index_t side = chosen.side();
  for (index_t n = 2; n <= side; n *= 2) {
    u_.push_back(rt.create<double>(n, n, n).named("u " + std::to_string(n)));
    r_.push_back(rt.create<double>(n, n, n).named("r " + std::to_string(n)));
  }
  v_ = rt.create<double>(side, side, side).named("v");
  rt.parallel_for(grid_, task_name("charges"), v_.bounds(), v_.overwrite(piece),
                  place_charges{charges(side), side});
}

void solver::restrict_to(const field& coarse, const field& fine) {
  rt_.parallel_for(grid_, task_name("restrict"), coarse.bounds(),
                   fine.read(periodic(fine_points_of)), coarse.overwrite(piece), restriction{});
}

template <bool Adds>
void solver::prolong_to(const field& fine, const field& coarse) {
  rt_.parallel_for(grid_, task_name("prolong"), fine.bounds(),
                   coarse.read(periodic(coarse_points_of)),
                   Adds ? fine.rw(piece) : fine.overwrite(piece), prolongation<Adds>{});
}

void solver::find_residual(const field& r, const field& v, const field& u) {
  rt_.parallel_for(grid_, task_name("residual"), r.bounds(), u.read(neighbours), v.read(piece),
                   r.overwrite(piece), residual{});
}

void solver::update_residual(const field& r, const field& u) {
  rt_.parallel_for(grid_, task_name("residual"), r.bounds(), u.read(neighbours), r.rw(piece),
                   residual{});
}

void solver::smooth(const field& u, const field& r) {
  rt_.parallel_for(grid_, task_name("smooth"), u.bounds(), r.read(neighbours), u.rw(piece),
                   smoothing{problem_.smoother});
}

void solver::cycle() {
  const std::size_t top = u_.size() - 1;
  for (std::size_t level = top; level > 0; --level) restrict_to(r_[level - 1], r_[level]);
  rt_.fill(u_[0].write(), 0.0);
  smooth(u_[0], r_[0]);
  for (std::size_t level = 1; level < top; ++level) {
    prolong_to<false>(u_[level], u_[level - 1]);
    update_residual(r_[level], u_[level]);
    smooth(u_[level], r_[level]);
  }
  prolong_to<true>(u_[top], u_[top - 1]);
  find_residual(r_[top], v_, u_[top]);
  smooth(u_[top], r_[top]);
  find_residual(r_[top], v_, u_[top]);
}

void solver::find_norm() {
  rt_.parallel_for(grid_, task_name("norm"), v_.bounds(), r_.back().read(piece),
                   squares_.reduce(op::sum), add_square{});
}

/// The benchmark times a first norm too.
double solver::run() {
  rt_.fill(u_.back().write(), 0.0);
  find_residual(r_.back(), v_, u_.back());
  find_norm();
  for (int i = 0; i < problem_.cycles; ++i) cycle();
  find_norm();
  return std::sqrt(rt_.get(squares_) / static_cast<double>(v_.size()));
}

}  // namespace nas_mg
