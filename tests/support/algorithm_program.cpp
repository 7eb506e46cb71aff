// Each step takes a random place, random boxes of its arrays, and a random way to be submitted.
#include "support/algorithm_program.hpp"

#include <cmath>
#include <list>
#include <numeric>
#include <placid/placid.hpp>
#include <random>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

namespace {

/// x -> scale * x + shift. Composing two is associative, but their order matters.
struct affine {
  std::uint32_t scale;
  std::uint32_t shift;
  std::uint32_t tag;
};

struct compose {
  PLACID_FUNCTION affine operator()(const affine& first, const affine& then) const {
    return {first.scale * then.scale, first.shift * then.scale + then.shift, then.tag};
  }
};

struct is_below {
  word limit;

  PLACID_FUNCTION bool operator()(word value) const { return value < limit; }
};

struct go_home {
  index_t share;
  int places;

  PLACID_FUNCTION void operator()(index_t i, view<int> home, view<word> number) const {
    home(i) = (static_cast<int>(i / share) + (i % 100 == 0 ? 1 : 0)) % places;
    number(i) = i;
  }
};

struct read_only {
  PLACID_FUNCTION void operator()(index_t /*i*/, view<const word> /*cells*/) const {}
};

template <class T>
logical_data<T> array_of(runtime& rt, const std::vector<T>& values, const char* name = "x") {
  auto made = rt.create<T>(std::ssize(values)).named(name);
  std::ranges::copy(values, rt.acquire(made.overwrite()).data());
  return made;
}

/// The order that the manual states: NaNs at the ends by their signs, and the zeros equal.
template <class Key>
bool sorts_before(Key a, Key b) {
  const auto side = [](Key key) {
    const auto number = static_cast<double>(key);
    return !std::isnan(number) ? 0 : std::signbit(number) ? -1 : 1;
  };
  return side(a) != side(b) ? side(a) < side(b) : a < b;
}

class algorithm_program {
public:
  algorithm_program(runtime& rt, std::uint64_t seed, index_t longest)
      : rt_(rt), random_(seed), longest_(seed % 4 == 0 ? longest : 300) {}

  void run() {
    using step = void (algorithm_program::*)();
    // Room for what any one task needs, but not for all that is left lying about.
    if (rt_.device_count() > 0 && longest_ > 300 && pick(2) == 0)
      rt_.set_budget(data_place::device(0), 160 * longest_ + (32 << 20));
    for (const step each : {&algorithm_program::scan_integers, &algorithm_program::scan_in_order,
                            &algorithm_program::sort_keys, &algorithm_program::sort_with_numbers,
                            &algorithm_program::sort_with_structs, &algorithm_program::select,
                            &algorithm_program::redistribute, &algorithm_program::fail}) {
      length_ = pick(4) == 0 ? pick(6) : pick(longest_);
      choose_place();
      SCOPED_TRACE(where_.to_string() + ", " + std::to_string(length_) + " elements");
      (this->*each)();
    }
    rt_.wait();
  }

private:
  /// An array, of which a box has `length_` elements, and what it should hold.
  template <class T>
  struct checked {
    logical_data<T> array;
    box<1> cells;
    std::vector<T> all;

    std::span<T> model() {
      return std::span(all).subspan(cells.lo[0] - array.bounds().lo[0], cells.size());
    }
  };

  index_t pick(index_t count) { return static_cast<index_t>(random_() % count); }

  void choose_place() {
    const exec_place_grid all = rt_.all_devices();
    std::vector<exec_place> places(1 + pick(6));
    for (exec_place& each : places) each = all[pick(std::ssize(all.places()))];
    // A place that names no rank is every rank's.
    if (pick(6) == 0) places = {exec_place::host(), exec_place::device(rt_.device_count() - 1)};
    grid_ = pick(2) == 0 ? all : exec_place_grid(places);
    if (grid_.size() == 4 && pick(2) == 0) grid_ = grid_.reshape(2, 2);
    const std::array<exec_place, 3> single{places.front(), exec_place::host(),
                                           exec_place::device_auto()};
    where_ = pick(2) == 0 ? grid_ : single[pick(3)];
  }

  /// Its indices may start anywhere, and it may be adopted memory with gaps.
  template <class T, class Make>
  checked<T> make(Make value) {
    const index_t margin = pick(2) * pick(9);
    const index_t first = pick(2) * (pick(20) - 10);
    const box<1> cells(first, first + length_);
    checked<T> made{{}, cells, std::vector<T>(length_ + 2 * margin)};
    std::ranges::generate(made.all, value);
    if (pick(5) == 0) {
      const auto memory = std::make_shared<std::vector<T>>(2 * made.all.size() + 1);
      memory_.push_back(memory);
      made.array = rt_.adopt(memory->data(), strided<1>{2}, cells.grown(margin));
    } else {
      made.array = rt_.create<T>(cells.grown(margin));
    }
    const auto held = rt_.acquire(made.array.overwrite());
    for (index_t i = 0; i < held.size(); ++i) held(first - margin + i) = made.all[i];
    return made;
  }

