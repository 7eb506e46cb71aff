// The named sections that a thread's submissions are in.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/immovable.hpp"
#include "base/per_thread.hpp"

namespace placid::detail {

/// One opening of a section.
struct section {
  using pointer = std::shared_ptr<const section>;

  std::string name;
  pointer outer;
  std::uint64_t number;  // unique in the process

  static pointer open(std::string name, pointer outer) {
    static std::atomic<std::uint64_t> opened{0};
    return std::make_shared<const section>(section{std::move(name), std::move(outer), ++opened});
  }

  /// This thread's innermost, or null.
  static pointer& current() { return per_thread<pointer>(); }

  /// Such as "step/solve".
  [[nodiscard]] std::string path() const { return outer ? outer->path() + '/' + name : name; }
};

/// For one round of a recording: opens the sections that its calls were recorded in again, inside
/// those that are open now.
class section_replay : immovable {
public:
  /// The recording began in `outer`.
  explicit section_replay(const section::pointer& outer)
      : outer_(outer.get()), now_(section::current()) {}
  ~section_replay() { section::current() = std::move(now_); }

  void enter(const section::pointer& recorded) { section::current() = reopen(recorded.get()); }

private:
  section::pointer reopen(const section* recorded) {
    if (recorded == nullptr || recorded == outer_) return now_;
    section::pointer& again = opened_[recorded];
    if (!again) again = section::open(recorded->name, reopen(recorded->outer.get()));
    return again;
  }

  const section* outer_;
  section::pointer now_;
  std::map<const section*, section::pointer> opened_;
};

}  // namespace placid::detail
