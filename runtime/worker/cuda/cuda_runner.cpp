#include "runtime/worker/cuda/cuda_runner.h"

#include <spdlog/spdlog.h>

#include <condition_variable>

#include "proto/base/files.h"
#include "proto/model_format/external_weights.h"

namespace npud::cuda {
namespace {

// For one model at one priority, these limit the CUDA graphs and the sets of input shapes tracked.
constexpr size_t kMaxRecordings = 16;
constexpr size_t kMaxShapes = 256;
constexpr uint32_t kRunsBeforeRecording = 2;

// Holds a tensor in the GPU's memory, which the arena owns.
struct GpuTensor {
  GpuTensor(const Gpu& gpu, Arena& arena, Tensor description)
      : tensor(std::move(description)),
        size(ByteSize(tensor.type, tensor.shape).value()),
        address(arena.Allocate(size)) {
    const Ort::MemoryInfo place("Cuda", OrtDeviceAllocator, gpu.index(), OrtMemTypeDefault);
    value = Ort::Value::CreateTensor(place, address, size, tensor.shape.data(), tensor.shape.size(),
                                     static_cast<ONNXTensorElementDataType>(tensor.type));
  }

  Tensor tensor;  // Its `bytes` stay empty.
  size_t size;
  void* address;
  Ort::Value value{nullptr};
};

// Holds a model's weights on the GPU, where all its instances share them.
class Weights {
 public:
  Weights(Gpu& gpu, const std::filesystem::path& graph) : arena_(gpu) {
    // Smaller tensors may be shapes, which stay on the host.
    constexpr size_t kWorthSharing = 1024;
    onnx::Model model;
    const Mapping file = MapFile(graph);
    model.ParseFromArray(file.bytes().data(), static_cast<int>(file.bytes().size()));
    onnx::InlineWeights(model, graph.parent_path());
    const Arena::Current current(arena_);
    const CudaObject stream = NewStream(Priority::kNormal);
    const auto drain = DrainOnExit(stream.get());
    for (const onnx::Tensor& weight : model.graph().initializer()) {
      Tensor tensor{weight.name(),
                    static_cast<DataType>(weight.data_type()),
                    {weight.dims().begin(), weight.dims().end()}};
      const std::string& bytes = weight.raw_data();
      if (bytes.size() < kWorthSharing || ByteSize(tensor.type, tensor.shape) != bytes.size())
        continue;
      const GpuTensor& resident = tensors_.emplace_back(gpu, arena_, std::move(tensor));
      Cuda().cudaMemcpyAsync(resident.address, bytes.data(), bytes.size(), kToDevice, stream.get());
    }
  }

  void AddTo(Ort::SessionOptions& options) const {
    for (const GpuTensor& each : tensors_)
      options.AddInitializer(each.tensor.name.c_str(), each.value);
  }

 private:
  Arena arena_;
  std::vector<GpuTensor> tensors_;
};

struct Source {
  const Ort::Env& engine;
  Gpu& gpu;
  bool tf32;
  std::filesystem::path graph;
  Weights weights{gpu, graph};
};

// Holds an instance of the engine, with its own stream and arena.
struct Instance {
  Instance(const Source& source, Priority priority) : arena(source.gpu) {
    const Arena::Current current(arena);
    stream = NewStream(priority);
    Ort::CUDAProviderOptions provider;
    provider.Update(
        {{"device_id", std::to_string(source.gpu.index())}, {"use_tf32", source.tf32 ? "1" : "0"}});
    provider.UpdateWithValue("user_compute_stream", stream.get());
    Ort::SessionOptions options = onnx::BaseOptions();
    onnx::RecordAssignments(options);
    options.AppendExecutionProvider_CUDA_V2(*provider);
    source.weights.AddTo(options);
    session = Ort::Session(source.engine, source.graph.c_str(), options);
  }

