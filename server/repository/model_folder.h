// The files under `--models DIR`: NAME.onnx, and NAME/VERSION/model.onnx as Triton lays them out.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/models/model_store.h"

namespace npud {

struct ModelFile {
  std::string name;
  uint64_t version = 1;
  std::filesystem::path path;
  std::string problem;  // if the layout alone shows that it cannot be served
};

// Throws if the folder itself cannot be read.
std::vector<ModelFile> ListModelFiles(const std::filesystem::path& folder);

// With the weights that it keeps in files beside it.
std::shared_ptr<const Model> LoadModelFile(const std::filesystem::path& path, ModelStore& store,
                                           const std::stop_token& abandon);

}  // namespace npud
