// Each call is made on the runtime, and then on plain vectors.
#include "support/chain_program.hpp"

#include <gtest/gtest.h>

#include <random>
#include <stdexcept>

namespace placid::testing {

namespace {

using cell_value = std::uint64_t;
using field = logical_data<cell_value, 2>;

struct field_size {
  explicit field_size(std::uint64_t seed) {
    std::mt19937_64 random(~seed);
    slow = 120 + static_cast<index_t>(random() % 200);
    fast = 24 + static_cast<index_t>(random() % 24);
    divides_slow = random() % 4 != 0;
  }

  index_t slow;
  index_t fast;
  bool divides_slow;  // and otherwise the partitioner divides the fast dimension
};

/// Which neighbours a loop takes.
struct neighbours {
  index_t reach[2];
  bool wraps[2];
  bool has_corners;
  index_t extents[2];

  template <class Visit>
  PLACID_FUNCTION void visit(index_t i, index_t j, Visit each) const {
    for (index_t y = i - reach[0]; y <= i + reach[0]; ++y) {
      for (index_t x = j - reach[1]; x <= j + reach[1]; ++x) {
        if ((has_corners || y == i || x == j) && (wraps[0] || (0 <= y && y < extents[0])) &&
            (wraps[1] || (0 <= x && x < extents[1])))
          each(y, x);
      }
    }
  }
  [[nodiscard]] relative_region region() const {
    relative_region made = has_corners ? halo({reach[0], reach[1]}) : faces({reach[0], reach[1]});
    for (int d = 0; d < 2; ++d) made = wraps[d] ? made.periodic(d) : made;
    return made;
  }
};

struct mix {
  neighbours around;
  cell_value salt;
  bool keeps_old;
  index_t fails_at[2] = {-1, -1};

  template <class From, class To>
  PLACID_FUNCTION void apply(index_t i, index_t j, const From& from, cell_value other,
                             To& to) const {
    cell_value value = salt + 3 * other + (keeps_old ? to(i, j) : 0);
    around.visit(i, j, [&](index_t y, index_t x) { value = 31 * value + from(y, x); });
    to(i, j) = value;
  }
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const cell_value, 2> from,
                                  view<const cell_value, 2> other, view<const cell_value, 0> total,
                                  view<cell_value, 2> to) const {
#ifndef __CUDA_ARCH__
    if (i == fails_at[0] && j == fails_at[1]) throw std::runtime_error("planned");
#endif
    apply(i, j, from, other(i, j) + total(), to);
  }
};

struct add_up {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const cell_value, 2> from,
                                  view<cell_value, 2> to, cell_value& sum) const {
    sum += from(i, j);
    to(i, j) += 1;
  }
};

struct scatter {
  neighbours around;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const cell_value, 2> from,
                                  view<cell_value, 2> to) const {
    around.visit(i, j, [&](index_t y, index_t x) { to.combine(y, x, from(i, j)); });
  }
};

struct mirror {
  index_t rows;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const cell_value, 2> from,
                                  view<cell_value, 2> to) const {
    to(i, j) = from(rows - 1 - i, j);
  }
};

/// Indices wrap round.
struct plain_field {
  index_t rows;
  index_t columns;
  std::vector<cell_value> values = std::vector<cell_value>(rows * columns);

  [[nodiscard]] PLACID_FUNCTION std::size_t at(index_t i, index_t j) const {
    return (i + rows) % rows * columns + (j + columns) % columns;
  }
  PLACID_FUNCTION cell_value& operator()(index_t i, index_t j) { return values[at(i, j)]; }
  PLACID_FUNCTION cell_value operator()(index_t i, index_t j) const { return values[at(i, j)]; }
};

class chain_program {
public:
  chain_program(runtime& rt, std::uint64_t seed, bool fails)
      : rt_(rt),
        random_(seed),
        fails_(fails),
        is_column_major_(chance(4)),
        grid_(rt.all_devices()) {
    const field_size size(seed);
    rows_ = is_column_major_ ? size.fast : size.slow;
    columns_ = is_column_major_ ? size.slow : size.fast;
    if (chance(6)) grid_ = exec_place_grid({grid_[0]});
    if (grid_.size() == 4 && chance(3)) grid_ = grid_.reshape(2, 2);
    split_ = choose_split(size.divides_slow == is_column_major_ ? 1 : 0);
    rt_.fill(total_.write(), cell_value{0});
    rt_.fill(unchanging_.write(), cell_value{0});
    for (index_t count = 3 + below(3); count > 0; --count) {
      fields_.emplace_back();
      plain_.push_back({rows_, columns_});
      renew(fields_.size() - 1);
    }
    run(stencil());  // so that the cells differ
  }

