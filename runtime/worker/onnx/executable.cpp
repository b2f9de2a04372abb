#include "runtime/worker/onnx/executable.h"

#include <boost/container/small_vector.hpp>
#include <map>
#include <set>

#include "proto/base/files.h"
#include "proto/base/limits.h"
#include "proto/base/mutex.h"
#include "proto/model_format/packing.h"
#include "runtime/worker/onnx/inspector.h"
#include "runtime/worker/onnx/prepare.h"
#include "runtime/worker/onnx/report.pb.h"
#include "runtime/worker/onnx/working_memory.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;
using Values = boost::container::small_vector<Ort::Value, 4>;

Report ReadReport(const fs::path& folder) {
  const Mapping file = MapFile(folder / kReportFile);
  Report report;
  if (!report.ParseFromArray(file.bytes().data(), static_cast<int>(file.bytes().size()))) {
    throw Error(Code::kInternal, "the prepared model's report is unreadable");
  }
  return report;
}

ModelInfo Describe(const Ort::Session& session, const Report& report) {
  constexpr size_t kMaxLabelBytes = 64;
  ModelInfo info{Printable(report.name(), kMaxLabelBytes),
                 Printable(report.producer(), kMaxLabelBytes), DescribeInputs(session),
                 DescribeOutputs(session)};
  for (TensorInfo& input : info.inputs) input.item_shape = WithOneItem(input);
  for (int i = 0; TensorInfo& output : info.outputs) {
    if (IsFixed(output.shape)) {
      output.item_shape = output.shape;
    } else if (i < report.outputs_size() && report.outputs(i).known()) {
      const auto& dims = report.outputs(i).dims();
      output.item_shape.emplace(dims.begin(), dims.end());
      if (!output.shape) output.shape.emplace(dims.size(), kFreeDimension);
    }
    ++i;
  }
  for (const Report::Quantisation& each : report.quantisations()) {
    for (auto* infos : {&info.inputs, &info.outputs}) {
      const auto found =
          std::ranges::find_if(*infos, [&](auto& i) { return i.name == each.name(); });
      if (found != infos->end())
        std::tie(found->scale, found->zero_point) = std::pair(each.scale(), each.zero_point());
    }
  }
  if (report.has_packing()) Apply(ParsePacking(report.packing()), info);
  return info;
}

std::vector<const char*> NamesOf(const std::vector<TensorInfo>& infos) {
  std::vector<const char*> names;
  names.reserve(infos.size());
  for (const TensorInfo& info : infos) names.push_back(info.name.c_str());
  return names;
}

