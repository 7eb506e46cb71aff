// Runs an example as its user would.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "support/files.hpp"

namespace placid::testing {

inline const std::string banner = "%%MatrixMarket matrix coordinate real symmetric\n";

class temporary_file {
public:
  explicit temporary_file(const std::string& text = {}) {
    close(mkstemp(path_.data()));
    std::ofstream(path_, std::ios::binary) << text;
  }
  temporary_file(const temporary_file&) = delete;
  temporary_file& operator=(const temporary_file&) = delete;
  ~temporary_file() { unlink(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

private:
  std::string path_ = ::testing::TempDir() + "placid-XXXXXX";
};

inline outcome run_example(const std::string& machine, const std::string& name,
                           const std::string& arguments = {}) {
  return run_command("PLACID_MACHINE='" + machine + "' exec " + built("examples/" + name) + " " +
                     arguments);
}

}  // namespace placid::testing
