#include "runtime/memory/allocation_journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

namespace npud {

AllocationJournal::Contents AllocationJournal::Read() const {
  constexpr size_t kMaxSlots = 1U << 20U;
  struct stat facts{};
  if (fstat(file_.get(), &facts) != 0) return {};
  std::vector<Entry> entries(std::min<uint64_t>(facts.st_size / sizeof(Entry), kMaxSlots));
  if (entries.empty() || pread(file_.get(), entries.data(), entries.size() * sizeof(Entry), 0) < 0)
    return {};
  return {entries[0].address, {entries.begin() + 1, entries.end()}};
}

size_t AllocationJournal::Add(const Entry& entry) {
  if (free_slots_.empty()) free_slots_.push_back(slots_++);
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  Write(slot, entry);
  return slot;
}

void AllocationJournal::Erase(size_t slot) {
  Write(slot, {});
  free_slots_.push_back(slot);
}

void AllocationJournal::Truncate() const {
  std::ignore = ftruncate(file_.get(), static_cast<off_t>(slots_ * sizeof(Entry)));
}

void AllocationJournal::Write(size_t slot, const Entry& entry) const {
  if (file_)
    std::ignore =
        pwrite(file_.get(), &entry, sizeof entry, static_cast<off_t>(slot * sizeof entry));
}

}  // namespace npud
