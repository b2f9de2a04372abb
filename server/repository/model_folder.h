// Reads the files under `--models DIR`: NAME.onnx, and NAME/VERSION/model.onnx as in Triton.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/models/model_store.h"

namespace npud {

struct ModelFile {
  std::string name;
  uint64_t version = 1;
  std::filesystem::path path;
  std::string problem;  // This is set if the layout alone shows that the file cannot be served.
};

// Throws if the folder itself cannot be read.
std::vector<ModelFile> ListModelFiles(const std::filesystem::path& folder);

// Loads a model, with any weights that it keeps in files beside it. This blocks, and throws Error.
std::shared_ptr<const Model> LoadModelFile(const std::filesystem::path& path, ModelStore& store,
                                           const std::stop_token& stop_token);

}  // namespace npud
