// The caller's own work, through the driver interface.
#include "support/caller.hpp"

#include <thread>

#include "base/scope_exit.hpp"
#include "places/raw_memory.hpp"
#include "places/stream_internals.hpp"

namespace placid::testing {

using detail::context_scope;

void as_caller::SetUp() {
  on_machine::SetUp();
  if (IsSkipped()) return;
  setting.emplace("PLACID_MACHINE", GetParam());
  own = owned_stream();
}

detail::driver& as_caller::gpu() {
  return *detail::environment_machine().gpu_driver();
}

detail::stream_handle as_caller::handle_of(stream order) {
  detail::stream_handle given = detail::stream_internals::handle(order);
  return given != nullptr ? given : gpu().default_stream();
}

void as_caller::delay(stream order) {
  if (!gpu().info().simulated) {
    ballast.resize(words_in(256));
    for (int i = 0; i < 100; ++i) fill(order, ballast.data(), ballast.size(), i);
    return;
  }
  const context_scope scope(gpu(), 0);
  const auto nap = [](void* /*context*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return true;
  };
  gpu().check(gpu().launch(handle_of(order), {.host_form = nap}), "delay");
}

void as_caller::fill(stream order, word* cells, std::size_t count, word value) {
  const context_scope scope(gpu(), 0);
  gpu().check(gpu().fill(handle_of(order),
                         detail::copy_shape{reinterpret_cast<std::byte*>(cells), nullptr,
                                            count * sizeof value},
                         std::as_bytes(std::span(&value, 1))),
              "fill");
}

std::vector<word> as_caller::read(stream order, const word* cells, std::size_t count) {
  const context_scope scope(gpu(), 0);
  std::vector<word> values(count);
  gpu().check(gpu().copy_and_wait(handle_of(order), reinterpret_cast<std::byte*>(values.data()),
                                  reinterpret_cast<const std::byte*>(cells), count * sizeof(word)),
              "read");
  return values;
}

detail::owned_graph& as_caller::capture(stream order, const std::function<void()>& work) {
  const context_scope scope(gpu(), 0);
  gpu().check(gpu().graphs().begin_capture(handle_of(order)), "begin the capture");
  const auto end = [&] {
    detail::graph_handle graph{};
    const detail::result code = gpu().graphs().end_capture(handle_of(order), &graph);
    EXPECT_EQ(code, detail::result::success) << "the capture must end cleanly";
    code == detail::result::success ? graphs.emplace_back(gpu(), graph)
                                    : graphs.emplace_back(gpu());
  };
  {
    const detail::scope_exit ending(end);
    work();
  }
  return graphs.back();
}

void as_caller::launch(detail::owned_graph& graph, stream order, int times) {
  const context_scope scope(gpu(), 0);
  for (int i = 0; i < times; ++i) graph.launch(handle_of(order));
}

}  // namespace placid::testing
