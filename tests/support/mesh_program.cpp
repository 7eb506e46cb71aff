// Chooses meshes, partitions and steps, and takes each step on the runtime and on plain vectors.
#include "support/mesh_program.hpp"

#include <numeric>
#include <random>

#include "support/machines.hpp"
#include "support/mesh_kernels.hpp"
#include "support/mesh_traffic.hpp"

namespace placid::testing {

namespace {

class mesh_program {
public:
  mesh_program(runtime& rt, std::uint64_t seed, const traffic_meter* meter)
      : rt_(rt),
        meter_(meter),
        random_(seed),
        nodes_(1 + pick(pick(4) == 0 ? 1500 : 60)),
        edges_(pick(3 * nodes_)),
        width_(seed % 6 == 0 ? std::min<index_t>(words_in(12) / nodes_, 1 << 16) : 1 + pick(3)) {
    adopted_.assign(nodes_ * width_, 7);
    // Adopted memory starts at the host, which a meter does not follow.
    fields_ = {field{rt.create<word>(nodes_, width_), {width_, false}},
               field{rt.create<word>(column_major, width_, nodes_), {width_, true}},
               field{meter != nullptr ? rt.create<word>(nodes_, width_)
                                      : rt.adopt(adopted_.data(), nodes_, width_),
                     {width_, false}}};
    for (field& each : fields_) {
      each.expected = adopted_;
      each.traffic.fill(nodes_);
      if (meter != nullptr || &each != &fields_.back()) rt.fill(each.array.write(), 7);
    }
    ends_ = rt.create<int>(edges_, 2).named("ends");
    order_ = rt.create<int>(edges_).named("order");
    starts_ = rt.create<index_t>(nodes_ + 1).named("starts");
    columns_ = rt.create<std::uint16_t>(0).named("columns");
    remesh();
    repartition();
  }

  void run(bool may_fail) {
    // Room for any one loop, if all of its parts are at one device, but not for every array.
    if (rt_.device_count() > 0 && pick(3) == 0) {
      rt_.set_budget(data_place::device(0), (width_ > 3 ? 2 * (2 << 20) : 0) +
                                                4 * sizeof(word) * nodes_ * width_ + 256 * nodes_ +
                                                32768);
    }
    const std::vector<step> others{
        &mesh_program::remesh,          &mesh_program::repartition,
        &mesh_program::fill_some,       &mesh_program::copy_some,
        &mesh_program::check_some,      &mesh_program::change_some,
        &mesh_program::wait_and_change, &mesh_program::move,
        &mesh_program::repeat,          may_fail ? &mesh_program::fail : &mesh_program::check_some};
    for (int i = 0; i < steps_; ++i) {
      choose_fields();
      (this->*(pick(2) == 0 ? any_loop() : others[pick(std::ssize(others))]))();
    }
    // It ends as a solver would, in steps that can be cached.
    choose_fields();
    for (int i = 0; width_ <= 3 && i < 12; ++i) {
      edge_loop();
      set_pieces();
      rt_.wait(tasks_only);
    }
    finish();
  }

  std::size_t run_metered() {
    std::size_t checked = 0;
    for (int i = 0; i < steps_; ++i) {
      choose_fields();
      if (pick(12) == 0)
        (this->*std::array{&mesh_program::remesh, &mesh_program::repartition,
                           &mesh_program::shift}[pick(3)])();
      const step loop = any_loop();
      const std::size_t before = meter_->bytes_received();
      rows_moved_ = 0;
      (this->*loop)();
      const std::size_t moved = meter_->bytes_received() - before;
      // The first time, the indices move too.
      if (std::ranges::count(warm_, loop) == 0) {
        warm_.push_back(loop);
        continue;
      }
      EXPECT_EQ(moved, rows_moved_ * width_ * sizeof(word)) << "in step " << i;
      checked += moved;
    }
    finish();
    return checked;
  }

private:
  using step = void (mesh_program::*)();

