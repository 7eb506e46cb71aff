// How long nvcc takes over an axpy, with all of Placid or with core.hpp alone.
#include <cstdlib>

#include "measure.hpp"

namespace bench {

namespace {

double compile(const std::string& headers, const std::string& source,
               const std::string& more = {}) {
  const std::string command =
      "'" NVCC
      "' -std=c++20 -O3 -arch=sm_90 --extended-lambda --expt-relaxed-constexpr -x cu -c "
      "-o /dev/null " +
      more + " -I'" + headers + "' '" SOURCE_DIR "/" + source + "'";
  // NOLINTNEXTLINE(bugprone-command-processor, cert-env33-c)
  const auto run = [&] { require(std::system(command.c_str()) == 0, command); };
  return median_time(1, run, {}, 5);
}

}  // namespace

/// One repetition takes minutes, so these ignore --benchmark_repetitions.
void add_compile_cases() {
  add_case("compile_axpy/placid", [] {
    return compile(SOURCE_DIR "/include", "examples/axpy.cpp", "-include placid/placid.hpp");
  })->Repetitions(1);
  add_case("compile_core/placid", [] {
    return compile(SOURCE_DIR "/include", "examples/axpy.cpp");
  })->Repetitions(1);
#ifdef CUDASTF_DIR
  for (const std::string row : {"compile_axpy", "compile_core"}) {
    add_case(row + "/cudastf", [] {
      static const double seconds = compile(CUDASTF_DIR, "bench/cudastf_axpy.cu");
      return seconds;
    })->Repetitions(1);
  }
#endif
}

}  // namespace bench
