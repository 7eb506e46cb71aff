// How long nvcc takes over an axpy.
#include <cstdlib>

#include "measure.hpp"

namespace bench {

namespace {

double compile(const std::string& headers, const std::string& source) {
  const std::string command =
      "'" NVCC
      "' -std=c++20 -O3 -arch=sm_90 --extended-lambda --expt-relaxed-constexpr -x cu -c "
      "-o /dev/null -I'" +
      headers + "' '" SOURCE_DIR "/" + source + "'";
  // NOLINTNEXTLINE(cert-env33-c)
  const auto run = [&] { require(std::system(command.c_str()) == 0, command); };
  return median_time(1, run, {}, 5);
}

}  // namespace

/// One repetition takes minutes, so these ignore --benchmark_repetitions.
void add_compile_cases() {
  add_case("compile_axpy/placid", [] {
    return compile(SOURCE_DIR "/include", "examples/axpy.cpp");
  })->Repetitions(1);
#ifdef CUDASTF_DIR
  add_case("compile_axpy/cudastf", [] {
    return compile(CUDASTF_DIR, "bench/cudastf_axpy.cu");
  })->Repetitions(1);
#endif
}

}  // namespace bench