  struct field {
    logical_data<word, 2> array;
    node_layout form;
    std::vector<word> expected{};
    row_traffic traffic{};
  };

  index_t pick(index_t count) { return static_cast<index_t>(random_() % count); }
  void choose_fields() {
    const index_t first = pick(3);
    from_ = &fields_[first];
    to_ = &fields_[(first + 1 + pick(2)) % 3];
    variant_ = pick(60);
  }
  step any_loop() {
    const std::array loops{&mesh_program::set_pieces, &mesh_program::edge_loop,
                           &mesh_program::edge_loop,  &mesh_program::two_sums,
                           &mesh_program::product,    &mesh_program::scatter,
                           &mesh_program::fill_all,   &mesh_program::shift};
    return loops[pick(std::ssize(loops) - (meter_ != nullptr ? 1 : 0))];
  }

  // The interpreter's side.

  [[nodiscard]] view<word, 2> model_of(field& of) const {
    return {of.expected.data(), of.form.rows(0, nodes_),
            of.form.is_column_major ? detail::point<2>(1, width_) : detail::point<2>(width_, 1)};
  }
  template <class T>
  static view<T> model_of(std::vector<T>& values) {
    return {values.data(), box<1>(0, std::ssize(values)), detail::point<1>(1)};
  }
  view<int, 2> model_of_ends() {
    return {ends_values_.data(), box<2>({0, 0}, {edges_, 2}), {2, 1}};
  }
  /// combine() adds only in a view that a runtime has made.
  view<word, 2> sums_of(field& of) const {
    view<word, 2> cells = model_of(of);
    detail::view_tuning::tail_of(cells).combines = of.array.accumulate(op::sum).combines;
    return cells;
  }

  /// Calls name(iteration, note), which calls note(row) for each row that the iteration names.
  template <class Name>
  [[nodiscard]] std::vector<site_set> sites_naming(const std::vector<index_t>& offsets,
                                                   Name name) const {
    std::vector<site_set> named(nodes_);
    for (std::size_t place = 0; meter_ != nullptr && place + 1 < offsets.size(); ++place) {
      for (index_t i = offsets[place]; i < offsets[place + 1]; ++i) {
        name(i, [&](index_t row) {
          if (row >= 0) named[row] |= 1U << place / meter_->places_per_site;
        });
      }
    }
    return named;
  }
  [[nodiscard]] std::vector<site_set> sites_by_piece() const {
    return sites_naming(node_offsets_, [](index_t i, auto note) { note(i); });
  }
  [[nodiscard]] std::vector<site_set> sites_by_edge(bool by_ends, bool by_order) const {
    return sites_naming(edge_offsets_, [&](index_t e, auto note) {
      for (int side = 0; side < 2 && by_ends; ++side) note(ends_values_[2 * e + side]);
      if (by_order) note(order_values_[e]);
    });
  }

  // The loops. Each is the same call if it comes again with the same fields and variant.

  template <class Submit, class Interpret>
  void take(Submit submit, index_t iterations, Interpret interpret) {
    if (submits_) submit();
    for (index_t i = 0; interprets_ && i < iterations; ++i) interpret(i);
  }
  template <class... Arguments>
  void over_nodes(const Arguments&... arguments) {
    rt_.parallel_for(blocked_at(node_offsets_), grid_, box<1>(0, nodes_), arguments...);
  }
  template <class... Arguments>
  void over_edges(const Arguments&... arguments) {
    rt_.parallel_for(blocked_at(edge_offsets_), grid_, box<1>(0, edges_), arguments...);
  }

  void set_pieces() {
    const set_nodes body{to_->form, static_cast<word>(variant_)};
    take([&] { over_nodes(to_->array.overwrite(piece), body); }, nodes_,
         [&](index_t i) { body(i, model_of(*to_)); });
    rows_moved_ += to_->traffic.write(sites_by_piece(), false);
  }

