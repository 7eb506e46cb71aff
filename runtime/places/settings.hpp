// Parses settings as people type them.
#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <placid/places.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace placid::detail {

/// In lower case, without white space, or the quotes that an environment file may leave.
std::string normalised(std::string_view text);
/// Without empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Empty unless the whole text is one number.
template <class Number>
std::optional<Number> read_number(std::string_view text) {
  Number value{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  return problem == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}
/// From normalised text. Throws a usage_error that names `key`.
std::size_t read_size(std::string_view key, std::string_view text);

/// The value of an environment variable, which is empty if it is not set.
std::string_view environment_text(const char* variable);
/// What PLACID_BUDGET asks for, to be set in this order. Throws usage_error.
std::vector<std::pair<data_place, std::size_t>> environment_budgets(int devices);
/// From normalised text such as "on" or "0". Empty for any other word.
std::optional<bool> read_switch(std::string_view word);
/// Throws usage_error for a word that is neither on nor off.
bool environment_switch(const char* variable, bool if_unset);

}  // namespace placid::detail
