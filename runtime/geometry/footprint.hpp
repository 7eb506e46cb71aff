// The exact bytes of a piece of work or of an adopted array, for finding those that overlap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "geometry/copy_shape.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

struct footprint {
  struct axis {
    std::size_t count = 1;
    std::size_t stride = 0;
  };

  std::uintptr_t begin = 0;
  std::size_t run = 0;
  std::array<axis, max_rank> axes{};
  bool writes = false;

  /// One past the last byte.
  [[nodiscard]] std::uintptr_t end() const;
  /// Whether there is more than one run, so that halves() applies.
  [[nodiscard]] bool has_gaps() const { return end() - begin > run; }
  /// The largest number that divides the distance between any two runs, or 0 if there is one run.
  [[nodiscard]] std::size_t period() const;
  /// Cut across the axis of the longest stride.
  [[nodiscard]] std::array<footprint, 2> halves() const;
};

/// Of a listed side, these two give only the first row of its set.
footprint written_by(const copy_shape& shape);
footprint read_by(const copy_shape& shape);
footprint footprint_of(const layout& memory, const region& cells, bool writes);

/// Appends footprints that cover some rows along dimension d of `cells`, and no page without one.
void append_footprints(std::vector<footprint>& all, const layout& memory, const region& cells,
                       int d, const row_set& rows, bool writes);

/// Whether two sets of runs never meet, if each run starts at its set's phase within some period.
/// So it is with columns or tiles of one matrix, and that is quicker to see than by their rows.
inline bool are_interleaved(std::size_t period, std::size_t phase, std::size_t run,
                            std::size_t other_phase, std::size_t other_run) {
  const std::size_t offset = other_phase - phase + (other_phase < phase ? period : 0);
  return offset >= run && offset + other_run <= period;
}

/// Whether they share a byte that one of them writes.
bool conflict(const footprint& a, const footprint& b);

}  // namespace placid::detail