  void edge_loop() {
    const add_over_edges body{from_->form, to_->form};
    const data_place place =
        meter_ == nullptr && variant_ % 5 == 0 ? data_place::host() : data_place::affine();
    take(
        [&] {
          over_edges(ends_.read(piece), from_->array.read(via(ends_)),
                     to_->array.accumulate(op::sum, via(ends_)).at(place), body);
        },
        edges_, [&](index_t e) { body(e, model_of_ends(), model_of(*from_), sums_of(*to_)); });
    rows_moved_ += from_->traffic.read(sites_by_edge(true, false)) +
                   to_->traffic.accumulate(sites_by_edge(true, false));
  }

  void two_sums() {
    const add_twice body{to_->form};
    take(
        [&] {
          over_edges(ends_.read(piece), order_.read(piece),
                     to_->array.accumulate(op::sum, via(ends_)),
                     to_->array.accumulate(op::sum, via(order_)), body);
        },
        edges_,
        [&](index_t e) {
          body(e, model_of_ends(), model_of(order_values_), sums_of(*to_), sums_of(*to_));
        });
    rows_moved_ += to_->traffic.accumulate(sites_by_edge(true, true));
  }

  void product() {
    const multiply_rows body{from_->form, to_->form};
    take(
        [&] {
          over_nodes(starts_.read(halo(1)), columns_.read(segments(starts_)),
                     from_->array.read(via(columns_, starts_)), to_->array.write(piece), body);
        },
        nodes_,
        [&](index_t i) {
          body(i, model_of(starts_values_), model_of(columns_values_), model_of(*from_),
               model_of(*to_));
        });
    rows_moved_ += from_->traffic.read(sites_naming(node_offsets_, [&](index_t i, auto note) {
      for (index_t k = starts_values_[i]; k < starts_values_[i + 1]; ++k) note(columns_values_[k]);
    }));
    rows_moved_ += to_->traffic.write(sites_by_piece(), true);
  }

  void scatter() {
    const index_t mode = variant_ % 3;
    const set_in_order body{from_->form, to_->form, mode == 0};
    const logical_data<word, 2>& to = to_->array;
    take(
        [&] {
          over_edges(order_.read(piece), from_->array.read(via(order_)),
                     mode == 0   ? to.rw(via(order_))
                     : mode == 1 ? to.write(via(order_))
                                 : to.overwrite(via(order_)),
                     body);
        },
        edges_,
        [&](index_t e) { body(e, model_of(order_values_), model_of(*from_), model_of(*to_)); });
    rows_moved_ += from_->traffic.read(sites_by_edge(false, true)) +
                   to_->traffic.write(sites_by_edge(false, true), mode != 2);
  }

  void fill_all() {
    take([&] { rt_.fill(to_->array.write(), variant_); }, 1,
         [&](index_t /*once*/) { std::ranges::fill(to_->expected, variant_); });
    to_->traffic.fill(nodes_);
  }

  /// The indices change where the loop runs.
  void shift() {
    const shift_ends body{static_cast<int>(variant_ % 4), static_cast<int>(nodes_)};
    take([&] { over_edges(ends_.rw(piece), body); }, edges_,
         [&](index_t e) { body(e, model_of_ends()); });
    warm_.clear();
  }

  // The other steps.

  /// A node near a share of the way along, as in a mesh that is numbered part by part, or else
  /// anywhere.
  index_t node_near(index_t i, index_t count, index_t spread) {
    return pick(40) == 0 ? pick(nodes_)
                         : std::clamp<index_t>(i * nodes_ / count + pick(2 * spread + 1) - spread,
                                               0, nodes_ - 1);
  }
  template <class T, int N>
  void upload(const logical_data<T, N>& array, const std::vector<T>& values) {
    const auto cells = rt_.acquire(array.overwrite());
    for_each_point(array.bounds(), [&, next = values.begin()](const auto& at) mutable {
      spread(at, cells) = *next++;
    });
  }

