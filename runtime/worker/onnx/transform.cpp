#include "runtime/worker/onnx/transform.h"

#include "proto/base/files.h"
#include "proto/model_format/onnx_model.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

// A session saves its graph after it has added casts around the operators that the CPU has only in
// float32. The compiler saves it before. `weights` is empty to keep them in the graph's file.
void Compile(const Ort::Env& engine, const Model& model, GraphOptimizationLevel level,
             const fs::path& graph, const fs::path& weights) {
  constexpr size_t kMinExternalBytes = 1024;
  const std::string bytes = model.SerializeAsString();
  Ort::ModelCompilationOptions options(engine, BaseOptions());
  options.SetInputModelFromBuffer(bytes.data(), bytes.size());
  options.SetGraphOptimizationLevel(level);
  options.SetOutputModelPath(graph.c_str());
  if (!weights.empty()) {
    const fs::path location = weights.lexically_relative(graph.parent_path());
    options.SetOutputModelExternalInitializersFile(location.c_str(), kMinExternalBytes);
  }
  if (const Ort::Status status = Ort::CompileModel(engine, options); !status.IsOK())
    throw Ort::Exception(status.GetErrorMessage(), status.GetErrorCode());
}

// Returns the model that `save` writes to the path that it is given.
Model Saved(const fs::path& scratch_folder, const std::function<void(const fs::path&)>& save) {
  const PrivateFolder folder(scratch_folder);
  const fs::path path = folder.path() / "model.onnx";
  save(path);
  return ParseModel(MapFile(path).bytes());
}

}  // namespace

Model Resolve(const Ort::Env& engine, const Model& model, GraphOptimizationLevel level,
              const fs::path& scratch_folder) {
  return Saved(scratch_folder,
               [&](const fs::path& path) { Compile(engine, model, level, path, {}); });
}

void SavePortable(const Ort::Env& engine, const Model& model, const fs::path& graph,
                  const fs::path& weights) {
  Compile(engine, model, ORT_ENABLE_BASIC, graph, weights);
}

Model Fuse(const Ort::Env& engine, const Model& model, const fs::path& scratch_folder) {
  return Saved(scratch_folder, [&](const fs::path& path) {
    Ort::SessionOptions options = BaseOptions();
    options.SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED);
    options.SetOptimizedModelFilePath(path.c_str());
    options.AddConfigEntry("session.disable_prepacking", "1");
    const std::string bytes = model.SerializeAsString();
    const Ort::Session session(engine, bytes.data(), bytes.size(), options);
  });
}

}  // namespace npud::onnx
