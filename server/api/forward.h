// Turns a ForwardRequest into a job, for the job ring, the session and the gRPC API.
#pragma once

#include "npud/v1/npu.pb.h"
#include "runtime/client.h"

namespace npud {

// Works as Client::MakeJob(). The job takes the request's data, and keeps no reference to the rest.
std::shared_ptr<Job> MakeJob(Client& client, v1::ForwardRequest& request);

}  // namespace npud