  Arena arena;
  CudaObject stream;
  Ort::Session session{nullptr};
};

// Returns whether the graph uses nothing on the host, which a replay would find gone or stale.
bool StaysOnTheGpu(Opaque graph) {
  enum NodeType { kKernel = 0, kCopy = 1, kFill = 2, kEmpty = 5, kAllocate = 10, kFree = 11 };
  struct CopyParameters {
    std::array<uint64_t, 19> places_and_extent;
    int direction;
  };
  size_t count = 0;
  Cuda().cudaGraphGetNodes(graph, nullptr, &count);
  std::vector<Opaque> nodes(count);
  if (count > 0) Cuda().cudaGraphGetNodes(graph, nodes.data(), &count);
  return std::ranges::all_of(nodes, [](Opaque node) {
    int type = 0;
    Cuda().cudaGraphNodeGetType(node, &type);
    if (type != kCopy)
      return type == kKernel || type == kFill || type == kEmpty || type == kAllocate ||
             type == kFree;
    CopyParameters copy{};
    Cuda().cudaGraphMemcpyNodeGetParams(node, &copy);
    return copy.direction == kWithinDevice;
  });
}

// Holds a run on inputs of fixed shapes, recorded as a CUDA graph. It serves one job at a time.
class Recording {
 public:
  // Throws if the run cannot be recorded.
  Recording(const Source& source, Priority priority, const std::vector<Tensor>& sample)
      : instance_(source, priority) {
    constexpr int kRelaxed = 2;  // This capture mode lets other threads go on using the GPU.
    const Arena::Current current(instance_.arena);
    Opaque stream = instance_.stream.get();
    Ort::IoBinding binding(instance_.session);
    for (const Tensor& input : sample) {
      const GpuTensor& resident = inputs_.emplace_back(source.gpu, instance_.arena,
                                                       Tensor{input.name, input.type, input.shape});
      Cuda().cudaMemcpyAsync(resident.address, input.bytes.data(), resident.size, kToDevice,
                             stream);
      binding.BindInput(input.name.c_str(), resident.value);
    }
    // The first runs show the outputs' shapes, choose kernels and plan the memory.
    const std::vector<std::string> names = instance_.session.GetOutputNames();
    const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    for (const std::string& name : names) binding.BindOutput(name.c_str(), host);
    Ort::RunOptions options;
    instance_.session.Run(options, binding);
    for (const Ort::Value& value : binding.GetOutputValues()) {
      const auto info = value.GetTensorTypeAndShapeInfo();
      outputs_.emplace_back(source.gpu, instance_.arena,
                            Tensor{names[outputs_.size()],
                                   static_cast<DataType>(info.GetElementType()), info.GetShape()});
    }
    for (const GpuTensor& output : outputs_)
      binding.BindOutput(output.tensor.name.c_str(), output.value);
    instance_.session.Run(options, binding);
    instance_.session.Run(options, binding);
    instance_.arena.Dedicate();

    options.AddConfigEntry("disable_synchronize_execution_providers", "1");
    Cuda().cudaStreamBeginCapture(stream, kRelaxed);
    const Ort::Status status(Ort::GetApi().RunWithBinding(instance_.session, options, binding));
    Opaque captured = nullptr;
    Cuda().cudaStreamEndCapture(stream, &captured);
    const CudaObject graph(captured, Cuda().cudaGraphDestroy);
    if (!status.IsOK()) throw Error(Code::kRunFailed, status.GetErrorMessage());
    if (!StaysOnTheGpu(captured)) throw Error(Code::kUnsupported, "part of it runs on the host");
    graph_ = Make(Cuda().cudaGraphInstantiateWithFlags, Cuda().cudaGraphExecDestroy, captured,
                  uint64_t{0});
  }

  // Behaves as Executable::Run(), but returns nothing if an output buffer has the wrong shape. The
  // job then runs on the engine, which reports the mismatch.
  std::optional<std::vector<Tensor>> Replay(std::span<const TensorView> inputs,
                                            std::span<const TensorView> outputs) {
    std::vector<Tensor> results;
    std::vector<void*> places;
    results.reserve(outputs_.size());
    bool all_placed = true;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Tensor& result = results.emplace_back(outputs_[i].tensor);
      const bool placed = !outputs.empty() && outputs[i].type != DataType::kUndefined;
      if (placed && !Fits(outputs[i].shape, result.shape)) return {};
      if (!placed) result.bytes.resize(outputs_[i].size);
      places.push_back(placed ? static_cast<void*>(outputs[i].bytes.data()) : result.bytes.data());
      all_placed = all_placed && placed;
    }
    const Arena::Current current(instance_.arena);
    Opaque stream = instance_.stream.get();
    auto drain = DrainOnExit(stream);
    for (size_t i = 0; i < inputs.size(); ++i)
      Cuda().cudaMemcpyAsync(inputs_[i].address, inputs[i].bytes.data(), inputs_[i].size, kToDevice,
                             stream);
    Cuda().cudaGraphLaunch(graph_.get(), stream);
    for (size_t i = 0; i < places.size(); ++i)
      Cuda().cudaMemcpyAsync(places[i], outputs_[i].address, outputs_[i].size, kToHost, stream);
    Cuda().cudaStreamSynchronize(drain.release());
    if (all_placed) results.clear();
    return results;
  }

 private:
  Instance instance_;
  std::vector<GpuTensor> inputs_;
  std::vector<GpuTensor> outputs_;
  CudaObject graph_;
};

class CudaRunner : public onnx::Runner, public std::enable_shared_from_this<CudaRunner> {
 public:
  CudaRunner(const Ort::Env& engine, Gpu& gpu, bool tf32, const onnx::Prepared& model,
             onnx::Background background)
      : source_{engine, gpu, tf32, model.graph},
        recordable_(!model.draws_at_random),
        background_(std::move(background)) {
    for (const Priority priority : kPriorities)
      states_[priority].general.emplace(source_, priority);
  }

