// Reads sizes, switches and PLACID_BUDGET.
#include "places/settings.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <placid/budget.hpp>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid {

namespace detail {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    if (end > begin) parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::string normalised(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    if (std::string_view(" \t\r\n\"'").find(letter) != std::string_view::npos) continue;
    plain += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return plain;
}

std::size_t read_size(std::string_view key, std::string_view text) {
  double amount = 0;
  const auto [end, problem] =
      std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  const std::string_view unit(end, text.end());
  bool known = unit.empty() || unit == "b";
  double scale = 1;
  for (const char prefix : {'k', 'm', 'g', 't'}) {
    if (known) break;
    scale *= 1024;
    for (const char* rest : {"", "b", "i", "ib"}) known |= unit == concat(prefix, rest);
  }
  const double bytes = amount * scale;
  if (problem != std::errc{} || !known || !(bytes >= 1 && bytes < std::ldexp(1, 62))) {
    throw usage_error(concat(key, " takes a size such as 512M or 1.5GiB, not ", in_quotes(text)));
  }
  return static_cast<std::size_t>(bytes);
}

std::string_view environment_text(const char* variable) {
  const char* given = std::getenv(variable);
  return given != nullptr ? given : "";
}

std::vector<std::pair<data_place, std::size_t>> environment_budgets(int devices) {
  const char* given = std::getenv("PLACID_BUDGET");
  if (given == nullptr) return {};
  try {
    const std::string text = normalised(given);
    std::map<std::string, std::size_t, std::less<>> sizes;  // every device's has no name
    for (const std::string_view item : split(text, ',')) {
      const std::size_t sign = item.find('=');
      const std::string name(item.substr(0, sign == std::string_view::npos ? 0 : sign));
      const std::size_t bytes = read_size(name.empty() ? "it" : name, item.substr(sign + 1));
      if (!sizes.emplace(name, bytes).second) {
        throw usage_error(name.empty()
                              ? "it has two sizes for every device; write a fraction with a point"
                              : concat(in_quotes(name), " is given twice"));
      }
    }
    const auto every_device = sizes.extract("");
    std::vector<std::pair<data_place, std::size_t>> budgets;
    for (int ordinal = -2; ordinal < devices; ++ordinal) {
      const data_place place = data_place::device(ordinal);
      if (const auto own = sizes.extract(place.to_string())) {
        budgets.emplace_back(place, own.mapped());
      } else if (every_device && ordinal >= 0) {
        budgets.emplace_back(place, every_device.mapped());
      }
    }
    if (sizes.empty()) return budgets;
    throw usage_error(
        concat("this machine has no place ", in_quotes(sizes.begin()->first),
               "; write a size for every device, or a list such as dev0=8G,host=16G"));
  } catch (const usage_error& problem) {
    throw usage_error(concat("PLACID_BUDGET ", in_quotes(given), ": ", problem.what()));
  }
}

std::optional<bool> read_switch(std::string_view word) {
  if (word == "off" || word == "0" || word == "false" || word == "no") return false;
  if (word == "on" || word == "1" || word == "true" || word == "yes") return true;
  return std::nullopt;
}

bool environment_switch(const char* variable, bool if_unset) {
  const std::string_view given = environment_text(variable);
  const std::string word = normalised(given);
  if (word.empty()) return if_unset;
  if (const std::optional<bool> value = read_switch(word)) return *value;
  throw usage_error(concat(variable, " is on or off, not ", in_quotes(given)));
}

}  // namespace detail

std::size_t parse_size(std::string_view text) {
  return detail::read_size("this", detail::normalised(text));
}

}  // namespace placid
