#include "proto/frame.h"

#include <sys/socket.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "proto/base/error.h"

namespace npud {
namespace {

static_assert(std::endian::native == std::endian::little, "lengths and tensors go out as they lie");

constexpr size_t kHeaderBytes = kFrameMagic.size() + sizeof(uint32_t);
constexpr size_t kMaxDescriptors = 4;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

Error Closed() { return Error(Code::kUnavailable, "the connection was closed"); }

}  // namespace

std::optional<Frame> FrameReader::Read(int socket) {
  if (!Fill(socket, kHeaderBytes)) return {};
  uint32_t size = 0;
  std::memcpy(&size, &frame_.bytes[kFrameMagic.size()], sizeof size);
  if (!frame_.bytes.starts_with(kFrameMagic) || size > max_bytes_) {
    throw Error(Code::kUnavailable, "the peer does not speak npud's protocol");
  }
  if (!Fill(socket, kHeaderBytes + size)) return {};
  frame_.bytes.erase(0, kHeaderBytes);
  have_ = 0;
  return std::exchange(frame_, {});
}

bool FrameReader::Fill(int socket, size_t size) {
  frame_.bytes.resize(std::max(frame_.bytes.size(), size));
  while (have_ < size) {
    iovec space{&frame_.bytes[have_], size - have_};
    ControlBuffer control;
    msghdr message{};
    message.msg_iov = &space;
    message.msg_iovlen = 1;
    if (have_ == 0) {  // The kernel drops descriptors that come with any later byte.
      message.msg_control = control.bytes.data();
      message.msg_controllen = control.bytes.size();
    }
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (count < 0 && errno == EAGAIN) return false;
    if (count <= 0) throw Closed();
    have_ += static_cast<size_t>(count);

    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) continue;
    const auto* first = reinterpret_cast<const int*>(CMSG_DATA(header));
    for (const int fd : std::span(first, (header->cmsg_len - CMSG_LEN(0)) / sizeof(int))) {
      frame_.descriptors.emplace_back(fd);
    }
  }
  return true;
}

FrameWriter::FrameWriter(std::string_view bytes, std::vector<int> descriptors)
    : bytes_(kFrameMagic), descriptors_(std::move(descriptors)) {
  if (descriptors_.size() > kMaxDescriptors) throw Error(Code::kInternal, "too many descriptors");
  const auto size = static_cast<uint32_t>(bytes.size());
  bytes_.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

bool FrameWriter::Write(int socket) {
  while (sent_ < bytes_.size()) {
    iovec rest{&bytes_[sent_], bytes_.size() - sent_};
    ControlBuffer control;
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    if (sent_ == 0 && !descriptors_.empty()) {
      const size_t size = descriptors_.size() * sizeof(int);
      message.msg_control = control.bytes.data();
      message.msg_controllen = CMSG_SPACE(size);
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      header->cmsg_len = CMSG_LEN(size);
      std::memcpy(CMSG_DATA(header), descriptors_.data(), size);
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    if (count < 0 && errno == EAGAIN) return false;
    if (count < 0) throw Closed();
    sent_ += static_cast<size_t>(count);
  }
  return true;
}

}  // namespace npud
