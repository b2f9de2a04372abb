// Implements the models, tasks and jobs of fhhcp/npu.h on the client core.

#include "fhhcp/npu.h"

#include <boost/container/small_vector.hpp>

#include "client/tynpu/boundary.h"
#include "proto/base/job_checks.h"
#include "proto/tensor/model_checks.h"
#include "proto/tynpu/describe.h"

namespace {

using npud::Code;
using npud::Error;
using npud::client::Argument;
using npud::client::Buffer;
using npud::client::Core;
using npud::client::Model;
using npud::client::ModelTask;
using namespace npud::tynpu;

npud::client::ApiState& Npu() { return Core::Get().npu(); }

Buffer ModelBytes(const void* model, int32_t size) {
  npud::CheckModelSize(size);
  return {0, static_cast<std::byte*>(const_cast<void*>(Required(model, "model"))),
          static_cast<size_t>(size)};
}

void CreateModel(Buffer bytes, T_TY_ModelDesc* description, TY_NPU_MODEL_HANDLE* handle) {
  Required(description, "desc");
  Required(handle, "modelHandle");
  auto model = std::make_shared<Model>(Npu().Connect(), bytes);
  Describe(model->info(), *description);
  *handle = ToPointer(Npu().Register(std::move(model)));
}

struct ForwardCall {
  TY_NPU_TASK_HANDLE task;
  E_TY_NpuID device;
  uint32_t input_count;
  const T_TY_TaskInput* inputs;
  uint32_t output_count;
  const T_TY_TaskOutput* outputs;
  std::optional<uint32_t> priority;
};

using Arguments = boost::container::small_vector<Argument, 4>;

Arguments ArgumentsOf(const ForwardCall& call, const npud::ModelInfo& model) {
  npud::CheckOperandCounts({call.input_count, call.output_count},
                           {model.inputs.size(), model.outputs.size()});
  Arguments arguments;
  for (uint32_t i = 0; i < call.input_count; ++i) {
    const T_TY_TaskInput& input = Required(call.inputs, "taskInput")[i];
    arguments.push_back({ToBuffer(input.dataIn)});
    if (!model.inputs[i].takes_image) continue;
    if (input.descIn.type != E_TY_BLOB_IMAGE &&
        input.descIn.type != E_TY_BLOB_IMAGE_WITH_PRE_PROC) {
      throw Error(
          Code::kInputMismatch,
          "input \"{}\" takes an image; set descIn.type to E_TY_BLOB_IMAGE, and fill in descIn.img",
          model.inputs[i].name);
    }
    arguments.back().image = ToImage(input.descIn.img);
  }
  for (uint32_t i = 0; i < call.output_count; ++i) {
    arguments.push_back({ToBuffer(Required(call.outputs, "taskOutput")[i].dataOut)});
  }
  return arguments;
}

int32_t Forward(const char* function, const ForwardCall& call) {
  return Guarded(function, [&] {
    const auto task = Npu().Find<ModelTask>(ToHandle(call.task));
    Arguments arguments = ArgumentsOf(call, task->model().info());
    task->Run({arguments.data(), arguments.size()},
              OptionsFor(call.device, call.priority, /*asynchronous=*/false));
  });
}

int32_t ForwardAsync(const char* function, const ForwardCall& call, TY_NPU_NN_HANDLE* handle) {
  return Guarded(function, [&] {
    Required(handle, "nnHandle");
    const auto task = Npu().Find<ModelTask>(ToHandle(call.task));
    Arguments arguments = ArgumentsOf(call, task->model().info());
    auto job = task->Start({arguments.data(), arguments.size()},
                           OptionsFor(call.device, call.priority, /*asynchronous=*/true));
    Store(handle, Raw(Npu().RegisterJob(std::move(job))));
  });
}

}  // namespace

int32_t TY_NPU_SysInit() {
  return Guarded(__func__, [] { Npu().Init(); });
}

int32_t TY_NPU_SysExit() {
  return Guarded(__func__, [] { Npu().Exit(); });
}

int32_t TY_NPU_GetVersion(int32_t* majorVersion, int32_t* minorVersion, int32_t* patchVersion) {
  return Guarded(__func__, [&] { GetVersion(majorVersion, minorVersion, patchVersion); });
}

int32_t TY_NPU_GetModelMemSize(const void* model, int32_t modelSize,
                               T_TY_MemSegmentInfo* modelMemInfo) {
  return Guarded(__func__, [&] {
    AskForNoMemory(*Required(modelMemInfo, "modelMemInfo"));
    Npu().CheckInitialised();
    ModelBytes(model, modelSize);
  });
}

int32_t TY_NPU_CreateModel(const void* model, int32_t modelSize,
                           const T_TY_ModelCfgParam* /*configParam*/,
                           const T_TY_MemSegmentInfo* /*modelMem*/, T_TY_ModelDesc* desc,
                           TY_NPU_MODEL_HANDLE* modelHandle) {
  return Guarded(__func__, [&] { CreateModel(ModelBytes(model, modelSize), desc, modelHandle); });
}

