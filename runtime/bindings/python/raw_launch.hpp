// A launch of the caller's own CUDA kernel, which needs no GIL and so can be replayed.
#pragma once

#include "bindings/python/calls.hpp"

namespace placid::binding {

class raw_launch {
public:
  /// `described` is a placid._gpu_bodies.RawLaunch. Each argument is an access or a number.
  raw_launch(nb::handle described, const runtime_object& owner, const nb::args& arguments);

  /// Each access is passed as the address of its first cell.
  void run(const std::byte* views, stream order) const;

private:
  struct parameter {
    std::optional<int> rank;  // of an access
    number value{};
  };

  std::vector<std::uintptr_t> functions_;  // by device
  std::array<unsigned, 3> grid_;
  std::array<unsigned, 3> block_;
  unsigned shared_bytes_;
  std::vector<parameter> parameters_;
  std::span<const std::size_t> sizes_;
};

}  // namespace placid::binding
