// The formatter is compiled in, so that the client libraries need no further shared library.
#define FMT_HEADER_ONLY

#include "proto/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

namespace npud {

std::string VFormat(fmt::string_view format, fmt::format_args values) {
  return fmt::vformat(format, values);
}

std::string Printable(std::string_view text, size_t limit) {
  using boost::locale::conv::utf_to_utf;
  text = text.substr(0, limit);
  std::u32string characters = utf_to_utf<char32_t>(text.data(), text.data() + text.size());
  std::ranges::replace_if(
      characters, [](char32_t c) { return c < 0x20 || (c >= 0x7f && c < 0xa0); }, U' ');
  return utf_to_utf<char>(characters);
}

}  // namespace npud
