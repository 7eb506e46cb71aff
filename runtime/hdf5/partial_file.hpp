// The file that a save writes, under a name of its own, until it is whole.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "base/immovable.hpp"

namespace placid::detail {

/// The file that a path stands for, through any links, whether or not it exists yet.
std::filesystem::path target_of(const std::filesystem::path& given);

/// One rank creates it, and then each writes its own bytes. Its methods throw std::system_error,
/// or usage_error where the system's code would mislead. No two are called at once.
class partial_file : immovable {
public:
  /// The stamp is random, so no rank can write to what another run has left.
  partial_file(std::filesystem::path target, std::uint64_t stamp);
  ~partial_file() { abandon(); }

  /// It removes the partial files that killed runs have left for the same target.
  void create(std::uint64_t size);
  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  /// Returns once this rank's bytes are on disk.
  void flush();
  /// For its creator, after every rank has flushed.
  void replace_target();
  /// Its creator removes it, unless it has replaced the target.
  void abandon() noexcept;

private:
  void remove_leftovers() const;

  std::filesystem::path target_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  bool is_owned_ = false;
};

}  // namespace placid::detail
