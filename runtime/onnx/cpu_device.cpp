#include "runtime/onnx/cpu_device.h"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/container/small_vector.hpp>
#include <set>

#include "runtime/machine.h"
#include "runtime/model_cache.h"
#include "runtime/onnx/onnx.pb.h"
#include "runtime/onnx/sessions.h"
#include "runtime/sha256.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kCacheBytes = uint64_t{4} << 30U;

// Throws the error that the loader reported, if any.
Report ReadReport(const fs::path& folder) {
  const Mapping file = MapFile(folder / kReportFile);
  Report report;
  if (!report.ParseFromArray(file.bytes().data(), static_cast<int>(file.bytes().size()))) {
    throw Error(Code::kInternal, "the model loader's report is unreadable");
  }
  if (report.error() != 0)
    throw Error(static_cast<Code>(report.error()), Printable(report.message()));
  return report;
}

ModelInfo Describe(const Ort::Session& session, const Report& report) {
  constexpr size_t kMaxLabelBytes = 64;
  ModelInfo info{Printable(report.name(), kMaxLabelBytes),
                 Printable(report.producer(), kMaxLabelBytes), DescribeInputs(session),
                 DescribeOutputs(session)};
  for (TensorInfo& input : info.inputs) input.item_shape = WithOneItem(input);
  for (int i = 0; TensorInfo & output : info.outputs) {
    if (IsFixed(output.shape)) {
      output.item_shape = output.shape;
    } else if (i < report.outputs_size() && report.outputs(i).known()) {
      const auto& dims = report.outputs(i).dims();
      output.item_shape.emplace(dims.begin(), dims.end());
      if (!output.shape) output.shape.emplace(dims.size(), kFreeDimension);
    }
    ++i;
  }
  return info;
}

std::vector<const char*> NamesOf(const std::vector<TensorInfo>& infos) {
  std::vector<const char*> names;
  names.reserve(infos.size());
  for (const TensorInfo& info : infos) names.push_back(info.name.c_str());
  return names;
}

class CpuExecutable : public Executable {
 public:
  CpuExecutable(const Ort::Env& engine, ModelCache::Entry files, uint32_t cores,
                boost::asio::thread_pool& background)
      : files_(std::move(files)),
        report_(ReadReport(files_.folder)),
        background_(background),
        sessions_(std::make_shared<Sessions>(engine, files_.folder / kGraphFile,
                                             report_.optimised(), cores)),
        info_(Describe(sessions_->narrow(), report_)),
        input_names_(NamesOf(info_.inputs)),
        output_names_(NamesOf(info_.outputs)) {
    // The engine does not write to a buffer for an output that is an input or another output.
    std::set<std::string_view> names(input_names_.begin(), input_names_.end());
    for (const char* name : output_names_) in_place_ = names.insert(name).second && in_place_;
  }

  const ModelInfo& info() const override { return info_; }

  std::vector<npud::Tensor> Run(std::span<const TensorView> inputs,
                                std::span<const TensorView> outputs, const Lease& lease) override
      try {
    Values in;
    Values out;
    for (const TensorView& input : inputs) in.push_back(Wrap(input));
    for (size_t i = 0; i < output_names_.size(); ++i) {
      out.push_back(outputs.empty() || !in_place_ ? Ort::Value(nullptr) : Wrap(outputs[i]));
    }

    thread_local Ort::RunOptions options;
    options.UnsetTerminate();
    const std::stop_callback on_abandon(lease.abandon, [&mine = options] { mine.SetTerminate(); });
    const std::shared_ptr<Ort::Session> session = Acquire(lease);
    session->Run(options, input_names_.data(), in.data(), in.size(), output_names_.data(),
                 out.data(), out.size());

    if (outputs.empty()) return CopyOut(out);
    for (size_t i = 0; !in_place_ && i < outputs.size(); ++i) {
      if (out[i].GetTensorSizeInBytes() != outputs[i].bytes.size()) {
        throw Error(Code::kRunFailed, "output \"", output_names_[i],
                    "\" is not of its declared size");
      }
      std::copy_n(out[i].GetTensorData<std::byte>(), outputs[i].bytes.size(),
                  outputs[i].bytes.data());
    }
    return {};
  } catch (const Ort::Exception& exception) {
    throw EngineError(Code::kRunFailed, "the model failed to run", exception);
  }

