#include "runtime/memory/allocation_journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

namespace npud {

AddressBook::Contents AddressBook::Read() const {
  constexpr size_t kMostLines = 1U << 20U;
  struct stat facts {};
  if (fstat(file_.get(), &facts) != 0) return {};
  std::vector<Entry> entries(std::min<uint64_t>(facts.st_size / sizeof(Entry), kMostLines));
  if (entries.empty() || pread(file_.get(), entries.data(), entries.size() * sizeof(Entry), 0) < 0)
    return {};
  return {entries[0].address, {entries.begin() + 1, entries.end()}};
}

size_t AddressBook::Add(const Entry& entry) {
  if (blank_.empty()) blank_.push_back(lines_++);
  const size_t line = blank_.back();
  blank_.pop_back();
  Write(line, entry);
  return line;
}

void AddressBook::Erase(size_t line) {
  Write(line, {});
  blank_.push_back(line);
}

void AddressBook::Truncate() const {
  std::ignore = ftruncate(file_.get(), static_cast<off_t>(lines_ * sizeof(Entry)));
}

void AddressBook::Write(size_t line, const Entry& entry) const {
  if (file_)
    std::ignore =
        pwrite(file_.get(), &entry, sizeof entry, static_cast<off_t>(line * sizeof entry));
}

}  // namespace npud
