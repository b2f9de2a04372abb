// Speaks the local protocol without the client library's checks.
#pragma once

#include "npud/v1/session.pb.h"
#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/frame.h"
#include "proto/ring.h"

namespace npud::testing {

class RawClient {
 public:
  explicit RawClient(const std::string& address)
      : socket_(ConnectTo(*SocketPath(address), std::chrono::seconds(30))) {}

  v1::session::Response Greet(bool observer = false, uint32_t version = ring::kProtocolVersion) {
    v1::session::Request request;
    request.mutable_hello()->set_version(version);
    request.mutable_hello()->set_observer(observer);
    return Call(request);
  }

  v1::session::Response Call(const v1::session::Request& request, std::vector<int> sent = {}) {
    FrameWriter(request.SerializeAsString(), std::move(sent)).Write(socket());
    Frame frame = reader_.Read(socket()).value();
    descriptors = std::move(frame.descriptors);
    v1::session::Response response;
    response.ParseFromString(frame.bytes);
    return response;
  }

  int socket() const { return socket_.get(); }

  std::vector<Descriptor> descriptors;  // These came with the latest response.

 private:
  Descriptor socket_;
  FrameReader reader_{1U << 24U};
};

}  // namespace npud::testing