  template <class T>
  void expect_right(const checked<T>& each) {
    const auto found = rt_.acquire(each.array.read());
    index_t wrong = 0;
    for (index_t i = 0; i < found.size(); ++i) {
      using bytes = std::array<std::byte, sizeof(T)>;
      wrong +=
          std::bit_cast<bytes>(found(found.bounds().lo[0] + i)) != std::bit_cast<bytes>(each.all[i])
              ? 1
              : 0;
    }
    EXPECT_EQ(wrong, 0);
  }

  /// Submits `call` once or several times, perhaps by a recording, and interprets it as often.
  void repeat(const std::function<void()>& call, const std::function<void()>& interpret) {
    const index_t rounds = pick(2) == 0 ? 1 : 2 + pick(length_ < 100 ? 12 : 2);
    const bool is_recorded = pick(3) == 0;
    if (is_recorded) rt_.record(call).replay(rounds);
    for (index_t i = 0; i < rounds; ++i) {
      if (!is_recorded) call();
      if (!is_recorded && rounds > 3) rt_.wait(tasks_only);
      interpret();
    }
  }

  void scan_integers() {
    auto in = make<std::int16_t>([&] { return static_cast<std::int16_t>(random_()); });
    auto out = make<index_t>([] { return -7; });
    repeat(
        [&] {
          rt_.exclusive_scan(where_, in.array.read(in.cells), out.array.write(out.cells), op::sum);
        },
        [&] {
          std::exclusive_scan(in.model().begin(), in.model().end(), out.model().begin(),
                              index_t{0});
        });
    expect_right(out);
    // In place, or else shifted by a cell.
    const bool shifts = length_ < out.array.size();
    const box<1> to(out.cells.lo[0] + (shifts ? 1 : 0), out.cells.hi[0] + (shifts ? 1 : 0));
    rt_.inclusive_scan(where_, out.array.read(out.cells), out.array.write(to), op::max);
    const std::vector<index_t> before(out.model().begin(), out.model().end());
    out.cells = to;
    std::inclusive_scan(before.begin(), before.end(), out.model().begin(), op::max);
    expect_right(out);
  }

  affine any_affine() {
    return {static_cast<std::uint32_t>(random_()) | 1U, static_cast<std::uint32_t>(random_()),
            static_cast<std::uint32_t>(random_())};
  }

  void scan_in_order() {
    auto x = make<affine>([&] { return any_affine(); });
    const affine first = any_affine();
    const std::span<affine> model = x.model();
    repeat(
        [&] {
          rt_.exclusive_scan(where_, x.array.read(x.cells), x.array.rw(x.cells), compose{}, first);
        },
        [&] { std::exclusive_scan(model.begin(), model.end(), model.begin(), first, compose{}); });
    expect_right(x);
  }

  /// Puts the models in the order in which `before` puts their positions.
  template <class Before, class... T>
  void reorder(Before before, checked<T>&... arrays) {
    std::vector<index_t> order(length_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, before);
    const auto permute = [&](auto model) {
      const std::vector old(model.begin(), model.end());
      for (index_t i = 0; i < length_; ++i) model[i] = old[order[i]];
    };
    (permute(arrays.model()), ...);
  }

  template <class Key, class... Value>
  void sort(checked<Key> keys, checked<Value>... values) {
    // Reversed keys need every round of the merges.
    if (pick(4) == 0) {
      std::ranges::stable_sort(keys.model(), [](Key a, Key b) { return sorts_before(b, a); });
      const auto held = rt_.acquire(keys.array.write(keys.cells));
      for (index_t i = 0; i < length_; ++i) held(keys.cells.lo[0] + i) = keys.model()[i];
    }
    repeat([&] { rt_.sort(where_, keys.array.rw(keys.cells), values.array.rw(values.cells)...); },
           [] {});
    reorder(
        [model = keys.model()](index_t a, index_t b) { return sorts_before(model[a], model[b]); },
        keys, values...);
    expect_right(keys);
    (expect_right(values), ...);
  }

  void sort_keys() {
    sort(make<index_t>([&, shift = pick(60)] { return static_cast<index_t>(random_()) >> shift; }));
  }

  void sort_with_numbers() {
    using limits = std::numeric_limits<float>;
    const std::array special{0.0F,
                             -0.0F,
                             limits::quiet_NaN(),
                             -limits::quiet_NaN(),
                             limits::infinity(),
                             -limits::infinity(),
                             limits::denorm_min()};
    auto keys = make<float>([&] {
      return pick(3) == 0 ? special[pick(std::ssize(special))]
                          : static_cast<float>(pick(999) - 500) / 7;
    });
    sort(std::move(keys), make<word>([&] { return random_(); }));
  }