  void remesh() {
    const index_t spread = pick(2) == 0 ? nodes_ : 2;
    ends_values_.resize(2 * edges_);
    for (index_t i = 0; i < 2 * edges_; ++i)
      ends_values_[i] = pick(10) == 0 ? -1 : static_cast<int>(node_near(i, 2 * edges_, spread));
    order_values_.assign(std::max(edges_, nodes_), -1);
    std::iota(order_values_.begin(), order_values_.begin() + nodes_, 0);
    for (index_t i = 0; i < std::ssize(order_values_); ++i)
      std::swap(order_values_[i], order_values_[std::max<index_t>(i - pick(spread + 1), 0)]);
    order_values_.resize(edges_);
    starts_values_.assign(1, 0);
    columns_values_.clear();
    for (index_t i = 0; i < nodes_; ++i) {
      for (index_t left = pick(4); left > 0; --left)
        columns_values_.push_back(static_cast<std::uint16_t>(node_near(i, nodes_, spread)));
      starts_values_.push_back(std::ssize(columns_values_));
    }
    columns_.resize(starts_values_.back());
    upload(ends_, ends_values_);
    upload(order_, order_values_);
    upload(starts_, starts_values_);
    upload(columns_, columns_values_);
    warm_.clear();
  }

  std::vector<index_t> any_offsets(index_t length) {
    std::vector<index_t> offsets{0, length};
    while (offsets.size() <= grid_.size()) offsets.push_back(pick(length + 1));
    std::ranges::sort(offsets);
    return offsets;
  }
  void repartition() {
    const exec_place_grid all = rt_.all_devices();
    std::vector<exec_place> places(1 + pick(5));
    for (exec_place& each : places) each = all[pick(static_cast<index_t>(all.size()))];
    // A place that names no rank is every rank's.
    if (pick(6) == 0) places = {exec_place::host(), exec_place::device(rt_.device_count() - 1)};
    grid_ = meter_ != nullptr || pick(2) == 0 ? all : exec_place_grid(places);
    node_offsets_ = any_offsets(nodes_);
    edge_offsets_ = any_offsets(edges_);
    warm_.clear();
  }

  box<2> any_box(const field& of) {
    const index_t lo = pick(nodes_);
    box<2> cells = of.form.rows(lo, lo + 1 + pick(nodes_ - lo));
    if (pick(3) == 0) cells.lo[of.form.is_column_major ? 0 : 1] = width_ - 1;
    return cells;
  }
  /// Calls action(point) for the cells of a box that the loops use.
  template <class Action>
  void for_each_used(const field& of, const box<2>& cells, Action action) const {
    const int across = of.form.is_column_major ? 0 : 1;
    for (index_t j = 0; j < width_; j += of.form.step()) {
      box<2> line = cells;
      line.hi[across] = (line.lo[across] = j) + 1;
      if (j >= cells.lo[across]) for_each_point(line, action);
    }
  }

  void fill_some() {
    const box<2> cells = any_box(*to_);
    rt_.fill(to_->array.write(cells), variant_);
    for_each_used(*to_, cells, [&](const auto& at) { spread(at, model_of(*to_)) = variant_; });
  }

  void copy_some() {
    field& from = fields_[variant_ % 2 * 2];
    field& to = fields_[2 - variant_ % 2 * 2];
    const box<2> cells = any_box(to);
    rt_.copy(from.array.read(cells), to.array.write(cells));
    for_each_used(to, cells,
                  [&](const auto& at) { spread(at, model_of(to)) = spread(at, model_of(from)); });
  }

  void check(field& of, const box<2>& cells) {
    const auto found = rt_.acquire(of.array.read(cells));
    index_t wrong = 0;
    for_each_used(of, cells, [&](const auto& at) {
      wrong += spread(at, found) != spread(at, model_of(of)) ? 1 : 0;
    });
    EXPECT_EQ(wrong, 0) << "in field " << &of - fields_.data();
  }
  void check_some() { check(*from_, any_box(*from_)); }

  void change_some() {
    const box<2> cells = any_box(*to_);
    const auto held = rt_.acquire(to_->array.rw(cells));
    for_each_used(*to_, cells, [&](const auto& at) {
      EXPECT_EQ(++spread(at, held), ++spread(at, model_of(*to_)));
    });
  }

