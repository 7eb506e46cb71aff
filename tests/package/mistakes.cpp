// It compiles as it is. Each macro makes one mistake, which the compiler must then explain.
#include <placid/placid.hpp>

using namespace placid;

#ifdef WRITES_A_READ
using input = view<double>;
#else
using input = view<const double>;
#endif

#ifdef REDUCES_BY_VALUE
using running_sum = double;
#else
using running_sum = double&;
#endif

void add_up(runtime& rt, const logical_data<double>& x, const logical_data<double, 0>& total) {
#ifdef OMITS_THE_ACCESS
  const auto& cells = x;
#else
  const auto cells = x.read();
#endif
  rt.parallel_for(x.bounds(), cells, total.reduce(op::sum),
                  [](index_t i, input values, running_sum sum) { sum += values(i); });
  rt.parallel_for(x.bounds(), x.read(), total.reduce(op::sum),
                  [](auto i, auto values, auto&& sum) { sum += values(i); });
}
