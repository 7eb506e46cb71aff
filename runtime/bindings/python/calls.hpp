// What tasks and loops take alike: their keywords, accesses and plain numbers.
#pragma once

#include <optional>
#include <string_view>

#include "bindings/python/compiled_combiner.hpp"
#include "bindings/python/objects.hpp"

namespace placid::binding {

/// Of a Partitioner or a function.
partitioner partitioner_from(nb::handle given);

/// A call_view, with all that it points to but its body.
class python_call : immovable {
public:
  python_call(nb::handle place, nb::handle box, nb::handle split, std::string_view name,
              int priority, std::size_t most_accesses);

  void add(const access_object& access);
  /// Says what finishes each access that reduces or accumulates, in order.
  void set_combiners(std::span<const compiled_combiner* const> combiners);

  detail::call_view view;

private:
  std::optional<partitioner> split_;
  std::vector<compiled_combiner::access> accesses_;
  std::vector<detail::argument> arguments_;
  std::vector<std::size_t> combining_;  // the numbers of those accesses
};

/// A plain number, as a kernel gets it.
struct number {
  nb::dlpack::dtype dtype;
  std::array<index_t, 2> words{};

  /// Python's are of 64 bits, and NumPy's keep their types. Throws usage_error for anything else.
  static number from(nb::handle given);
};

}  // namespace placid::binding
