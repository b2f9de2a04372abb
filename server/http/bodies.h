// Converts between HTTP bodies, in JSON or the binary form, and the messages of inference.proto.
// All these functions throw Error.
#pragma once

#include <set>

#include "server/api/inference.h"
#include "server/http/routes.h"

namespace npud {

// These two consume the request's body.
inference::ModelInferRequest ParseInferRequest(HttpRequest& request);
inference::RepositoryModelLoadRequest ParseLoadRequest(std::string body);

bool AsksOnlyForReady(const std::string& body);

// Records which outputs a request wants in the binary form.
class BinaryOutputs {
 public:
  explicit BinaryOutputs(const inference::ModelInferRequest& request);
  bool contains(const std::string& name) const { return by_default_ != exceptions_.contains(name); }

 private:
  bool by_default_ = false;
  std::set<std::string> exceptions_;
};

HttpResponse WriteInferResponse(const inference::ModelInferResponse& response,
                                const BinaryOutputs& binary);

}  // namespace npud
