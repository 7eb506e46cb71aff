// What one rank does on its disk thread for one save.
#pragma once

#include <array>
#include <cerrno>
#include <optional>

#include "base/scope_exit.hpp"
#include "hdf5/file_header.hpp"
#include "hdf5/partial_file.hpp"

namespace placid::detail {

/// How a rank's share of a save has ended. It is the element of an array, so that it can reach the
/// first rank.
struct write_outcome {
  static constexpr int spoiled = -1;

  int problem = 0;  // `spoiled`, or the system's code
  std::optional<std::size_t> dataset{};
};

/// Once begun, nothing throws until the end, so a save fails once, however many windows and ranks
/// it has.
class file_writer {
public:
  file_writer(file_call call, const std::filesystem::path& target, std::uint64_t stamp,
              std::size_t datasets)
      : file_(target, stamp), call_(std::move(call)), unwritten_(datasets) {}

  /// For the first rank, before all else. Throws usage_error. The header's first bytes, by which
  /// HDF5 knows its files, come last. So what a killed save leaves cannot pass for a checkpoint.
  void begin(const file_header& header) {
    std::copy_n(header.bytes.begin(), signature_.size(), signature_.begin());
    call_.attempt({}, [&] {
      file_.create(header.file_size);
      file_.write(signature_.size(), std::span(header.bytes).subspan(signature_.size()));
    });
  }

  /// For each of this rank's windows, before any is submitted.
  void expect_window(std::size_t dataset) { ++unwritten_[dataset]; }

  void write_window(std::size_t dataset, std::uint64_t offset, std::span<const std::byte> cells) {
    --unwritten_[dataset];
    attempt(dataset, [&] { file_.write(offset, cells); });
  }

  /// After every window's task. One that was skipped had spoiled cells.
  write_outcome finish() {
    for (std::size_t i = 0; i < unwritten_.size() && outcome_.problem == 0; ++i) {
      if (unwritten_[i] > 0) outcome_ = {write_outcome::spoiled, i};
    }
    attempt({}, [this] { file_.flush(); });
    return outcome_;
  }

  /// For the first rank. Throws unless all went well.
  void commit(std::span<const write_outcome> ranks) {
    const scope_exit done([this] { file_.abandon(); });
    for (const write_outcome& each : ranks) {
      if (each.problem != 0) call_.refuse(each.dataset, cause_of(each, &each - ranks.data()));
    }
    call_.attempt({}, [this] {
      file_.write(0, signature_);
      file_.flush();
      file_.replace_target();
    });
  }

private:
  template <class Action>
  void attempt(std::optional<std::size_t> dataset, Action action) {
    try {
      if (outcome_.problem == 0) action();
    } catch (const std::system_error& problem) {
      outcome_ = {problem.code().value(), dataset};
    }
  }

  static std::string cause_of(const write_outcome& failed, std::ptrdiff_t rank) {
    if (failed.problem == write_outcome::spoiled) return "some of its cells are spoiled";
    std::string cause = std::generic_category().message(failed.problem);
    if (rank == 0) return cause;
    return concat(cause, " on rank ", rank,
                  failed.problem == ENOENT ? ", and all ranks must share the folder" : "");
  }

  partial_file file_;
  file_call call_;
  std::array<std::byte, 8> signature_{};
  std::vector<std::size_t> unwritten_;  // windows of each dataset
  write_outcome outcome_;
};

}  // namespace placid::detail
