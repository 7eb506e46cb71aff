// Embedding beside CUDA's own runtime.
#include <placid/placid.h>

#include <thread>

#include "support/caller.hpp"

namespace placid::testing {
namespace {

using beside_cuda = as_caller;
INSTANTIATE_TEST_SUITE_P(on, beside_cuda, gpu_machines, name_machine);

TEST_P(beside_cuda, a_pointer_knows_registered_and_pooled_memory_from_any_thread) {
  std::vector<word> registered(1024);
  void* pooled = nullptr;
  ASSERT_EQ(cudaHostRegister(registered.data(), 8192, cudaHostRegisterMapped), cudaSuccess);
  ASSERT_EQ(cudaMallocAsync(&pooled, 64, own.get()), cudaSuccess);
  void* alias = nullptr;
  ASSERT_EQ(cudaHostGetDevicePointer(&alias, registered.data() + 5, 0), cudaSuccess);
  const device_buffer<word> plain(1);
  const auto check = [&] {
    const pointer on_host(registered.data() + 5);
    EXPECT_EQ(on_host.type(), memory_type::pinned);
    EXPECT_EQ(on_host.for_device().get(), alias);
    EXPECT_EQ(on_host.other_side().other_side().get(), on_host.get());
    EXPECT_EQ(pointer(pooled).place(), data_place::device(0));
    EXPECT_NE(pointer(pooled).context(), nullptr);
    EXPECT_EQ(pointer(pooled).context(), pointer(plain.data()).context());
  };
  check();
  std::thread(check).join();
  EXPECT_EQ(cudaFreeAsync(pooled, own.get()), cudaSuccess);
  EXPECT_EQ(cudaHostUnregister(registered.data()), cudaSuccess);
}

TEST_P(beside_cuda, only_plain_memory_can_be_shared_with_other_processes) {
  const auto x = rt.create<word>(words_in(4)).in_plain_memory();
  const auto y = rt.create<word>(words_in(4));
  cudaIpcMemHandle_t shared;
  EXPECT_EQ(cudaIpcGetMemHandle(&shared, rt.acquire(x.write(), cudaStreamPerThread).data()),
            cudaSuccess);
  EXPECT_NE(cudaIpcGetMemHandle(&shared, rt.acquire(y.write(), cudaStreamPerThread).data()),
            cudaSuccess);
  (void)cudaGetLastError();
}

TEST_P(beside_cuda, a_global_capture_survives_the_runtimes_threads_and_keeps_branches_apart) {
  std::vector<word> pageable(words_in(8), 1);
  const auto busy = rt.adopt(pageable);
  std::vector<logical_data<word>> arrays(6);
  for (auto& each : arrays) each = rt.create<word>(100);
  ASSERT_EQ(cudaStreamBeginCapture(own.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
  for (int i = 0; i < 4; ++i) add(rt, i % 2 == 0 ? far() : exec_place::host(), busy.rw(), 1);
  rt.run_on(own, [&] {
    for (const auto& each : arrays) write_codes(rt, far(), each.write());
  });
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(own.get(), &graph), cudaSuccess);
  std::size_t nodes = 0;
  std::size_t roots = 0;
  EXPECT_EQ(cudaGraphGetNodes(graph, nullptr, &nodes), cudaSuccess);
  EXPECT_EQ(cudaGraphGetRootNodes(graph, nullptr, &roots), cudaSuccess);
  EXPECT_EQ(nodes, 6U);
  EXPECT_EQ(roots, 6U);
  launch(graphs.emplace_back(gpu(), detail::graph_handle{reinterpret_cast<std::uintptr_t>(graph)}),
         own);
  rt.release_captured(own);
  for (const auto& each : arrays) expect_codes(rt, each.read());
}

__global__ void spin_until_released(const volatile int* flag, int* gave_up) {
  for (int patience = 0; *flag == 0 && patience < 50'000; ++patience) __nanosleep(100'000);
  *gave_up = *flag == 0 ? 1 : 0;
}

TEST_P(beside_cuda, nothing_waits_for_a_kernel_still_running_on_the_default_stream) {
  const device_buffer<int> flags(2, data_place::host());
  flags.data()[0] = 0;
  device_buffer<word> cells(100);
  const auto work = [&] {
    runtime other;
    std::vector<word> pageable(words_in(4));
    other.run_on(own, [&] { write_codes(other, far(), other.adopt(cells).write()); });
    add(other, far(), other.adopt(pageable).rw(), 1);
    other.fence(own);
    own.synchronize();
  };
  work();  // a kernel's first launch may wait, to load it
  spin_until_released<<<1, 1>>>(flags.data(), flags.data() + 1);
  work();
  *static_cast<volatile int*>(flags.data()) = 1;
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(flags.data()[1], 0);
}

__global__ void add_indices(placid_view cells) {
  const index_t i = cells.bounds.lo[0] + threadIdx.x;
  if (i < cells.bounds.hi[0]) PLACID_AT1(int, cells, i) += static_cast<int>(i);
}

TEST_P(beside_cuda, a_c_body_launches_a_kernel_at_each_place_of_a_grid) {
  placid_runtime from_c = nullptr;
  ASSERT_EQ(placid_runtime_create(nullptr, &from_c), PLACID_OK);
  placid_task task{};
  task.box = {1, {-20}, {80}};
  placid_access all{};
  ASSERT_EQ(placid_array_create(from_c, sizeof(int), &task.box, PLACID_ROW_MAJOR, &all.array),
            PLACID_OK);
  const int start = 1000;
  all.mode = PLACID_WRITE;
  EXPECT_EQ(placid_fill(from_c, &all, &start, sizeof start), PLACID_OK);

  placid_access pieces = all;
  pieces.mode = PLACID_READ_WRITE;
  pieces.region = PLACID_PIECE;
  task.accesses = &pieces;
  task.access_count = 1;
  task.device = [](const placid_call* call) -> placid_status {
    add_indices<<<1, 100, 0, call->stream>>>(call->views[0]);
    return cudaGetLastError() == cudaSuccess ? PLACID_OK : placid_fail("the launch failed");
  };
  ASSERT_EQ(placid_grid_of_all_devices(from_c, 0, &task.grid), PLACID_OK);
  EXPECT_EQ(placid_submit(from_c, &task), PLACID_OK);

  placid_view cells{};
  placid_guard guard = nullptr;
  all.mode = PLACID_READ;
  ASSERT_EQ(placid_acquire(from_c, &all, &cells, &guard), PLACID_OK) << placid_last_error();
  for (int i = -20; i < 80; ++i) EXPECT_EQ(PLACID_AT1(int, cells, i), start + i);
  EXPECT_EQ(placid_release(guard), PLACID_OK);
  EXPECT_EQ(placid_grid_destroy(task.grid), PLACID_OK);
  EXPECT_EQ(placid_array_destroy(all.array), PLACID_OK);
  EXPECT_EQ(placid_runtime_destroy(from_c), PLACID_OK);
}

}  // namespace
}  // namespace placid::testing
