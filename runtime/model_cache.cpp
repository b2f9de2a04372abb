#include "runtime/model_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

#include "proto/core/error.h"
#include "proto/core/sha256.h"

// An entry is a folder named after its key, a dot and a random suffix. Its users hold a shared
// lock on it. It is whole if its list of checksums, which is written last, matches its files.

namespace npud {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kChecksums = "checksums";

// Empty if the folder is gone or locked against `mode`.
Descriptor LockFolder(const fs::path& folder, int mode) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || TEMP_FAILURE_RETRY(flock(lock.get(), mode)) != 0) return {};
  return lock;
}

std::string Checksums(const fs::path& folder) {
  std::string text;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const std::string name = file.filename();
    if (name != kChecksums) text += Text(Sha256(MapFile(file).bytes()), "  ", name, "\n");
  }
  return text;
}

bool IsWhole(const fs::path& folder) {
  std::string listed;
  return std::getline(std::ifstream(folder / kChecksums), listed, '\0') &&
         listed == Checksums(folder);
}

bool RemoveIfUnused(const fs::path& folder) {
  const Descriptor lock = LockFolder(folder, LOCK_EX | LOCK_NB);
  std::error_code ignored;
  return lock && fs::remove_all(folder, ignored) > 0;
}

}  // namespace

ModelCache::ModelCache(fs::path folder, uint64_t limit)
    : folder_(std::move(folder)), limit_(limit) {
  fs::create_directories(folder_);
  fs::permissions(folder_, fs::perms::owner_all);  // it holds clients' models
  Trim();
}

ModelCache::Entry ModelCache::Get(const std::string& key,
                                  const std::function<void(const fs::path&)>& fill) {
  fs::create_directories(folder_);  // anyone may clear a cache at any time
  Entry entry;
  for (const fs::path& folder : fs::directory_iterator(folder_)) {
    if (folder.stem() != key) continue;
    entry = {folder, LockFolder(folder, LOCK_SH)};
    if (entry.lock && IsWhole(folder)) {
      futimens(entry.lock.get(), nullptr);
      return entry;
    }
    entry = {};
    if (RemoveIfUnused(folder)) spdlog::warn("removed the damaged cache entry {}", folder.native());
  }

  {
    const Descriptor no_trimming = LockFolder(folder_, LOCK_SH);
    std::string name = folder_ / (key + ".XXXXXX");
    if (mkdtemp(name.data()) == nullptr) throw SystemError(Text("write in ", folder_.native()));
    entry = {name, LockFolder(name, LOCK_SH)};
  }
  try {
    fill(entry.folder);
    WriteFile(entry.folder / kChecksums, Checksums(entry.folder));
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(entry.folder, ignored);
    throw;
  }
  Trim();
  return entry;
}

void ModelCache::Trim() const {
  const Descriptor alone = LockFolder(folder_, LOCK_EX);
  std::multimap<fs::file_time_type, std::pair<fs::path, uint64_t>> by_age;
  uint64_t total = 0;
  std::error_code gone;  // entries may vanish while we look
  for (const fs::path& folder : fs::directory_iterator(folder_)) {
    if (folder.extension().native().size() != std::string_view(".XXXXXX").size()) continue;
    if (!fs::exists(folder / kChecksums, gone)) {
      RemoveIfUnused(folder);  // left by a daemon that was killed
      continue;
    }
    uint64_t size = 0;
    for (const auto& file : fs::directory_iterator(folder, gone)) {
      const uint64_t bytes = file.file_size(gone);
      if (!gone) size += bytes;
    }
    by_age.emplace(fs::last_write_time(folder, gone), std::pair(folder, size));
    total += size;
  }
  for (const auto& [time, entry] : by_age) {
    if (total > limit_ && RemoveIfUnused(entry.first)) total -= entry.second;
  }
}

}  // namespace npud
