#include "runtime/worker/onnx/engine.h"

#include <dlfcn.h>

#include <cstdlib>
#include <set>

#include "runtime/worker/onnx/engine_message.h"

namespace npud::onnx {
namespace {

const char* version = "";

Ort::Env* Open(const std::filesystem::path& library) {
  // The engine sends telemetry by default. Only this variable, set before loading, stops all of it.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle != nullptr ? dlsym(handle, "OrtGetApiBase") : nullptr;
  if (entry == nullptr) throw Error(Code::kUnsupported, "cannot open ONNX Runtime: {}", dlerror());
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    throw Error(Code::kUnsupported, "{} is ONNX Runtime {}; npud needs 1.{} or later",
                library.native(), base->GetVersionString(), ORT_API_VERSION);
  }
  version = base->GetVersionString();
  Ort::InitApi(api);
  // Whatever goes wrong in the engine reaches the client as an error, so it need not be logged.
  auto* environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "npud");
  environment->DisableTelemetryEvents();
  return environment;
}

}  // namespace

Ort::Env& OpenEngine(const std::filesystem::path& library) {
  static Ort::Env* const environment = Open(library);
  return *environment;
}

std::string_view EngineVersion() { return version; }

Ort::SessionOptions BaseOptions() {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  options.AddConfigEntry("session.load_model_format", "ONNX");
  options.AddConfigEntry("session.use_env_allocators", "1");
  return options;
}

std::vector<TensorInfo> DescribeInputs(const Ort::Session& session) {
  std::vector<TensorInfo> infos;
  for (std::string& name : session.GetInputNames()) {
    infos.push_back(DescribeAny(std::move(name), session.GetInputTypeInfo(infos.size())));
  }
  return infos;
}

std::vector<TensorInfo> DescribeOutputs(const Ort::Session& session) {
  std::vector<TensorInfo> infos;
  for (std::string& name : session.GetOutputNames()) {
    infos.push_back(DescribeAny(std::move(name), session.GetOutputTypeInfo(infos.size())));
  }
  return infos;
}

TensorInfo DescribeAny(std::string name, const Ort::TypeInfo& type) {
  TensorInfo info{.name = std::move(name)};
  if (type.GetONNXType() == ONNX_TYPE_TENSOR) {
    const auto tensor = type.GetTensorTypeAndShapeInfo();
    info.type = static_cast<DataType>(tensor.GetElementType());
    if (tensor.HasShape()) info.shape = tensor.GetShape();
  }
  return info;
}

void RecordAssignments(Ort::SessionOptions& options) {
  options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
}

std::vector<std::string> FallbacksOf(const Ort::Session& session) {
  constexpr size_t kMaxTypeBytes = 64;
  std::set<std::string> types;
  for (const auto& part : session.GetEpGraphAssignmentInfo()) {
    if (part.GetEpName() != "CPUExecutionProvider") continue;
    for (const auto& node : part.GetNodes())
      types.insert(Printable(node.GetOperatorType(), kMaxTypeBytes));
  }
  return {types.begin(), types.end()};
}

Error EngineError(Code code, std::string_view context, const Ort::Exception& exception) {
  const std::string_view message = exception.what();
  const bool no_memory = message.contains("Failed to allocate") || message.contains("bad_alloc");
  return Error(no_memory ? Code::kOutOfMemory : code, "{}: {}", context,
               Printable(PlainMessage(message, version)));
}

}  // namespace npud::onnx
