// Receives the models of one session: in a block, in a memory file, or in parts over the network.
#pragma once

#include "server/services.h"
#include "server/session/reply.h"

namespace npud {

// This class is not thread-safe.
class ModelUploads {
 public:
  ModelUploads(Services& services, bool local) : services_(services), local_(local) {}

  // Keeps one part of a model. An upload has no reply, so the following Load() reports any fault.
  void Append(const v1::session::Upload& upload, const Identity& identity);

  // Takes hold of the model's bytes, and returns the call that loads it. Throws Error.
  BlockingCall Load(Client& client, const v1::session::LoadModel& request,
                    const std::vector<Descriptor>& descriptors);

 private:
  Services& services_;
  const bool local_;
  std::string parts_;
};

}  // namespace npud
