// Reads and makes boxes.
#include "bindings/python/boxes.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::binding {

namespace {

bool is_sequence(nb::handle given) {
  return nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given);
}

/// Returns false unless it is one dimension.
bool read_interval(nb::handle given, index_t& lo, index_t& hi) {
  std::optional<index_t> start;
  std::optional<index_t> stop;
  if (is_sequence(given) && nb::len(given) == 2) {
    start = integer_from(given[0]);
    stop = integer_from(given[1]);
  } else if (Py_TYPE(given.ptr()) == &PyRange_Type && integer_from(given.attr("step")) == 1) {
    start = integer_from(given.attr("start"));
    stop = integer_from(given.attr("stop"));
  }
  if (!start || !stop) return false;
  lo = *start;
  hi = *stop;
  return true;
}

}  // namespace

std::optional<index_t> integer_from(nb::handle given) {
  index_t value = 0;
  if (nb::isinstance<nb::bool_>(given) || PyIndex_Check(given.ptr()) == 0 ||
      !nb::try_cast(given, value))
    return {};
  return value;
}

ranked_box box_from(nb::handle given) {
  ranked_box made{{}, 1};
  auto& [lo, hi] = made.cells;
  if (read_interval(given, lo[0], hi[0])) return made;
  made.rank = is_sequence(given) ? static_cast<int>(nb::len(given)) : 0;
  bool is_box = made.rank >= 1 && made.rank <= detail::max_rank;
  for (int d = 0; d < made.rank && is_box; ++d) is_box = read_interval(given[d], lo[d], hi[d]);
  if (is_box) return made;
  throw usage_error(
      detail::concat(nb::repr(given).c_str(),
                     " is no box: give a (start, stop) for each of 1 to 4 dimensions, "
                     "as in ((0, n), (0, m)) or x.bounds()"));
}

nb::object box_of(const detail::region& cells, int rank) {
  static const nb::handle type = helper("_box", "Box").release();
  nb::list intervals;
  for (int d = 0; d < rank; ++d) intervals.append(nb::make_tuple(cells.lo[d], cells.hi[d]));
  return type(intervals);
}

}  // namespace placid::binding
