// The input of the algorithms' cases, and how Placid's side of each is timed.
#pragma once

#include <cstdint>
#include <numeric>
#include <placid/placid.hpp>

#include "measure.hpp"

namespace bench::algorithms {

using namespace placid;

using number = std::uint32_t;

inline constexpr index_t elements = index_t{1} << 27;

/// A permutation of [0, elements), spread over all 32 bits.
PLACID_FUNCTION inline number scrambled(index_t i) {
  constexpr number mask = elements - 1;
  number bits = static_cast<number>(i) * 2654435761U & mask;
  bits ^= bits >> 13U;
  bits = bits * 2246822519U & mask;
  return (bits ^ bits >> 16U) << 5U | (bits & 31U);
}

struct is_upper_half {
  PLACID_FUNCTION bool operator()(number value) const { return value >> 31U != 0; }
};

/// Scans get ones, with which a float is exact at the checked position.
inline constexpr index_t checked_position = 1'000'000;

inline void check_scan(double found) {
  require(found == checked_position + 1, "the scan");
}
inline void check_sort(number found) {
  require(found >> 5U == checked_position, "the sort");
}
inline void check_select(index_t found) {
  require(found == elements / 2, "the selection");
}

template <class T, bool Scrambles>
struct set_input {
  PLACID_FUNCTION void operator()(index_t i, view<T> cells) const {
    cells(i) = Scrambles ? scrambled(i) : 1;
  }
};

/// It differs between the compilers, as the algorithms do.
template <bool ForGpus = detail::compiled_for_gpus>
class placid_side {
public:
  explicit placid_side(const machine& where) : rt_(where) {}

  template <class T>
  double scan() {
    const auto in = rt_.create<T>(elements);
    const auto out = rt_.create<T>(elements);
    set<false>(in);
    const double seconds =
        time([&] { rt_.inclusive_scan(grid_, in.read(), out.write(), op::sum); });
    check_scan(checked_cell(out));
    return seconds;
  }

  /// With no values, or one array of them.
  template <class... Value>
  double sort() {
    const auto keys = rt_.create<number>(elements);
    const auto time_with = [&](const logical_data<Value>&... values) {
      (set<false>(values), ...);
      const auto once = [&] {
        rt_.sort(grid_, keys.rw(), values.rw()...);
        rt_.wait();
      };
      return median_time(
          1, once, [&] { set<true>(keys); }, 5);
    };
    const double seconds = time_with(rt_.create<Value>(elements)...);
    check_sort(checked_cell(keys));
    return seconds;
  }

  double select() {
    const auto in = rt_.create<number>(elements);
    const auto out = rt_.create<number>(elements);
    const auto count = rt_.create<index_t>();
    set<true>(in);
    const double seconds =
        time([&] { rt_.select(grid_, in.read(), out.write(), count.write(), is_upper_half{}); });
    check_select(rt_.get(count));
    return seconds;
  }

private:
  template <bool Scrambles, class T>
  void set(const logical_data<T>& array) {
    rt_.parallel_for(grid_, array.bounds(), array.overwrite(piece), set_input<T, Scrambles>{});
    rt_.wait();
  }

  template <class T>
  T checked_cell(const logical_data<T>& array) {
    return rt_.acquire(array.read(box<1>(checked_position, checked_position + 1)))(
        checked_position);
  }

  double time(const std::function<void()>& call) {
    const int rounds = ForGpus ? 10 : 1;
    return median_time(rounds, [&] {
      for (int i = 0; i < rounds; ++i) call();
      rt_.wait();
    });
  }

  runtime rt_;
  exec_place_grid grid_ = rt_.all_devices();
};

}  // namespace bench::algorithms
