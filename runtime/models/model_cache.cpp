#include "runtime/models/model_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <format>
#include <fstream>
#include <map>
#include <set>

#include "proto/base/error.h"
#include "proto/base/fingerprint.h"

// An entry is a folder named after its key, a dot and a random suffix. Its users hold a shared lock
// on it. It is whole if its list of checksums, which is written last, matches its files.

namespace npud {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kChecksums = "checksums";

// Returns the lock's descriptor, which is empty if the folder is gone or is locked against `mode`.
Descriptor LockFolder(const fs::path& folder, int mode) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || TEMP_FAILURE_RETRY(flock(lock.get(), mode)) != 0) return {};
  return lock;
}

std::string Checksums(const fs::path& folder) {
  std::string text;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const std::string name = file.filename();
    if (name != kChecksums)
      text += std::format("{}  {}\n", Fingerprint(MapFile(file).bytes()), name);
  }
  return text;
}

bool IsWhole(const fs::path& folder) try {
  std::string listed;
  return std::getline(std::ifstream(folder / kChecksums), listed, '\0') &&
         listed == Checksums(folder);
} catch (const std::exception&) {
  return false;
}

bool RemoveIfUnused(const fs::path& folder) {
  const Descriptor lock = LockFolder(folder, LOCK_EX | LOCK_NB);
  std::error_code ignored;
  return lock && fs::remove_all(folder, ignored) > 0;
}

// A folder that others can enter would let them read clients' models, or plant their own.
void CreatePrivately(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error == std::errc::no_space_on_device || error.value() == EDQUOT) return;
  if (error) throw fs::filesystem_error("cannot create", folder, error);
  fs::permissions(folder, fs::perms::owner_all);
}

// Tries a write, because nothing else reveals that a disk quota is used up.
bool HasRoom(const fs::path& folder) try {
  WriteFile(folder / "probe", std::string(size_t{256} << 10U, '\0'));
  return true;
} catch (const Error&) {
  return false;
}

fs::path FolderInMemory() {
  fs::path folder = std::format("/dev/shm/npud-cache-{}", geteuid());
  mkdir(folder.c_str(), 0700);
  struct stat facts{};
  if (lstat(folder.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode) || facts.st_uid != geteuid())
    throw Error(Code::kOutOfMemory, "the disk of state-dir is full, and {} is not ours to use",
                folder.native());
  return folder;
}

}  // namespace

ModelCache::ModelCache(fs::path folder, uint64_t limit)
    : folder_(std::move(folder)), limit_(limit) {
  CreatePrivately(folder_);
  Trim();
}

ModelCache::Entry ModelCache::Get(const std::string& key, const Fill& fill) const {
  CreatePrivately(folder_);  // Anyone may have cleared the cache by removing its folder.
  if (std::optional<Entry> entry = GetHere(key, fill)) return std::move(*entry);
  spdlog::warn("there is no room in {}, so a model is prepared in memory", folder_.native());
  const ModelCache memory(FolderInMemory(), 0);
  std::optional<Entry> entry = memory.GetHere(key, fill);
  if (!entry)
    throw Error(Code::kOutOfMemory, "neither state-dir nor /dev/shm has room to prepare the model");
  entry->remove = Cleanup([folder = entry->folder] { RemoveIfUnused(folder); });
  return std::move(*entry);
}

ModelCache::Entry ModelCache::NewScratchFolder() const {
  CreatePrivately(folder_);
  const Descriptor no_trimming = LockFolder(folder_, LOCK_SH);
  std::string name = folder_ / "scratch.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw SystemError("write in state-dir");
  return {name, Cleanup([name] { RemoveIfUnused(name); }), LockFolder(name, LOCK_SH)};
}

std::vector<fs::path> ModelCache::Roots() const {
  CreatePrivately(folder_);
  try {
    return {folder_, FolderInMemory()};
  } catch (const Error&) {
    return {folder_};
  }
}

std::optional<ModelCache::Entry> ModelCache::GetHere(const std::string& key,
                                                     const Fill& fill) const {
  Entry entry;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(folder_, ignored)) {
    if (folder.stem() != key) continue;
    entry = {.folder = folder, .lock = LockFolder(folder, LOCK_SH)};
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
    if (mkdtemp(name.data()) == nullptr) return {};
    entry = {.folder = name, .lock = LockFolder(name, LOCK_SH)};
  }
  try {
    fill(entry.folder);
    WriteFile(entry.folder / kChecksums, Checksums(entry.folder));
  } catch (const std::exception&) {
    const bool full = !HasRoom(entry.folder);
    fs::remove_all(entry.folder, ignored);
    if (full) return {};
    throw;
  }
  Trim();
  return entry;
}

void ModelCache::Trim() const {
  const Descriptor alone = LockFolder(folder_, LOCK_EX);
  std::multimap<fs::file_time_type, std::pair<fs::path, uint64_t>> by_age;
  uint64_t total = 0;
  std::error_code gone;  // Entries may vanish during the scan.
  for (const fs::path& folder : fs::directory_iterator(folder_, gone)) {
    if (folder.extension().native().size() != std::string_view(".XXXXXX").size()) continue;
    if (!fs::exists(folder / kChecksums, gone)) {
      RemoveIfUnused(folder);  // A daemon that was killed may have left this entry unfinished.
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
