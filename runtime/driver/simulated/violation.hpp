// How the parts of the simulated driver refuse a call.
#pragma once

#include <string>

#include "driver/result.hpp"

namespace placid::detail::simulated {

/// A call that CUDA rejects with a code.
struct rejected_call {
  result code;
};

/// A call that CUDA leaves undefined. The driver keeps the reason and faults for good.
struct violation {
  std::string reason;
};

inline void require(bool holds, result otherwise) {
  if (!holds) throw rejected_call{otherwise};
}

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw violation{otherwise};
}

}  // namespace placid::detail::simulated
