// What placid-info learns about a machine and its settings.
#pragma once

#include <placid/version.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "driver/driver.hpp"

namespace info {

struct device {
  std::string place;
  int gpu;
  placid::detail::gpu_info hardware;
  std::vector<std::string> peers;  // the other devices that it has a link to
};

struct link_speed {
  std::string from;
  std::string to;
  double bytes_per_second;
};

struct findings {
  std::string machine;
  std::string why_no_gpu;
  std::size_t host_memory = 0;
  std::optional<placid::detail::driver_info> driver;
  std::vector<device> devices;
  std::vector<link_speed> speeds;
  std::vector<std::pair<std::string, std::string>> variables;  // Placid's own that are set
  std::vector<std::string> warnings;
  /// Each would keep a runtime from starting.
  std::vector<std::string> errors;
};

/// For the machine that the variables choose. It leaves them all unset.
findings survey(bool measures);

}  // namespace info
