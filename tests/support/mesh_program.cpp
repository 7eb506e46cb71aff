// Chooses the steps of a program: its loops, and the fills, copies, checks and failures between
// them.
#include "support/mesh_program.hpp"

#include "support/mesh_interpreter.hpp"

namespace placid::testing {

namespace {

class mesh_program {
public:
  mesh_program(runtime& rt, std::uint64_t seed, const traffic_meter* meter)
      : rt_(rt), meter_(meter), mesh_(rt, seed), loops_(rt, mesh_, meter) {
    adopted_.assign(mesh_.nodes * mesh_.width, 7);
    // Adopted memory starts at the host, which a meter does not follow.
    fields_ = {
        node_field{rt.create<word>(mesh_.nodes, mesh_.width), {mesh_.width, false}},
        node_field{rt.create<word>(column_major, mesh_.width, mesh_.nodes), {mesh_.width, true}},
        node_field{meter != nullptr ? rt.create<word>(mesh_.nodes, mesh_.width)
                                    : rt.adopt(adopted_.data(), mesh_.nodes, mesh_.width),
                   {mesh_.width, false}}};
    for (node_field& each : fields_) {
      each.expected = adopted_;
      each.traffic.fill(mesh_.nodes);
      if (meter != nullptr || &each != &fields_.back()) rt.fill(each.array.write(), 7);
    }
    remesh();
    repartition();
  }

  void run(bool may_fail) {
    // Room for any one loop, if all of its parts are at one device, but not for every array.
    if (rt_.device_count() > 0 && pick(3) == 0) {
      rt_.set_budget(data_place::device(0), (mesh_.width > 3 ? 2 * (2 << 20) : 0) +
                                                4 * sizeof(word) * mesh_.nodes * mesh_.width +
                                                256 * mesh_.nodes + 32768);
    }
    const std::vector<step> others{
        &mesh_program::remesh,          &mesh_program::repartition,
        &mesh_program::fill_some,       &mesh_program::copy_some,
        &mesh_program::check_some,      &mesh_program::change_some,
        &mesh_program::wait_and_change, &mesh_program::move,
        &mesh_program::repeat,          may_fail ? &mesh_program::fail : &mesh_program::check_some};
    for (int i = 0; i < steps_; ++i) {
      choose_fields();
      pick(2) == 0 ? (loops_.*any_loop())() : (this->*others[pick(std::ssize(others))])();
    }
    // It ends as a solver would, in steps that can be cached.
    choose_fields();
    for (int i = 0; mesh_.width <= 3 && i < 12; ++i) {
      loops_.edge_loop();
      loops_.set_pieces();
      rt_.wait(tasks_only);
    }
    finish();
  }

  std::size_t run_metered() {
    std::size_t checked = 0;
    std::vector<loop_step> warm;  // the loops whose indices are in place
    for (int i = 0; i < steps_; ++i) {
      choose_fields();
      if (pick(12) == 0) {
        const index_t change = pick(3);
        change == 0 ? remesh() : change == 1 ? repartition() : loops_.shift();
        warm.clear();
      }
      const loop_step loop = any_loop();
      const std::size_t before = meter_->bytes_received();
      loops_.rows_moved = 0;
      (loops_.*loop)();
      const std::size_t moved = meter_->bytes_received() - before;
      // The first time, the indices move too.
      if (std::ranges::count(warm, loop) == 0) {
        warm.push_back(loop);
        continue;
      }
      EXPECT_EQ(moved, loops_.rows_moved * mesh_.width * sizeof(word)) << "in step " << i;
      checked += moved;
    }
    finish();
    return checked;
  }

private:
  using step = void (mesh_program::*)();
  using loop_step = void (mesh_interpreter::*)();

  index_t pick(index_t count) { return mesh_.pick(count); }
  void choose_fields() {
    const index_t first = pick(3);
    loops_.from = &fields_[first];
    loops_.to = &fields_[(first + 1 + pick(2)) % 3];
    loops_.variant = pick(60);
  }
  loop_step any_loop() {
    const std::array loops{&mesh_interpreter::set_pieces, &mesh_interpreter::edge_loop,
                           &mesh_interpreter::edge_loop,  &mesh_interpreter::two_sums,
                           &mesh_interpreter::product,    &mesh_interpreter::scatter,
                           &mesh_interpreter::fill_all,   &mesh_interpreter::shift};
    return loops[pick(std::ssize(loops) - (meter_ != nullptr ? 1 : 0))];
  }

  void remesh() { mesh_.remesh(); }
  void repartition() { mesh_.repartition(meter_ != nullptr); }

  box<2> any_box(const node_field& of) {
    const index_t lo = pick(mesh_.nodes);
    box<2> cells = of.form.rows(lo, lo + 1 + pick(mesh_.nodes - lo));
    if (pick(3) == 0) cells.lo[of.form.is_column_major ? 0 : 1] = mesh_.width - 1;
    return cells;
  }
  /// Calls action(point) for the cells of a box that the loops use.
  template <class Action>
  void for_each_used(const node_field& of, const box<2>& cells, Action action) const {
    const int across = of.form.is_column_major ? 0 : 1;
    for (index_t j = 0; j < mesh_.width; j += of.form.step()) {
      box<2> line = cells;
      line.hi[across] = (line.lo[across] = j) + 1;
      if (j >= cells.lo[across]) for_each_point(line, action);
    }
  }

