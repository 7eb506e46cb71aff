// Host tasks, through StarPU.
#include <starpu.h>

#include <cstdlib>

#include "host_stencil.hpp"
#include "patterns.hpp"

namespace bench {

namespace {

std::uint64_t* address_in(void* buffer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU keeps addresses as integers
  return reinterpret_cast<std::uint64_t*>(STARPU_VARIABLE_GET_PTR(buffer));
}

starpu_data_handle_t handle_of(std::uint64_t& value) {
  starpu_data_handle_t handle = nullptr;
  starpu_variable_data_register(&handle, STARPU_MAIN_RAM, reinterpret_cast<std::uintptr_t>(&value),
                                sizeof value);
  return handle;
}

/// Starts StarPU too, by default with a worker for each core.
starpu_codelet start_with(starpu_cpu_func_t body, int buffers, int workers = -1) {
  setenv("STARPU_SILENT", "1", 0);
  starpu_conf wanted{};
  starpu_conf_init(&wanted);
  wanted.ncpus = workers;
  if (starpu_init(&wanted) != 0) throw std::runtime_error("StarPU did not start");
  starpu_codelet codelet{};
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = body;
  codelet.nbuffers = buffers;
  return codelet;
}

void update(void** buffers, void* /*arguments*/) {
  const auto cell = [&](int i) -> std::uint64_t& { return *address_in(buffers[i]); };
  cell(3) = host_stencil::update(cell(0), cell(1), cell(2));
}

double starpu_stencil() {
  starpu_codelet codelet = start_with(update, 4);
  codelet.modes[0] = codelet.modes[1] = codelet.modes[2] = STARPU_R;
  codelet.modes[3] = STARPU_W;

  host_stencil stencil;
  std::array<std::array<starpu_data_handle_t, host_stencil::width>, 2> rows{};
  for (int row = 0; row < 2; ++row) {
    for (int i = 0; i < host_stencil::width; ++i)
      rows[row][i] = handle_of(stencil.rows[row][i].value);
  }
  const auto batch = [&] {
    stencil.for_each_task([&](int from, int to, int left, int i, int right) {
      starpu_task_insert(&codelet, STARPU_R, rows[from][left], STARPU_R, rows[from][i], STARPU_R,
                         rows[from][right], STARPU_W, rows[to][i], 0);
    });
    starpu_task_wait_for_all();
  };
  const double seconds = median_time(host_stencil::width * host_stencil::steps, batch, {}, 5);
  for (const auto& row : rows) std::for_each(row.begin(), row.end(), starpu_data_unregister);
  starpu_shutdown();
  stencil.check();
  return seconds;
}

void run_task(void** buffers, void* argument) {
  pattern_task task = *static_cast<const pattern_task*>(argument);
  for (int k = 0; k < task.count; ++k) task.inputs[k] = address_in(buffers[k]);
  task.output = address_in(buffers[task.count]);
  task.run_on_host();
}

double starpu_pattern(const pattern& shape) {
  starpu_codelet codelet = start_with(run_task, STARPU_VARIABLE_NBUFFERS, pattern_threads());
  std::vector<host_stencil::cell> outputs(shape.tasks());
  std::vector<starpu_data_handle_t> handles(outputs.size());
  std::ranges::transform(outputs, handles.begin(),
                         [](auto& each) { return handle_of(each.value); });
  const auto run = [&](const std::vector<pattern_task>& tasks) {
    for (const pattern_task& each : tasks) {
      std::array<starpu_data_descr, pattern::width + 1> data{};
      for (int k = 0; k < each.count; ++k) data[k] = {handles[each.sources[k]], STARPU_R};
      data[each.count] = {handles[each.number], STARPU_W};
      starpu_task_insert(&codelet, STARPU_DATA_MODE_ARRAY, data.data(), each.count + 1,
                         STARPU_CL_ARGS_NFREE, &each, sizeof each, 0);
    }
    starpu_task_wait_for_all();
  };
  const double seconds = shortest_task(shape, {static_cast<int>(starpu_cpu_worker_get_count()), run,
                                               [&](int task) { return outputs[task].value; }});
  std::ranges::for_each(handles, starpu_data_unregister);
  starpu_shutdown();
  return seconds;
}

}  // namespace

void add_starpu_cases() {
  add_case("host_stencil/starpu", starpu_stencil);
  add_pattern_cases("host", "starpu", starpu_pattern);
}

}  // namespace bench
