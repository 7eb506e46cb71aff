// Random scans, sorts, selections and redistributions, checked against the standard library.
#pragma once

#include <cstdint>
#include <placid/core.hpp>

namespace placid::testing {

/// Every rank of an mpi::runtime may run it. Some seeds have arrays of up to `longest` elements.
void run_algorithm_program(runtime& rt, std::uint64_t seed, index_t longest);

/// Expects that each kind of bad input is a usage_error, which leaves the arrays as they were.
void expect_algorithms_to_refuse_bad_input(runtime& rt);

/// Expects that scans of doubles over the place or grid give the same bits each time, and are
/// right.
void expect_repeatable_scans(runtime& rt, const exec_place& where, index_t length);

/// One in a hundred of `count` elements, of 8 bytes each, goes to the next place. Returns how much
/// `bytes_so_far` has grown by the time that a loop has read them there.
std::size_t bytes_to_redistribute(runtime& rt, index_t count,
                                  const std::function<std::size_t()>& bytes_so_far);

}  // namespace placid::testing
