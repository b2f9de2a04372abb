// Reads and writes whole files, and makes temporary folders. Every failure throws Error.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/base/posix.h"

namespace npud {

// Maps a regular file read-only. An empty file gives an empty mapping.
Mapping MapFile(const std::filesystem::path& path);
std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void WriteFile(const std::filesystem::path& path, std::string_view text) {
  WriteFile(path, std::as_bytes(std::span(text)));
}

// Reads a UTF-8 file that people edit, and drops its byte order mark. Throws if it has a zero byte.
std::string ReadTextFile(const std::filesystem::path& path);
// Returns the lines of a text file, trimmed of spaces. A line that starts with # becomes empty, and
// empty lines stay, so that the others keep their numbers.
std::vector<std::string> ReadLines(const std::filesystem::path& path);

// Creates a temporary folder that only this user can enter, and later removes it with its contents.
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
