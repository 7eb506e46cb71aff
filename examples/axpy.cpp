// A first program: y += a x, on a GPU if there is one and nvcc compiled this, else on the host.
#include <algorithm>
#include <iostream>
#include <placid/core.hpp>
#include <vector>

using namespace placid;

int main() try {
  const index_t n = 1'000'000;
  const double a = 3.0;
  std::vector<double> result(n, 1.0);

  runtime rt;
  auto x = rt.create<double>(n).named("x");  // no memory until it is used
  auto y = rt.adopt(result).named("y");      // the vector is one of its copies

  rt.fill(x.write(), 2.0);
  rt.parallel_for(
      y.bounds(), x.read(), y.rw(),
      PLACID_LAMBDA(index_t i, view<const double> in, view<double> out) { out(i) += a * in(i); });
  y.detach();  // waits, and makes the vector current

  const bool right = std::count(result.begin(), result.end(), 7.0) == n;
  std::cout << rt.describe() << '\n'
            << "y[0] = " << result[0] << (right ? ", like all the rest" : ", but that is wrong")
            << "; " << rt.stats().bytes_copied() << " bytes moved\n";
  return right ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << "axpy: " << problem.what() << '\n';
  return 1;
}
