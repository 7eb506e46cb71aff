// Launches of kernels that are given as data.
#include "execute/bodies/launching.hpp"

#include <algorithm>
#include <placid/detail/loop_launch.hpp>

#include "base/per_thread.hpp"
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

namespace {

/// Points the kernel's first argument at the table's address.
void launch_with_table(stream order, const kernel_launch& kernel, std::span<const std::byte> table,
                       std::string_view action) {
  lane& owner = *stream_internals::owner(order);
  const body_scope& scope = *body_scope::current();
  table_lease lease = scope.op().owner->devices().tables(owner.device()).find_or_upload(table);
  kernel.arguments[0] = const_cast<const std::byte**>(lease.get());
  launch_or_add_to_spec(order, kernel, action);
  if (graph_spec* const spec = scope.spec_being_written()) {
    spec->keep(std::move(lease));
  } else if (owner.is_branch()) {
    owner.captured_tables().push_back(std::move(lease));
  }
}

}  // namespace

void launch_list_loop(stream order, const list_kernel& kernel) {
  if (kernel.blocks == 0) return;
  const auto blocks = static_cast<unsigned>(std::min(kernel.blocks, most_x_blocks));
  launch_with_table(order,
                    {.function = kernel.entry.handle,
                     .grid = {blocks, 1, 1},
                     .block = {loop_block_threads, 1, 1},
                     .arguments = kernel.arguments,
                     .sizes = kernel.sizes,
                     .may_start_early = kernel.entry.may_start_early},
                    kernel.table, "launch a loop");
}

void launch_copies(stream order, shape_list shapes) {
  if (shapes.empty()) return;
  const lane& owner = *stream_internals::owner(order);
  driver& gpu = owner.gpu_driver();
  constexpr std::string_view action = "start a list of copies";
  if (shapes.size() > max_joined_shapes) {
    auto& made = per_thread<tabled_copies>();
    gpu.check(gpu.describe_copies(shapes, &made), action);
    void* address = nullptr;
    made.kernel.arguments = &address;
    return launch_with_table(order, made.kernel, made.table, action);
  }
  graph_spec* const spec = body_scope::current()->spec_being_written();
  spec != nullptr ? spec->add_strided(shapes)
                  : gpu.check(gpu.copy_strided(owner.handle(), shapes), action);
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
