// The functions of a detail::combiner, for a dtype that is known only at run time.
#include "bindings/python/compiled_combiner.hpp"

#include <complex>
#include <cstring>

namespace placid::binding {

namespace {

using detail::operator_code;

template <class T>
T combined(operator_code code, const T& a, const T& b) {
  if constexpr (std::is_same_v<T, bool>) {
    return code == operator_code::sum || code == operator_code::max ? a || b : a && b;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return detail::apply_operator(code, a, b);
  } else {
    return code == operator_code::sum ? a + b : a * b;
  }
}

/// Calls use(T{}) for the one of the types that is this dtype.
template <class... T, class Use>
void with_type_among(nanobind::dlpack::dtype dtype, Use use) {
  ((dtype == nanobind::dtype<T>() ? use(T{}) : void()), ...);
}

/// For the results of several ranks.
void combine_elements(nanobind::dlpack::dtype dtype, operator_code code, const std::byte* low,
                      const std::byte* high, std::span<std::byte> into) {
  with_type_among<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                  std::uint16_t, std::uint32_t, std::uint64_t, float, double, std::complex<float>,
                  std::complex<double>>(dtype, [&]<class T>(T /*any*/) {
    detail::combine_bytes<T>([code](T a, T b) { return combined(code, a, b); }, low, high, into);
  });
}

}  // namespace

compiled_combiner::compiled_combiner(const compiled_loop& loop, nanobind::dlpack::dtype dtype,
                                     std::span<const std::byte> identity)
    : form{loop.forms}, loop_(loop), dtype_(dtype) {
  std::memcpy(identity_.data(), identity.data(), identity.size());
  form.forms.has_plain_body = false;
  form.forms.make_part = [](void* to, const void* from, const detail::loop_part& part) {
    const compiled_loop& own = of(*static_cast<const detail::access_data*>(from)).loop_;
    std::memset(to, 0, own.forms.bytes);
    (new (to) stored_call{&own, part.range})->words()[0] = part.listed_dimension;
  };
  form.identity = [](const detail::access_data& given) -> const void* {
    return of(given).identity_.data();
  };
  form.clone = &detail::clone_access<access>;
  form.operator_of = [](const detail::access_data& /*given*/) {
    return std::span<const std::byte>();
  };
  form.combine = [](const detail::access_data& given, const std::byte* low, const std::byte* high,
                    std::span<std::byte> into) {
    combine_elements(of(given).dtype_, given.combines, low, high, into);
  };
}

}  // namespace placid::binding
