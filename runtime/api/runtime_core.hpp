// The way from a public runtime to its engine.
#pragma once

#include <placid/runtime.hpp>

namespace placid::detail {

struct runtime_core {
  static engine& of(const runtime& owner) { return owner.core(); }
  static void submit(runtime& owner, const call_view& call) { owner.submit(call); }
  static void with_device_current(const runtime& owner, int device,
                                  const std::function<void()>& call) {
    owner.with_device_current(device, call);
  }
};

}  // namespace placid::detail
