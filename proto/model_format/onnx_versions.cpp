#include "proto/model_format/onnx_versions.h"

#include <map>

#include "proto/base/error.h"

namespace npud::onnx {

void RefuseNewerVersions(const Model& model) {
  // A test compares these limits with the engine's.
  constexpr std::string_view kEngineVersion = "1.32.0";
  constexpr int64_t kMaxIrVersion = 14;
  static const std::map<std::string, int64_t> kMaxOpsets = {
      {"ai.onnx", 28}, {"ai.onnx.ml", 5}, {"com.microsoft", 1}};

  const auto check = [&](std::string_view what, int64_t version, int64_t limit) {
    if (version <= limit) return;
    throw Error(Code::kModelUnusable,
                TooNewText(what, std::to_string(version), std::to_string(limit), kEngineVersion));
  };
  check("IR version", model.ir_version(), kMaxIrVersion);
  for (const Opset& opset : model.opset_import()) {
    const auto found = kMaxOpsets.find(opset.domain().empty() ? "ai.onnx" : opset.domain());
    if (found != kMaxOpsets.end()) check(found->first + " opset", opset.version(), found->second);
  }
}

std::string TooNewText(std::string_view what, std::string_view version, std::string_view limit,
                       std::string_view engine_version) {
  return Format(
      "the model is too new: it has {} {}, and ONNX Runtime {} reads up to {}; export it for an "
      "older version, or give npud a newer engine with --onnxruntime",
      what, version, engine_version, limit);
}

}  // namespace npud::onnx
