// The way from a public runtime to its engine.
#pragma once

#include <placid/runtime.hpp>

namespace placid::detail {

struct runtime_core {
  static engine& of(const runtime& owner) { return owner.core(); }
};

}  // namespace placid::detail
