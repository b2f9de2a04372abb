// Implements the `cuda` device, which drives an NVIDIA GPU through ONNX Runtime's CUDA provider.

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <format>

#include "runtime/worker/cuda/cuda_runner.h"
#include "runtime/worker/cuda/matmul.h"
#include "runtime/worker/onnx/onnx_device.h"

namespace npud::onnx {
namespace {

using cuda::Cuda;

// Selects the GPU for the calling thread, and returns its memory budget in bytes.
uint64_t Connect(const CudaSpec& spec, const std::filesystem::path& engine) {
  constexpr unsigned kYieldWhileWaiting = 2;
  const std::vector<std::string> providers = Ort::GetAvailableProviders();
  if (!std::ranges::contains(providers, "CUDAExecutionProvider")) {
    throw Error(
        Code::kUnknownDevice,
        "{} has no CUDA provider; give --onnxruntime the library of the onnxruntime-gpu build",
        engine.native());
  }
  Ort::SessionOptions().AppendExecutionProvider_CUDA_V2(*Ort::CUDAProviderOptions());
  cuda::OpenApi(
      std::filesystem::canonical(engine).replace_filename("libonnxruntime_providers_cuda.so"));
  int count = 0;
  Cuda().cudaGetDeviceCount(&count);
  if (spec.index >= count)
    throw Error(Code::kUnknownDevice, "this machine has {} NVIDIA GPUs", count);
  Cuda().cudaSetDevice(spec.index);
  Cuda().cudaSetDeviceFlags(kYieldWhileWaiting);
  size_t free = 0;
  size_t total = 0;
  Cuda().cudaMemGetInfo(&free, &total);
  if (spec.memory > total)
    throw Error(Code::kInvalidArgument, "its memory is only {} bytes", total);
  return spec.memory != 0 ? spec.memory : free / 5 * 4;
}

class CudaDevice : public OnnxDevice {
 public:
  CudaDevice(const CudaSpec& spec, const Setup& setup)
      : OnnxDevice(setup), spec_(spec), gpu_(engine(), spec.index, Connect(spec, setup.engine)) {
    constexpr int kClockRate = 13;
    Cuda().cudaDeviceGetAttribute(&max_khz_, kClockRate, spec.index);
    for (const Priority priority : kPriorities) multipliers_[priority].emplace(gpu_, priority);
  }

  DeviceInfo info() const override {
    return {.name = std::format("cuda:{}", spec_.index),
            .engine = std::format("ONNX Runtime {}, CUDA{}", EngineVersion(),
                                  spec_.tf32 ? " with TF32" : ""),
            .max_mhz = static_cast<uint32_t>(max_khz_ / 1000),
            .memory_budget = gpu_.budget(),
            .memory_used = gpu_.used()};
  }

  void Multiply(const Product& product, const Lease& lease) override {
    multipliers_[lease.priority]->Multiply(product);
  }

  PinnedMemory Pin(std::span<std::byte> block) override try {
    constexpr size_t kWorthPinning = 64U << 10U;
    constexpr unsigned kForAllGpus = 1;
    if (block.size() < kWorthPinning) return {};
    Cuda().cudaSetDevice(spec_.index);
    Cuda().cudaHostRegister(block.data(), block.size(), kForAllGpus);
    return PinnedMemory([block] { Cuda().cudaHostUnregister.address(block.data()); });
  } catch (const Error&) {
    return {};  // Copies are then only slower.
  }

 private:
  std::shared_ptr<Runner> NewRunner(const Prepared& model) override {
    return cuda::NewRunner(engine(), gpu_, spec_.tf32, model, [this](std::function<void()> work) {
      boost::asio::post(background_, std::move(work));
    });
  }

  const CudaSpec spec_;
  cuda::Gpu gpu_;
  int max_khz_ = 0;
  PerPriority<std::optional<cuda::Multiplier>> multipliers_;
  boost::asio::thread_pool background_{1};
};

}  // namespace

std::unique_ptr<worker::Backend> OpenDevice(const CudaSpec& spec, const Setup& setup) try {
  return std::make_unique<CudaDevice>(spec, setup);
} catch (const std::exception& exception) {
  throw Error(Code::kUnknownDevice, "cannot open cuda:{}: {}", spec.index,
              Printable(exception.what()));
}

}  // namespace npud::onnx
