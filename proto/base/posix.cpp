#include "proto/base/posix.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "proto/base/error.h"

namespace npud {

Descriptor::Descriptor(int fd, std::string_view action) : fd_(fd) {
  if (fd < 0) throw SystemError(action);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Mapping::Mapping(int fd, size_t size, int protection, int flags, uintptr_t hint) {
  void* address = mmap(reinterpret_cast<void*>(hint), size, protection, MAP_SHARED | flags, fd, 0);
  if (address == MAP_FAILED) throw SystemError("map shared memory");
  bytes_ = {static_cast<std::byte*>(address), size};
}

Mapping Mapping::Anonymous(size_t size) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw SystemError("allocate memory");
  madvise(address, size, MADV_HUGEPAGE);
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(address), size};
  return mapping;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Descriptor CreateMemoryFile(const char* name, uint64_t size) {
  Descriptor file(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory");
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw SystemError("size shared memory");
  }
  return file;
}

void Seal(const Descriptor& memory_file, int more_seals) {
  if (fcntl(memory_file.get(), F_ADD_SEALS, F_SEAL_SEAL | more_seals) != 0) {
    throw SystemError("seal shared memory");
  }
}

std::optional<uint64_t> SealedFileSize(const Descriptor& file) {
  constexpr int kSizeSeals = F_SEAL_SHRINK | F_SEAL_GROW;
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat facts{};
  struct statfs system{};
  if (seals < 0 || (seals & kSizeSeals) != kSizeSeals || fstatfs(file.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC || fstat(file.get(), &facts) != 0) {
    return {};
  }
  return facts.st_size;
}

void WriteAll(int fd, std::span<const std::byte> bytes, std::string_view action) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) throw SystemError(action);
    bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

size_t PageSize() { return static_cast<size_t>(getpagesize()); }

bool FutexWait(const std::atomic<uint32_t>& word, uint32_t value, Duration timeout) {
  // SYS_futex takes two longs, whatever the size of the C library's time_t.
  const auto nanoseconds = std::chrono::nanoseconds(timeout).count();
  const std::array limit = {static_cast<long>(nanoseconds / 1'000'000'000),
                            static_cast<long>(nanoseconds % 1'000'000'000)};
  return syscall(SYS_futex, &word, FUTEX_WAIT, value, limit.data()) == 0 || errno == EAGAIN;
}

void FutexWake(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

void Notify(int event_fd) { eventfd_write(event_fd, 1); }

void CpuRelax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

}  // namespace npud
