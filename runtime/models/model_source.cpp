#include "runtime/models/model_source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <format>

#include "proto/base/error.h"
#include "proto/base/fingerprint.h"
#include "proto/base/sha256.h"
#include "runtime/host/machine.h"

namespace npud {

ModelSource::Kept ModelSource::Keep(const std::filesystem::path& folder,
                                    std::span<const std::byte> bytes,
                                    const std::string& sha256) try {
  const Lock lock(mutex_);
  if (file_ || bytes.empty()) return {file_.get(), fingerprint_};
  Descriptor readable;
  std::string fingerprint;
  RunAtNormalPriority([&] {
    const Descriptor file(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600),
                          "keep a model");
    WriteAll(file.get(), bytes, "keep a model");
    const Mapping copy(file.get(), bytes.size(), PROT_READ, MAP_POPULATE);
    if (Sha256(copy.bytes()) != sha256) return;
    fingerprint = Fingerprint(copy.bytes());
    readable =
        Descriptor(open(std::format("/proc/self/fd/{}", file.get()).c_str(), O_RDONLY | O_CLOEXEC));
    fchmod(file.get(), 0);
  });
  file_ = std::move(readable);
  fingerprint_ = std::move(fingerprint);
  return {file_.get(), fingerprint_};
} catch (const Error&) {
  return {};
}

}  // namespace npud