  void play() {
    const index_t calls = 10 + below(25);
    const index_t failing = fails_ ? below(calls) : -1;
    for (index_t call = 0; call < calls && !::testing::Test::HasFailure(); ++call) {
      const index_t kind = call == failing ? 40 : below(40);
      accumulates_late_ |= call > failing && (kind == 4 || kind == 5);
      if (kind == 0) {
        renew(below(std::ssize(fields_)));
      } else if (kind == 1) {
        if (!fails_) compare(below(std::ssize(fields_)), some_box());
      } else if (kind == 2) {
        replay_some();
      } else {
        run(loop_of_kind(kind, call == failing));
      }
    }
  }

  void compare_all() {
    for (std::size_t which = 0; which < fields_.size(); ++which) compare(which, bounds());
    EXPECT_EQ(rt_.get(total_), plain_total_);
    rt_.wait();
  }

  failed_chain_program sample() {
    std::vector<std::optional<cell_value>> found;
    const auto add = [&](auto read) {
      try {
        found.emplace_back(read());
      } catch (const task_error&) {
        found.emplace_back();
      }
    };
    catch_up();
    for (std::size_t which = 0; which < fields_.size(); ++which) {
      for (int count = 0; count < 12; ++count) {
        const index_t i = below(rows_);
        const index_t j = below(columns_);
        add([&] { return rt_.acquire(fields_[which].read(box<2>({i, j}, {i + 1, j + 1})))(i, j); });
        EXPECT_EQ(found.back().value_or(plain_[which](i, j)), plain_[which](i, j));
      }
    }
    add([&] { return rt_.get(total_); });
    // One failure is reported, unless its loop was skipped.
    add([&] { return rt_.wait(), 0; });
    rt_.wait();
    return {found, accumulates_late_};
  }

private:
  struct call_pair {
    std::function<void()> submit;
    std::function<void()> interpret;
  };

  index_t below(index_t end) { return static_cast<index_t>(random_() % end); }
  bool chance(index_t one_in) { return below(one_in) == 0; }
  [[nodiscard]] box<2> bounds() const { return {{0, 0}, {rows_, columns_}}; }

  partitioner choose_split(int dimension) {
    if (grid_.rank() == 2) return blocked{};
    return dimension == 0 && chance(5) ? partitioner(tiled{rows_ / 5 + 1}) : blocked{dimension};
  }
  box<2> some_box() {
    if (!chance(3)) return bounds().shrunk(below(3));
    const index_t i = below(rows_);
    const index_t j = below(columns_);
    return {{i, j}, {i + 1 + below(rows_ - i), j + 1 + below(columns_ - j)}};
  }
  neighbours some_neighbours() {
    return {{below(3), below(3)}, {chance(5), chance(5)}, chance(2), {rows_, columns_}};
  }
  /// Two different ones.
  std::pair<std::size_t, std::size_t> two_fields() {
    const index_t count = std::ssize(fields_);
    const index_t first = below(count);
    return {first, (first + 1 + below(count - 1)) % count};
  }
  template <class Body>
  static void for_each_in(const box<2>& range, Body body) {
    for (index_t i = range.lo[0]; i < range.hi[0]; ++i) {
      for (index_t j = range.lo[1]; j < range.hi[1]; ++j) body(i, j);
    }
  }
  void run(const call_pair& call) {
    call.submit();
    uninterpreted_.push_back(call.interpret);
  }
  /// The interpreter comes late, since the host only chains loops that have been submitted.
  void catch_up() {
    for (const std::function<void()>& each : std::exchange(uninterpreted_, {})) each();
  }

  void renew(std::size_t which) {
    catch_up();
    fields_[which] = is_column_major_ ? rt_.create<cell_value>(column_major, rows_, columns_)
                                      : rt_.create<cell_value>(rows_, columns_);
    const cell_value first = random_();
    const auto cells = rt_.acquire(fields_[which].write());
    for_each_in(bounds(), [&](index_t i, index_t j) {
      cells(i, j) = plain_[which](i, j) = first + 1000 * i + j;
    });
  }

  call_pair stencil(bool fails = false) {
    const std::pair pair = two_fields();
    const std::size_t from = pair.first;
    const std::size_t to = pair.second;
    const std::size_t third = below(std::ssize(fields_));
    const std::size_t other = third == to ? from : third;
    const box<2> range = some_box();
    const index_t mode = below(3);
    const bool takes_total = chance(6);
    mix body{some_neighbours(), random_(), mode == 0};
    for (int d = 0; d < 2 && fails; ++d)
      body.fails_at[d] = range.lo[d] + below(range.hi[d] - range.lo[d]);
    return {[=, this] {
              const field& out = fields_[to];
              rt_.parallel_for(split_, grid_, range, fields_[from].read(body.around.region()),
                               fields_[other].read(piece),
                               (takes_total ? total_ : unchanging_).read(),
                               mode == 0   ? out.rw(piece)
                               : mode == 1 ? out.write(piece)
                                           : out.overwrite(piece),
                               body);
            },
            [=, this] {
              for_each_in(range, [&](index_t i, index_t j) {
                body.apply(i, j, plain_[from],
                           plain_[other](i, j) + (takes_total ? plain_total_ : 0), plain_[to]);
              });
            }};
  }

