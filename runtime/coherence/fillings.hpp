// The values that fills without a place have given to an array's cells.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace placid::detail {

/// The bytes of one element.
using fill_value = std::shared_ptr<const std::vector<std::byte>>;

/// Equal values are one object, so that cells with equal values look equal.
class filling_set {
public:
  [[nodiscard]] bool empty() const { return std::ranges::all_of(values_, is_unused); }
  /// Each value keeps a box of the array's map apart, which costs more than a few cells do.
  [[nodiscard]] bool is_full() const {
    return values_.size() >= most_values && std::ranges::none_of(values_, is_unused);
  }

  fill_value share(std::span<const std::byte> element) {
    std::erase_if(values_, is_unused);
    for (const auto& each : values_) {
      if (fill_value known = each.lock(); std::ranges::equal(*known, element)) return known;
    }
    fill_value made = std::make_shared<std::vector<std::byte>>(element.begin(), element.end());
    values_.emplace_back(made);
    return made;
  }

private:
  static constexpr std::size_t most_values = 64;

  static bool is_unused(const fill_value::weak_type& value) { return value.expired(); }

  std::vector<fill_value::weak_type> values_;
};

}  // namespace placid::detail
