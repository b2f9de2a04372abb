// Building the sentences of errors and logs.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace npud {

// Joins strings and numbers.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      text += std::to_string(part);
    } else if constexpr (std::is_enum_v<Part>) {
      text += std::to_string(static_cast<std::underlying_type_t<Part>>(part));
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

// `text` as one line of valid UTF-8 without control characters, cut to about `limit` bytes. All
// text that a client or a model supplies passes through here before anyone sees it.
std::string Printable(std::string_view text, size_t limit = 1000);

}  // namespace npud
