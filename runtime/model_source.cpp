#include "runtime/model_source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/core/error.h"
#include "proto/core/sha256.h"
#include "runtime/machine.h"

namespace npud {

int ModelSource::Keep(const std::filesystem::path& folder, std::span<const std::byte> bytes,
                      const std::string& sha256) try {
  const Lock lock(mutex_);
  if (file_) return file_.get();
  Descriptor readable;
  DoAsNormalWork([&] {
    const Descriptor file(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600),
                          "keep a model");
    WriteAll(file.get(), bytes, "keep a model");
    if (Sha256(Mapping(file.get(), bytes.size(), PROT_READ, MAP_POPULATE).bytes()) != sha256)
      return;
    readable = Descriptor(open(Text("/proc/self/fd/", file.get()).c_str(), O_RDONLY | O_CLOEXEC));
    fchmod(file.get(), 0);
  });
  file_ = std::move(readable);
  return file_.get();
} catch (const Error&) {
  return -1;
}

}  // namespace npud
