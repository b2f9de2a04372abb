// The files of server/page/, which the build puts into the program.
#pragma once

#include <span>
#include <string_view>

namespace npud {

struct PageFile {
  std::string_view path;  // empty for the root
  std::string_view type;
  std::string_view text;
};

std::span<const PageFile> PageFiles();

}  // namespace npud
