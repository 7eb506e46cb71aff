// Folders, files and programs, for tests of what the library writes.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace placid::testing {

class temporary_folder {
public:
  temporary_folder() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

private:
  std::string path_ = ::testing::TempDir() + "placid-XXXXXX";
};

inline std::string text_of_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

struct outcome {
  int status;          // -1 if a signal ended it
  std::string output;  // both streams
};

inline outcome run_command(const std::string& command) {
  const temporary_folder folder;
  // NOLINTNEXTLINE(bugprone-command-processor, cert-env33-c)
  const int status = std::system((command + " >'" + folder / "log" + "' 2>&1").c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text_of_file(folder / "log")};
}

/// Quoted for a shell. Each of the build's folders is beside the tests'.
inline std::string built(const std::string& path) {
  return "'" +
         (std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path)
             .string() +
         "'";
}

}  // namespace placid::testing