 private:
  using Values = boost::container::small_vector<Ort::Value, 4>;

  Ort::Value Wrap(const TensorView& view) const {
    return Ort::Value::CreateTensor(memory_, view.bytes.data(), view.bytes.size(),
                                    view.shape.data(), view.shape.size(),
                                    static_cast<ONNXTensorElementDataType>(view.type));
  }

  std::vector<npud::Tensor> CopyOut(const Values& values) const {
    std::vector<npud::Tensor> tensors;
    tensors.reserve(values.size());
    for (const Ort::Value& value : values) {
      const TensorInfo& info = info_.outputs[tensors.size()];
      const std::string_view bytes(value.GetTensorData<char>(), value.GetTensorSizeInBytes());
      tensors.push_back(
          {info.name, info.type, value.GetTensorTypeAndShapeInfo().GetShape(), std::string(bytes)});
    }
    return tensors;
  }

  std::shared_ptr<Ort::Session> Acquire(const Lease& lease) {
    bool lacking = false;
    std::shared_ptr<Ort::Session> session = sessions_->Acquire(lease, lacking);
    if (lacking) {
      boost::asio::post(background_, [weak = std::weak_ptr(sessions_), lease] {
        try {
          if (const auto sessions = weak.lock()) sessions->Add(lease.priority, lease.cores);
        } catch (const std::exception& exception) {
          spdlog::warn("a model will run on fewer cores than it could: {}", exception.what());
        }
      });
    }
    return session;
  }

  const ModelCache::Entry files_;
  const Report report_;
  boost::asio::thread_pool& background_;
  const std::shared_ptr<Sessions> sessions_;
  const ModelInfo info_;
  const std::vector<const char*> input_names_;
  const std::vector<const char*> output_names_;
  const Ort::MemoryInfo memory_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  bool in_place_ = true;
};

class CpuDevice : public Device {
 public:
  CpuDevice(uint32_t cores, Loader loader, const fs::path& cache)
      : cores_(cores),
        loader_(std::move(loader)),
        engine_(OpenEngine(loader_.engine)),
        cache_(cache, kCacheBytes) {}

  DeviceInfo info() const override {
    const CpuFacts cpu = ReadCpuFacts();
    return {"cpu", Text("ONNX Runtime ", EngineVersion()), cores_, cpu.current_mhz, cpu.max_mhz};
  }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string& sha256,
                                   const std::stop_token& abandon) override {
    const CpuFacts cpu = ReadCpuFacts();
    const std::string key =
        Text(sha256, " ", kLoaderRevision, " ", EngineVersion(), " ",
             Ort::GetApi().GetBuildInfoString(), " ", cpu.name, " ", cpu.features);
    ModelCache::Entry files =
        cache_.Get(Sha256(std::as_bytes(std::span(key))), [&](const fs::path& folder) {
          WriteFile(folder / kSourceFile, model);
          if (Sha256(MapFile(folder / kSourceFile).bytes()) != sha256) {
            throw Error(Code::kModelMalformed,
                        "the model's bytes changed while it was being loaded");
          }
          loader_.Run(folder, abandon);
          ReadReport(folder);
          fs::remove(folder / kSourceFile);
        });
    return std::make_unique<CpuExecutable>(engine_, std::move(files), cores_, background_);
  }

 private:
  const uint32_t cores_;
  const Loader loader_;
  const Ort::Env& engine_;
  ModelCache cache_;
  boost::asio::thread_pool background_{1};
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice(uint32_t cores, const Loader& loader, const fs::path& cache) {
  return std::make_unique<CpuDevice>(cores, loader, cache);
}

}  // namespace npud::onnx
