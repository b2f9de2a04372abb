#include "runtime/models/model_store.h"

#include <spdlog/spdlog.h>

#include "proto/base/sha256.h"
#include "proto/tensor/model_checks.h"
#include "runtime/host/machine.h"

namespace npud {

std::shared_ptr<const Model> ModelStore::Load(std::span<const std::byte> bytes,
                                              const std::stop_token& stop_token) {
  CheckModelSize(std::ssize(bytes));
  if (bytes.size() > limits_.model_size)
    throw Error(Code::kModelSize, "the model is larger than the max-model-size of {} bytes",
                limits_.model_size);
  std::string sha256;
  RunAtNormalPriority([&] { sha256 = Sha256(bytes); });
  return Obtain(sha256, bytes.size(), bytes, stop_token);
}

std::shared_ptr<const Model> ModelStore::LoadByHash(const std::string& sha256, uint64_t size,
                                                    const std::stop_token& stop_token) {
  return Obtain(sha256, size, {}, stop_token);
}

std::shared_ptr<const Model> ModelStore::Obtain(const std::string& sha256, uint64_t size,
                                                std::span<const std::byte> bytes,
                                                const std::stop_token& stop_token) {
  {
    const Lock lock(mutex_);
    const auto my_turn = [&]() NPUD_REQUIRES(mutex_) { return !loading_.contains(sha256); };
    if (!load_ended_.wait(mutex_, stop_token, my_turn)) {
      throw Error(Code::kCancelled, "the client has gone");
    }
    std::erase_if(models_, [](const auto& entry) { return entry.second.model.expired(); });
    if (const auto found = models_.find(sha256); found != models_.end()) {
      if (auto model = found->second.model.lock()) return model;
    }
    if (models_.size() + loading_.size() >= limits_.models)
      throw Error(Code::kLimit, "the daemon holds its max-models of {}; release some",
                  limits_.models);
    loading_.insert(sha256);
  }
  const Cleanup end_turn([&] {
    const Lock lock(mutex_);
    loading_.erase(sha256);
    load_ended_.notify_all();
  });

  const Time start = Clock::now();
  auto model = std::make_shared<Model>();
  model->sha256 = sha256;
  model->size = size;
  for (const auto& device : devices_) {
    model->executables.push_back(device->Load(bytes, sha256, stop_token));
  }
  spdlog::info("loaded model {:.12} \"{}\", {} bytes, in {:.2f} s", sha256, model->info().name,
               size, Seconds(Clock::now() - start));

  Entry entry{sha256, model->info().name, model->size};
  for (const auto& executable : model->executables)
    entry.fallbacks.push_back(executable->Fallbacks());
  const Lock lock(mutex_);
  models_[sha256] = {std::move(entry), model};
  return model;
}

std::vector<ModelStore::Entry> ModelStore::List() const {
  const Lock lock(mutex_);
  std::vector<Entry> entries;
  for (const auto& [sha256, loaded] : models_) {
    if (!loaded.model.expired()) entries.push_back(loaded.entry);
  }
  return entries;
}

}  // namespace npud