  void fill_some() {
    const box<2> cells = any_box(*loops_.to);
    rt_.fill(loops_.to->array.write(cells), loops_.variant);
    for_each_used(*loops_.to, cells, [&](const auto& at) {
      spread(at, loops_.model_of(*loops_.to)) = loops_.variant;
    });
  }

  void copy_some() {
    node_field& from = fields_[loops_.variant % 2 * 2];
    node_field& to = fields_[2 - loops_.variant % 2 * 2];
    const box<2> cells = any_box(to);
    rt_.copy(from.array.read(cells), to.array.write(cells));
    for_each_used(to, cells, [&](const auto& at) {
      spread(at, loops_.model_of(to)) = spread(at, loops_.model_of(from));
    });
  }

  void check(node_field& of, const box<2>& cells) {
    const auto found = rt_.acquire(of.array.read(cells));
    index_t wrong = 0;
    for_each_used(of, cells, [&](const auto& at) {
      wrong += spread(at, found) != spread(at, loops_.model_of(of)) ? 1 : 0;
    });
    EXPECT_EQ(wrong, 0) << "in field " << &of - fields_.data();
  }
  void check_some() { check(*loops_.from, any_box(*loops_.from)); }

  void change_some() {
    const box<2> cells = any_box(*loops_.to);
    const auto held = rt_.acquire(loops_.to->array.rw(cells));
    for_each_used(*loops_.to, cells, [&](const auto& at) {
      EXPECT_EQ(++spread(at, held), ++spread(at, loops_.model_of(*loops_.to)));
    });
  }

  void wait_and_change() {
    rt_.wait();
    node_field& own = fields_.back();
    const index_t cell = pick(mesh_.nodes) * mesh_.width;
    EXPECT_EQ(++adopted_[cell], ++own.expected[cell]);
  }

  void move() {
    const data_place place = data_place::device(static_cast<int>(pick(rt_.device_count() + 1)) - 1);
    loops_.variant % 2 == 0 ? rt_.prefetch(loops_.from->array.read(any_box(*loops_.from)).at(place))
                            : rt_.migrate(loops_.from->array, place);
  }

  /// A few loops come round often enough to be cached, or are recorded and replayed.
  void repeat() {
    std::vector<std::tuple<loop_step, node_field*, node_field*, index_t>> loops;
    for (index_t left = 1 + pick(4); left > 0; --left) {
      choose_fields();
      loops.emplace_back(any_loop(), loops_.from, loops_.to, loops_.variant);
    }
    const auto round = [&] {
      for (const auto& each : loops) {
        loop_step loop = nullptr;
        std::tie(loop, loops_.from, loops_.to, loops_.variant) = each;
        (loops_.*loop)();
      }
    };
    const index_t rounds =
        mesh_.width > 3 ? 3 : 3 + pick(mesh_.nodes < 40 && pick(3) == 0 ? 150 : 15);
    if (pick(2) == 0) {
      loops_.interprets = false;
      rt_.record(round).replay(rounds);
      loops_.submits = false;
      loops_.interprets = true;
    }
    for (index_t i = 0; i < rounds; ++i) round();
    loops_.submits = true;
  }

  /// What a loop makes of a spoiled row is spoiled, and writing the arrays again mends them.
  void fail() {
    const auto edge = std::ranges::find_if(mesh_.order_values, [](int node) { return node >= 0; });
    if (edge == mesh_.order_values.end()) return;
    rt_.task(exec_place::host(), loops_.from->array.write(loops_.from->form.rows(*edge, *edge + 1)),
             [](view<word, 2> /*cells*/) { throw std::runtime_error("as planned"); });
    loops_.scatter();
    EXPECT_THAT(
        [&] { (void)rt_.acquire(loops_.to->array.read(loops_.to->form.rows(*edge, *edge + 1))); },
        throws<task_error>("as planned"));
    loops_.variant % 2 == 0 ? loops_.fill_all() : loops_.set_pieces();
    loops_.to = loops_.from;
    loops_.set_pieces();
    try {
      rt_.wait();
    } catch (const task_error& problem) {
      EXPECT_THAT(problem.what(), ::testing::HasSubstr("as planned"));
    }
  }

  void finish() {
    for (node_field& each : fields_) check(each, each.array.bounds());
    rt_.wait();
  }

  runtime& rt_;
  const traffic_meter* meter_;
  random_mesh mesh_;
  mesh_interpreter loops_;
  const int steps_ = mesh_.width > 3 ? 25 : 50;
  std::vector<word> adopted_;
  std::array<node_field, 3> fields_;
};

}  // namespace

void run_mesh_program(runtime& rt, std::uint64_t seed, bool may_fail) {
  mesh_program(rt, seed, nullptr).run(may_fail);
}

std::size_t run_metered_mesh_program(runtime& rt, std::uint64_t seed, const traffic_meter& meter) {
  return mesh_program(rt, seed, &meter).run_metered();
}

}  // namespace placid::testing
