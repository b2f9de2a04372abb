#include "tests/fuzz/world.h"

#include <spdlog/spdlog.h>

#include <functional>
#include <numeric>

#include "proto/model_format/packing.h"
#include "server/api/forward.h"

namespace npud::fuzz {
namespace {

ModelInfo InfoOf(size_t number) {
  const auto tensor = [](const char* name, DataType type, const Shape& shape) {
    TensorInfo info{.name = name, .type = type, .shape = shape};
    info.item_shape = WithOneItem(info);
    return info;
  };
  constexpr int64_t kFree = kFreeDimension;
  ModelInfo info{.outputs = {tensor("y", DataType::kFloat32, {kFree, 4})}};
  Packing packing{.max_batch = 3};
  if (number == 0) info.inputs = {tensor("x", DataType::kFloat32, {kFree, 4})};
  if (number == 1)
    info.inputs = {tensor("x", DataType::kInt64, {kFree, kFree}),
                   tensor("flag", DataType::kBool, {2})};
  if (number == 2) info.inputs = {tensor("x", DataType::kFloat32, {kFree, 3, 9, 21})};
  if (number == 3) info.inputs = {tensor("x", DataType::kUint8, {kFree, 17, 5, 3})};
  if (number >= 2) packing.images["x"].fit = number == 2 ? Fit::kLetterbox : Fit::kStretch;
  if (number != 1) Apply(packing, info);
  return info;
}

// Touches all that it is given, so that a sanitizer sees what lies out of bounds.
class Toucher : public Executable {
 public:
  explicit Toucher(size_t number) : info_(InfoOf(number)) {}

  const ModelInfo& info() const override { return info_; }

  std::vector<Tensor> Run(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                          const Lease&, std::vector<OperatorTime>*) override {
    std::byte mix{};
    for (const TensorView& input : inputs) {
      if (ByteSize(input.type, input.shape) != input.bytes.size()) std::abort();
      mix = std::accumulate(input.bytes.begin(), input.bytes.end(), mix, std::bit_xor());
    }
    if (outputs.empty() || outputs[0].type == DataType::kUndefined)
      return {{"y", DataType::kFloat32, {1, 4}, std::string(16, '\xff')}};
    if (ByteSize(outputs[0].type, outputs[0].shape) != outputs[0].bytes.size()) std::abort();
    std::ranges::fill(outputs[0].bytes, mix);
    return {};
  }

  const std::vector<OperatorInfo>& Operators() override { return operators_; }
  std::vector<Tensor> Dump(std::span<const TensorView>, const std::vector<std::string>&,
                           const Lease&) override {
    return {};
  }

 private:
  const ModelInfo info_;
  const std::vector<OperatorInfo> operators_{{"only", "Touch"}};
};

class TouchingDevice : public Device {
 public:
  DeviceInfo info() const override { return {}; }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string&,
                                   const std::stop_token&) override {
    if (model.empty()) throw Error(Code::kUnknownModel, "it keeps nothing");
    return std::make_unique<Toucher>(static_cast<size_t>(model[0]) % kModels.size());
  }
};

std::vector<std::unique_ptr<Device>> OneDevice() {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(std::make_unique<TouchingDevice>());
  return devices;
}

}  // namespace

World& World::Get() {
  static auto& world = *new World;
  return world;
}

World::World()
    : config{.limits = {.pool_size = 8U << 20U}},
      runtime(OneDevice(), config.limits),
      services{config, runtime, credentials,
               [this](std::move_only_function<void()> call) {
                 blocking_calls.push_back(std::move(call));
               }},
      caller(services.callers.Of({.uid = 1})),
      client(runtime.Connect(caller->identity(), "fuzz", 0)) {
  spdlog::set_level(spdlog::level::off);
  google::protobuf::SetLogHandler(nullptr);
  // These blocks are on the heap, where a sanitizer knows their ends.
  for (const size_t size : {256, 65536})
    client->Hold(runtime.pool().Adopt(std::string(size, '\1'), client->identity()));
  for (const auto& task : {NewMatMulTask({64, 64, 300}, runtime.devices()), NewImageTask(),
                           NewCopyTask(), NewElementwiseTask()})
    client->Hold(task);
  for (const char& name : kModels) {
    const auto model =
        services.repository.Load(*client, {std::as_bytes(std::span(&name, 1)), "", {name}});
    client->Hold(std::make_shared<ModelTask>(model, 2));
  }
  client->Find<Task>(Handle{kFirstModelTask + kModels.size() - 1});
}

void World::Run(v1::ForwardRequest& request) const { MakeJob(*client, request)->work->Run({}); }

void World::RunBlockingCalls() {
  for (auto& call : std::exchange(blocking_calls, {})) call();
}

}  // namespace npud::fuzz
