// The random numbers of NASA's NAS Parallel Benchmarks.
#pragma once

#include <cstdint>

namespace examples {

class nas_random {
public:
  /// A number of 46 bits.
  std::uint64_t next_bits() { return state_ = state_ * 1'220'703'125 % modulus; }
  /// The same as a fraction, between 0 and 1.
  double next() { return static_cast<double>(next_bits()) / modulus; }

private:
  static constexpr std::uint64_t modulus = std::uint64_t{1} << 46U;

  std::uint64_t state_ = 314'159'265;
};

}  // namespace examples