  void sort_with_structs() {
    auto keys = make<std::int8_t>([&] { return static_cast<std::int8_t>(random_()); });
    sort(std::move(keys), make<affine>([&] { return any_affine(); }));
  }

  void select() {
    auto in = make<word>([&] { return pick(1000); });
    auto other = make<word>([] { return 5000; });
    checked<word>& out = pick(4) == 0 ? in : other;
    const is_below passes{static_cast<word>(pick(3) == 0 ? 1000 * pick(2) : pick(1000))};
    const auto count = rt_.create<index_t>();
    std::vector<word> kept;
    repeat(
        [&] {
          rt_.select(where_, in.array.read(in.cells), out.array.write(out.cells), count.write(),
                     passes);
        },
        [&] {
          kept.clear();
          std::ranges::copy_if(in.model(), std::back_inserter(kept), passes);
          std::ranges::copy(kept, out.model().begin());
        });
    EXPECT_EQ(rt_.get(count), std::ssize(kept));
    expect_right(out);
  }

  void redistribute() {
    const index_t places = std::ssize(grid_.places());
    std::vector<index_t> offsets{0, length_};
    while (std::ssize(offsets) <= places) offsets.push_back(pick(length_ + 1));
    std::ranges::sort(offsets);
    auto home = make<int>([&, most = 1 + pick(places)] { return static_cast<int>(pick(most)); });
    // In a particle code, most elements stay.
    for (index_t place = pick(2) == 0 ? 0 : places; place < places; ++place) {
      const auto held = rt_.acquire(home.array.rw(home.cells));
      for (index_t i = offsets[place]; i < offsets[place + 1]; ++i) {
        if (pick(50) > 0) held(home.cells.lo[0] + i) = home.model()[i] = static_cast<int>(place);
      }
    }
    auto number = make<affine>([&] { return any_affine(); });
    const auto keys = home.array.read(home.cells);
    for (index_t& each : offsets) each += home.cells.lo[0];
    offsets = rt_.redistribute(offsets, grid_, keys, home.array.rw(home.cells),
                               number.array.rw(number.cells));
    reorder([model = home.model()](index_t a, index_t b) { return model[a] < model[b]; }, home,
            number);
    for (index_t place = 0; place <= places; ++place)
      EXPECT_EQ(offsets[place] - home.cells.lo[0],
                std::ranges::lower_bound(home.model(), place) - home.model().begin());
    expect_right(home);
    expect_right(number);
  }

  /// One spoiled key spoils the first, wherever it is.
  void fail() {
    const auto keys = rt_.create<index_t>(length_ + 1);
    rt_.fill(keys.write(), 1);
    const index_t spoiled = pick(length_ + 1);
    rt_.task(exec_place::host(), keys.write(box<1>(spoiled, spoiled + 1)),
             [](view<index_t> /*cells*/) { throw std::runtime_error("as planned"); });
    rt_.sort(where_, keys.rw());
    EXPECT_THAT([&] { (void)rt_.acquire(keys.read(box<1>(0, 1))); },
                throws<task_error>("as planned"));
    EXPECT_THROW(rt_.wait(), task_error);
  }

  runtime& rt_;
  std::mt19937_64 random_;
  index_t longest_;
  std::list<std::shared_ptr<void>> memory_;  // that has been adopted

  // Of the step at hand.
  index_t length_ = 0;
  exec_place_grid grid_ = rt_.all_devices();
  exec_place where_;
};

}  // namespace

void run_algorithm_program(runtime& rt, std::uint64_t seed, index_t longest) {
  algorithm_program(rt, seed, longest).run();
}

