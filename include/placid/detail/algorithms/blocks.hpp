// How an algorithm divides its arrays among the places of a grid.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <placid/runtime.hpp>
#include <type_traits>

namespace placid::detail {

/// Cuts [0, total) into `count` stretches of `length`, of which the first `longer` have one more.
struct cuts {
  index_t total;
  index_t count;
  index_t length;
  index_t longer = 0;

  /// As blocked{} does, into at most `most`. Only the one stretch of an empty array is empty.
  static cuts balanced(index_t total, index_t most);
  /// The same, but only the last is shorter than the others.
  static cuts full_but_last(index_t total, index_t most);
  /// The same, into as many as it takes.
  static cuts of_length(index_t total, index_t length);

  [[nodiscard]] box<1> numbers() const { return {0, count}; }
  [[nodiscard]] PLACID_FUNCTION index_t start(index_t which) const {
    return op::min(which * length + op::min(which, longer), total);
  }
  [[nodiscard]] PLACID_FUNCTION index_t size(index_t which) const {
    return start(which + 1) - start(which);
  }
  [[nodiscard]] box<1> operator[](index_t which) const { return {start(which), start(which + 1)}; }
  /// The cells of some stretches.
  box<1> operator()(const box<1>& some) const { return {start(some.lo[0]), start(some.hi[0])}; }
};

/// The *blocks* of an algorithm: one stretch of its arrays for each place.
struct blocks : cuts {
  blocks(const optional_place& given, index_t elements, cuts (&cut)(index_t, index_t) = balanced);

  [[nodiscard]] optional_place place_of(index_t which) const;

  /// One place, or a grid of rank 1 with just those that have a block.
  optional_place places;
};

/// Whether that is one real GPU, in a runtime without other ranks.
bool is_one_gpu(const runtime& owner, const optional_place& place);

/// Where `reader` is to read what `writer` has written: in the writer's memory, if both are devices
/// and one can address the other's; otherwise in its own.
data_place in_place_if_linked(const runtime& owner, const optional_place& reader,
                              const optional_place& writer);

/// The greatest answer of `ask`, with each kind of real GPU current. It is 0 for the host.
std::size_t most_on_any_gpu(const runtime& owner, const optional_place& place,
                            const std::function<std::size_t()>& ask);

/// The scratch that a Form for GPUs needs for that many elements.
template <class Form>
data_access<std::byte> workspace_for(const runtime& owner, const optional_place& place,
                                     const Form& form, index_t elements) {
  std::size_t bytes = 0;
  if constexpr (!std::is_same_v<Form, no_gpu_form>)
    bytes = most_on_any_gpu(owner, place, [&] { return form.workspace(elements); });
  return scratch<std::byte>(static_cast<index_t>(bytes));
}

/// A Form made from the arguments, where nvcc compiles it.
template <bool ForGpus, class Form, class... Arguments>
auto gpu_form(const Arguments&... arguments) {
  if constexpr (ForGpus) {
    return Form{arguments...};
  } else {
    return no_gpu_form{};
  }
}

/// For the host form of an algorithm: the stretches that its threads share.
cuts cuts_for_threads(index_t elements);
/// Calls work(which) for each stretch, on the host threads of the running task's runtime.
void for_each_stretch(const cuts& all, const std::function<void(index_t)>& work);

}  // namespace placid::detail