  const Ort::Session& any() const override { return states_[Priority::kNormal].general->session; }
  std::vector<std::string> Fallbacks() const override { return onnx::FallbacksOf(any()); }

  void Use(const Lease& lease, const Run& run) override {
    PriorityState& state = states_[lease.priority];
    const Lock lock(state.general_mutex);
    const Arena::Current current(state.general->arena);
    const auto drain = DrainOnExit(state.general->stream.get());
    run(state.general->session);
  }

  std::optional<std::vector<Tensor>> Replay(std::span<const TensorView> inputs,
                                            std::span<const TensorView> outputs,
                                            const Lease& lease) override {
    const std::shared_ptr<Recording> recording =
        recordable_ ? Take(inputs, lease.priority) : nullptr;
    return recording ? recording->Replay(inputs, outputs) : std::nullopt;
  }

 private:
  // Holds the recordings for one set of input shapes.
  struct RecordingPool {
    uint32_t misses = 0;
    bool requested = false;  // Another recording is being made, or the last attempt failed.
    std::list<Recording> all;
    std::vector<Recording*> idle;
  };

  struct PriorityState {
    Mutex general_mutex;
    std::optional<Instance> general;

    Mutex mutex;  // It guards the members below.
    std::condition_variable_any returned;
    std::map<Shape, RecordingPool> pools;  // The key lists every input's rank and dimensions.
    size_t requests = 0;
  };

  // Borrows a recording for these shapes, or returns null if there is none yet. If all are busy, it
  // waits for one, which is quicker than running the engine.
  std::shared_ptr<Recording> Take(std::span<const TensorView> inputs, Priority priority) {
    Shape key;
    for (const TensorView& input : inputs) {
      key.push_back(std::ssize(input.shape));
      key.insert(key.end(), input.shape.begin(), input.shape.end());
    }
    PriorityState& state = states_[priority];
    const Lock lock(state.mutex);
    if (state.pools.size() == kMaxShapes && !state.pools.contains(key)) return nullptr;
    RecordingPool& pool = state.pools[key];
    if (pool.idle.empty() && ++pool.misses >= kRunsBeforeRecording && !pool.requested &&
        state.requests < kMaxRecordings) {
      pool.requested = true;
      ++state.requests;
      RequestRecording(inputs, priority, pool);
    }
    if (pool.all.empty()) return nullptr;
    state.returned.wait(state.mutex, [&] { return !pool.idle.empty(); });
    Recording* recording = pool.idle.back();
    pool.idle.pop_back();
    return {recording, [&state, &pool](Recording* used) {
              const Lock again(state.mutex);
              pool.idle.push_back(used);
              state.returned.notify_all();
            }};
  }

  // Has a recording made in the background. It runs on a copy of a real job's inputs, since
  // invented data might not be valid.
  void RequestRecording(std::span<const TensorView> inputs, Priority priority,
                        RecordingPool& pool) {
    std::vector<Tensor> sample;
    for (std::string& name : any().GetInputNames()) {
      const TensorView& input = inputs[sample.size()];
      sample.push_back({std::move(name),
                        input.type,
                        {input.shape.begin(), input.shape.end()},
                        {reinterpret_cast<const char*>(input.bytes.data()), input.bytes.size()}});
    }
    background_([weak = weak_from_this(), priority, &pool, sample = std::move(sample)] {
      const auto self = weak.lock();
      // Recordings only save time, so none is made once half of the memory budget is in use.
      if (!self || self->source_.gpu.used() > self->source_.gpu.budget() / 2) return;
      try {
        std::list<Recording> made;
        made.emplace_back(self->source_, priority, sample);
        PriorityState& state = self->states_[priority];
        const Lock lock(state.mutex);
        pool.idle.push_back(&made.back());
        pool.all.splice(pool.all.end(), made);
        pool.requested = false;
        state.returned.notify_all();
      } catch (const std::exception& exception) {
        spdlog::info("a model will run without a CUDA graph: {}", Printable(exception.what()));
      }
    });
  }

  const Source source_;
  const bool recordable_;
  const onnx::Background background_;
  PerPriority<PriorityState> states_;
};

}  // namespace

std::shared_ptr<onnx::Runner> NewRunner(const Ort::Env& engine, Gpu& gpu, bool tf32,
                                        const onnx::Prepared& model, onnx::Background background) {
  return std::make_shared<CudaRunner>(engine, gpu, tf32, model, std::move(background));
}

}  // namespace npud::cuda
