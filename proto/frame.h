// Sends and receives messages with file descriptors on a Unix stream socket.
//
// A frame is the bytes "npud", a little-endian 32-bit length, and that many bytes. Descriptors
// travel with its first byte. Both classes work on blocking and non-blocking sockets, and throw
// Error(kUnavailable) when the peer is gone or is not speaking this protocol.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/posix.h"

namespace npud {

inline constexpr std::string_view kFrameMagic = "npud";

struct Frame {
  std::string bytes;
  std::vector<Descriptor> descriptors;  // Some are missing if this process has too many open files.
};

class FrameReader {
 public:
  explicit FrameReader(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Returns the next frame, or nothing if the socket has no more data for now.
  std::optional<Frame> Read(int socket);

 private:
  bool Fill(int socket, size_t size);

  size_t max_bytes_;
  Frame frame_;      // This is the frame being read, with its header.
  size_t have_ = 0;  // This many of its bytes have arrived.
};

class FrameWriter {
 public:
  // The descriptors stay the caller's, and must stay open until Write() has returned true.
  explicit FrameWriter(std::string_view bytes, std::vector<int> descriptors = {});

  // Returns whether the whole frame has gone out. If not, call again when the socket has room.
  bool Write(int socket);

 private:
  std::string bytes_;
  std::vector<int> descriptors_;
  size_t sent_ = 0;
};

}  // namespace npud