int32_t TY_NPU_CreateModelFromPhyMem(const T_TY_MemSegmentInfo* model,
                                     const T_TY_ModelCfgParam* /*configParam*/,
                                     const T_TY_MemSegmentInfo* /*modelMem*/, T_TY_ModelDesc* desc,
                                     TY_NPU_MODEL_HANDLE* modelHandle) {
  return Guarded(__func__, [&] {
    CreateModel(ToBuffer(Required(model, "model")->memInfo[0].mem), desc, modelHandle);
  });
}

int32_t TY_NPU_GetTaskMemSize(TY_NPU_MODEL_HANDLE modelHandle,
                              const T_TY_TaskCfgParam* /*configParam*/,
                              T_TY_MemSegmentInfo* taskMem) {
  return Guarded(__func__, [&] {
    AskForNoMemory(*Required(taskMem, "taskMem"));
    Npu().Find<Model>(ToHandle(modelHandle));
  });
}

int32_t TY_NPU_CreateTask(TY_NPU_MODEL_HANDLE modelHandle, const T_TY_TaskCfgParam* configParam,
                          const T_TY_MemSegmentInfo* /*taskMem*/, TY_NPU_TASK_HANDLE* taskHandle) {
  return Guarded(__func__, [&] {
    Required(taskHandle, "taskHandle");
    const int64_t batch = configParam != nullptr ? configParam->batchNum : 1;
    *taskHandle = ToPointer(Npu().Register(
        std::make_shared<ModelTask>(Npu().Find<Model>(ToHandle(modelHandle)), batch)));
  });
}

int32_t TY_NPU_ReleaseTask(TY_NPU_TASK_HANDLE taskHandle) {
  return Guarded(__func__, [&] { Npu().Release<ModelTask>(ToHandle(taskHandle)); });
}

int32_t TY_NPU_ReleaseModel(TY_NPU_MODEL_HANDLE modelHandle) {
  return Guarded(__func__, [&] { Npu().Release<Model>(ToHandle(modelHandle)); });
}

int32_t TY_NPU_Forward(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId, uint32_t inputNum,
                       const T_TY_TaskInput taskInput[], uint32_t outputNum,
                       const T_TY_TaskOutput taskOutput[]) {
  return Forward(__func__, {taskHandle, npuId, inputNum, taskInput, outputNum, taskOutput, {}});
}

int32_t TY_NPU_ForwardPriority(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId, uint32_t inputNum,
                               const T_TY_TaskInput taskInput[], uint32_t outputNum,
                               const T_TY_TaskOutput taskOutput[], uint32_t priority) {
  return Forward(__func__,
                 {taskHandle, npuId, inputNum, taskInput, outputNum, taskOutput, priority});
}

int32_t TY_NPU_ForwardAsync(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId, uint32_t inputNum,
                            const T_TY_TaskInput taskInput[], uint32_t outputNum,
                            const T_TY_TaskOutput taskOutput[], TY_NPU_NN_HANDLE* nnHandle) {
  return ForwardAsync(__func__, {taskHandle, npuId, inputNum, taskInput, outputNum, taskOutput, {}},
                      nnHandle);
}

int32_t TY_NPU_ForwardAsyncPriority(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId,
                                    uint32_t inputNum, const T_TY_TaskInput taskInput[],
                                    uint32_t outputNum, const T_TY_TaskOutput taskOutput[],
                                    TY_NPU_NN_HANDLE* nnHandle, uint32_t priority) {
  return ForwardAsync(__func__,
                      {taskHandle, npuId, inputNum, taskInput, outputNum, taskOutput, priority},
                      nnHandle);
}

int32_t TY_NPU_Query(E_TY_NpuID npuId, TY_NPU_NN_HANDLE nnHandle, E_TY_Bool* status,
                     int32_t isBlock) {
  return Guarded(__func__, [&] { Query(Npu(), npuId, nnHandle, status, isBlock); });
}

int32_t TY_NPU_QueryCapacity(E_TY_NpuID id, T_TY_NpuCapacityInfo* capacity) {
  return Guarded(__func__, [&] {
    *Required(capacity, "capacity") = {};
    const auto connection = Npu().Connect();
    const npud::v1::Device& device = connection->device(id);
    capacity->hardware.nuCurrFreq = device.current_mhz();
    capacity->hardware.nuMaxFreq = device.max_mhz();
    StoreText(capacity->hardware.nuDataFmt, TypeNames());
    capacity->driver.taskQueDepth = device.load().depth();
  });
}

int32_t TY_NPU_QueryLoad(E_TY_NpuID id, T_TY_NpuPayLoadInfo* load) {
  return Guarded(__func__, [&] {
    Required(load, "load");
    const npud::Load now = LoadOf(Npu().Connect(), id);
    *load = {now.waiting, now.room(), now.depth, now.rate()};
  });
}
