// The machine for an example whose loops may have been compiled without nvcc.
#pragma once

#include <placid/core.hpp>

namespace examples {

/// That of PLACID_MACHINE. If that is unset, GPUs are used only by a program that has code for
/// them.
inline placid::machine usable_machine(bool has_gpu_code) {
  const placid::machine wanted = placid::machine::from_environment();
  return wanted.type == placid::machine::kind::automatic && !has_gpu_code ? placid::machine::host()
                                                                          : wanted;
}

#ifdef __CUDACC__
constexpr bool loops_run_on_gpus = true;
#else
constexpr bool loops_run_on_gpus = false;
#endif

}  // namespace examples
