// Scans and sorts for dtypes that are known only at run time. If there is an nvcc, it compiles
// them.
#pragma once

#include <optional>
#include <placid/core.hpp>
#include <string>

namespace placid::binding {

struct sequence_argument {
  detail::access_data access;
  std::string dtype;  // such as "float64"
  std::size_t element_bytes;

  template <class T>
  [[nodiscard]] data_access<T> as() const {
    data_access<T> typed(access.array, access.mode);
    static_cast<detail::access_data&>(typed) = access;
    return typed;
  }

  /// Calls use(T{}). Each type takes seconds to compile, so there are only the common ones.
  template <class Use>
  void with_type(const char* call, Use use) const {
    if (dtype == "int32") return use(std::int32_t{});
    if (dtype == "int64") return use(std::int64_t{});
    if (dtype == "uint32") return use(std::uint32_t{});
    if (dtype == "uint64") return use(std::uint64_t{});
    if (dtype == "float32") return use(float{});
    if (dtype == "float64") return use(double{});
    throw usage_error(std::string(call) + " takes integers and floats of 32 or 64 bits, not " +
                      dtype);
  }
};

/// The two arrays have one dtype.
void scan(runtime& rt, const detail::optional_place& where, const sequence_argument& from,
          const sequence_argument& to, detail::operator_code code, bool is_inclusive);

void sort(runtime& rt, const detail::optional_place& where, const sequence_argument& keys,
          const std::optional<sequence_argument>& values);

}  // namespace placid::binding
