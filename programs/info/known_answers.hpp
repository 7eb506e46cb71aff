// Small programs whose answers are known. Each throws if it fails, or gets a wrong answer.
#pragma once

#include <cstdint>
#include <placid/core.hpp>
#include <stdexcept>

namespace info {

using word = std::uint32_t;

/// Thrown by a program that this machine or this build cannot run.
struct not_applicable : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Differs between neighbours in every byte.
PLACID_FUNCTION inline word pattern_at(placid::index_t position) {
  return static_cast<word>(position + 1) * 2654435761U;
}

/// Compares each cell of a 2-D array with expected(i, j).
template <class Expected>
void require_cells(placid::runtime& rt, const placid::logical_data<word, 2>& array,
                   Expected expected) {
  const auto found = rt.acquire(array.read());
  placid::index_t wrong = 0;
  for (placid::index_t i = 0; i < array.bounds().extent(0); ++i) {
    for (placid::index_t j = 0; j < array.bounds().extent(1); ++j)
      wrong += found(i, j) != expected(i, j) ? 1 : 0;
  }
  if (wrong > 0)
    throw std::runtime_error(std::to_string(wrong) + " of " + std::to_string(array.size()) +
                             " cells are wrong");
}

/// Copies a whole array, wide rows and narrow columns, which take different routes. The host's
/// side is pageable if asked. `page` is the driver's page size, by which all these size their data.
void check_link(placid::runtime& rt, const placid::data_place& from, const placid::data_place& to,
                bool is_pageable, std::size_t page);

// These run loops on all devices. The first two work across ranks too.
void check_halos(placid::runtime& rt);
void check_reduction(placid::runtime& rt);
void check_replay(placid::runtime& rt);
void check_composite(placid::runtime& rt, const placid::exec_place_grid& linked, std::size_t page);
void check_eviction(placid::runtime& rt, std::size_t page);

/// Whether nvcc compiled those loops.
bool loops_run_on_gpus();

}  // namespace info
