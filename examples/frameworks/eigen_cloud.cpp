// Turns a cloud of Eigen::Vector3d, finds how it spreads, and fits a plane to it with Eigen's QR.
#include <Eigen/Dense>
#include <iostream>
#include <placid/frameworks/eigen.hpp>
#include <vector>

using Eigen::Matrix3d;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using namespace placid;

namespace {

constexpr index_t points = 100'000;

struct findings {
  Matrix3d spread = Matrix3d::Zero();
  Vector3d plane = Vector3d::Zero();  // z = plane(0) + plane(1) x + plane(2) y
};

/// Each row of the table is (1, x, y, z).
Vector3d fit_plane(const Eigen::Ref<const MatrixXd>& table) {
  return table.leftCols<3>().householderQr().solve(table.col(3));
}

findings with_eigen_alone(const std::vector<Vector3d>& cloud, const Matrix3d& turn) {
  findings found;
  MatrixXd table = MatrixXd::Ones(points, 4);
  for (index_t i = 0; i < points; ++i) {
    const Vector3d turned = turn * cloud[i];
    found.spread += turned * turned.transpose();
    table.row(i).tail<3>() = turned;
  }
  found.plane = fit_plane(table);
  return found;
}

struct add_matrices {
  PLACID_FUNCTION Matrix3d operator()(const Matrix3d& a, const Matrix3d& b) const { return a + b; }
};

findings with_placid(runtime& rt, const std::vector<Vector3d>& cloud, const Matrix3d& turn) {
  MatrixXd room = MatrixXd::Ones(points + 7, 4);
  const auto table = rt.adopt(room.topRows(points));  // a block, with gaps between its columns
  const auto positions = rt.adopt(cloud);
  const auto spread = rt.create<Matrix3d>();
  const auto plane = rt.create<Vector3d>();
  const auto coordinates = [](box<1> rows) { return box<2>({rows.lo[0], 1}, {rows.hi[0], 4}); };

  rt.parallel_for(
      rt.all_devices(), positions.bounds(), positions.read(piece), table.overwrite(coordinates),
      spread.reduce(add_matrices{}, Matrix3d::Zero()),
      PLACID_LAMBDA(index_t i, view<const Vector3d> at, view<double, 2> rows, Matrix3d & sum) {
        const Vector3d turned = turn * at(i);
        sum += turned * turned.transpose();
        for (int d = 0; d < 3; ++d) rows(i, 1 + d) = turned(d);
      });
  rt.task(table.read().packed(), plane.write(),
          [](view<const double, 2> rows, view<Vector3d, 0> to) {
            to() = fit_plane(view_as<Eigen::Map<const MatrixXd>>(rows));
          });
  return {rt.get(spread), rt.get(plane)};
}

}  // namespace

int main() try {
  std::vector<Vector3d> cloud(points);
  for (Vector3d& each : cloud) each = Vector3d::Random().cwiseProduct(Vector3d(3, 2, 0.1));
  const Matrix3d turn = Eigen::AngleAxisd(0.4, Vector3d(1, 2, 3).normalized()).matrix();

  runtime rt;
  const findings plain = with_eigen_alone(cloud, turn);
  const findings ours = with_placid(rt, cloud, turn);
  const bool agree =
      ours.spread.isApprox(plain.spread, 1e-10) && ours.plane.isApprox(plain.plane, 1e-10);
  std::cout << "machine: " << rt.describe() << "\nplane: " << ours.plane.transpose()
            << (agree ? " (passed)\n" : " (FAILED)\n");
  return agree ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