Ort::Value Wrap(const TensorView& view) {
  static const auto& memory =
      *new Ort::MemoryInfo(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
  return Ort::Value::CreateTensor(memory, view.bytes.data(), view.bytes.size(), view.shape.data(),
                                  view.shape.size(),
                                  static_cast<ONNXTensorElementDataType>(view.type));
}

// Programs pass the same buffers run after run, and wrapping one takes four allocations.
class WrappedInputs {
 public:
  // The result is valid until the next call.
  const Ort::Value* Of(std::span<const TensorView> inputs) {
    values_.resize(std::max(values_.size(), inputs.size()));
    forms_.resize(values_.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorView& input = inputs[i];
      Form& form = forms_[i];
      if (form.data == input.bytes.data() && form.type == input.type &&
          std::ranges::equal(form.shape, input.shape))
        continue;
      values_[i] = Wrap(input);
      form.data = input.bytes.data();
      form.type = input.type;
      form.shape.assign(input.shape.begin(), input.shape.end());
    }
    return values_.data();
  }

 private:
  struct Form {
    const std::byte* data = nullptr;
    DataType type = DataType::kUndefined;
    Shape shape;
  };

  std::vector<Ort::Value> values_;
  std::vector<Form> forms_;
};

// A value that is not a numeric tensor gives an empty result.
Tensor CopyOf(const std::string& name, const Ort::Value& value, bool with_bytes) {
  const TensorInfo info = DescribeAny(name, value.GetTypeInfo());
  if (TraitsOf(info.type).bits == 0) return {name};
  Tensor tensor{name, info.type, value.GetTensorTypeAndShapeInfo().GetShape()};
  if (with_bytes) tensor.bytes.assign(value.GetTensorData<char>(), value.GetTensorSizeInBytes());
  return tensor;
}

class OnnxExecutable : public Executable {
 public:
  OnnxExecutable(const Ort::Env& engine, const worker::ModelFiles& files,
                 const RunnerFactory& factory)
      : engine_(engine),
        folder_(files.folder),
        scratch_folder_(files.scratch_folder),
        report_(ReadReport(folder_)),
        runner_(factory({folder_ / kGraphFile, report_.optimised(), report_.draws_at_random()})),
        info_(Describe(runner_->any(), report_)),
        input_names_(NamesOf(info_.inputs)),
        output_names_(NamesOf(info_.outputs)) {
    // The engine does not write to a buffer for an output that is an input or another output.
    std::set<std::string_view> names(input_names_.begin(), input_names_.end());
    for (const char* name : output_names_) in_place_ = names.insert(name).second && in_place_;
  }

  const ModelInfo& info() const override { return info_; }

  std::vector<Tensor> Run(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                          const Lease& lease, std::vector<OperatorTime>* profile) override try {
    if (profile == nullptr && in_place_) {
      if (auto results = runner_->Replay(inputs, outputs, lease)) return std::move(*results);
    }
    const auto has_place = [&](size_t i) {
      return !outputs.empty() && outputs[i].type != DataType::kUndefined;
    };
    Values out;
    const auto run = [&](Ort::Session& session) {
      out.clear();
      for (size_t i = 0; i < output_names_.size(); ++i) {
        out.push_back(has_place(i) && in_place_ ? Wrap(outputs[i]) : Ort::Value(nullptr));
      }
      RunSession(session, inputs, output_names_, out, lease);
    };
    if (profile != nullptr) {
      *profile = Profile(run, lease);
    } else {
      runner_->Use(lease, std::cref(run));
    }

    bool all_placed = true;
    for (size_t i = 0; i < out.size(); ++i) {
      all_placed = all_placed && has_place(i);
      if (!has_place(i) || in_place_) continue;
      if (out[i].GetTensorSizeInBytes() != outputs[i].bytes.size()) {
        throw Error(Code::kRunFailed, "output \"{}\" is not of its declared size",
                    output_names_[i]);
      }
      std::copy_n(out[i].GetTensorData<std::byte>(), outputs[i].bytes.size(),
                  outputs[i].bytes.data());
    }
    std::vector<Tensor> results;
    for (size_t i = 0; !all_placed && i < out.size(); ++i)
      results.push_back(CopyOf(info_.outputs[i].name, out[i], !has_place(i)));
    return results;
  } catch (const Ort::Exception& exception) {
    throw EngineError(Code::kRunFailed, "the model failed to run", exception);
  }

  void WarmUp(const Lease& lease) override { runner_->WarmUp(lease); }
  std::string PackingJson() const override { return report_.packing(); }
  std::vector<std::string> Fallbacks() const override { return runner_->Fallbacks(); }

  const std::vector<OperatorInfo>& Operators() override try {
    if (!report_.optimised())
      throw Error(Code::kUnsupported, "the engine cannot show this model's fused operators");
    const Lock lock(mutex_);
    if (!operators_) operators_ = ListOperators(engine_, folder_ / kGraphFile);
    return *operators_;
  } catch (const Ort::Exception& exception) {
    throw EngineError(Code::kUnsupported, "the engine cannot list the operators", exception);
  }

  std::vector<Tensor> Dump(std::span<const TensorView> inputs,
                           const std::vector<std::string>& tensors, const Lease& lease) override
      try {
    std::map<std::string, size_t> positions;
    std::vector<std::string> distinct;
    for (const std::string& name : tensors) {
      if (positions.emplace(name, distinct.size()).second) distinct.push_back(name);
    }
    if (distinct.empty()) return {};
    Ort::Session session = OpenWithOutputs(engine_, folder_ / kGraphFile, Operators(), distinct);
    const std::vector<std::string> outputs = session.GetOutputNames();
    std::vector<const char*> names(outputs.size());
    std::ranges::transform(outputs, names.begin(), [](auto& name) { return name.c_str(); });
    Values out(names.size());
    RunSession(session, inputs, names, out, lease);

    std::vector<Tensor> dump;
    uint64_t bytes = 0;
    for (const std::string& name : tensors) {
      bytes +=
          dump.emplace_back(CopyOf(Printable(name), out[positions.at(name)], /*with_bytes=*/true))
              .bytes.size();
      if (bytes > kMaxResultBytes)
        throw Error(Code::kLimit,
                    "a dump may hold at most {} bytes; ask for fewer operators at a time",
                    kMaxResultBytes);
    }
    return dump;
  } catch (const Ort::Exception& exception) {
    throw EngineError(Code::kRunFailed, "the dump failed", exception);
  }

 private:
  void RunSession(Ort::Session& session, std::span<const TensorView> inputs,
                  const std::vector<const char*>& output_names, Values& out,
                  const Lease& lease) const {
    thread_local WrappedInputs wrapped;
    thread_local Ort::RunOptions options;
    options.UnsetTerminate();
    const std::stop_callback on_abandon(lease.stop_token,
                                        [&mine = options] { mine.SetTerminate(); });
    const WorkingMemory memory;
    session.Run(options, input_names_.data(), wrapped.Of(inputs), inputs.size(),
                output_names.data(), out.data(), out.size());
  }

  // An instance gives its profile only once, so each profile needs a new instance. That spends its
  // first two runs on planning and touching its memory.
  std::vector<OperatorTime> Profile(const std::function<void(Ort::Session&)>& run,
                                    const Lease& lease) {
    constexpr int kRuns = 3;
    const std::vector<OperatorInfo>& operators = Operators();
    Ort::Session session = runner_->OpenProfiled(lease, scratch_folder_ / "profile");
    for (int i = 0; i < kRuns; ++i) run(session);
    return ReadProfile(session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get(),
                       operators);
  }

  const Ort::Env& engine_;
  const fs::path folder_;
  const fs::path scratch_folder_;
  const Report report_;
  const std::shared_ptr<Runner> runner_;
  const ModelInfo info_;
  const std::vector<const char*> input_names_;
  const std::vector<const char*> output_names_;
  bool in_place_ = true;

  Mutex mutex_;
  // This is set only once, so references to it stay valid without the lock.
  std::optional<std::vector<OperatorInfo>> operators_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Executable> OpenExecutable(const Ort::Env& engine, const worker::ModelFiles& files,
                                           const RunnerFactory& factory) try {
  return std::make_unique<OnnxExecutable>(engine, files, factory);
} catch (const Ort::Exception& exception) {
  throw EngineError(Code::kModelUnusable, "the device cannot open the model", exception);
}

}  // namespace npud::onnx
