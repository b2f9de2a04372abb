// Defines the daemon's reply to one request of a session.
#pragma once

#include <functional>
#include <variant>

#include "npud/v1/session.pb.h"
#include "runtime/client.h"

namespace npud {

struct SessionReply {
  static SessionReply Failure(const std::exception& exception) {
    SessionReply reply;
    reply.response.set_error(std::to_underlying(CodeOf(exception)));
    reply.response.set_message(Printable(exception.what()));
    return reply;
  }

  v1::session::Response response;
  std::vector<int> descriptors;
  // This keeps the descriptors open, or the results charged, until the reply has been sent.
  std::variant<MemoryCharge, std::shared_ptr<Block>, std::shared_ptr<const Model>> held;
};

// Does a request's slow part, away from the thread that reads the session. It may throw.
using BlockingCall = std::move_only_function<void(Client&, SessionReply&)>;

}  // namespace npud
