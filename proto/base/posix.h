// Wraps file descriptors, memory mappings, and the system calls that wait for another process.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "proto/base/time.h"

namespace npud {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  // Owns the result of a system call. Throws SystemError(action) if the call failed.
  Descriptor(int fd, std::string_view action);
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Owns a memory mapping, which is normally a shared mapping of the start of a file.
class Mapping {
 public:
  Mapping() = default;
  // `flags` adds to MAP_SHARED. `hint` is the address to prefer.
  Mapping(int fd, size_t size, int protection, int flags = 0, uintptr_t hint = 0);
  // Maps private, zeroed pages, which take memory only once they are touched.
  static Mapping Anonymous(size_t size);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }
  template <typename T>
  T& As() const {
    return *reinterpret_cast<T*>(bytes_.data());
  }

 private:
  std::span<std::byte> bytes_;
};

// Creates a zeroed memory file whose size nobody can change. It takes further seals until Seal().
Descriptor CreateMemoryFile(const char* name, uint64_t size);
void Seal(const Descriptor& memory_file, int more_seals = 0);

// Returns the size of a file that a peer has sent, if it is a memory file whose size is sealed. Any
// other kind of file could stall a reader, or shrink under a mapping and so crash it.
std::optional<uint64_t> SealedFileSize(const Descriptor& file);

void WriteAll(int fd, std::span<const std::byte> bytes, std::string_view action);
size_t PageSize();

// Sleeps while `word`, which may be shared between processes, holds `value`. Returns false if
// the time ran out. May return early.
bool FutexWait(const std::atomic<uint32_t>& word, uint32_t value, Duration timeout);
void FutexWake(const std::atomic<uint32_t>& word);

// Adds one to an eventfd.
void Notify(int event_fd);

void CpuRelax();

// Spins until `ready()` is true or `timeout` has passed. Returns false on a timeout.
template <typename Ready>
bool SpinUntil(Duration timeout, const Ready& ready) {
  constexpr int kSpinsPerClockRead = 32;
  for (Time end = kNever;;) {
    for (int i = 0; i < kSpinsPerClockRead; ++i) {
      if (ready()) return true;
      CpuRelax();
    }
    const Time now = Clock::now();
    end = std::min(end, now + timeout);
    if (now >= end) return false;
  }
}

// Works as SpinUntil(), but offers its core to other threads between looks, since the one that it
// waits for may need this very core. It gives up early if `worthwhile()` turns false.
template <typename Ready, typename Worthwhile = std::true_type>
bool PollUntil(Duration timeout, const Ready& ready, const Worthwhile& worthwhile = {}) {
  for (Time end = kNever; !ready(); sched_yield()) {
    const Time now = Clock::now();
    end = std::min(end, now + timeout);
    if (now >= end || !worthwhile()) return false;
  }
  return true;
}

}  // namespace npud
