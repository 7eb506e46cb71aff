// The steps of heat3d at 512³, with and without a save to a RAM disk after every 2,000.
#include <unistd.h>

#include <filesystem>
#include <placid/hdf5.hpp>

#include "base/scope_exit.hpp"
#include "heat_steps.hpp"
#include "measure.hpp"

namespace bench::checkpoints {

using namespace placid;

constexpr index_t side = 512 + 2;
constexpr int steps_between = 2000;

/// Seconds for a step. A batch is one save and the steps after it, which run while it is written.
/// It ends when both have, so a disk that is too slow counts in full.
double step_time(bool saves) {
  const std::string file = "/dev/shm/placid-bench-" + std::to_string(getpid()) + ".h5";
  const detail::scope_exit done([&] { std::filesystem::remove(file); });
  runtime rt(machine::cuda(1));
  heat_steps<> heat(rt, side);
  double at_last_save = 0;
  const auto note_corner = [&] { at_last_save = heat.corner_of(heat.u); };
  const auto run = [&] {
    if (saves) hdf5::save(rt, file, {{"u", heat.u}});
    heat.advance(steps_between);
    rt.wait();
  };
  const double seconds = median_time(steps_between, run, note_corner, 5);
  const double cooled = heat.corner_of(heat.u);
  require(cooled > 0 && cooled < at_last_save, "the heat");
  if (!saves) return seconds;
  hdf5::load(rt, rt.all_devices(), file, {{"u", heat.v}});
  require(heat.corner_of(heat.v) == at_last_save, "the saved field");
  return seconds;
}

}  // namespace bench::checkpoints

void bench::add_checkpoint_cases() {
  add_case("checkpoints/placid", [] { return checkpoints::step_time(true); });
  add_case("checkpoints/no_saving", [] { return checkpoints::step_time(false); });
}
