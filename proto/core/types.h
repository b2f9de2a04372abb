// The small values that both sides speak in.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace npud {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
inline constexpr Time kNever = Time::max();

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

inline constexpr size_t kMaxDevices = 16;
inline constexpr int kMaxDumpedOperators = 2048;
inline constexpr size_t kMaxOperands = 128;     // inputs of a job; outputs likewise
inline constexpr uint32_t kMaxOpenJobs = 1024;  // of one client, until it has their results
inline constexpr int64_t kMaxModelBytes = int64_t{2000} << 20U;  // Protobuf stops at 2 GiB

// How busy one device is.
struct Load {
  uint32_t depth = 0;       // the configured queue depth
  uint32_t waiting = 0;     // admitted jobs that have not started
  uint32_t unfinished = 0;  // admitted jobs, waiting or running

  uint32_t room() const { return depth - std::min(depth, unfinished); }
  float rate() const {
    return 100.0F * static_cast<float>(depth - room()) / static_cast<float>(depth);
  }
  bool operator==(const Load&) const = default;
};

}  // namespace npud
