// Finishes a compiled loop's reduction or accumulation, by another compiled loop.
#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>

#include "bindings/python/compiled_loop.hpp"

namespace placid::binding {

class compiled_combiner : detail::immovable {
public:
  /// The loop folds a reduction's results, or merges an accumulation's. A merge's first own word is
  /// loop_part::listed_dimension.
  compiled_combiner(const compiled_loop& loop, nanobind::dlpack::dtype dtype,
                    std::span<const std::byte> identity);

  /// An access that one of these finishes.
  struct access : detail::access_data {
    explicit access(const detail::access_data& given) : access_data(given) {}

    const compiled_combiner* finisher = nullptr;
  };

  detail::combiner form;

private:
  static const compiled_combiner& of(const detail::access_data& given) {
    return *static_cast<const access&>(given).finisher;
  }

  const compiled_loop& loop_;
  nanobind::dlpack::dtype dtype_;
  std::array<index_t, 2> identity_{};
};

}  // namespace placid::binding
