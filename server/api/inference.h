// What the Open Inference Protocol's messages mean, over gRPC and HTTP alike. All of this throws
// Error.
#pragma once

#include "inference/inference.pb.h"
#include "server/services.h"

namespace npud {

inference::ServerMetadataResponse ServerMetadata();
bool ModelReady(Services& services, const CallerState& caller, const std::string& name,
                const std::string& version);
inference::ModelMetadataResponse ModelMetadata(Services& services, const CallerState& caller,
                                               const std::string& name, const std::string& version);
inference::ModelConfig ConfigOf(const inference::ModelMetadataResponse& metadata);

inference::RepositoryIndexResponse RepositoryIndex(Services& services, const CallerState& caller,
                                                   bool only_ready);
// Names the uploaded file or, without one, reloads the models folder. Blocks.
void RepositoryModelLoad(Services& services, CallerState& caller,
                         const inference::RepositoryModelLoadRequest& request);

// Throws for a name that the protocol, or npud, does not have.
DataType ParseDatatype(std::string_view name);

// One inference request, from its check to its response.
class Inference {
 public:
  // Takes the request's data.
  Inference(Services& services, CallerState& caller, inference::ModelInferRequest& request);

  // Ready for a `done` and the scheduler.
  const std::shared_ptr<Job>& job() const { return job_; }
  // Call it once.
  inference::ModelInferResponse Respond(std::vector<Tensor> results);

 private:
  const CallerState::OpenRequest counted_;
  const std::shared_ptr<Client> client_;
  std::vector<size_t> wanted_;  // outputs, in the order asked for
  inference::ModelInferResponse response_;
  std::shared_ptr<Job> job_;
};

}  // namespace npud
