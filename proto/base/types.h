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

constexpr double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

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
inline constexpr uint64_t kMaxResultBytes = kMaxModelBytes;      // they travel in one message too
inline constexpr uint64_t kKeptInputs = 4;                       // by one task

// "Physical" addresses start clear of where programs are loaded, so that a block can be mapped at
// its own.
inline constexpr uint64_t kPoolBase = 0x5000'0000;
inline constexpr uint64_t kLowLimit = uint64_t{1} << 32U;
inline constexpr uint64_t kMaxBlockAlignment = uint64_t{1} << 28U;

constexpr uint64_t RoundUp(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

// Where a job stands in a stream, whose jobs run one after another. Stream 0 is none.
struct StreamPlace {
  uint64_t stream = 0;
  uint64_t position = 0;
};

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
