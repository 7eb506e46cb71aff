// A file that one runtime has to itself.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/immovable.hpp"

namespace placid::detail {

/// For "run.json", a rank of several has "run.rank3.json". If another runtime has that name, or
/// had it in this process, the next free one of "run.2.json", "run.3.json"... is used.
class output_file : immovable {
public:
  /// Throws usage_error, naming `what` it is for. What the file holds stays until clear().
  output_file(const std::string& path, std::string what);
  ~output_file();

  /// Empties the file. From now on its name counts as used.
  void clear();
  /// Appends `text`, and then `for_now`, which the next call overwrites and a pipe never gets. The
  /// first failure is printed on stderr, and ends the writing.
  void append(std::string_view text, std::string_view for_now = {});

  /// Makes `text` the whole of the file. A pipe cannot be rewritten, so it gets only the last text.
  void replace(std::string_view text, bool is_last);

private:
  /// Throws usage_error with the cause in errno.
  [[noreturn]] void refuse() const;
  [[nodiscard]] bool write_all(std::string_view text) const;
  /// Prints the system's last error, unless one has been printed.
  void give_up();

  std::string what_;
  std::string wanted_;
  std::string path_;
  std::size_t number_ = 0;
  int descriptor_ = -1;
  bool is_regular_ = false;
  bool has_written_ = false;
  bool has_failed_ = false;
};

}  // namespace placid::detail
