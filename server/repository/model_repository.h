// The models that a caller can reach without sending them: by name, or by hash.
//
// Those of the models folder are open to every identity. What an identity has sent, or has given a
// name, is its own.
#pragma once

#include <deque>
#include <filesystem>

#include "runtime/client.h"

namespace npud {

// Thread-safe. Its calls throw Error.
class ModelRepository {
 public:
  struct Served {
    uint64_t version = 1;
    std::shared_ptr<const Model> model;  // null if it has never loaded
    std::shared_ptr<Task> task;
    std::string problem;  // with its file; an earlier file's model may still be served
  };
  using Versions = std::map<uint64_t, Served>;
  using Listing = std::map<std::string, Versions>;

  // As in session.proto's LoadModel.
  struct LoadRequest {
    std::span<const std::byte> bytes;
    std::string sha256;
    std::string name;
    std::string fingerprint;  // in place of all these
  };

  // `folder` may be empty.
  ModelRepository(ModelStore& store, std::filesystem::path folder)
      : store_(store), folder_(std::move(folder)) {}

  // Blocks while the model loads.
  std::shared_ptr<const Model> Load(const Client& client, const LoadRequest& request);
  // Lets the identity have the model by its fingerprint while it is loaded. Since a fingerprint can
  // be forged, that holds only on the same listener.
  void AddFingerprint(const Identity& identity, const std::string& fingerprint,
                      const std::shared_ptr<const Model>& model);
  void Withdraw(const Identity& identity, const std::string& name);
  static void CheckMayUpload(const Identity& identity);

  // An empty version is the highest that has loaded.
  Result<Served> Find(const Identity& identity, const std::string& name,
                      const std::string& version) const;
  Listing List(const Identity& identity) const;

  // Brings what is served into line with the folder. Requests use the old models until it returns.
  void Reload(const std::stop_token& abandon);

 private:
  struct IdentityModels {
    Listing named;
    std::deque<std::pair<std::string, uint64_t>> sent;  // hashes and sizes, the latest last
    std::map<std::pair<std::string, std::string>, std::weak_ptr<const Model>>
        by_fingerprint;  // by listener and fingerprint
  };

  std::shared_ptr<const Model> Recall(const Client& client, const std::string& sha256);
  void RecordUpload(const Identity& identity, const std::shared_ptr<const Model>& model,
                    const std::string& name);
  const Versions* VersionsOf(const Identity& identity, const std::string& name) const
      NPUD_REQUIRES(mutex_);

  ModelStore& store_;
  const std::filesystem::path folder_;
  Mutex reloading_;

  mutable Mutex mutex_;
  Listing common_ NPUD_GUARDED_BY(mutex_);
  std::map<std::string, IdentityModels> own_ NPUD_GUARDED_BY(mutex_);  // by the identity's name
};

}  // namespace npud
