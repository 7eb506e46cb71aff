// Tasks that describe a launch of the caller's own kernel, which the runtime can then replay.
#pragma once

#include <array>
#include <cstddef>
#include <placid/detail/callable.hpp>
#include <placid/detail/loop_launch.hpp>
#include <placid/stream.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#include <placid/detail/device_loop.cuh>
#endif

namespace placid {

/// A stream body, made from a function that takes the views and returns a kernel_call.
template <class Describe>
struct kernel_task {
  Describe describe;

  template <class... Views>
    requires std::is_invocable_v<Describe&, Views&...>
  void operator()(stream order, Views&&... views) {
    describe(views...).launch(order);
  }

  template <class... Views>
    requires std::is_invocable_v<const Describe&, Views&...>
  void operator()(stream order, Views&&... views) const {
    describe(views...).launch(order);
  }

  void require_callable(const char* what) const { detail::require_callable(describe, what); }
};

template <class Describe>
kernel_task(Describe) -> kernel_task<Describe>;

#ifdef __CUDACC__

/// What goes between <<< and >>>.
struct kernel_shape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
};

/// A __global__ function with its arguments, which convert as they would in a launch.
template <class... Parameters>
class kernel_call {
public:
  kernel_call(void (*function)(Parameters...), const kernel_shape& shape,
              const std::type_identity_t<Parameters>&... arguments)
      : function_(function), shape_(shape), arguments_(arguments...) {}

  /// On the stream of the running task. An empty grid launches nothing.
  void launch(stream order) {
    static constexpr std::array<std::size_t, sizeof...(Parameters)> sizes{sizeof(Parameters)...};
    const auto addresses_of = [](auto&... each) {
      return std::array<void*, sizeof...(Parameters)>{&each...};
    };
    auto addresses = std::apply(addresses_of, arguments_);
    detail::require_real_stream(order);
    detail::launch_described(order, {handle(),
                                     {shape_.grid.x, shape_.grid.y, shape_.grid.z},
                                     {shape_.block.x, shape_.block.y, shape_.block.z},
                                     shape_.shared_bytes,
                                     addresses.data(),
                                     sizes});
  }

private:
  [[nodiscard]] void* handle() const {
    thread_local std::pair<void (*)(Parameters...), void*> last{};
    if (last.first != function_ || last.second == nullptr)
      last = {function_, detail::look_up_kernel(function_)};
    return last.second;
  }

  void (*function_)(Parameters...);
  kernel_shape shape_;
  std::tuple<Parameters...> arguments_;
};

#endif

}  // namespace placid
