// The calls that have no body: fill, copy, prefetch, migrate and discard.
#pragma once

#include <array>
#include <placid/detail/call_view.hpp>

namespace placid::detail {

/// The word for a kind of call, in messages and traces.
inline const char* noun_of(call_kind kind) {
  static constexpr std::array nouns{"task",     "loop",    "fill",   "copy",
                                    "prefetch", "migrate", "discard"};
  return nouns[static_cast<std::size_t>(kind)];
}

/// Makes the call_view of a built-in. A copy has two accesses, and the others have one.
class built_in_call {
public:
  built_in_call(call_kind kind, const access_data& first, const access_data* target = nullptr,
                std::span<const std::byte> element = {})
      : arguments_{argument{&first, 1, false, nullptr}, argument{target, 1, false, nullptr}},
        view_{.kind = kind,
              .is_automatic = (target != nullptr && !target->place.is_affine() ? *target : first)
                                  .place.is_device_auto(),
              .name = noun_of(kind),
              .arguments = {arguments_.data(), target != nullptr ? 2U : 1U},
              .element = element} {}
  built_in_call(const built_in_call&) = delete;
  built_in_call& operator=(const built_in_call&) = delete;

  [[nodiscard]] const call_view& view() const { return view_; }

private:
  std::array<argument, 2> arguments_;
  call_view view_;
};

}  // namespace placid::detail
