// A pulse of particles crosses a tube. Their arrays grow as they enter, and shrink as they leave.
#include <cmath>
#include <iostream>

#include "common/budget.hpp"
#include "common/command_line.hpp"
#include "common/machine.hpp"
#include "common/progress.hpp"

using namespace placid;

namespace {

/// Whole numbers, so that the result is exact.
struct particle {
  index_t number;
  int position;
  int speed;
};

constexpr int tube_length = 1000;
constexpr index_t chunk = 64;        // particles that one iteration packs
constexpr index_t window = 1 << 18;  // particles in one task, so that the arrays need not fit

PLACID_FUNCTION particle born(index_t number) {
  return {number, 0, static_cast<int>(40 + number * 7919 % 161)};
}

struct inject {
  index_t first_number;

  PLACID_FUNCTION void operator()(index_t i, view<particle> added) const {
    added(i) = born(first_number + i - added.bounds().lo[0]);
  }
};

/// Moves a chunk, and counts those that are still in the tube.
struct push {
  PLACID_FUNCTION void operator()(index_t which, view<particle> all, view<index_t> counts) const {
    index_t inside = 0;
    for (index_t i = which * chunk; i < (which + 1) * chunk && i < all.bounds().hi[0]; ++i) {
      all(i).position += all(i).speed;
      inside += all(i).position < tube_length ? 1 : 0;
    }
    counts(which) = inside;
  }
};

struct pack {
  PLACID_FUNCTION void operator()(index_t which, view<const particle> all,
                                  view<const index_t> starts, view<particle> kept) const {
    index_t next = starts(which);
    for (index_t i = which * chunk; i < (which + 1) * chunk && i < all.bounds().hi[0]; ++i) {
      if (all(i).position < tube_length) kept(next++) = all(i);
    }
  }
};

/// Calls action(particles, their chunks) for each window of [first, end).
template <class Action>
void for_each_window(index_t first, index_t end, Action action) {
  for (; first < end; first += window) {
    const index_t last = std::min(first + window, end);
    action(box<1>(first, last), box<1>(first / chunk, (last + chunk - 1) / chunk));
  }
}

class tube {
public:
  explicit tube(runtime& rt)
      : rt_(rt),
        particles_(rt.create<particle>(0).named("particles")),
        spare_(rt.create<particle>(0).named("spare particles")),
        counts_(rt.create<index_t>(0).named("counts")) {}

  [[nodiscard]] const logical_data<particle>& particles() const { return particles_; }

  void add(index_t first_number, index_t count) {
    const index_t before = particles_.size();
    particles_.resize(before + count);
    for_each_window(before, before + count, [&](const box<1>& cells, const box<1>& /*chunks*/) {
      rt_.parallel_for(task_name("inject"), cells, particles_.write(cells),
                       inject{first_number + cells.lo[0] - before});
    });
  }

  void advance() {
    counts_.resize((particles_.size() + chunk - 1) / chunk);
    for_each_window(0, particles_.size(), [&](const box<1>& cells, const box<1>& chunks) {
      rt_.parallel_for(task_name("push"), chunks, particles_.rw(cells), counts_.overwrite(chunks),
                       push{});
    });
    const std::vector<index_t> ends = turn_counts_into_starts();
    spare_.resize(ends.back());
    for_each_window(0, particles_.size(), [&](const box<1>& cells, const box<1>& chunks) {
      const index_t which = cells.lo[0] / window;
      rt_.parallel_for(task_name("pack"), chunks, particles_.read(cells), counts_.read(chunks),
                       spare_.overwrite(box<1>(ends[which], ends[which + 1])), pack{});
    });
    std::swap(particles_, spare_);
  }

private:
  /// Returns where each window's survivors start, and then their number.
  std::vector<index_t> turn_counts_into_starts() {
    std::vector<index_t> starts;
    index_t total = 0;
    const auto counts = rt_.acquire(counts_.rw());
    for (index_t i = 0; i < counts.size(); ++i) {
      if (i * chunk % window == 0) starts.push_back(total);
      total += std::exchange(counts(i), total);
    }
    starts.push_back(total);
    return starts;
  }

  runtime& rt_;
  logical_data<particle> particles_;
  logical_data<particle> spare_;
  logical_data<index_t> counts_;
};

/// The source rises to `peak` halfway through the run, and falls again.
index_t source_at(index_t step, index_t steps, index_t peak) {
  return 1 + (peak - 1) * std::min(step + 1, steps - step) / ((steps + 1) / 2);
}

/// Where each particle is follows from its number and its age.
bool is_right(runtime& rt, const logical_data<particle>& particles, index_t steps, index_t peak) {
  const auto found = rt.acquire(particles.read());
  index_t next = 0;
  for (index_t step = 0, number = 0; step < steps; ++step) {
    for (index_t left = source_at(step, steps, peak); left > 0; --left, ++number) {
      const index_t position = born(number).speed * (steps - step);
      if (position >= tube_length) continue;
      if (next == found.size() || found(next).number != number || found(next).position != position)
        return false;
      ++next;
    }
  }
  return next == found.size();
}

int run(index_t peak, index_t steps, const examples::budget_option& budget) {
  runtime rt(examples::usable_machine(examples::loops_run_on_gpus));
  budget.apply(rt);
  std::cout << "machine:  " << rt.describe() << std::endl;
  tube beam(rt);
  examples::progress progress(rt);
  index_t injected = 0;
  index_t most = 0;
  for (index_t step = 0; step < steps; ++step) {
    const index_t count = source_at(step, steps, peak);
    beam.add(std::exchange(injected, injected + count), count);
    most = std::max(most, beam.particles().size());
    beam.advance();
    progress.after_step("step ", step + 1, " of ", steps, ": ", beam.particles().size(),
                        " particles");
  }
  rt.wait();
  std::cout << "tube:     " << injected << " particles entered, " << most
            << " were in it at once, and " << beam.particles().size()
            << " are left\nmoved:    " << rt.stats().bytes_copied() << " bytes, in "
            << progress.seconds() << " s\n"
            << examples::budget_option::report(rt);
  const bool passed = is_right(rt, beam.particles(), steps, peak);
  std::cout << "check:    " << (passed ? "passed\n" : "FAILED\n");
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::command_line app("particles", "Particles in arrays that grow and shrink.");
  index_t peak = 200'000;
  index_t steps = 60;
  app.add_count("--source", peak, 1 << 30, "The most particles to enter in a step (200000)");
  app.add_count("--steps", steps, 1 << 20, "Time steps (60)");
  examples::budget_option budget(app);
  return app.parse_and_run(argc, argv, [&] { return run(peak, steps, budget); });
}
