// Instantiates the scans.
#include <placid/detail/algorithms/scan.hpp>

#include "bindings/python/algorithms/algorithms.hpp"

namespace placid::binding {

/// One type serves all four operators, since a scan is bound by memory.
struct chosen_operator {
  detail::operator_code code;

  template <class T>
  PLACID_FUNCTION T operator()(const T& a, const T& b) const {
    return detail::apply_operator(code, a, b);
  }

  template <class T>
  [[nodiscard]] T first_value() const {
    const std::array identities{op::sum.identity<T>(), op::product.identity<T>(),
                                op::min.identity<T>(), op::max.identity<T>()};
    return identities.at(static_cast<std::size_t>(code));
  }
};

void scan(runtime& rt, const detail::optional_place& where, const sequence_argument& from,
          const sequence_argument& to, detail::operator_code code, bool is_inclusive) {
  using inclusive = detail::scan_algorithm<detail::compiled_for_gpus, true>;
  using exclusive = detail::scan_algorithm<detail::compiled_for_gpus, false>;
  const chosen_operator combine{code};
  from.with_type("a scan", [&]<class T>(T /*any*/) {
    is_inclusive ? inclusive::run(rt, where, from.as<const T>(), to.as<T>(), combine)
                 : exclusive::run(rt, where, from.as<const T>(), to.as<T>(), combine,
                                  combine.first_value<T>());
  });
}

}  // namespace placid::binding
