// Launches of kernels that are given as data.
#include "execute/bodies/launching.hpp"

#include <algorithm>
#include <placid/detail/loop_launch.hpp>

#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/executor.hpp"
#include "places/stream_internals.hpp"

namespace placid::detail {

void launch_or_add_to_spec(stream order, const kernel_launch& kernel, std::string_view action) {
  lane& owner = *stream_internals::owner(order);
  const body_scope* scope = body_scope::current();
  if (scope == nullptr || scope->spec_being_written() == nullptr)
    return owner.gpu_driver().check(owner.gpu_driver().launch(owner.handle(), kernel), action);
  if (kernel.function != nullptr) scope->op().owner->graphs().check(kernel, owner.gpu());
  scope->spec_being_written()->add_kernel(kernel);
}

void launch_copies(stream order, shape_list shapes) {
  const lane& owner = *stream_internals::owner(order);
  driver& gpu = owner.gpu_driver();
  const bool suits_long_table = gpu.info().takes_long_arguments &&
                                std::ranges::all_of(shapes, &copy_shape::has_short_numbers);
  const std::size_t most = suits_long_table ? max_long_table_shapes : max_joined_shapes;
  graph_spec* const spec = body_scope::current()->spec_being_written();
  for (std::size_t done = 0; done < shapes.size(); done += most) {
    const shape_list some(shapes.data() + done, std::min(most, shapes.size() - done));
    spec != nullptr ? spec->add_strided(some)
                    : gpu.check(gpu.copy_strided(owner.handle(), some), "start a list of copies");
  }
}

void allow_shared_memory(stream order, void* kernel, unsigned bytes) {
  const lane& owner = *stream_internals::owner(order);
  (void)owner.gpu_driver().allow_shared_memory(kernel, owner.gpu(), bytes);
}

void launch_round_test(stream order, round_test test) {
  static constexpr std::array sizes{sizeof test};
  void* argument = &test;
  kernel_launch kernel{.arguments = &argument, .sizes = sizes};
  driver& gpu = stream_internals::owner(order)->gpu_driver();
  gpu.check(gpu.graphs().find_round_test(&kernel.function), "load the test of a loop");
  launch_or_add_to_spec(order, kernel, "test a loop's flag");
}

void require_real_stream(stream order) {
  if (stream_internals::owner(order) == nullptr)
    throw usage_error("a kernel_call needs the stream of a running task");
  (void)static_cast<CUstream_st*>(order);
}

void launch_described(stream order, const described_kernel& kernel) {
  const auto& [x, y, z] = kernel.grid;
  if (x == 0 || y == 0 || z == 0) return;
  const auto shape = [&] {
    return concat("launch a kernel with a grid of ", x, 'x', y, 'x', z, ", blocks of ",
                  kernel.block[0], 'x', kernel.block[1], 'x', kernel.block[2], " and ",
                  kernel.shared_bytes, " bytes of shared memory");
  };
  constexpr unsigned most = (1U << 31U) - 1;
  if (x > most || std::max(y, z) > 65535 || kernel.shared_bytes > most)
    throw usage_error(concat("cannot ", shape(), ": that is beyond CUDA's limits"));
  const lane& owner = *stream_internals::owner(order);
  if (kernel.shared_bytes > 0)
    allow_shared_memory(order, kernel.handle, static_cast<unsigned>(kernel.shared_bytes));
  try {
    launch_or_add_to_spec(order,
                          {kernel.handle, kernel.grid, kernel.block, kernel.arguments, kernel.sizes,
                           static_cast<unsigned>(kernel.shared_bytes)},
                          "launch a kernel");
  } catch (const driver_failure& problem) {
    owner.gpu_driver().check(problem.code, shape());
  }
}

}  // namespace placid::detail
