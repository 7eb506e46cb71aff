// Teams: the threads that run one iteration of runtime::team_for together.
#pragma once

#include <cstddef>
#include <cstring>
#include <placid/box.hpp>
#include <placid/element.hpp>
#include <placid/macros.hpp>
#include <placid/operators.hpp>
#include <type_traits>

#ifdef __CUDACC__
#include <placid/detail/device_team.cuh>
#endif

namespace placid {

namespace detail {

class simulated_team;
struct team_internals;

/// Waits for the other threads, and returns the values that all have given, side by side.
const std::byte* meet(simulated_team& threads, const void* value = nullptr, std::size_t bytes = 0,
                      bool scans = false);

template <class T>
struct shared_request {
  index_t count;
};

}  // namespace detail

/// The most threads that a team gets, from 1 to 1024. The host gives it one.
struct team_size {
  index_t threads;

  explicit team_size(index_t most) : threads(most) {}
};

/// Uninitialised memory that a team shares for one iteration. The body gets it as a view<T>.
template <class T>
[[nodiscard]] detail::shared_request<T> shared(index_t count) {
  static_assert(detail::plain_element<T> && alignof(T) <= 16,
                "shared memory holds plain values, aligned to at most 16 bytes");
  return {count};
}

/// One thread's handle. Every thread of a team must make the same calls of sync(), reduce() and
/// exclusive_scan(), in the same order. Each of the three is a barrier.
class team {
public:
  /// From 0 to size() - 1.
  [[nodiscard]] PLACID_FUNCTION int rank() const { return rank_; }
  [[nodiscard]] PLACID_FUNCTION int size() const { return size_; }

  /// Waits for the other threads. What they wrote before it can be read after it.
  PLACID_FUNCTION void sync() const {
#ifdef __CUDA_ARCH__
    detail::device_team::sync(rank_, size_);
#else
    if (threads_ != nullptr) detail::meet(*threads_);
#endif
  }

  /// Gives every thread the values of all, combined in the order of their ranks.
  template <class T, class Operator>
  [[nodiscard]] PLACID_FUNCTION T reduce(T value, Operator combine) const {
#ifdef __CUDA_ARCH__
    return detail::device_team::reduce(rank_, size_, value, combine);
#else
    return threads_ != nullptr ? fold(value, nullptr, size_, combine) : value;
#endif
  }

  /// Gives each thread `first`, combined with the values of the threads before it.
  template <class T, class Operator>
  [[nodiscard]] PLACID_FUNCTION T exclusive_scan(T value, Operator combine,
                                                 std::type_identity_t<T> first) const {
#ifdef __CUDA_ARCH__
    return detail::device_team::exclusive_scan(rank_, size_, value, combine, first);
#else
    return threads_ != nullptr ? fold(value, &first, rank_, combine) : first;
#endif
  }
  /// For an operator of `op`, it starts at the identity.
  template <class T, detail::operator_code Code>
  [[nodiscard]] PLACID_FUNCTION T exclusive_scan(T value,
                                                 detail::built_in_operator<Code> combine) const {
    return exclusive_scan(value, combine, combine.template identity<T>());
  }

private:
  friend struct detail::team_internals;

  PLACID_FUNCTION team(int rank, int size, detail::simulated_team* threads)
      : rank_(rank), size_(size), threads_(threads) {}

  /// Combines `first`, unless it is null, and the values of the first `count` threads.
  template <class T, class Operator>
  T fold(const T& own, const std::type_identity_t<T>* first, int count, Operator& combine) const {
    static_assert(detail::plain_element<T>, "a team combines only plain values");
    const std::byte* const all = detail::meet(*threads_, &own, sizeof own, first != nullptr);
    const auto value_of = [&](int rank) {
      T found = own;
      std::memcpy(static_cast<void*>(&found), all + rank * sizeof(T), sizeof(T));
      return found;
    };
    T result = first != nullptr ? *first : value_of(0);
    for (int i = first != nullptr ? 0 : 1; i < count; ++i) result = combine(result, value_of(i));
    return result;
  }

  int rank_;
  int size_;
  detail::simulated_team* threads_;  // null unless it is on a simulated device
};

}  // namespace placid
