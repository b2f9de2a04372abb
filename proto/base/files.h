// Whole files and temporary folders. All of this throws Error.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/base/posix.h"

namespace npud {

// For reading.
Mapping MapFile(const std::filesystem::path& path);
std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void WriteFile(const std::filesystem::path& path, std::string_view text) {
  WriteFile(path, std::as_bytes(std::span(text)));
}

// A file that people edit, without its byte order mark.
std::string ReadTextFile(const std::filesystem::path& path);
// Its lines, without comments that start with #, or the spaces around them. Empty lines stay, so
// that the others keep their numbers.
std::vector<std::string> ReadLines(const std::filesystem::path& path);

// A new folder that only this user can enter, removed with all in it.
class PrivateFolder {
 public:
  explicit PrivateFolder(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ~PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace npud
