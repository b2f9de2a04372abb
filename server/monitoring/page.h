// Gives access to the files of server/monitoring/page/, which the build embeds in the program.
#pragma once

#include <span>
#include <string_view>

namespace npud {

struct PageFile {
  std::string_view path;  // This is the URL's path, which is empty for the root.
  std::string_view type;
  std::string_view text;
};

std::span<const PageFile> PageFiles();

}  // namespace npud
