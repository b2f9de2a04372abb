// fhhcp/npu.h on the client core.

#include "fhhcp/npu.h"

#include <boost/container/small_vector.hpp>

#include "client/tynpu/boundary.h"
#include "client/tynpu/describe.h"

namespace {

using npud::Code;
using npud::Error;
using npud::client::Buffer;
using npud::client::Core;
using namespace npud::tynpu;

// Some programs read the first segment's alignment although there are no segments.
void AskForNoMemory(T_TY_MemSegmentInfo& segments) {
  constexpr uint32_t kAlignment = 64;
  segments = {};
  for (T_TY_MemInfo& segment : segments.memInfo) {
    segment.allocInfo = {0, E_TY_MEM_VMM_CACHED, E_MEM_SHARED, kAlignment};
  }
}

Buffer ModelBytes(const void* model, int32_t size) {
  npud::CheckModelSize(size);
  return {0, static_cast<std::byte*>(const_cast<void*>(Required(model, "model"))),
          static_cast<size_t>(size)};
}

void CreateModel(Buffer bytes, T_TY_ModelDesc* description, TY_NPU_MODEL_HANDLE* handle) {
  Required(description, "desc");
  Required(handle, "modelHandle");
  auto model = Core::Get().LoadModel(bytes);
  Describe(model->info(), *description);
  *handle = ToPointer(Core::Get().Keep(std::move(model)));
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

npud::client::Job Start(const ForwardCall& call, bool asynchronous) {
  Core& core = Core::Get();
  const auto task = core.FindTask(ToHandle(call.task));
  task->CheckCounts(call.input_count, call.output_count);
  boost::container::small_vector<Buffer, 8> buffers;
  for (uint32_t i = 0; i < call.input_count; ++i) {
    buffers.push_back(ToBuffer(Required(call.inputs, "taskInput")[i].dataIn));
  }
  for (uint32_t i = 0; i < call.output_count; ++i) {
    buffers.push_back(ToBuffer(Required(call.outputs, "taskOutput")[i].dataOut));
  }
  return task->Start(core.memory(), {buffers.data(), buffers.size()},
                     OptionsFor(call.device, call.priority, asynchronous));
}

int32_t Forward(const char* function, const ForwardCall& call) {
  return Guarded(function, [&] {
    npud::client::Job job = Start(call, /*asynchronous=*/false);
    job.Wait();
    job.Collect();
  });
}

int32_t ForwardAsync(const char* function, const ForwardCall& call, TY_NPU_NN_HANDLE* handle) {
  return Guarded(function, [&] {
    Required(handle, "nnHandle");
    Store(handle, Raw(Core::Get().Keep(Start(call, /*asynchronous=*/true))));
  });
}

std::shared_ptr<npud::client::Connection> Connect() {
  Core::Get().CheckInitialised();
  return Core::Get().Connect();
}

int32_t Absent(const char* function) {
  Guarded(function, [] { throw Error(Code::kUnsupported, "npud does not have this function"); });
  return TY_ERR_NPU_API_NOT_SUPPORT;
}

}  // namespace

int32_t TY_NPU_SysInit() {
  return Guarded(__func__, [] { Core::Get().Init(); });
}

int32_t TY_NPU_SysExit() {
  return Guarded(__func__, [] { Core::Get().Exit(); });
}

int32_t TY_NPU_GetVersion(int32_t* majorVersion, int32_t* minorVersion, int32_t* patchVersion) {
  return Guarded(__func__, [&] {
    *Required(majorVersion, "majorVersion") = TY_NPU_MAJOR_VERSION;
    *Required(minorVersion, "minorVersion") = TY_NPU_MINOR_VERSION;
    *Required(patchVersion, "patchVersion") = TY_NPU_PATCH_VERSION;
  });
}

int32_t TY_NPU_GetModelMemSize(const void* model, int32_t modelSize,
                               T_TY_MemSegmentInfo* modelMemInfo) {
  return Guarded(__func__, [&] {
    AskForNoMemory(*Required(modelMemInfo, "modelMemInfo"));
    Core::Get().CheckInitialised();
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
    Core::Get().FindModel(ToHandle(modelHandle));
  });
}

int32_t TY_NPU_CreateTask(TY_NPU_MODEL_HANDLE modelHandle, const T_TY_TaskCfgParam* configParam,
                          const T_TY_MemSegmentInfo* /*taskMem*/, TY_NPU_TASK_HANDLE* taskHandle) {
  return Guarded(__func__, [&] {
    Required(taskHandle, "taskHandle");
    const int64_t batch = configParam != nullptr ? configParam->batchNum : 1;
    *taskHandle = ToPointer(Core::Get().CreateTask(ToHandle(modelHandle), batch));
  });
}

int32_t TY_NPU_ReleaseTask(TY_NPU_TASK_HANDLE taskHandle) {
  return Guarded(__func__, [&] { Core::Get().ReleaseTask(ToHandle(taskHandle)); });
}

int32_t TY_NPU_ReleaseModel(TY_NPU_MODEL_HANDLE modelHandle) {
  return Guarded(__func__, [&] { Core::Get().ReleaseModel(ToHandle(modelHandle)); });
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
  return Guarded(__func__, [&] {
    *Required(status, "status") = E_TY_FALSE;
    if (Core::Get().Query(npud::Handle{nnHandle}, npuId, isBlock != 0)) *status = E_TY_TRUE;
  });
}

int32_t TY_NPU_QueryCapacity(E_TY_NpuID id, T_TY_NpuCapacityInfo* capacity) {
  return Guarded(__func__, [&] {
    *Required(capacity, "capacity") = {};
    const auto connection = Connect();
    const npud::v1::local::Device& device = connection->device(id);
    capacity->hardware.nuCurrFreq = device.current_mhz();
    capacity->hardware.nuMaxFreq = device.max_mhz();
    StoreText(capacity->hardware.nuDataFmt, TypeNames());
    capacity->driver.taskQueDepth = device.load().depth();
  });
}

int32_t TY_NPU_QueryLoad(E_TY_NpuID id, T_TY_NpuPayLoadInfo* load) {
  return Guarded(__func__, [&] {
    Required(load, "load");
    const npud::Load now = Connect()->load(id);
    *load = {now.waiting, now.room(), now.depth, now.rate()};
  });
}

int32_t TY_NPU_GetMatMulMemSize(const T_TY_MatMulCfg*, T_TY_MemSegmentInfo*) {
  return Absent(__func__);
}
int32_t TY_NPU_CreateMatMul(const T_TY_MatMulCfg*, const T_TY_MemSegmentInfo*,
                            TY_NPU_MATMUL_HANDLE*) {
  return Absent(__func__);
}
int32_t TY_NPU_MatMul(TY_NPU_MATMUL_HANDLE, E_TY_NpuID, const T_TY_Mat*, const T_TY_Mat*, T_TY_Mat*,
                      TY_NPU_NN_HANDLE*, int32_t) {
  return Absent(__func__);
}
int32_t TY_NPU_ReleaseMatMul(TY_NPU_MATMUL_HANDLE) { return Absent(__func__); }
int32_t TY_NPU_GetOpNum(TY_NPU_MODEL_HANDLE, int32_t*) { return Absent(__func__); }
int32_t TY_NPU_GetOpListInfo(TY_NPU_MODEL_HANDLE, int32_t, T_TY_OpDesc*) {
  return Absent(__func__);
}
int32_t TY_NPU_SetProfileOn(TY_NPU_MODEL_HANDLE) { return Absent(__func__); }
int32_t TY_NPU_SetProfileOff(TY_NPU_MODEL_HANDLE) { return Absent(__func__); }
int32_t TY_NPU_GetProfileInfo(TY_NPU_TASK_HANDLE, int32_t, int32_t*, T_TY_OpProfileInfo*) {
  return Absent(__func__);
}
int32_t TY_NPU_SetDumpOp(TY_NPU_TASK_HANDLE, int32_t, T_TY_OpDumpInfo*) { return Absent(__func__); }
