#include "runtime/devices/model_preparer.h"

#include <format>

#include "proto/base/sha256.h"
#include "runtime/host/machine.h"

namespace npud {

namespace fs = std::filesystem;

worker::OpenDevice DeviceSetup::Request(worker::OpenDevice::Kind kind) const {
  worker::OpenDevice request;
  request.set_kind(kind);
  request.set_engine(engine);
  request.set_job_memory(limits.job_memory);
  return request;
}

const worker::Reply& CallToLoad(WorkerConnection& connection, const Limits& limits,
                                const std::stop_token& stop_token) try {
  return connection.Call(CallWait::Within(limits.load_time, stop_token));
} catch (const WorkerLost& lost) {
  if (lost.timed_out)
    throw Error(Code::kLimit, "the model did not load within {} s (load-time-limit)",
                limits.load_time.count());
  if (lost.crashed) throw Error(Code::kModelUnusable, "while it was loading, {}", lost.what());
  throw;
}

ModelCache::Entry ModelPreparer::Prepare(const std::string& engine_key,
                                         std::span<const std::byte> model,
                                         const std::string& sha256,
                                         const std::stop_token& stop_token) const {
  const std::string key = std::format("{} {} {}", sha256, portable_, engine_key);
  ModelCache::Entry entry;
  RunAtNormalPriority([&] {
    entry = RepeatIfKilled([&] {
      return cache_.Get(Sha256(std::as_bytes(std::span(key))),
                        [&](const fs::path& folder) { Fill(folder, model, sha256, stop_token); });
    });
  });
  return entry;
}

void ModelPreparer::Fill(const fs::path& folder, std::span<const std::byte> model,
                         const std::string& sha256, const std::stop_token& stop_token) const {
  if (model.empty())
    throw Error(Code::kUnknownModel, "the model has left the cache; send its bytes");
  const fs::path source = folder / worker::kSourceFile;
  WriteFile(source, model);
  if (Sha256(MapFile(source).bytes()) != sha256)
    throw Error(Code::kModelMalformed, "the model's bytes changed while it was being loaded");

  const std::unique_ptr<WorkerConnection> loader = start_worker_({"loader", sha256});
  // The daemon is about to read the folder, so nothing may be left that can still change it.
  const Cleanup end_loader([&process = *loader->process()] {
    process.Kill();
    process.AwaitExit(kControlTimeout);
  });
  loader->SetPriority(Priority::kNormal);
  // The engine holds several forms of the weights at once.
  loader->process()->LimitMemory(std::min(UsableMemory(), (uint64_t{2} << 30U) + 8 * model.size()));
  Confine(*loader, worker::Confine::WRITER, {}, {folder});
  worker::Prepare& request = *loader->NewRequest().mutable_prepare();
  request.set_folder(folder);
  request.set_portable(portable_);
  CallToLoad(*loader, limits_, stop_token);
  fs::remove(source);
}

}  // namespace npud
