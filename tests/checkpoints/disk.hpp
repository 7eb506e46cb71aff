// Lets a test watch, delay or fail this program's calls on files.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace placid::testing {

/// While it lives, each ftruncate, pwrite, pread, fsync and rename first calls `answer` with its
/// name, on any thread. It fails with the code that it gets, unless that is 0.
///
/// Given a folder, it sees only calls on that and its files, but also each open, close, access,
/// stat, lstat, fstat, fchmod, flock, lseek and write.
class watched_disk {
public:
  /// An answer for a read or a write, which then moves only half of its bytes.
  static constexpr int in_part = -1;

  explicit watched_disk(std::function<int(std::string_view call)> answer,
                        const std::string& folder = "");
  watched_disk(const watched_disk&) = delete;
  watched_disk& operator=(const watched_disk&) = delete;
  ~watched_disk();
};

inline std::set<std::string> files_in(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& each : std::filesystem::directory_iterator(folder))
    names.insert(each.path().filename());
  return names;
}

}  // namespace placid::testing
