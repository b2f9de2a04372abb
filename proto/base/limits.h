// Defines the fixed limits of the protocol. The configurable ones are in runtime/limits.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace npud {

inline constexpr size_t kMaxDevices = 16;
inline constexpr int kMaxDumpedOperators = 2048;
// A job may have this many inputs, and as many outputs.
inline constexpr size_t kMaxOperands = 128;
// A client may have this many jobs whose results it has not collected.
inline constexpr uint32_t kMaxOpenJobs = 1024;
// A model or a job's results travel in one message, and Protobuf stops at 2 GiB.
inline constexpr int64_t kMaxModelBytes = int64_t{2000} << 20U;
inline constexpr uint64_t kMaxResultBytes = kMaxModelBytes;
// The daemon keeps this many inputs for each task of a remote client.
inline constexpr uint64_t kKeptInputs = 4;

}  // namespace npud
