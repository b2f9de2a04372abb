#include "runtime/worker/onnx/cpu_runner.h"

#include "proto/base/files.h"
#include "runtime/worker/onnx/exact_products.h"
#include "runtime/worker/onnx/graph.h"
#include "runtime/worker/onnx/inspector.h"

namespace npud::onnx {

namespace {

bool LacksSeeds(const Prepared& prepared) {
  if (!prepared.draws_at_random) return false;
  Model model = ParseModel(MapFile(prepared.graph).bytes());
  return AddSeeds(model);
}

}  // namespace

CpuRunner::CpuRunner(const Ort::Env& engine, const Prepared& model)
    : engine_(engine), model_(model), lacks_seeds_(LacksSeeds(model)), inherited_(Open(1)) {}

void CpuRunner::WarmUp(const Lease& lease) {
  if (lease.cores > 1 || lacks_seeds_) own_ = Open(lease.cores);
}

Ort::Session CpuRunner::Open(uint32_t cores, const std::filesystem::path& profile) const try {
  Ort::SessionOptions options = BaseOptions();
  KeepProductsExact(options);
  options.DisableMemPattern();  // The engine would keep a plan for every shape that it ever saw.
  if (!profile.empty()) options.EnableProfiling(profile.c_str());
  if (model_.optimised) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  options.SetIntraOpNumThreads(static_cast<int>(cores));
  // The next job may need these cores for another worker.
  if (cores > 1) options.AddConfigEntry("session.force_spinning_stop", "1");
  if (!lacks_seeds_) return {engine_, model_.graph.c_str(), options};
  Model seeded = ParseModel(MapFile(model_.graph).bytes());
  AddSeeds(seeded);
  return OpenEdited(engine_, seeded, model_.graph, options);
} catch (const Ort::Exception& exception) {
  throw EngineError(Code::kModelUnusable, "the engine cannot open the prepared model", exception);
}

}  // namespace npud::onnx
