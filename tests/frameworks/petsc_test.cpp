// Lends vectors that PETSc changes between the calls, and turns failures into its errors.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <placid/frameworks/petsc.hpp>

namespace placid::testing {
namespace {

using ::testing::HasSubstr;

// Compiled by nvcc for a PETSc with CUDA, these tests need a GPU, and PETSc has its vectors there.
#if defined(__CUDACC__) && defined(PETSC_HAVE_CUDA)
constexpr VecType vector_type = VECSEQCUDA;
constexpr const char* two_devices = "cuda:devices=2";
#else
constexpr VecType vector_type = VECSEQ;
constexpr const char* two_devices = "sim:devices=2";
#endif

struct add_entries {
  PLACID_FUNCTION void operator()(index_t i, view<const PetscScalar> from,
                                  view<PetscScalar> to) const {
    to(i) += from(i);
  }
};

class petsc : public ::testing::Test {
protected:
  static void SetUpTestSuite() { ASSERT_EQ(PetscInitializeNoArguments(), 0); }
  static void TearDownTestSuite() { ASSERT_EQ(PetscFinalize(), 0); }

  void SetUp() override {
    const auto keep = [](MPI_Comm, int, const char*, const char*, PetscErrorCode code,
                         PetscErrorType, const char* text, void* into) {
      *static_cast<std::string*>(into) += text != nullptr ? text : "";
      return code;
    };
    ASSERT_EQ(PetscPushErrorHandler(keep, &message), 0);
    make_vectors(12);
  }
  void TearDown() override {
    EXPECT_EQ(VecDestroy(&x), 0);
    EXPECT_EQ(VecDestroy(&y), 0);
    EXPECT_EQ(PetscPopErrorHandler(), 0);
  }

  void make_vectors(PetscInt length) {
    ASSERT_EQ(VecDestroy(&x), 0);
    ASSERT_EQ(VecDestroy(&y), 0);
    ASSERT_EQ(VecCreate(PETSC_COMM_SELF, &x), 0);
    ASSERT_EQ(VecSetSizes(x, length, length), 0);
    ASSERT_EQ(VecSetType(x, vector_type), 0) << message;
    ASSERT_EQ(VecDuplicate(x, &y), 0);
  }

  PetscErrorCode add_x_to_y() {
    return lend_vecs(rt, read_vec(x), write_vec(y), [this](const auto& from, const auto& to) {
      rt.parallel_for(rt.all_devices(), to.bounds(), from.read(piece), to.rw(piece), add_entries{});
    });
  }
  [[nodiscard]] PetscReal norm_of_y() const {
    PetscReal norm = 0;
    EXPECT_EQ(VecNorm(y, NORM_1, &norm), 0);
    return norm;
  }

  runtime rt{machine::parse(two_devices)};
  Vec x = nullptr;
  Vec y = nullptr;
  std::string message;
};

TEST_F(petsc, and_the_devices_each_see_what_the_other_has_written) {
  for (int round = 1; round <= 4; ++round) {
    ASSERT_EQ(VecSet(x, round), 0);
    ASSERT_EQ(VecSet(y, 10), 0);
    EXPECT_EQ(norm_of_y(), 120);  // which PETSc remembers
    ASSERT_EQ(add_x_to_y(), 0);
    EXPECT_EQ(norm_of_y(), 12 * (10 + round));
  }
  rt.wait();
  EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(0)), 0U);
}

TEST_F(petsc, may_still_be_working_on_a_vector_or_have_changed_it_on_the_host) {
  constexpr PetscInt length = vector_type == std::string_view(VECSEQ) ? 1000 : 1 << 24;
  make_vectors(length);
  ASSERT_EQ(VecSet(x, 1), 0);
  ASSERT_EQ(VecSet(y, 0), 0);
  for (int round = 0; round < 5; ++round) {
    for (int i = 0; i < 20; ++i) ASSERT_EQ(VecAXPY(y, 1, x), 0);
    ASSERT_EQ(add_x_to_y(), 0);
  }
  EXPECT_EQ(norm_of_y(), 105.0 * length);
  ASSERT_EQ(VecSetValue(x, 3, 8, INSERT_VALUES), 0);
  ASSERT_EQ(VecAssemblyBegin(x), 0);
  ASSERT_EQ(VecAssemblyEnd(x), 0);
  ASSERT_EQ(add_x_to_y(), 0);
  EXPECT_EQ(norm_of_y(), 106.0 * length + 7);
}

TEST_F(petsc, hears_of_each_failure_and_gets_its_vectors_back) {
  logical_data<PetscScalar> kept;
  EXPECT_EQ(lend_vecs(rt, write_vec(y),
                      [&](const auto& to) {
                        kept = to;
                        rt.task(to.rw(),
                                [](view<PetscScalar>) { throw std::runtime_error("out of ink"); });
                      }),
            PETSC_ERR_LIB);
  EXPECT_THAT(message, HasSubstr("out of ink"));
  EXPECT_THROW(rt.fill(kept.write(), 1), usage_error);

  EXPECT_EQ(lend_vecs(rt, write_vec(y),
                      [&](const auto& to) {
                        kept = to;
                        throw std::runtime_error("changed its mind");
                      }),
            PETSC_ERR_LIB);
  EXPECT_THAT(message, HasSubstr("changed its mind"));
  EXPECT_THROW(rt.fill(kept.write(), 1), usage_error);

  EXPECT_EQ(lend_vecs(rt, read_vec(x, box<2>({0, 0}, {3, 5})), [](const auto&) {}), PETSC_ERR_LIB);
  EXPECT_THAT(message, HasSubstr("12 local entries was lent as 15 cells"));

  ASSERT_EQ(VecSet(x, 2), 0);
  ASSERT_EQ(VecSet(y, 1), 0);
  ASSERT_EQ(add_x_to_y(), 0);
  EXPECT_EQ(norm_of_y(), 36);
}

TEST_F(petsc, cannot_lend_where_nothing_can_wait) {
  rt.task(rt.token().write(), [this] { EXPECT_EQ(add_x_to_y(), PETSC_ERR_LIB); });
  rt.wait();
  EXPECT_THAT(std::exchange(message, {}), HasSubstr("lend_vecs()"));
  (void)rt.record([this] { EXPECT_EQ(add_x_to_y(), PETSC_ERR_LIB); });
  EXPECT_THAT(message, HasSubstr("lend_vecs()"));
}

}  // namespace
}  // namespace placid::testing
