// Handles the parts of a packed model's file that can be read without parsing its graph.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace npud::onnx {

inline constexpr std::string_view kLengthKey = "npud.length";
inline constexpr std::string_view kPrivateKey = "npud.private";
inline constexpr size_t kLengthEntryBytes = 29;
inline constexpr size_t kMaxPrivateBytes = 16U << 20U;

// Returns the first bytes of a packed file: a metadata entry that holds the file's length. The
// entry can come first because Protobuf allows fields in any order.
std::string LengthEntry(size_t length);
// Returns the length that a packed file states, or nothing if the file is not packed. It reads at
// most kLengthEntryBytes, and stops at the first byte that shows that the file is not packed.
std::optional<uint64_t> PackedLength(const std::byte* start);

// Returns the data of `npuctl pack --private-data`, or an empty string if there are none.
std::string PrivateData(std::span<const std::byte> file);
// Returns `data` in the form in which the kPrivateKey metadata entry holds it.
std::string EncodePrivateData(std::string_view data);

}  // namespace npud::onnx
