// The options by which a simulation is saved and goes on again.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <placid/hdf5.hpp>
#include <stdexcept>
#include <system_error>

#include "common/command_line.hpp"

namespace examples {

struct checkpoint_options {
  std::optional<std::string> save;
  std::optional<std::string> load;
  placid::index_t every = 0;

  void add_to(command_line& app) {
    app.add_file("--save", save, "An HDF5 file for the last step");
    app.add_count("--save-every", every, placid::index_t{1} << 40,
                  "Save to that file after every so many steps too");
    app.add_file("--load", load, "A saved file, whose size is the default, to go on from");
  }

  /// It is better to find out before the run.
  void check() const {
    if (!save) {
      if (every > 0) throw std::runtime_error("--save-every needs --save");
      return;
    }
    const std::filesystem::path file = std::filesystem::absolute(*save);
    if (access(file.parent_path().c_str(), W_OK) != 0)
      throw std::system_error(errno, std::generic_category(), *save);
    if (is_directory(file)) throw std::system_error(EISDIR, std::generic_category(), *save);
  }

  [[nodiscard]] bool is_due_after(placid::index_t step) const {
    return every > 0 && step % every == 0;
  }

  /// Those of a dataset in the file to load, or none without such a file.
  [[nodiscard]] std::vector<placid::index_t> saved_extents(placid::runtime& rt,
                                                           const std::string& dataset) const {
    return load ? placid::hdf5::extents_of(rt, *load, dataset) : std::vector<placid::index_t>();
  }
};

}  // namespace examples
