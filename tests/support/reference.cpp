#include "tests/support/reference.h"

#include "runtime/worker/onnx/engine.h"
#include "tests/support/process.h"

namespace npud::testing {

struct Reference::State {
  Ort::Session session{nullptr};
  std::vector<std::string> names;  // The inputs' names come before the outputs'.
  std::vector<const char*> pointers;
  std::vector<Ort::Value> inputs;
  std::vector<Ort::Value> outputs;
};

Reference::Reference(const std::string& name, Options options) : state_(std::make_unique<State>()) {
  const std::filesystem::path library = options.cuda_engine != nullptr
                                            ? options.cuda_engine
                                            : BuiltFile("lib/npud/engine/libonnxruntime.so.1");
  const Ort::Env& engine = onnx::OpenEngine(library);
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(options.threads);
  if (options.stop_spinning) settings.AddConfigEntry("session.force_spinning_stop", "1");
  if (options.cuda_engine != nullptr) {
    Ort::CUDAProviderOptions provider;
    provider.Update({{"use_tf32", "0"}});
    settings.AppendExecutionProvider_CUDA_V2(*provider);
  }
  state_->session = Ort::Session(engine, ModelPath(name).c_str(), settings);

  const Ort::AllocatorWithDefaultOptions allocator;
  for (const TensorInfo& info : onnx::DescribeInputs(state_->session)) {
    Shape shape = WithOneItem(info).value();
    if (info.batched()) shape[0] = options.batch;
    state_->inputs.push_back(Ort::Value::CreateTensor(
        allocator, shape.data(), shape.size(), static_cast<ONNXTensorElementDataType>(info.type)));
    state_->names.push_back(info.name);
    const std::span<std::byte> bytes = input(state_->inputs.size() - 1);
    std::ranges::fill(bytes, std::byte{0});
  }
  for (const std::string& output : state_->session.GetOutputNames())
    state_->names.push_back(output);
  for (const std::string& text : state_->names) state_->pointers.push_back(text.c_str());
}

Reference::~Reference() = default;

std::span<std::byte> Reference::input(size_t index) {
  Ort::Value& value = state_->inputs.at(index);
  return {value.GetTensorMutableData<std::byte>(), value.GetTensorSizeInBytes()};
}

std::span<float> Reference::floats(size_t index) {
  return {reinterpret_cast<float*>(input(index).data()), input(index).size() / sizeof(float)};
}

void Reference::Run() {
  const size_t count = state_->inputs.size();
  state_->outputs =
      state_->session.Run(Ort::RunOptions(nullptr), state_->pointers.data(), state_->inputs.data(),
                          count, &state_->pointers[count], state_->pointers.size() - count);
}

std::vector<float> Reference::output() const {
  const Ort::Value& value = state_->outputs.at(0);
  const auto* first = value.GetTensorData<float>();
  return {first, first + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

}  // namespace npud::testing
