#include "runtime/worker/onnx/prepare.h"

#include <algorithm>
#include <fstream>

#include "proto/base/files.h"
#include "proto/tensor/model_checks.h"
#include "runtime/tasks/merge.h"
#include "runtime/worker/mailbox.h"
#include "runtime/worker/onnx/cpu_runner.h"
#include "runtime/worker/onnx/exact_products.h"
#include "runtime/worker/onnx/executable.h"
#include "runtime/worker/onnx/graph.h"
#include "runtime/worker/onnx/quantisation.h"
#include "runtime/worker/onnx/transform.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

Ort::Session Open(const Ort::Env& engine, const Model& model, const Ort::SessionOptions& options) {
  const std::string bytes = model.SerializeAsString();
  return {engine, bytes.data(), bytes.size(), options};
}

// Another device may have the kernel that the CPU lacks, such as one for bfloat16.
bool LacksKernel(const Ort::Exception& exception) {
  return exception.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED;
}

ModelInfo EdgesOf(const Ort::Session& session) {
  return {.inputs = DescribeInputs(session), .outputs = DescribeOutputs(session)};
}

// Returns the inputs and outputs as the engine works them out. It opens the model for the CPU if it
// can, so that a model which crashes the engine does so here.
ModelInfo InferEdges(const Ort::Env& engine, const Model& model, const fs::path& folder) {
  Ort::SessionOptions options = BaseOptions();
  options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  options.AddConfigEntry("session.disable_prepacking", "1");
  try {
    return EdgesOf(Open(engine, model, options));
  } catch (const Ort::Exception& exception) {
    if (!LacksKernel(exception)) throw;
  }
  const Model resolved = Resolve(engine, model, ORT_ENABLE_BASIC, folder);
  ModelInfo edges;
  for (const Value& input : resolved.graph().input()) edges.inputs.push_back(Declared(input));
  for (const Value& output : resolved.graph().output()) edges.outputs.push_back(Declared(output));
  return edges;
}

// Saves the model as optimised for this processor, and returns its inputs and outputs.
ModelInfo OptimiseForCpu(const Ort::Env& engine, const Model& model, const fs::path& folder) {
  Ort::SessionOptions options = BaseOptions();
  KeepProductsExact(options);
  options.SetOptimizedModelFilePath((folder / kGraphFile).c_str());
  options.AddConfigEntry("session.optimized_model_external_initializers_file_name", kWeightsFile);
  options.AddConfigEntry("session.save_external_prepacked_constant_initializers", "1");
  return EdgesOf(Open(engine, model, options));
}

// Does the same for any other device. It saves no graph if the engine cannot.
ModelInfo OptimisePortably(const Ort::Env& engine, const Model& model, const fs::path& folder) {
  ModelInfo edges = InferEdges(engine, model, folder);
  try {
    SavePortable(engine, model, folder / kGraphFile, folder / kWeightsFile);
  } catch (const Ort::Exception&) {
    fs::remove(folder / kGraphFile);
  }
  return edges;
}

// Returns whether the engine can open what it has saved, which it cannot for every model.
bool Reopens(const Ort::Env& engine, const fs::path& path, bool portable) {
  Model saved;
  if (std::ifstream file(path); !file || !saved.ParseFromIstream(&file)) return false;
  NameNodes(saved);
  WriteFile(path, saved.SerializeAsString());
  Ort::SessionOptions options = BaseOptions();
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  try {
    return Ort::Session(engine, path.c_str(), options) != nullptr;
  } catch (const Ort::Exception& exception) {
    return portable && LacksKernel(exception);
  }
}

// Writes the graph that the device will open, and returns its inputs and outputs.
ModelInfo SaveGraph(const Ort::Env& engine, Model& source, const fs::path& folder, bool portable,
                    Report& report) try {
  const std::optional<Model> exact = WithExactProducts(engine, source, portable, folder);
  const Model& model = exact ? *exact : source;
  ModelInfo edges = (portable ? OptimisePortably : OptimiseForCpu)(engine, model, folder);
  CheckInputsAndOutputs(edges);
  report.set_optimised(Reopens(engine, folder / kGraphFile, portable));
  if (!report.optimised()) {
    fs::remove(folder / kWeightsFile);
    WriteFile(folder / kGraphFile, model.SerializeAsString());
  }
  return edges;
} catch (const Ort::Exception& exception) {
  throw EngineError(Code::kModelUnusable, "the engine cannot run the model", exception);
}

// Returns whether only a fixed batch could settle the outputs' shapes.
bool NeedsItemShapes(const ModelInfo& edges) {
  return std::ranges::all_of(edges.inputs, [](auto& i) { return WithOneItem(i).has_value(); }) &&
         std::ranges::any_of(edges.inputs, [](auto& i) { return i.batched(); }) &&
         !std::ranges::all_of(edges.outputs, [](auto& o) { return IsFixed(o.shape); });
}

// A free dimension of an output may follow the batch or the data. It follows the batch if the
// engine can work it out for a batch of one or, failing that, if the model names it so.
void ReportItemShapes(const Ort::Env& engine, Model model, const fs::path& folder, Report& report) {
  const std::vector<bool> named_after_batch = OutputsNamedAfterBatch(model);
  FixBatchToOne(model);
  try {
    for (const TensorInfo& output : InferEdges(engine, model, folder).outputs) {
      const bool named = named_after_batch.at(report.outputs_size());
      const std::optional<Shape> shape = named ? WithOneItem(output) : output.shape;
      Report::ItemShape& reported = *report.add_outputs();
      reported.set_known(IsFixed(shape));
      if (reported.known()) reported.mutable_dims()->Add(shape->begin(), shape->end());
    }
  } catch (const Ort::Exception&) {
    report.clear_outputs();  // The model cannot run a batch of one, but may run others.
  }
}

}  // namespace

void Prepare(const Ort::Env& engine, const fs::path& folder, bool portable) {
  Report report;
  Model model = ParseModel(MapFile(folder / worker::kSourceFile).bytes());
  RefuseFiles(model);
  const std::optional<Packing> packing = ReadPacking(model);
  if (packing) report.set_packing(ToJson(*packing));
  DropWeightsFromInputs(model);
  ReportQuantisation(model.graph(), report);
  report.set_draws_at_random(DrawsAtRandom(model));
  report.set_name(model.graph().name());
  report.set_producer(model.producer_name());
  if (NeedsItemShapes(SaveGraph(engine, model, folder, portable, report)))
    ReportItemShapes(engine, std::move(model), folder, report);
  WriteFile(folder / kReportFile, report.SerializeAsString());
  if (!packing || !packing->merge) return;
  CheckMerging(*OpenExecutable(engine, {folder}, [&](const Prepared& prepared) {
    return std::make_shared<CpuRunner>(engine, prepared);
  }));
}

}  // namespace npud::onnx
