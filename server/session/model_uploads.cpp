#include "server/session/model_uploads.h"

#include <sys/mman.h>

#include "server/api/handlers.h"

namespace npud {
namespace {

// Keeps a model's bytes in place until it has loaded. At most one member is in use.
struct ModelBytes {
  std::shared_ptr<Block> block;
  Mapping file;
  std::unique_ptr<std::string> parts;
};

Mapping MapModelFile(const std::vector<Descriptor>& descriptors) {
  const auto size = descriptors.empty() ? std::nullopt : SealedFileSize(descriptors[0]);
  if (!size)
    throw Error(Code::kInvalidArgument, "the model did not arrive in a sealed memory file");
  return *size == 0 ? Mapping() : Mapping(descriptors[0].get(), *size, PROT_READ);
}

// Gives a local client the file from which it can send the model to the next daemon.
void AttachSource(Services& services, Client& client, std::span<const std::byte> bytes,
                  SessionReply& reply) {
  const auto model = client.Find<const Model>(Handle{reply.response.model().model()});
  const ModelSource::Kept kept =
      model->source.Keep(services.config.state_dir, bytes, model->sha256);
  if (kept.file < 0) return;
  services.repository.AddFingerprint(*client.identity(), kept.fingerprint, model);
  reply.descriptors = {kept.file};
  reply.held = model;
}

}  // namespace

void ModelUploads::Append(const v1::session::Upload& upload, const Identity& identity) {
  if (upload.first()) parts_.clear();
  if (!identity.rights().may_upload) return;
  // One part past the limit is enough for the load to refuse the size.
  if (parts_.size() <= std::min<uint64_t>(services_.config.limits.model_size, kMaxModelBytes))
    parts_ += upload.part();
}

BlockingCall ModelUploads::Load(Client& client, const v1::session::LoadModel& request,
                                const std::vector<Descriptor>& descriptors) {
  ModelRepository::LoadRequest load{{}, request.sha256(), request.name(), request.fingerprint()};
  ModelBytes owner;
  if (const v1::Tensor& place = request.bytes(); place.block() != 0) {
    owner.block = client.Find<Block>(Handle{place.block()});
    load.bytes = owner.block->Slice(place.offset(), place.size());
  } else if (load.sha256.empty() && load.fingerprint.empty()) {
    ModelRepository::CheckMayUpload(*client.identity());
    if (local_) {
      owner.file = MapModelFile(descriptors);
      load.bytes = owner.file.bytes();
    } else {
      owner.parts = std::make_unique<std::string>(std::exchange(parts_, {}));
      load.bytes = std::as_bytes(std::span(*owner.parts));
    }
  }
  const bool attaches_source = local_ && (!load.bytes.empty() || !load.fingerprint.empty());
  return [&services = services_, load, attaches_source, owner = std::move(owner)](
             Client& holder, SessionReply& reply) {
    *reply.response.mutable_model() = LoadModel(services.repository, holder, load);
    if (attaches_source) AttachSource(services, holder, load.bytes, reply);
  };
}

}  // namespace npud
