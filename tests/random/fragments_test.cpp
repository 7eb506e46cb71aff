// Random programs on hundreds of small regions, so that copies are freed and joined among them.
#include <random>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

namespace {

/// Additions, probes, guards, recordings and resizes on one array, against a plain vector.
class fragment_program {
public:
  fragment_program(runtime& rt, std::uint64_t seed)
      : rt_(rt), random_(seed), x_(rt.create<word>(0)) {
    grow(2000 + below(60'000));
    for (int device = 0; device < rt.device_count(); ++device)
      rt.set_budget(data_place::device(device), seed % 2 == 0 ? no_budget : std::size_t{48} << 10);
  }

  void run() {
    for (int step = 0; step < 1500; ++step) {
      const index_t choice = below(100);
      if (choice == 0) grow(below(200));
      if (choice == 1) replay();
      choice < 30 ? probe() : add_to(random_box());
    }
    EXPECT_EQ(values_of(rt_, x_), expected_);
  }

private:
  index_t below(index_t end) { return static_cast<index_t>(random_() % end); }
  exec_place random_place() {
    return exec_place::device(static_cast<int>(below(rt_.device_count() + 1)) - 1);
  }
  box<1> random_box() {
    const index_t first = below(x_.size() - 40);
    return {first, first + 1 + below(40)};
  }

  void grow(index_t added) {
    const index_t before = x_.size();
    x_.resize(before + added);
    expected_.resize(before + added, 7);
    for (index_t first = before; first < x_.size(); first += 50)
      rt_.fill(x_.write(box<1>(first, std::min(first + 50, x_.size())))
                   .at(random_place().affine_data_place()),
               7);
  }

  void add_to(const box<1>& cells) {
    add(rt_, random_place(), x_.rw(cells), 3);
    for (index_t i = cells.lo[0]; i < cells.hi[0]; ++i) expected_[i] += 3;
  }

  /// Other tasks are planned while its guard lives.
  void probe() {
    const box<1> cells = random_box();
    const guard<word> held = rt_.acquire(x_.rw(cells));
    if (const box<1> other = random_box(); other.lo[0] >= cells.hi[0]) add_to(other);
    for (index_t i = cells.lo[0]; i < cells.hi[0]; ++i) ASSERT_EQ(held(i)++, expected_[i]++) << i;
  }

  void replay() {
    const std::vector<word> before = expected_;
    rt_.record([this] {
         for (int i = 0; i < 10; ++i) add_to(random_box());
       })
        .replay(3);
    for (std::size_t i = 0; i < before.size(); ++i) expected_[i] += 2 * (expected_[i] - before[i]);
  }

  runtime& rt_;
  std::mt19937_64 random_;
  logical_data<word> x_;
  std::vector<word> expected_;
};

using random_fragments = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_fragments, all_machines, name_machine);

TEST_P(random_fragments, match_a_plain_vector) {
  const auto [first, count] = test_seeds(4);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    fragment_program(rt, seed).run();
  }
}

}  // namespace

}  // namespace placid::testing