  call_pair reduction() {
    const std::pair pair = two_fields();
    const box<2> range = some_box();
    return {[=, this] {
              rt_.parallel_for(split_, grid_, range, fields_[pair.first].read(piece),
                               fields_[pair.second].rw(piece), total_.reduce(op::sum), add_up{});
            },
            [=, this] {
              plain_total_ = 0;
              for_each_in(range, [&](index_t i, index_t j) {
                plain_total_ += plain_[pair.first](i, j);
                ++plain_[pair.second](i, j);
              });
            }};
  }

  call_pair scattering() {
    const std::pair pair = two_fields();
    const box<2> range = some_box();
    const neighbours around = some_neighbours();
    return {[=, this] {
              rt_.parallel_for(split_, grid_, range, fields_[pair.first].read(piece),
                               fields_[pair.second].accumulate(op::sum, around.region()),
                               scatter{around});
            },
            [=, this] {
              for_each_in(range, [&](index_t i, index_t j) {
                around.visit(i, j, [&](index_t y, index_t x) {
                  plain_[pair.second](y, x) += plain_[pair.first](i, j);
                });
              });
            }};
  }

  call_pair mirroring() {
    const std::pair pair = two_fields();
    return {[=, this] {
              const auto opposite = [rows = rows_](const box<2>& part) {
                return box<2>({rows - part.hi[0], part.lo[1]}, {rows - part.lo[0], part.hi[1]});
              };
              rt_.parallel_for(split_, grid_, bounds(), fields_[pair.first].read(opposite),
                               fields_[pair.second].overwrite(piece), mirror{rows_});
            },
            [=, this] {
              for_each_in(bounds(), [&](index_t i, index_t j) {
                plain_[pair.second](i, j) = plain_[pair.first](rows_ - 1 - i, j);
              });
            }};
  }

  call_pair loop_of_kind(index_t kind, bool fails) {
    if (kind == 3) return mirroring();
    if (kind < 6) return scattering();
    return kind < 10 ? reduction() : stencil(fails);
  }

  void replay_some() {
    const call_pair calls[] = {stencil(), chance(3) ? reduction() : stencil()};
    const index_t rounds = 1 + below(3);
    rt_.record([&] {
         for (const call_pair& each : calls) each.submit();
       })
        .replay(rounds);
    for (index_t round = 0; round < rounds; ++round) {
      for (const call_pair& each : calls) uninterpreted_.push_back(each.interpret);
    }
  }

  void compare(std::size_t which, const box<2>& range) {
    const auto cells = rt_.acquire(fields_[which].read(range));
    catch_up();
    index_t wrong = 0;
    for_each_in(range, [&](index_t i, index_t j) { wrong += cells(i, j) != plain_[which](i, j); });
    EXPECT_EQ(wrong, 0) << "of field " << which;
  }

  runtime& rt_;
  std::mt19937_64 random_;
  bool fails_;
  bool accumulates_late_ = false;
  bool is_column_major_;
  exec_place_grid grid_;
  partitioner split_ = blocked{};
  index_t rows_ = 0;
  index_t columns_ = 0;
  std::vector<field> fields_;
  std::vector<plain_field> plain_;
  std::vector<std::function<void()>> uninterpreted_;
  logical_data<cell_value, 0> total_ = rt_.create<cell_value>();
  logical_data<cell_value, 0> unchanging_ = rt_.create<cell_value>();
  cell_value plain_total_ = 0;
};

}  // namespace

void limit_for_chain_program(runtime& rt, std::uint64_t seed, int devices) {
  std::mt19937_64 random(seed * 31);
  const field_size size(seed);
  const auto row = static_cast<std::size_t>(size.fast) * sizeof(cell_value);
  const std::size_t share = row * size.slow / std::max(devices, 1);
  const std::size_t least = 16 * (size.divides_slow ? row : size.slow * sizeof(cell_value));
  const bool differ = random() % 4 == 0;
  std::size_t bytes = 0;
  for (int device = 0; device < rt.device_count(); ++device) {
    if (device == 0 || differ) bytes = least + share * (random() % 32) / 8;
    rt.set_budget(data_place::device(device), bytes);
  }
}

void run_chain_program(runtime& rt, std::uint64_t seed) {
  chain_program program(rt, seed, false);
  program.play();
  program.compare_all();
}

failed_chain_program run_failing_chain_program(runtime& rt, std::uint64_t seed) {
  chain_program program(rt, seed, true);
  program.play();
  return program.sample();
}

}  // namespace placid::testing
