// Array4 on its way into a runtime and back, and ghost_copies beside FillBoundary.
#include <AMReX.H>
#include <AMReX_iMultiFab.H>
#include <gtest/gtest.h>

#include <placid/frameworks/amrex.hpp>

namespace placid::testing {
namespace {

using amrex::IntVect;

class amrex_boxes : public ::testing::Test {
protected:
  static void SetUpTestSuite() {
    int count = 0;
    char** arguments = nullptr;
    amrex::Initialize(count, arguments);
  }
  static void TearDownTestSuite() { amrex::Finalize(); }
};

TEST_F(amrex_boxes, keep_their_indices_and_are_not_misread_in_a_larger_copy) {
  runtime rt(machine::simulated());
  amrex::FArrayBox fab(amrex::Box(IntVect(-2, 3, 4), IntVect(5, 8, 6)), 2);
  fab.setVal(0);
  const auto x = rt.adopt(fab);
  EXPECT_EQ(x.bounds(), box<4>({-2, 3, 4, 0}, {6, 9, 7, 2}));
  rt.prefetch(x.read());
  rt.single(x.rw(box<4>({0, 4, 5, 1}, {3, 7, 7, 2})), [](view<amrex::Real, 4> cells) {
    view_as<amrex::Array4<amrex::Real>>(cells)(2, 6, 6, 0) = 9;
  });
  rt.wait();
  EXPECT_EQ(fab(IntVect(2, 6, 6), 1), 9);
  EXPECT_EQ(fab.sum(0, 2), 9);

  const auto by_rows = rt.create<amrex::Real>(2, 2, 2, 2);
  EXPECT_THROW(
      (void)view_as<amrex::Array4<amrex::Real>>(view<amrex::Real, 4>(rt.acquire(by_rows.write()))),
      usage_error);
}

/// The boxes are uneven, one is missing, the second dimension is not periodic, and the ghosts
/// of the third go round more than once.
void expect_the_ghosts_of_fill_boundary(const IntVect& nodal) {
  amrex::BoxArray whole(amrex::Box(IntVect(0), IntVect(10, 8, 3)));
  amrex::BoxList list = whole.maxSize(4).boxList();
  list.data().pop_back();
  const amrex::BoxArray boxes = amrex::convert(amrex::BoxArray(list), nodal);
  const amrex::DistributionMapping owners(boxes);
  const amrex::Periodicity period(IntVect(11, 0, 4));
  amrex::iMultiFab plain(boxes, owners, 2, IntVect(2, 1, 5));
  amrex::iMultiFab ours(boxes, owners, 2, IntVect(2, 1, 5));
  for (amrex::iMultiFab* field : {&plain, &ours}) {
    field->setVal(-1);
    for (amrex::MFIter each(*field); each.isValid(); ++each) {
      const auto to = field->array(each);
      amrex::LoopOnCpu(each.validbox(), 2, [&](int i, int j, int k, int n) {
        to(i, j, k, n) = i % 11 + 100 * j + 10'000 * (k % 4) + 100'000 * n;
      });
    }
  }
  plain.FillBoundary(period);
  runtime rt(machine::simulated(3));
  rt.copy(rt.all_devices(), ghost_copies(ours, period), adopted_multifab(rt, ours).arrays());
  for (const int number : plain.IndexArray())
    EXPECT_TRUE(std::equal(ours[number].dataPtr(), ours[number].dataPtr() + ours[number].size(),
                           plain[number].dataPtr()));
}

TEST_F(amrex_boxes, get_the_ghosts_that_fill_boundary_gives_them) {
  expect_the_ghosts_of_fill_boundary(IntVect(0));
  expect_the_ghosts_of_fill_boundary(IntVect(1, 0, 1));
}

}  // namespace
}  // namespace placid::testing
