// The words of refusals that both one runtime's admission and the ranks' checks make.
#pragma once

namespace placid::detail {

inline constexpr const char* writes_periodic =
    "is written through a periodic region; those can only be read or accumulated into";
inline constexpr const char* takes_no_stream =
    "its body takes no stream; give it one, or use either{...}";

}  // namespace placid::detail
