// Reads a symmetric matrix from a Matrix Market file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace examples {

struct sparse_matrix {
  /// For each column, its entries by row. Both triangles are present.
  std::vector<std::map<std::int64_t, double>> columns;
};

/// Takes real or integer values, in coordinate or array form. Mirrored entries that differ only by
/// rounding are averaged, so the result is exactly symmetric. Throws std::runtime_error naming the
/// file, the line and the cause if it holds anything else, or a matrix that is not symmetric.
sparse_matrix read_matrix_market(const std::string& path);

}  // namespace examples
