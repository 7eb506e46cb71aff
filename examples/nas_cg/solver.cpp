// A team multiplies each row. The scalars stay at the devices until they are asked for.
#include "nas_cg/solver.hpp"

using namespace placid;

namespace nas_cg {

namespace {

using in = view<const double>;
using out = view<double>;
using number = view<const double, 0>;

}  // namespace

bool solver::runs_on_gpus() {
#ifdef __CUDACC__
  return true;
#else
  return false;
#endif
}

solver::solver(runtime& rt, const problem& chosen, const matrix& a)
    : rt_(rt),
      problem_(chosen),
      starts_(rt.adopt(a.starts).named("starts")),
      columns_(rt.adopt(a.columns).named("columns")),
      values_(rt.adopt(a.values).named("values")) {
  for (vector* each : {&x_, &z_, &r_, &p_, &q_}) *each = rt.create<double>(chosen.order);
  for (scalar* each : {&rho_[0], &rho_[1], &pq_, &error_, &xz_, &zz_}) *each = rt.create<double>();
}

void solver::multiply(const vector& p) {
  rt_.team_for(
      grid_, rows_, team_size(32), starts_.read(halo(1)), columns_.read(segments(starts_)),
      values_.read(segments(starts_)), p.read(), q_.overwrite(piece), pq_.reduce(op::sum),
      PLACID_LAMBDA(team t, index_t i, view<const int> starts, view<const int> columns, in values,
                    in factor, out q, double& pq) {
        double sum = 0;
        const int end = starts(i + 1);
        for (int k = starts(i) + t.rank(); k < end; k += t.size())
          sum += values(k) * factor(columns(k));
        sum = t.reduce(sum, op::sum);
        if (t.rank() != 0) return;
        q(i) = sum;
        pq += factor(i) * sum;
      });
}

void solver::step(const scalar& before, const scalar& after) {
  multiply(p_);
  rt_.parallel_for(
      grid_, rows_, before.read(), pq_.read(), p_.read(piece), q_.read(piece), z_.rw(piece),
      r_.rw(piece), after.reduce(op::sum),
      PLACID_LAMBDA(index_t i, number rho, number pq, in p, in q, out z, out r, double& next) {
        const double alpha = rho() / pq();
        z(i) += alpha * p(i);
        r(i) -= alpha * q(i);
        next += r(i) * r(i);
      });
  rt_.parallel_for(
      grid_, rows_, before.read(), after.read(), r_.read(piece), p_.rw(piece),
      PLACID_LAMBDA(index_t i, number rho, number next, in r, out p) {
        p(i) = r(i) + next() / rho() * p(i);
      });
}

void solver::solve() {
  rt_.parallel_for(
      grid_, rows_, x_.read(piece), z_.overwrite(piece), r_.overwrite(piece), p_.overwrite(piece),
      rho_[0].reduce(op::sum), PLACID_LAMBDA(index_t i, in x, out z, out r, out p, double& rho) {
        z(i) = 0;
        r(i) = p(i) = x(i);
        rho += x(i) * x(i);
      });
  for (int i = 0; i < steps; ++i) step(rho_[i % 2], rho_[1 - i % 2]);
  multiply(z_);
  rt_.parallel_for(
      grid_, rows_, x_.read(piece), q_.read(piece), z_.read(piece), error_.reduce(op::sum),
      xz_.reduce(op::sum), zz_.reduce(op::sum),
      PLACID_LAMBDA(index_t i, in x, in q, in z, double& error, double& xz, double& zz) {
        error += (x(i) - q(i)) * (x(i) - q(i));
        xz += x(i) * z(i);
        zz += z(i) * z(i);
      });
  rt_.parallel_for(
      grid_, rows_, z_.read(piece), zz_.read(), x_.overwrite(piece),
      PLACID_LAMBDA(index_t i, in z, number zz, out x) { x(i) = z(i) / std::sqrt(zz()); });
}

solver::result solver::last_result() {
  return {problem_.shift + 1 / rt_.get(xz_), std::sqrt(rt_.get(error_))};
}

void solver::start() {
  rt_.fill(x_.write(), 1.0);
}

solver::result solver::run() {
  start();
  for (int i = 0; i < problem_.solves; ++i) solve();
  return last_result();
}

}  // namespace nas_cg
