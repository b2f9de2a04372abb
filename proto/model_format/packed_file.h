// What can be read of a packed model's file without parsing its graph.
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

// A packed file's first bytes: a metadata entry that holds its length. Protobuf allows any order.
std::string LengthEntry(size_t length);
// The length that a file states, if it is packed. Reads no further than the first byte that shows
// that it is not.
std::optional<uint64_t> PackedLength(const std::byte* start);

// The blob of `npuctl pack --private-data`; empty if there is none.
std::string PrivateData(std::span<const std::byte> file);
// As its metadata entry holds it.
std::string EncodePrivateData(std::string_view data);

}  // namespace npud::onnx
