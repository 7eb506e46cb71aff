// The variables that a user has set, with the changes that placid-info advises.
#pragma once

#include <map>
#include <placid/core.hpp>
#include <string>

namespace info {

class advised_settings {
public:
  /// `text` is that of PLACID_MACHINE, and `own` this process's share of that machine.
  advised_settings(std::string_view text, placid::machine own);

  /// With one more option of the machine, such as "peers=none". Pairs are added to `unlinked`.
  [[nodiscard]] advised_settings with(std::string_view option) const;
  [[nodiscard]] advised_settings without_replay() const;

  [[nodiscard]] placid::machine machine() const;
  [[nodiscard]] bool replays() const { return replays_; }
  /// As it would be typed before a command.
  [[nodiscard]] std::string text() const;

private:
  void set(std::string_view option);
  [[nodiscard]] std::string machine_text() const;

  placid::machine own_;
  std::map<std::string, std::string> options_;
  bool replays_ = true;
};

}  // namespace info
