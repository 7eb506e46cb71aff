// Draws a field as a PNG file.
#pragma once

#include <png.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace examples {

/// It is better to find out before the run. Appending leaves an earlier picture as it is.
inline void require_writable(const std::string& path) {
  if (!std::ofstream(path, std::ios::app))
    throw std::runtime_error(path + ": " + std::strerror(errno));
}

/// White is 0, red is above and blue below, at full strength for the largest magnitude, which it
/// returns. Small fields are enlarged. `values` go by rows from the top.
inline double write_picture(const std::string& path, std::span<const double> values,
                            std::size_t columns) {
  const std::size_t rows = values.size() / columns;
  const std::size_t zoom = std::max<std::size_t>(800 / std::max(columns, rows), 1);
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));

  constexpr std::array<double, 3> warm{178, 24, 43};
  constexpr std::array<double, 3> cold{33, 102, 172};
  std::vector<std::uint8_t> pixels;
  for (std::size_t y = 0; y < rows * zoom; ++y) {
    for (std::size_t x = 0; x < columns * zoom; ++x) {
      const double value = values[y / zoom * columns + x / zoom];
      const double strength = largest > 0 && std::isfinite(value) ? std::abs(value) / largest : 0;
      for (const double full : value > 0 ? warm : cold) {
        pixels.push_back(static_cast<std::uint8_t>(std::lround(255 + strength * (full - 255))));
      }
    }
  }

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(columns * zoom);
  image.height = static_cast<png_uint_32>(rows * zoom);
  image.format = PNG_FORMAT_RGB;
  if (png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr) == 0) {
    throw std::runtime_error(path + ": " + image.message);
  }
  return largest;
}

}  // namespace examples