void expect_algorithms_to_refuse_bad_input(runtime& rt) {
  const exec_place_grid grid = rt.all_devices();
  const int places = static_cast<int>(grid.size());
  const std::vector<float> key_values{3, 1, 2, 0};
  const std::vector<word> number_values{9, 8, 7, 6};
  const auto keys = array_of(rt, key_values, "keys");
  const auto numbers = array_of(rt, number_values, "numbers");
  const auto home = array_of<int>(rt, {0, places - 1, places, -1}, "home");
  const auto never = rt.create<word>(4).named("never");
  const auto sums = rt.create<index_t>(4).named("sums");
  const auto count = rt.create<index_t>();
  const box<1> three(0, 3);
  const auto expect_refusal = [](const std::function<void()>& call, const char* first,
                                 const char* second) {
    EXPECT_THAT(call, throws<usage_error>(first, second));
  };

  expect_refusal([&] { rt.sort(grid, keys.rw(), numbers.rw(three)); }, "one length",
                 "\"numbers\" [0,3) has 3");
  expect_refusal([&] { rt.sort(grid, keys.rw(), never.rw()); }, "\"never\"", "never written");
  expect_refusal([&] { rt.sort(grid, keys.write(), numbers.rw()); }, "\"keys\"", "rw()");
  expect_refusal([&] { rt.sort(grid, keys.rw(piece), numbers.rw()); }, "\"keys\"", "by itself");
  expect_refusal([&] { rt.sort(grid, sums.rw(box<1>(2, 9))); }, "\"sums\" [2,9)", "not within");
  expect_refusal([&] { rt.sort(logical_data<index_t>().rw()); }, "sort", "empty handle");
  expect_refusal([&] { rt.inclusive_scan(grid, sums.read(three), sums.write(), op::max); },
                 "inclusive_scan", "one length");
  expect_refusal([&] { rt.inclusive_scan(grid, sums.read(), sums.write(), op::max); }, "\"sums\"",
                 "never written");
  expect_refusal(
      [&] { rt.select(grid, never.read(), numbers.write(three), count.write(), is_below{1}); },
      "select", "room for only 3");
  expect_refusal(
      [&] { rt.select(grid, never.read(), numbers.write(), count.write(), is_below{1}); },
      "\"never\"", "never written");
  expect_refusal([&] { (void)rt.redistribute(grid, home.read(), home.rw(), numbers.rw()); },
                 "(2) of \"home\"", "names no place");
  expect_refusal(
      [&] {
        (void)rt.record([&] { (void)rt.redistribute(grid, home.read(), home.rw(), numbers.rw()); });
      },
      "redistribute()", "recording");
  rt.fill(sums.write(), 0);
  const recording sorting = rt.record([&] { rt.sort(grid, sums.rw()); });
  sorting.replay();
  sums.resize(5);
  expect_refusal([&] { sorting.replay(); }, "\"sums\" [0,4)", "resized");
  const box<1> last(3, 4);
  expect_refusal(
      [&] { (void)rt.redistribute(grid, home.read(last), home.rw(last), numbers.rw(last)); },
      "(3) of \"home\"", "names no place");
  expect_refusal(
      [&] {
        (void)rt.redistribute(std::vector<index_t>(places + 1), grid, home.read(), home.rw(),
                              numbers.rw());
      },
      "offsets", "from 0 to 4");
  expect_refusal([&] { (void)rt.redistribute(grid, home.read(three), home.rw(), numbers.rw()); },
                 "redistribute", "one length");
  {
    const box<1> two(0, 2);
    const auto held = rt.acquire(numbers.read(box<1>(1, 2)));
    expect_refusal([&] { rt.sort(grid, keys.rw(), numbers.rw()); }, "\"numbers\"", "guard");
    expect_refusal(
        [&] { (void)rt.redistribute(grid, home.read(two), home.rw(two), numbers.rw(two)); },
        "\"numbers\"", "guard");
  }
  EXPECT_EQ(values_of(rt, keys), key_values);
  EXPECT_EQ(values_of(rt, numbers), number_values);
  EXPECT_THAT(values_of(rt, home), ::testing::ElementsAre(0, places - 1, places, -1));
}

void expect_repeatable_scans(runtime& rt, const exec_place& where, index_t length) {
  std::vector<double> values(length);
  for (index_t i = 0; i < length; ++i) values[i] = 1 + std::sin(static_cast<double>(i));
  const auto in = array_of(rt, values);
  const auto scan = [&] {
    const auto out = rt.create<double>(length);
    rt.inclusive_scan(where, in.read(), out.write(), op::sum);
    return values_of(rt, out);
  };
  const std::vector<double> first = scan();
  long double sum = 0;
  double worst = 0;
  for (index_t i = 0; i < length; ++i)
    worst = op::max(worst, std::abs(static_cast<double>(first[i] / (sum += values[i])) - 1));
  EXPECT_LT(worst, 1e-12);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(scan() == first);
}

std::size_t bytes_to_redistribute(runtime& rt, index_t count,
                                  const std::function<std::size_t()>& bytes_so_far) {
  const exec_place_grid grid = rt.all_devices();
  const auto places = static_cast<int>(grid.size());
  const auto home = rt.create<int>(count);
  const auto number = rt.create<word>(count);
  rt.parallel_for(grid, home.bounds(), home.overwrite(piece), number.overwrite(piece),
                  go_home{count / places, places});
  const std::size_t before = bytes_so_far();
  const blocked_at now(rt.redistribute(grid, home.read(), number.rw()));
  rt.parallel_for(now, grid, number.bounds(), number.read(piece), read_only{});
  return bytes_so_far() - before;
}

}  // namespace placid::testing
