// Finds misspelt variables, and reads those that switch observation on.
#include "places/variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "places/settings.hpp"

namespace placid::detail {

namespace {

/// The edit distance, in which swapping two neighbouring letters counts as one edit.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& least = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                        table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

/// Without the white space and quotes that an environment file may leave around it.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  text = text.substr(0, text.find_last_not_of(space) + 1);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

void read_path(const char* variable, const char* example, std::string& path) {
  const std::string_view text = trimmed(environment_text(variable));
  if (text.empty()) return;
  const std::optional<bool> word = read_switch(normalised(text));
  if (word == true)
    throw usage_error(
        concat(variable, " takes a file's name, such as ", example, ", not ", in_quotes(text)));
  const char* home = std::getenv("HOME");
  path = word                                        ? ""
         : text.starts_with("~/") && home != nullptr ? concat(home, text.substr(1))
                                                     : std::string(text);
}

}  // namespace

std::string unknown_variable::message() const {
  return concat(name, " is set, but Placid has no such variable; the nearest is ", nearest);
}

std::vector<unknown_variable> unknown_variables() {
  std::vector<unknown_variable> found;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string lower = normalised(name);
    if (edits_between(std::string_view(lower).substr(0, 6), "placid") > 2 ||
        std::ranges::count(known_variables, name) > 0)
      continue;
    unknown_variable unknown{std::string(name), {}, std::string::npos};
    for (const std::string_view known : known_variables) {
      const std::size_t edits = edits_between(lower, normalised(known));
      if (edits < unknown.edits) unknown = {unknown.name, known, edits};
    }
    if (unknown.is_misspelt() ||
        (lower.starts_with("placid_") && !lower.starts_with("placid_test_")))
      found.push_back(std::move(unknown));
  }
  return found;
}

void refuse_misspelt_variables() {
  for (const unknown_variable& each : unknown_variables()) {
    if (each.is_misspelt()) throw usage_error(each.message());
  }
}

observation with_environment(observation wanted) {
  read_path("PLACID_TRACE", "run.json", wanted.trace);
  read_path("PLACID_GRAPH", "run.dot", wanted.graph);
  wanted.report = environment_switch("PLACID_REPORT", wanted.report);
  wanted.check = environment_switch("PLACID_CHECK", wanted.check);
  if (wanted.graph_depth < 0)
    throw usage_error(concat("graph_depth must be 0 or more, not ", wanted.graph_depth));
  const std::string_view given = environment_text("PLACID_GRAPH_DEPTH");
  if (const std::string depth = normalised(given); !depth.empty()) {
    wanted.graph_depth = read_number<int>(depth).value_or(-1);
    if (wanted.graph_depth < 0)
      throw usage_error(
          concat("PLACID_GRAPH_DEPTH takes a whole number from 0 up, not ", in_quotes(given)));
  }
  return wanted;
}

}  // namespace placid::detail
