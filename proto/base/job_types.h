// Defines the small values with which clients and the daemon describe jobs.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace npud {

// Names a block, model, task or job to the client that holds it. Zero is no handle.
enum class Handle : uint64_t {};

constexpr uint64_t Raw(Handle handle) { return static_cast<uint64_t>(handle); }

enum class Priority : uint8_t { kNormal, kHigh };
inline constexpr std::array kPriorities = {Priority::kNormal, Priority::kHigh};

template <typename T>
struct PerPriority : std::array<T, kPriorities.size()> {
  T& operator[](Priority priority) { return this->data()[static_cast<size_t>(priority)]; }
  const T& operator[](Priority priority) const {
    return this->data()[static_cast<size_t>(priority)];
  }
};

// Says where a job stands in a stream, whose jobs run one after another. Stream 0 means no stream.
struct StreamPlace {
  uint64_t stream = 0;
  uint64_t position = 0;
};

// Says how busy one device is.
struct Load {
  uint32_t depth = 0;       // This is the configured queue depth.
  uint32_t waiting = 0;     // This counts the admitted jobs that have not started.
  uint32_t unfinished = 0;  // This counts the admitted jobs, waiting or running.

  uint32_t room() const { return depth - std::min(depth, unfinished); }
  float rate() const {
    return 100.0F * static_cast<float>(depth - room()) / static_cast<float>(depth);
  }
  bool operator==(const Load&) const = default;
};

}  // namespace npud
