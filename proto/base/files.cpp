#include "proto/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <sstream>

#include "proto/base/error.h"

namespace npud {

namespace fs = std::filesystem;

Mapping MapFile(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) {
    const Code code = errno == ENOENT ? Code::kNoFile : Code::kUnreadableFile;
    throw Error(code, SystemError(Format("read {}", path.native())).what());
  }
  if (!fs::is_regular_file(path))
    throw Error(Code::kUnreadableFile, "{} is not a file", path.native());
  const size_t size = fs::file_size(path);
  return size == 0 ? Mapping() : Mapping(file.get(), size, PROT_READ);
}

std::string ReadFile(const fs::path& path) {
  const Mapping file = MapFile(path);
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

std::string ReadTextFile(const fs::path& path) {
  std::string text = ReadFile(path);
  if (text.contains('\0')) {
    throw Error(Code::kInvalidArgument, "{} is UTF-16, or no text; save it as UTF-8",
                path.native());
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

std::vector<std::string> ReadLines(const fs::path& path) {
  std::vector<std::string> lines;
  std::istringstream stream(ReadTextFile(path));
  for (std::string line; std::getline(stream, line);) {
    const size_t first = line.find_first_not_of(" \t\r");
    const bool blank = first == std::string::npos || line[first] == '#';
    lines.push_back(blank ? "" : line.substr(first, line.find_last_not_of(" \t\r") + 1 - first));
  }
  return lines;
}

void WriteFile(const fs::path& path, std::span<const std::byte> bytes) {
  const std::string action = Format("write {}", path.native());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), action);
  WriteAll(file.get(), bytes, action);
}

PrivateFolder::PrivateFolder(const fs::path& parent) {
  std::string name = parent / "npud-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw SystemError(Format("write in {}", parent.native()));
  path_ = name;
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace npud
