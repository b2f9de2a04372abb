// Keeps the models that a caller can reach without sending them, by name or by hash.
#pragma once

#include <deque>
#include <filesystem>

#include "runtime/client.h"

namespace npud {

// The models of the models folder are open to every identity. A model that an identity has sent or
// named is reachable by that identity alone. This class is thread-safe, and its calls throw Error.
class ModelRepository {
 public:
  struct Served {
    uint64_t version = 1;
    std::shared_ptr<const Model> model;  // This is null if the version has never loaded.
    std::shared_ptr<Task> task;
    // This says why the file did not load. `model` may then still be that of an earlier file.
    std::string problem;
  };
  using Versions = std::map<uint64_t, Served>;
  using Listing = std::map<std::string, Versions>;

  // The fields mean what they do in session.proto's LoadModel.
  struct LoadRequest {
    std::span<const std::byte> bytes;
    std::string sha256;
    std::string name;
    std::string fingerprint;  // If this is set, the other fields are ignored.
  };

  // `folder` is empty if the daemon has no models folder.
  ModelRepository(ModelStore& store, std::filesystem::path folder)
      : store_(store), folder_(std::move(folder)) {}

  // Blocks while the model loads.
  std::shared_ptr<const Model> Load(const Client& client, const LoadRequest& request);
  // Lets the identity ask for the model by its fingerprint while it is loaded. A fingerprint can be
  // forged, so this holds only on the same listener.
  void AddFingerprint(const Identity& identity, const std::string& fingerprint,
                      const std::shared_ptr<const Model>& model);
  void Withdraw(const Identity& identity, const std::string& name);
  static void CheckMayUpload(const Identity& identity);

  // Finds a served model. An empty `version` stands for the highest that has loaded.
  Result<Served> Find(const Identity& identity, const std::string& name,
                      const std::string& version) const;
  Listing List(const Identity& identity) const;

  // Brings what is served into line with the folder. Requests use the old models until it returns.
  void Reload(const std::stop_token& stop_token);

 private:
  struct IdentityModels {
    Listing named;
    // This lists the hash and size of each model that the identity has sent, the latest last.
    std::deque<std::pair<std::string, uint64_t>> sent;
    // The key is the listener and the fingerprint.
    std::map<std::pair<std::string, std::string>, std::weak_ptr<const Model>> by_fingerprint;
  };

  std::shared_ptr<const Model> LoadByHash(const Client& client, const std::string& sha256);
  void RecordUpload(const Identity& identity, const std::shared_ptr<const Model>& model,
                    const std::string& name);
  const Versions* VersionsOf(const Identity& identity, const std::string& name) const
      NPUD_REQUIRES(mutex_);

  ModelStore& store_;
  const std::filesystem::path folder_;
  Mutex reloading_;

  mutable Mutex mutex_;
  Listing folder_models_ NPUD_GUARDED_BY(mutex_);
  // This is keyed by the identity's name.
  std::map<std::string, IdentityModels> by_identity_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
