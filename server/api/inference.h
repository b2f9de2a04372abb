// Implements the Open Inference Protocol for both gRPC and HTTP. All these functions throw Error.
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
// Serves the uploaded file under the model's name, or else reloads the models folder. This blocks.
void RepositoryModelLoad(Services& services, CallerState& caller,
                         const inference::RepositoryModelLoadRequest& request);

// Throws for a name that the protocol, or npud, does not have.
DataType ParseDatatype(std::string_view name);

// Carries one inference request from its checks to its response.
class Inference {
 public:
  // Checks the request, and moves its data into a new job.
  Inference(Services& services, CallerState& caller, inference::ModelInferRequest& request);

  // Returns the job, for the caller to give a `done` and submit to the scheduler.
  const std::shared_ptr<Job>& job() const { return job_; }
  // Builds the response from the job's results. Call it only once.
  inference::ModelInferResponse Respond(std::vector<Tensor> results);

 private:
  const CallerState::OpenRequest counted_;
  const std::shared_ptr<Client> client_;
  std::vector<size_t> wanted_;  // These are the outputs' indices, in the order asked for.
  inference::ModelInferResponse response_;
  std::shared_ptr<Job> job_;
};

}  // namespace npud
