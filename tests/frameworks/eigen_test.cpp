// Eigen's types on their way into a runtime, and back from a view.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <placid/frameworks/eigen.hpp>

namespace placid::testing {
namespace {

using Eigen::Map;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using by_rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using any_strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

static_assert(detail::lasting_array<MatrixXd&> && detail::lasting_array<Eigen::Block<MatrixXd>>);
static_assert(!detail::lasting_array<MatrixXd> &&
              !detail::lasting_array<Eigen::Ref<const MatrixXd>>);
static_assert(!detail::described_array<decltype(MatrixXd() + MatrixXd())>);
static_assert(is_plain_element<Eigen::Array4f> && !is_plain_element<VectorXd>);

TEST(eigen, adopts_blocks_rows_and_transposes_where_they_are) {
  runtime rt(machine::simulated());
  MatrixXd matrix = MatrixXd::Zero(5, 6);
  MatrixXd expected = matrix;
  const auto number = [](index_t i, index_t j, view<double, 2> to) {
    to(i, j) += static_cast<double>(10 * i + j);
  };
  rt.parallel_for(box<2>({0, 0}, {2, 3}), rt.adopt(matrix.block(1, 2, 2, 3)).rw(), number);
  rt.parallel_for(box<2>({5, 3}, {6, 4}), rt.adopt(matrix.transpose()).rw(), number);
  rt.fill(rt.adopt(matrix.row(4)).write(), 7.0);
  rt.wait();
  expected.block(1, 2, 2, 3) << 0, 1, 2, 10, 11, 12;
  expected(3, 5) = 53;
  expected.row(4).fill(7);
  EXPECT_EQ(matrix, expected);

  const VectorXd constant = VectorXd::Ones(3);
  static_assert(std::is_same_v<decltype(rt.adopt(constant)), logical_data<const double>>);
}

TEST(eigen, maps_a_view_only_as_a_type_that_has_its_strides) {
  MatrixXd matrix = MatrixXd::Random(5, 6);
  const view<double, 2> block = to_view(matrix.block(1, 2, 3, 4));
  EXPECT_EQ((view_as<Map<MatrixXd, 0, Eigen::OuterStride<>>>(block)), matrix.block(1, 2, 3, 4));
  EXPECT_EQ((view_as<Map<const by_rows, 0, any_strides>>(block)), matrix.block(1, 2, 3, 4));
  EXPECT_EQ(view_as<Map<MatrixXd>>(to_view(matrix)), matrix);
  EXPECT_EQ((view_as<Map<Eigen::RowVectorXd, 0, Eigen::InnerStride<>>>(to_view(matrix.row(2)))),
            matrix.row(2));
  EXPECT_THAT([&] { (void)view_as<Map<MatrixXd>>(block); },
              ::testing::ThrowsMessage<usage_error>(::testing::HasSubstr("packed()")));
  EXPECT_THROW((void)view_as<Map<by_rows>>(to_view(matrix)), usage_error);
  EXPECT_THROW((void)view_as<Map<VectorXd>>(to_view(matrix.row(2))), usage_error);
  EXPECT_THROW((void)view_as<Map<Eigen::Matrix3d>>(to_view(matrix)), usage_error);
}

}  // namespace
}  // namespace placid::testing
