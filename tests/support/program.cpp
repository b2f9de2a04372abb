#include "tests/support/program.h"

#include <array>
#include <random>
#include <stdexcept>

namespace npud::testing {

size_t BytesOf(const T_TY_TensorDesc& tensor) {
  constexpr std::array<size_t, 15> kBits = {32, 16, 8, 32, 8, 0, 16, 16, 32, 64, 64, 64, 8, 4, 4};
  size_t bits = kBits.at(tensor.dataType);
  for (int i = 0; i < tensor.numDims; ++i) bits *= tensor.dims[i];
  return (bits + 7) / 8;
}

std::vector<int64_t> Dims(const T_TY_BlobDesc& blob) {
  std::vector<int64_t> dims(blob.tensor.numDims);
  for (size_t i = 0; i < dims.size(); ++i) dims[i] = blob.tensor.dims[i];
  return dims;
}

void Must(int32_t code) {
  if (code != 0) throw std::runtime_error(std::to_string(code) + ": " + npud_last_error());
}

T_TY_Mem Allocate(size_t size) {
  FH_UINT64 physical = 0;
  void* pointer = nullptr;
  Must(FH_SYS_VmmAllocEx_Cached64(&physical, &pointer, "test", nullptr, size, 8));
  return {physical, reinterpret_cast<uintptr_t>(pointer), static_cast<uint32_t>(size)};
}

T_TY_Mem OnHeap(void* pointer, size_t size) {
  return {0, reinterpret_cast<uintptr_t>(pointer), static_cast<uint32_t>(size)};
}

void FillRandomly(std::span<float> values, unsigned seed) {
  std::mt19937 random(seed);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
}

T_TY_NpuPayLoadInfo LoadNow() {
  T_TY_NpuPayLoadInfo load{};
  Must(TY_NPU_QueryLoad(E_TY_NPU_ID_0, &load));
  return load;
}

void Call::SetFrame(const T_TY_Image& frame) {
  inputs.at(0) = {frame.mem, {E_TY_BLOB_IMAGE}};
  inputs[0].descIn.img = frame.desc;
}

int32_t Call::Forward() const {
  return TY_NPU_Forward(task, E_TY_NPU_ID_0, inputs.size(), inputs.data(), outputs.size(),
                        outputs.data());
}

int32_t Call::Forward(uint32_t priority) const {
  return TY_NPU_ForwardPriority(task, E_TY_NPU_ID_0, inputs.size(), inputs.data(), outputs.size(),
                                outputs.data(), priority);
}

int32_t Call::Start(uint32_t priority) {
  return TY_NPU_ForwardAsyncPriority(task, E_TY_NPU_ID_0, inputs.size(), inputs.data(),
                                     outputs.size(), outputs.data(), &job, priority);
}

int32_t Call::Wait() const {
  E_TY_Bool finished = E_TY_FALSE;
  const int32_t code = TY_NPU_Query(E_TY_NPU_ID_0, job, &finished, 1);
  if (code == 0 && finished != E_TY_TRUE) throw std::runtime_error("a blocking query did not wait");
  return code;
}

bool Call::Finished() const {
  E_TY_Bool finished = E_TY_TRUE;
  Must(TY_NPU_Query(E_TY_NPU_ID_0, job, &finished, 0));
  return finished == E_TY_TRUE;
}

Program::Program(const std::string& name, int32_t batch) {
  const std::string bytes = ModelBytes(name);
  Must(TY_NPU_CreateModel(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr, nullptr,
                          &description, &model));
  const T_TY_TaskCfgParam config{batch, 0};
  Must(TY_NPU_CreateTask(model, &config, nullptr, &task));
}

Program::Program(const T_TY_MemSegmentInfo& file) {
  Must(TY_NPU_CreateModelFromPhyMem(&file, nullptr, nullptr, &description, &model));
  Must(TY_NPU_CreateTask(model, nullptr, nullptr, &task));
}

Call Program::NewCall(size_t items) const {
  const T_TY_ModelIODesc& io = description.ioDesc;
  Call call{task};
  for (uint32_t i = 0; i < io.inputNum; ++i)
    call.inputs.push_back({Allocate(items * BytesOf(io.in[i].tensor)), io.in[i]});
  for (uint32_t i = 0; i < io.outputNum; ++i)
    call.outputs.push_back({Allocate(items * BytesOf(io.out[i].tensor))});
  return call;
}

bool Negates(Call& call) {
  static std::atomic<int> calls = 0;
  const auto x = static_cast<float>(++calls);
  Fill(call.in(), {x, 2.F, 3.F, 4.F});
  return call.Forward() == 0 && Values(call.out()) == std::vector<float>{-x, -2, -3, -4};
}

Program Packed(const std::string& name, const Words& flags, int32_t batch) {
  const PrivateFolder folder;
  Words command = {"sh",
                   "-c",
                   R"(exec "$@" >/dev/null)",
                   "sh",
                   BuiltFile("bin/npuctl"),
                   "pack",
                   ModelPath(name),
                   "-o",
                   folder.path() / "packed.onnx"};
  command.insert(command.end(), flags.begin(), flags.end());
  if (Child(command).Wait() != 0) throw std::runtime_error("cannot pack " + name);
  return Program(folder.path() / "packed", batch);
}

}  // namespace npud::testing
