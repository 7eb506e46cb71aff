// Tasks that were written down once, to be submitted many times.
#pragma once

#include <cstdint>
#include <memory>
#include <placid/access.hpp>
#include <placid/box.hpp>
#include <utility>

namespace placid {

namespace detail {
struct call_list;

/// A scalar is nonzero if it has a bit of `mask` set.
struct loop_flag {
  /// For a number of 1 to 8 bytes. Negative zero is zero, so a real number's sign does not count.
  static loop_flag of(access_data scalar, std::size_t size, bool is_real) {
    return {std::move(scalar), size, ~(is_real ? std::uint64_t{1} << (8 * size - 1) : 0)};
  }

  access_data access;
  std::size_t bytes;
  std::uint64_t mask;
};
}  // namespace detail

/// Made by runtime::record. Copies share the tasks, and keep their data and captures alive.
class recording {
public:
  /// An empty handle.
  recording() = default;

  /// As if the tasks were submitted this many times. If one of them would be refused, it throws
  /// that error before any has been submitted. Inside another recording, it is recorded.
  void replay(index_t times = 1) const;

private:
  friend class runtime;

  explicit recording(std::shared_ptr<const detail::call_list> tasks) : calls_(std::move(tasks)) {}

  std::shared_ptr<const detail::call_list> calls_;
};

}  // namespace placid
