#include "client/core/connection.h"

#include <strings.h>
#include <sys/mman.h>

#include "proto/core/checks.h"

namespace npud::client {
namespace {

Priority PriorityFromEnvironment() {
  const char* value = std::getenv("NPUD_PRIORITY");
  if (value == nullptr || *value == '\0' || strcasecmp(value, "normal") == 0)
    return Priority::kNormal;
  if (strcasecmp(value, "high") == 0) return Priority::kHigh;
  throw Error(Code::kInvalidArgument, "NPUD_PRIORITY is \"", Printable(value),
              "\"; set it to high or normal");
}

}  // namespace

Connection::Connection(Duration patience)
    : default_priority_(PriorityFromEnvironment()),
      channel_(patience),
      welcome_(channel_.Greet(/*observer=*/false)),
      board_(welcome_.descriptor(0).get(), sizeof(ring::LoadBoard), PROT_READ),
      ring_(channel_, welcome_.descriptor(1),
            {{std::move(welcome_.descriptor(2)), std::move(welcome_.descriptor(3))}}) {
  welcome_.descriptors.clear();
}

const v1::Device& Connection::device(uint32_t id) const {
  const auto& devices = welcome_.response.welcome().devices();
  CheckDevice(id, static_cast<size_t>(devices.size()));
  return devices[static_cast<int>(id)];
}

Load Connection::load(uint32_t id) const {
  const uint32_t depth = device(id).load().depth();
  const auto counts = board_.As<const ring::LoadBoard>().devices[id].counts.load();
  return {depth, counts.waiting, counts.unfinished};
}

Held::~Held() {
  if (!connection_) return;
  try {
    v1::local::Request request;
    request.mutable_release()->set_handle(handle_);
    connection_->channel().Call(std::move(request));
  } catch (const std::exception&) {
    // The daemon has gone, and the resource with it.
  }
}

}  // namespace npud::client
