// A step spreads the charge on the cells, adds it up to the field, moves the electrons, and sends
// those that have left their place's cells to the next.
#include "particles/plasma.hpp"

#include <algorithm>
#include <cmath>
#include <placid/placid.hpp>

#include "common/machine.hpp"

using namespace placid;

namespace particles {

namespace {

using in = view<const double>;
using out = view<double>;

struct ring {
  index_t cells;
  index_t places;

  [[nodiscard]] PLACID_FUNCTION double width() const { return length / static_cast<double>(cells); }
  [[nodiscard]] PLACID_FUNCTION double wrapped(double x) const {
    const auto end = static_cast<double>(cells);
    x -= end * std::floor(x / end);
    return x < end ? x : 0;
  }
  [[nodiscard]] PLACID_FUNCTION int place_of(double x) const {
    return static_cast<int>(static_cast<index_t>(x) * places / cells);
  }
  [[nodiscard]] index_t first_cell_of(index_t place) const {
    return (place * cells + places - 1) / places;
  }
};

/// The beams take turns, evenly spaced but for a faint wave.
struct start {
  ring line;
  index_t per_cell;

  PLACID_FUNCTION void operator()(index_t i, out x, out speed, view<signed char> beam,
                                  view<int> home) const {
    const index_t pair = i / 2;
    const double even = (static_cast<double>(pair) + 0.5) / static_cast<double>(per_cell);
    x(i) = line.wrapped(even + 1e-6 * std::sin(even * line.width()) / line.width());
    beam(i) = i % 2 == 0 ? 1 : -1;
    speed(i) = beam(i) * beam_speed;
    home(i) = line.place_of(x(i));
  }
};

struct spread_charge {
  double each;

  PLACID_FUNCTION void operator()(index_t i, in x, out charge) const {
    const auto cell = static_cast<index_t>(x(i));
    const double along = x(i) - static_cast<double>(cell);
    charge.combine(cell, each * (1 - along));
    charge.combine(cell + 1, each * along);
  }
};

struct measure_field {
  ring line;

  PLACID_FUNCTION void operator()(index_t cell, in field, double& sum, double& cosine,
                                  double& sine) const {
    sum += field(cell);
    cosine += field(cell) * std::cos(static_cast<double>(cell) * line.width());
    sine += field(cell) * std::sin(static_cast<double>(cell) * line.width());
  }
};

struct store_amplitude {
  double scale;

  PLACID_FUNCTION void operator()(view<const double, 0> cosine, view<const double, 0> sine,
                                  out last) const {
    last(last.bounds().lo[0]) = scale * std::sqrt(cosine() * cosine() + sine() * sine());
  }
};

struct push {
  ring line;

  PLACID_FUNCTION void operator()(index_t i, in field, view<const double, 0> sum, out x, out speed,
                                  view<int> home) const {
    const double mean = sum() / static_cast<double>(line.cells);
    speed(i) -= time_step * (field(static_cast<index_t>(x(i))) - mean);
    x(i) = line.wrapped(x(i) + time_step * speed(i) / line.width());
    home(i) = line.place_of(x(i));
  }
};

struct count_in_bins {
  double columns_in_cell;
  double top;

  PLACID_FUNCTION void operator()(index_t i, in x, in speed, view<const signed char> beam,
                                  view<double, 2> bins) const {
    const double row = (top - speed(i)) / (2 * top) * static_cast<double>(bins.extent(0));
    if (row < 0 || row >= static_cast<double>(bins.extent(0))) return;
    const index_t column =
        op::min(static_cast<index_t>(x(i) * columns_in_cell), bins.extent(1) - 1);
    bins.combine(static_cast<index_t>(row), column, beam(i));
  }
};

}  // namespace

bool plasma::runs_on_gpus() {
  return examples::loops_run_on_gpus;
}

plasma::plasma(runtime& rt, index_t cells, index_t per_cell)
    : rt_(rt),
      cells_(cells),
      x_(rt.create<double>(2 * per_cell * cells).named("x")),
      speed_(rt.create<double>(x_.size()).named("speed")),
      beam_(rt.create<signed char>(x_.size()).named("beam")),
      home_(rt.create<int>(x_.size()).named("home")),
      charge_(rt.create<double>(cells).named("charge")),
      field_(rt.create<double>(cells).named("field")),
      field_sum_(rt.create<double>().named("sum of the field")),
      amplitudes_(rt.create<double>(0).named("amplitudes")) {
  rt.parallel_for(grid_, task_name("start"), x_.bounds(), x_.overwrite(piece),
                  speed_.overwrite(piece), beam_.overwrite(piece), home_.overwrite(piece),
                  start{{cells, std::ssize(grid_.places())}, per_cell});
  offsets_ = rt.redistribute(grid_, home_.read(), x_.rw(), speed_.rw(), beam_.rw());
}

auto plasma::cells_of_part(index_t more) const {
  return [more, offsets = offsets_, line = ring{cells_, std::ssize(grid_.places())}](box<1> part) {
    const index_t place = std::ranges::upper_bound(offsets, part.lo[0]) - offsets.begin() - 1;
    return box<1>(line.first_cell_of(place), line.first_cell_of(place + 1) + more);
  };
}

/// By Gauss's law, the field is the sum of the charge to the left.
void plasma::find_field() {
  rt_.fill(charge_.write(), length / static_cast<double>(cells_));
  rt_.parallel_for(blocked_at(offsets_), grid_, task_name("spread"), x_.bounds(), x_.read(piece),
                   charge_.accumulate(op::sum, periodic(cells_of_part(1))),
                   spread_charge{-length / static_cast<double>(electrons())});
  rt_.inclusive_scan(grid_, charge_.read(), field_.write(), op::sum);
}

void plasma::note_amplitude() {
  const auto cosine = rt_.create<double>();
  const auto sine = rt_.create<double>();
  rt_.parallel_for(grid_, task_name("measure"), field_.bounds(), field_.read(piece),
                   field_sum_.reduce(op::sum), cosine.reduce(op::sum), sine.reduce(op::sum),
                   measure_field{{cells_, 1}});
  const index_t step = amplitudes_.size();
  amplitudes_.resize(step + 1);
  rt_.single(cosine.read(), sine.read(), amplitudes_.overwrite(box<1>(step, step + 1)),
             store_amplitude{2 / static_cast<double>(cells_)});
}

void plasma::step() {
  find_field();
  note_amplitude();
  rt_.parallel_for(blocked_at(offsets_), grid_, task_name("push"), x_.bounds(),
                   field_.read(cells_of_part(0)), field_sum_.read(), x_.rw(piece), speed_.rw(piece),
                   home_.overwrite(piece), push{{cells_, std::ssize(grid_.places())}});
  offsets_ = rt_.redistribute(offsets_, grid_, home_.read(), x_.rw(), speed_.rw(), beam_.rw());
}

std::vector<double> plasma::amplitudes() const {
  const auto all = rt_.acquire(amplitudes_.read());
  return {all.data(), all.data() + all.size()};
}

std::vector<double> plasma::phase_space(index_t rows, index_t columns, double top) const {
  std::vector<double> counts(rows * columns);
  const auto bins = rt_.adopt(counts.data(), rows, columns);
  rt_.parallel_for(blocked_at(offsets_), grid_, x_.bounds(), x_.read(piece), speed_.read(piece),
                   beam_.read(piece), bins.accumulate(op::sum),
                   count_in_bins{static_cast<double>(columns) / static_cast<double>(cells_), top});
  bins.detach();
  return counts;
}

}  // namespace particles
