#include "proto/core/files.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "proto/core/error.h"

namespace npud {

namespace fs = std::filesystem;

Mapping MapFile(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                        Text("read ", path.native()));
  if (!fs::is_regular_file(path))
    throw Error(Code::kInvalidArgument, path.native(), " is not a file");
  const size_t size = fs::file_size(path);
  return size == 0 ? Mapping() : Mapping(file.get(), size, PROT_READ);
}

void WriteFile(const fs::path& path, std::span<const std::byte> bytes) {
  const std::string action = Text("write ", path.native());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), action);
  WriteAll(file.get(), bytes, action);
}

PrivateFolder::PrivateFolder(const fs::path& parent) {
  std::string name = parent / "npud-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw SystemError(Text("write in ", parent.native()));
  path_ = name;
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace npud
