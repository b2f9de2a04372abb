#include "server/repository/model_repository.h"

#include <spdlog/spdlog.h>

#include <ranges>

#include "server/repository/model_folder.h"

namespace npud {
namespace {

constexpr size_t kMaxNamed = 256;  // This limit is for each identity.
constexpr size_t kMaxRemembered = 1024;
constexpr size_t kMaxNameBytes = 200;

ModelRepository::Served Serve(uint64_t version, const std::shared_ptr<const Model>& model) {
  return {version, model, std::make_shared<ModelTask>(model, 1)};
}

// Removes the folder's path from a message, so that callers do not learn where the folder is.
std::string WithoutFolder(std::string text, const std::filesystem::path& folder) {
  const std::string prefix = folder / "";
  for (size_t at = 0; (at = text.find(prefix, at)) != std::string::npos;)
    text.erase(at, prefix.size());
  return Printable(text);
}

}  // namespace

std::shared_ptr<const Model> ModelRepository::Load(const Client& client,
                                                   const LoadRequest& request) {
  const Identity& identity = *client.identity();
  if (!request.fingerprint.empty()) {
    const Lock lock(mutex_);
    const auto& by_fingerprint = by_identity_[identity.name].by_fingerprint;
    const auto found = by_fingerprint.find({identity.listener, request.fingerprint});
    if (found != by_fingerprint.end() && identity.rights().may_upload) {
      if (auto model = found->second.lock()) return model;
    }
    throw Error(Code::kUnknownModel, "no loaded model has this fingerprint; send its bytes");
  }
  const bool by_hash = request.bytes.empty() && !request.sha256.empty();
  if (request.bytes.empty() && !by_hash && !request.name.empty())
    return ValueOrThrow(Find(identity, request.name, "")).model;
  if (!by_hash || !request.name.empty()) CheckMayUpload(identity);
  if (request.name != Printable(request.name, kMaxNameBytes) || request.name.contains('/')) {
    throw Error(Code::kInvalidArgument, "a model's name has up to {} printable bytes, and no slash",
                kMaxNameBytes);
  }
  auto model =
      by_hash ? LoadByHash(client, request.sha256) : store_.Load(request.bytes, client.closing());
  if (identity.rights().may_upload) RecordUpload(identity, model, request.name);
  return model;
}

void ModelRepository::AddFingerprint(const Identity& identity, const std::string& fingerprint,
                                     const std::shared_ptr<const Model>& model) {
  const Lock lock(mutex_);
  auto& by_fingerprint = by_identity_[identity.name].by_fingerprint;
  std::erase_if(by_fingerprint, [](const auto& each) { return each.second.expired(); });
  by_fingerprint[{identity.listener, fingerprint}] = model;
}

void ModelRepository::Withdraw(const Identity& identity, const std::string& name) {
  // Unloading is slow, so a removed model outlives the lock, as in Reload() and RecordUpload().
  Listing::node_type withdrawn;
  const Lock lock(mutex_);
  withdrawn = by_identity_[identity.name].named.extract(name);
  if (withdrawn) return;
  if (folder_models_.contains(name)) {
    throw Error(Code::kForbidden,
                "\"{}\" is served from the models folder; remove its file, and reload", name);
  }
  throw Error(Code::kUnknownModel, "{} has named no model \"{}\"", identity.name, Printable(name));
}

void ModelRepository::CheckMayUpload(const Identity& identity) {
  if (identity.rights().may_upload) return;
  throw Error(Code::kForbidden,
              "{} may not upload or reload models; that takes `upload = true` in a [[rule]] of the "
              "daemon's",
              identity.name);
}

Result<ModelRepository::Served> ModelRepository::Find(const Identity& identity,
                                                      const std::string& name,
                                                      const std::string& version) const {
  const Lock lock(mutex_);
  const Versions* versions = VersionsOf(identity, name);
  if (versions == nullptr)
    return std::unexpected(
        Error(Code::kUnknownModel, "no model is served as \"{}\"", Printable(name)));
  const Served* broken = nullptr;
  for (const auto& [number, served] : std::views::reverse(*versions)) {
    if (!version.empty() && version != std::to_string(number)) continue;
    if (served.model) return served;
    broken = &served;
  }
  if (broken != nullptr)
    return std::unexpected(
        Error(Code::kUnknownModel, "model \"{}\" did not load: {}", name, broken->problem));
  return std::unexpected(
      Error(Code::kUnknownModel, R"(model "{}" has no version "{}")", name, Printable(version)));
}

ModelRepository::Listing ModelRepository::List(const Identity& identity) const {
  const Lock lock(mutex_);
  const auto own = by_identity_.find(identity.name);
  Listing listing = own != by_identity_.end() ? own->second.named : Listing();
  listing.insert(folder_models_.begin(), folder_models_.end());
  return listing;
}

void ModelRepository::Reload(const std::stop_token& stop_token) {
  if (folder_.empty()) throw Error(Code::kUnsupported, "the daemon was started without --models");
  const Lock alone(reloading_);
  Listing before = List({});
  Listing after;
  for (const ModelFile& file : ListModelFiles(folder_)) {
    Served& served = after[file.name][file.version] = before[file.name][file.version];
    try {
      if (!file.problem.empty()) throw Error(Code::kModelUnusable, file.problem);
      served = Serve(file.version, LoadModelFile(file.path, store_, stop_token));
    } catch (const std::exception& exception) {
      if (stop_token.stop_requested()) throw;
      served.problem = WithoutFolder(exception.what(), folder_);
      spdlog::warn("cannot load model \"{}\" version {}: {}", file.name, file.version,
                   served.problem);
    }
  }
  const Lock lock(mutex_);
  folder_models_.swap(after);
}

std::shared_ptr<const Model> ModelRepository::LoadByHash(const Client& client,
                                                         const std::string& sha256) {
  uint64_t size = 0;
  {
    const Lock lock(mutex_);
    for (const auto& [name, versions] : folder_models_) {
      for (const auto& [version, served] : versions) {
        if (served.model && served.model->sha256 == sha256) return served.model;
      }
    }
    for (const auto& sent : by_identity_[client.identity()->name].sent)
      size = sent.first == sha256 ? sent.second : size;
  }
  // Refusing now saves the client from sending the bytes in vain.
  CheckMayUpload(*client.identity());
  if (size == 0)
    throw Error(Code::kUnknownModel, "{} has sent no model with this hash; send its bytes",
                client.identity()->name);
  return store_.LoadByHash(sha256, size, client.closing());
}

// Records that the identity has sent the model, and serves it under `name` if that is not empty.
void ModelRepository::RecordUpload(const Identity& identity,
                                   const std::shared_ptr<const Model>& model,
                                   const std::string& name) {
  Served served = Serve(1, model);
  const Lock lock(mutex_);
  IdentityModels& own = by_identity_[identity.name];
  const std::pair sent(model->sha256, model->size);
  std::erase(own.sent, sent);
  own.sent.push_back(sent);
  if (own.sent.size() > kMaxRemembered) own.sent.pop_front();
  if (name.empty()) return;
  if (!own.named.contains(name)) {
    if (folder_models_.contains(name))
      throw Error(Code::kInvalidArgument, "the models folder has a \"{}\"; choose another name",
                  name);
    if (own.named.size() == kMaxNamed)
      throw Error(Code::kLimit, "an identity may name at most {} models; remove some", kMaxNamed);
  }
  std::swap(own.named[name][1], served);
}

const ModelRepository::Versions* ModelRepository::VersionsOf(const Identity& identity,
                                                             const std::string& name) const {
  const auto own = by_identity_.find(identity.name);
  if (own != by_identity_.end() && own->second.named.contains(name))
    return &own->second.named.at(name);
  const auto found = folder_models_.find(name);
  return found != folder_models_.end() ? &found->second : nullptr;
}

}  // namespace npud
