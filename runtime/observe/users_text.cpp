// Replaces what is not text.
#include "observe/users_text.hpp"

#include "base/text.hpp"
#include "observe/rapidjson.hpp"

namespace placid::detail {

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    rapidjson::MemoryStream rest(text.data(), text.size());
    unsigned character = 0;
    const bool is_valid = rapidjson::UTF8<>::Decode(rest, &character);
    valid += is_valid ? text.substr(0, rest.Tell()) : "\xEF\xBF\xBD";
    text.remove_prefix(is_valid ? rest.Tell() : 1);
  }
  return valid;
}

std::string one_line(std::string_view text) {
  std::string line;
  for (const char each : valid_utf8(text)) {
    const unsigned code = static_cast<unsigned char>(each);
    if (code >= 0x20 && code != 0x7f) {
      line += each;
    } else {
      line += each == '\n' ? "\\n" : concat("\\x", std::hex, std::setw(2), std::setfill('0'), code);
    }
  }
  return line;
}

}  // namespace placid::detail