  void wait_and_change() {
    rt_.wait();
    field& own = fields_.back();
    const index_t cell = pick(nodes_) * width_;
    EXPECT_EQ(++adopted_[cell], ++own.expected[cell]);
  }

  void move() {
    const data_place place = data_place::device(static_cast<int>(pick(rt_.device_count() + 1)) - 1);
    variant_ % 2 == 0 ? rt_.prefetch(from_->array.read(any_box(*from_)).at(place))
                      : rt_.migrate(from_->array, place);
  }

  /// A few loops come round often enough to be cached, or are recorded and replayed.
  void repeat() {
    std::vector<std::tuple<step, field*, field*, index_t>> loops;
    for (index_t left = 1 + pick(4); left > 0; --left) {
      choose_fields();
      loops.emplace_back(any_loop(), from_, to_, variant_);
    }
    const auto round = [&] {
      for (const auto& each : loops) {
        step loop = nullptr;
        std::tie(loop, from_, to_, variant_) = each;
        (this->*loop)();
      }
    };
    const index_t rounds = width_ > 3 ? 3 : 3 + pick(nodes_ < 40 && pick(3) == 0 ? 150 : 15);
    if (pick(2) == 0) {
      interprets_ = false;
      rt_.record(round).replay(rounds);
      submits_ = false;
      interprets_ = true;
    }
    for (index_t i = 0; i < rounds; ++i) round();
    submits_ = true;
  }

  /// What a loop makes of a spoiled row is spoiled, and writing the arrays again mends them.
  void fail() {
    const auto edge = std::ranges::find_if(order_values_, [](int node) { return node >= 0; });
    if (edge == order_values_.end()) return;
    rt_.task(exec_place::host(), from_->array.write(from_->form.rows(*edge, *edge + 1)),
             [](view<word, 2> /*cells*/) { throw std::runtime_error("as planned"); });
    scatter();
    EXPECT_THAT([&] { (void)rt_.acquire(to_->array.read(to_->form.rows(*edge, *edge + 1))); },
                throws<task_error>("as planned"));
    variant_ % 2 == 0 ? fill_all() : set_pieces();
    to_ = from_;
    set_pieces();
    try {
      rt_.wait();
    } catch (const task_error& problem) {
      EXPECT_THAT(problem.what(), ::testing::HasSubstr("as planned"));
    }
  }

  void finish() {
    for (field& each : fields_) check(each, each.array.bounds());
    rt_.wait();
  }

  runtime& rt_;
  const traffic_meter* meter_;
  std::mt19937_64 random_;
  const index_t nodes_;
  const index_t edges_;
  const index_t width_;
  const int steps_ = width_ > 3 ? 25 : 50;

  std::vector<word> adopted_;
  std::array<field, 3> fields_;
  logical_data<int, 2> ends_;
  logical_data<int> order_;
  logical_data<index_t> starts_;
  logical_data<std::uint16_t> columns_;
  std::vector<int> ends_values_;
  std::vector<int> order_values_;
  std::vector<index_t> starts_values_;
  std::vector<std::uint16_t> columns_values_;
  exec_place_grid grid_ = rt_.all_devices();
  std::vector<index_t> node_offsets_;
  std::vector<index_t> edge_offsets_;

  // Of the step at hand.
  field* from_ = nullptr;
  field* to_ = nullptr;
  index_t variant_ = 0;
  bool submits_ = true;
  bool interprets_ = true;
  std::size_t rows_moved_ = 0;
  std::vector<step> warm_;  // the loops whose indices are in place
};

}  // namespace

void run_mesh_program(runtime& rt, std::uint64_t seed, bool may_fail) {
  mesh_program(rt, seed, nullptr).run(may_fail);
}

std::size_t run_metered_mesh_program(runtime& rt, std::uint64_t seed, const traffic_meter& meter) {
  return mesh_program(rt, seed, &meter).run_metered();
}

}  // namespace placid::testing
