#include "server/repository/model_folder.h"

#include <strings.h>

#include <charconv>
#include <format>

#include "proto/base/files.h"
#include "proto/model_format/external_weights.h"
#include "proto/tensor/model_checks.h"
#include "runtime/host/machine.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

void AddVersions(const fs::path& folder, const std::string& name, std::vector<ModelFile>& files) {
  const size_t before = files.size();
  std::error_code unreadable;
  for (const fs::path& inner : fs::directory_iterator(folder, unreadable)) {
    const std::string digits = inner.filename();
    uint64_t version = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), version);
    if (digits == std::to_string(version)) files.push_back({name, version, inner / "model.onnx"});
  }
  std::error_code ignored;
  const bool meant_as_model =
      fs::exists(folder / "model.onnx", ignored) || fs::exists(folder / "config.pbtxt", ignored);
  if (unreadable || (files.size() == before && meant_as_model)) {
    files.push_back({name,
                     1,
                     {},
                     unreadable ? unreadable.message()
                                : std::format("its file must be {}/1/model.onnx", name)});
  }
}

}  // namespace

std::vector<ModelFile> ListModelFiles(const fs::path& folder) {
  std::error_code error;
  const std::set<fs::path> entries(fs::directory_iterator(folder, error), {});
  if (error)
    throw Error(Code::kInvalidArgument, "cannot read the models folder {}: {}", folder.native(),
                error.message());
  std::vector<ModelFile> files;
  for (const fs::path& entry : entries) {
    if (entry.filename().native().starts_with('.')) continue;
    if (fs::is_directory(entry, error)) {
      AddVersions(entry, Printable(entry.filename().native()), files);
    } else if (strcasecmp(entry.extension().c_str(), ".onnx") == 0) {
      files.push_back({Printable(entry.stem().native()), 1, entry});
    }
  }
  std::map<std::pair<std::string, uint64_t>, ModelFile> distinct;
  for (const ModelFile& file : files) {
    const auto [place, first] = distinct.try_emplace({file.name, file.version}, file);
    if (!first) place->second.problem = "two files have this name and version; remove one";
  }
  files.clear();
  for (auto& [key, file] : distinct) files.push_back(std::move(file));
  return files;
}

std::shared_ptr<const Model> LoadModelFile(const fs::path& path, ModelStore& store,
                                           const std::stop_token& stop_token) {
  std::string bytes;
  RunAtNormalPriority([&] {
    std::error_code reported_below;
    if (const uint64_t size = fs::file_size(path, reported_below); !reported_below)
      CheckModelSize(static_cast<int64_t>(size));
    bytes = ReadFile(path);
    onnx::Model model;
    // Bytes that are not ONNX pass unchanged, because the device decides what is a model.
    if (model.ParseFromString(bytes) && onnx::InlineWeights(model, path.parent_path()))
      bytes = model.SerializeAsString();
  });
  return store.Load(std::as_bytes(std::span(bytes)), stop_token);
}

}  // namespace npud
