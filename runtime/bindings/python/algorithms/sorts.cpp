// Instantiates the sorts. Values are only moved, so their size is all that matters.
#include <placid/detail/algorithms/sort.hpp>

#include "bindings/python/algorithms/algorithms.hpp"

namespace placid::binding {

void sort(runtime& rt, const detail::optional_place& where, const sequence_argument& keys,
          const std::optional<sequence_argument>& values) {
  using algorithm = detail::sort_algorithm<detail::compiled_for_gpus>;
  keys.with_type("a sort", [&]<class Key>(Key /*any*/) {
    if (!values) return algorithm::run(rt, where, keys.as<Key>());
    if (values->element_bytes == 4)
      return algorithm::run(rt, where, keys.as<Key>(), values->as<std::uint32_t>());
    // Those of complex64 may be aligned to only 4 bytes.
    if (values->element_bytes == 8 && values->dtype != "complex64")
      return algorithm::run(rt, where, keys.as<Key>(), values->as<std::uint64_t>());
    throw usage_error("a sort's values are integers or floats of 32 or 64 bits, not " +
                      values->dtype);
  });
}

}  // namespace placid::binding
