// The --budget option.
#pragma once

#include <algorithm>
#include <placid/core.hpp>
#include <string>

#include "common/command_line.hpp"

namespace examples {

class budget_option {
public:
  explicit budget_option(command_line& app) {
    app.add_size("--budget", bytes_, "Memory to use on each device, such as 512M or 4.7G (all)");
  }
  budget_option(const budget_option&) = delete;
  budget_option& operator=(const budget_option&) = delete;

  [[nodiscard]] bool is_given() const { return bytes_ != placid::no_budget; }

  void apply(placid::runtime& rt) const {
    for (int i = 0; is_given() && i < rt.device_count(); ++i)
      rt.set_budget(placid::data_place::device(i), bytes_);
  }

  /// Such as "memory:   at most 4096 bytes on a device, with 7 evictions".
  static std::string report(const placid::runtime& rt) {
    if (rt.device_count() == 0) return "memory:   no device, so no budget applies\n";
    const placid::statistics counts = rt.stats();
    std::size_t peak = 0;
    std::size_t evictions = 0;
    for (int i = 0; i < rt.device_count(); ++i) {
      peak = std::max(peak, counts.peak_bytes(placid::data_place::device(i)));
      evictions += counts.evictions(placid::data_place::device(i));
    }
    return "memory:   at most " + std::to_string(peak) + " bytes on a device, with " +
           std::to_string(evictions) + " evictions\n";
  }

private:
  std::size_t bytes_ = placid::no_budget;
};

}  // namespace examples
