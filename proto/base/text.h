// Builds the text of errors, logs and reports.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace npud {

template <typename... Values>
using FormatString = fmt::format_string<const Values&...>;

std::string VFormat(fmt::string_view format, fmt::format_args values);

// Does what std::format does, in code that the client libraries link. That code must build with
// GCC 12 and run on its C++ runtime, and neither has <format>. All other code uses std::format.
template <typename... Values>
std::string Format(FormatString<Values...> format, const Values&... values) {
  return VFormat(format, fmt::make_format_args(values...));
}

// Returns the elements of `range` as text, with `separator` between them.
template <typename Range>
std::string Join(Range&& range, std::string_view separator) {
  std::string text;
  for (std::string_view before; const auto& element : std::forward<Range>(range)) {
    text += Format("{}{}", before, element);
    before = separator;
  }
  return text;
}

// Returns `text` as one line of valid UTF-8 without control characters, cut to about `limit` bytes.
// All text that a client or a model supplies passes through here before anyone sees it.
std::string Printable(std::string_view text, size_t limit = 1000);

}  // namespace npud
