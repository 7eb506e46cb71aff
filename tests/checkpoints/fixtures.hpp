// A runtime, a folder, and a field to save there.
#pragma once

#include <placid/hdf5.hpp>

#include "checkpoints/disk.hpp"
#include "support/files.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

/// An array of codes, plus `added`, in pieces over a grid.
inline logical_data<word, 2> make_field(runtime& rt, const exec_place& grid, index_t rows,
                                        index_t columns, word added = 0) {
  auto field = rt.create<word>(rows, columns);
  write_codes(rt, blocked{}, grid, field.bounds(), field.overwrite(piece));
  if (added != 0) add(rt, blocked{}, grid, field.bounds(), field.rw(piece), added);
  return field;
}

/// The cells that do not hold their code plus `added`.
inline index_t wrong_cells(runtime& rt, const logical_data<word, 2>& field, word added = 0) {
  const auto cells = rt.acquire(field.read());
  index_t wrong = 0;
  for_each_point(field.bounds(), [&](const detail::point<2>& at) {
    wrong += cells(at[0], at[1]) != code_of(at[0], at[1]) + added ? 1 : 0;
  });
  return wrong;
}

/// The same for the dataset "u" of a file.
inline index_t wrong_cells(const std::string& file, word added = 0) {
  runtime rt(machine::host());
  const std::vector<index_t> extents = hdf5::extents_of(rt, file, "u");
  const auto field = rt.create<word>(extents.at(0), extents.at(1));
  hdf5::load(rt, file, {{"u", field}});
  return wrong_cells(rt, field, added);
}

class with_a_file : public on_machine {
protected:
  [[nodiscard]] logical_data<word, 2> field_of(index_t rows, index_t columns, word added = 0) {
    return make_field(rt, rt.all_devices(), rows, columns, added);
  }
  void expect_only_the_file() const {
    EXPECT_THAT(files_in(folder / ""), ::testing::ElementsAre("run.h5"));
  }
  /// Before the folder goes.
  void TearDown() override {
    on_machine::TearDown();
    rt = runtime(machine::host());
  }

  const temporary_folder folder;
  const std::string file = folder / "run.h5";
};

inline const auto checkpoint_machines =
    ::testing::Values<std::string>("host", "sim:devices=4", "cuda:devices=4");

}  // namespace placid::testing
