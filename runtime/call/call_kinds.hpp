// What each kind of call is, and how those without a body are made.
#pragma once

#include <array>
#include <placid/detail/call_view.hpp>

namespace placid::detail {

struct call_traits {
  const char* noun;     // in messages and traces
  bool counts_as_task;  // in the statistics, and in the numbers by which failures are told apart
  bool changes_whole_array;
};

/// In the order of call_kind.
inline constexpr std::array<call_traits, 8> call_kinds{{{"task", true, false},
                                                        {"loop", true, false},
                                                        {"fill", true, false},
                                                        {"copy", true, false},
                                                        {"prefetch", false, false},
                                                        {"migrate", false, true},
                                                        {"discard", false, true},
                                                        {"drop", false, false}}};

inline const call_traits& traits_of(call_kind kind) {
  return call_kinds[static_cast<std::size_t>(kind)];
}

/// Makes the call_view of a built-in. A copy has two accesses, and the others have one.
class built_in_call : immovable {
public:
  built_in_call(call_kind kind, const access_data& first, const access_data* target = nullptr,
                std::span<const std::byte> element = {})
      : arguments_{argument{&first, 1, false, nullptr}, argument{target, 1, false, nullptr}},
        view_{.kind = kind,
              .is_automatic = (target != nullptr && !target->place.is_affine() ? *target : first)
                                  .place.is_device_auto(),
              .name = traits_of(kind).noun,
              .arguments = {arguments_.data(), target != nullptr ? 2U : 1U},
              .element = element} {}

  [[nodiscard]] const call_view& view() const { return view_; }

private:
  std::array<argument, 2> arguments_;
  call_view view_;
};

inline access_data with_mode(access_data cells, access_mode mode) {
  cells.mode = mode;
  return cells;
}

}  // namespace placid::detail
