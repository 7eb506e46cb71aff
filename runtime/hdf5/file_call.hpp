// Makes each error name the file and the datasets that it is about.
#pragma once

#include <placid/hdf5.hpp>
#include <span>
#include <system_error>

#include "base/text.hpp"
#include "observe/users_text.hpp"

namespace placid::detail {

inline std::string quoted_line(std::string_view text) {
  return in_quotes(one_line(text));
}

/// A save or a load, in words.
class file_call {
public:
  enum class direction : std::uint8_t { save, load };

  file_call(direction way, const std::filesystem::path& file, std::span<const hdf5::dataset> arrays)
      : file_call(way, file, std::vector<std::string>(arrays.size())) {
    std::ranges::transform(arrays, names_.begin(), &hdf5::dataset::name);
  }
  file_call(direction way, const std::filesystem::path& file, std::vector<std::string> names)
      : way_(way), file_(quoted_line(file.string())), names_(std::move(names)) {}

  /// Such as `save "u", "v" to "run.h5"`. Given the number of a dataset, it names only that.
  [[nodiscard]] std::string text(std::optional<std::size_t> only = {}) const {
    constexpr std::size_t most_named = 8;
    std::string names = names_.empty() ? "attributes" : quoted_line(names_[only.value_or(0)]);
    for (std::size_t i = 1; !only && i < std::min(names_.size(), most_named); ++i)
      names += ", " + quoted_line(names_[i]);
    if (!only && names_.size() > most_named)
      names += concat(" and ", names_.size() - most_named, " more");
    return way_ == direction::save ? concat("save ", names, " to ", file_)
                                   : concat("load ", names, " from ", file_);
  }

  [[noreturn]] void refuse(std::optional<std::size_t> only, std::string_view cause) const {
    throw usage_error(concat("cannot ", text(only), ": ", cause));
  }

  /// Calls `action`. Its usage_error, or its error from the system, becomes one of this call.
  template <class Action>
  // NOLINTNEXTLINE(modernize-use-nodiscard): many actions have no result
  decltype(auto) attempt(std::optional<std::size_t> only, Action action) const {
    try {
      return action();
    } catch (const usage_error& problem) {
      refuse(only, problem.what());
    } catch (const std::system_error& problem) {
      refuse(only, problem.code().message());
    }
  }

private:
  direction way_;
  std::string file_;
  std::vector<std::string> names_;
};

}  // namespace placid::detail
