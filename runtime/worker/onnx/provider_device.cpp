// Implements the `provider` device, on any built-in or plug-in execution provider of ONNX Runtime.

#include <format>

#include "runtime/worker/onnx/exact_products.h"
#include "runtime/worker/onnx/onnx_device.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

// Providers bring their own threads and queues, so one instance serves all jobs.
class SharedSession : public Runner {
 public:
  explicit SharedSession(Ort::Session session) : session_(std::move(session)) {}

  const Ort::Session& any() const override { return session_; }
  void Use(const Lease& /*lease*/, const Run& run) override { run(session_); }
  std::vector<std::string> Fallbacks() const override { return FallbacksOf(session_); }

 private:
  Ort::Session session_;
};

// Returns the hardware that a plug-in offers. The engine accepts each library only once.
const std::vector<Ort::ConstEpDevice>& Register(Ort::Env& engine, const fs::path& library) {
  static auto& offers = *new std::map<fs::path, std::vector<Ort::ConstEpDevice>>;
  if (const auto found = offers.find(library); found != offers.end()) return found->second;
  const std::vector<Ort::ConstEpDevice> before = engine.GetEpDevices();
  engine.RegisterExecutionProviderLibrary(std::format("plugin{}", offers.size()).c_str(), library);
  std::vector<Ort::ConstEpDevice>& added = offers[library] = engine.GetEpDevices();
  std::erase_if(added, [&](const OrtEpDevice* device) {
    return std::ranges::any_of(before, [=](const OrtEpDevice* old) { return old == device; });
  });
  return added;
}

Ort::ConstEpDevice Choose(const std::vector<Ort::ConstEpDevice>& offered,
                          const ProviderSpec& spec) {
  constexpr std::array kKinds = {"cpu", "gpu", "npu"};
  std::string others;
  for (const Ort::ConstEpDevice& device : offered) {
    const std::string kind = kKinds.at(device.Device().Type());
    if (kind == spec.hardware) return device;
    if (!others.contains(kind)) others += " hardware=" + kind;
  }
  throw Error(Code::kUnknownDevice, "{} finds no {} on this machine; it offers{}", spec.name,
              spec.hardware, others.empty() ? " nothing" : others);
}

class ProviderDevice : public OnnxDevice {
 public:
  ProviderDevice(const ProviderSpec& spec, const Setup& setup) : OnnxDevice(setup), spec_(spec) {
    if (spec.name.find_first_of("/.") != std::string::npos)
      plugged_ = {Choose(Register(engine(), fs::absolute(spec.name)), spec)};
    Options();  // Options that would fail for every model throw here instead.
  }

  DeviceInfo info() const override {
    const std::string provider =
        plugged_.empty() ? spec_.name
                         : std::format("{} on the {}", plugged_[0].EpName(), spec_.hardware);
    return {.name = "provider",
            .engine = std::format("ONNX Runtime {}, {}", EngineVersion(), provider)};
  }

 private:
  Ort::SessionOptions Options() const {
    Ort::SessionOptions options = BaseOptions();
    RecordAssignments(options);
    KeepProductsExact(options);  // This covers the operators that the provider leaves to the CPU.
    options.DisableMemPattern();
    const std::unordered_map<std::string, std::string> own(spec_.options.begin(),
                                                           spec_.options.end());
    if (plugged_.empty()) {
      options.AppendExecutionProvider(spec_.name, own);
    } else {
      options.AppendExecutionProvider_V2(engine(), plugged_, own);
    }
    return options;
  }

  std::shared_ptr<Runner> NewRunner(const Prepared& model) override {
    return std::make_shared<SharedSession>(Ort::Session(engine(), model.graph.c_str(), Options()));
  }

  const ProviderSpec spec_;
  std::vector<Ort::ConstEpDevice> plugged_;  // It has one entry, or none for a built-in provider.
};

}  // namespace

std::unique_ptr<worker::Backend> OpenDevice(const ProviderSpec& spec, const Setup& setup) try {
  return std::make_unique<ProviderDevice>(spec, setup);
} catch (const Ort::Exception& exception) {
  throw EngineError(Code::kUnknownDevice, std::format("cannot open the provider {}", spec.name),
                    exception);
}

}  // namespace npud::onnx
