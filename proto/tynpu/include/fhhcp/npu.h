/* The TY_NPU API, served by npud. Valid C11 and C++11.
 *
 * The usual order is TY_NPU_SysInit, create a model, create a task, allocate its inputs and outputs
 * (types/vmm_api.h), one Forward call for each frame, and the releases in any order. Whatever a
 * process has not released returns when it ends.
 *
 * Every function is thread-safe. It returns 0, or a code from base.h or npud.h, and then
 * npud_last_error() names the cause. A model is an ONNX file. The daemon provides all working
 * memory, so the MemSize functions ask for no segments, and segments passed back are ignored. */
#ifndef TY_NPU_H_
#define TY_NPU_H_

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Clock rates of the vendor's chips, in MHz. TY_NPU_QueryCapacity gives the real device's. */
#if defined(DP2000_300) || defined(CPU_SIMU_300)
#define TY_NU_MAX_FREQ 792
#elif defined(DP2000_310) || defined(CPU_SIMU_310)
#define TY_NU_MAX_FREQ 743.1
#else
#define TY_NU_MAX_FREQ 768
#endif
#define TY_VU_MAX_FREQ (TY_NU_MAX_FREQ / 2)

#define TY_NPU_MODEL_VERSION_LEN 64
#define TY_NPU_MODEL_COMPILE_DATE_LEN 32
#define TY_NPU_NU_SUPPORT_DATA_FORMAT_LEN 256
#define TY_NPU_VU_SUPPORT_DATA_FORMAT_LEN 256
#define TY_NPU_PROFILE_MEM_THROUGHPUT_TYPE_NUM 8
#define TY_NPU_PROFILE_UNVALID (-1)

typedef void* TY_NPU_MODEL_HANDLE;
typedef void* TY_NPU_TASK_HANDLE;
typedef void* TY_NPU_MATMUL_HANDLE;
typedef uint64_t TY_NPU_NN_HANDLE; /* an asynchronous job */

#pragma pack(push, 4)

/* Inputs and outputs in the model's order. A free first dimension is reported as 1. */
typedef struct TY_ModelIODesc {
  uint32_t inputNum;
  uint32_t outputNum;
  T_TY_BlobDesc in[TY_NPU_MODLE_BLOB_MAX_INPUT_NUM];
  T_TY_BlobDesc out[TY_NPU_MODLE_BLOB_MAX_OUTPUT_NUM];
} T_TY_ModelIODesc;

typedef struct TY_ModelCommonInfo {
  char version[TY_NPU_MODEL_VERSION_LEN];          /* the program that produced the file */
  char compileDate[TY_NPU_MODEL_COMPILE_DATE_LEN]; /* empty: ONNX files carry no date */
} T_TY_ModelCommonInfo;

typedef struct TY_ModelDesc {
  T_TY_ModelIODesc ioDesc;
  T_TY_ModelCommonInfo info;
} T_TY_ModelDesc;

typedef struct TY_ModelCfgParam {
  int32_t reserve;
} T_TY_ModelCfgParam;

typedef struct TY_TaskCfgParam {
  /* Counts up to the model's packed --max-batch, or if its first dimension is free and every buffer
   * of a run holds exactly this many items. Otherwise a run has one item. */
  int32_t batchNum;
  int32_t reserve;
} T_TY_TaskCfgParam;

typedef struct TY_TaskInput {
  T_TY_Mem dataIn;
  T_TY_BlobDesc
      descIn; /* for an image input, IMAGE or IMAGE_WITH_PRE_PROC with `img`; else ignored */
} T_TY_TaskInput;

typedef struct TY_TaskOutput {
  T_TY_Mem dataOut;
} T_TY_TaskOutput;

typedef struct TY_OpWeightInfo {
  int32_t reserved; /* the bytes that T_TY_OpDumpInfo.weight needs */
} T_TY_OpWeightInfo;

typedef struct TY_OpQuaInfo {
  int32_t reserved; /* the bytes that T_TY_OpDumpInfo.quanti needs */
} T_TY_OpWQuaInfo;

/* Its inputs are those that are not constant. Shapes are for a batch of one, with -1 for what
 * depends on the data. Of more than five dimensions, the first ones are multiplied together. */
typedef struct TY_OpDesc {
  char name[TY_NPU_OPTYPE_STRING_MAX_LEN];
  int32_t id;
  int32_t numInputs;
  int32_t numOutputs;
  T_TY_BlobDesc inputDesc[TY_NPU_MODLE_BLOB_MAX_INPUT_NUM];
  T_TY_BlobDesc outputDesc[TY_NPU_MODLE_BLOB_MAX_OUTPUT_NUM];
  T_TY_OpWeightInfo weightInfo;
  T_TY_OpWQuaInfo quaInfo;
} T_TY_OpDesc;

/* A figure that the device cannot measure is TY_NPU_PROFILE_UNVALID. */
typedef struct TY_Profile {
  E_TY_EngineType type;
  float executeTime;  /* ms */
  float macUtilRate;  /* 0 to 1 */
  float ddrBandWidth; /* MB/s */
  uint64_t cycles;
  uint64_t memThroughput[TY_NPU_PROFILE_MEM_THROUGHPUT_TYPE_NUM];
} T_TY_Profile;

typedef struct TY_OpProfileInfo {
  char opName[TY_NPU_OPTYPE_STRING_MAX_LEN];
  T_TY_Profile profile;
} T_TY_OpProfileInfo;

/* "nu" is the unit that runs networks, and "vu" the vector unit. What is unknown is 0. */
typedef struct TY_NpuHwCapacity {
  uint32_t nuCurrFreq; /* MHz */
  uint32_t nuMaxFreq;
  uint32_t vuCurrFreq;
  uint32_t vuMaxFreq;
  float nuTops;
  float vuTops;
  char nuDataFmt[TY_NPU_NU_SUPPORT_DATA_FORMAT_LEN]; /* element types, between commas */
  char vuDataFmt[TY_NPU_VU_SUPPORT_DATA_FORMAT_LEN];
} T_TY_NpuHwCapacity;

typedef struct TY_NpuDrvCapacity {
  uint32_t taskQueDepth;
} T_TY_NpuDrvCapacity;

typedef struct TY_NpuCapacityInfo {
  T_TY_NpuHwCapacity hardware;
  T_TY_NpuDrvCapacity driver;
} T_TY_NpuCapacityInfo;

/* The jobs of all clients on one device. */
typedef struct TY_NpuPayLoadInfo {
  uint32_t waitTaskCnt; /* admitted and not started */
  uint32_t resTaskCnt;  /* the queue depth minus the unfinished jobs, never below 0 */
  uint32_t allTaskCnt;  /* the queue depth */
  float rate;           /* unfinished jobs over the queue depth, from 0 to 100 */
} T_TY_NpuPayLoadInfo;

/* Inputs and outputs are dense and row-major, as T_TY_OpDesc describes them. `weight` and `quanti`
 * get a record for each tensor: a T_TY_TensorDesc, then the data, each padded to 8 bytes. */
typedef struct TY_OpDumpInfo {
  char name[TY_NPU_OPTYPE_STRING_MAX_LEN];
  int32_t typeMask; /* 1 inputs, 2 outputs, 4 weights, 8 quantisation parameters */
  int32_t numInput; /* these two are filled in */
  int32_t numOutput;
  T_TY_Mem weight;
  T_TY_Mem quanti;
  T_TY_Mem inputs[TY_NPU_MODLE_BLOB_MAX_INPUT_NUM];
  T_TY_Mem outputs[TY_NPU_MODLE_BLOB_MAX_OUTPUT_NUM];
} T_TY_OpDumpInfo;

typedef struct TY_Mat {
  uint32_t rows;
  uint32_t cols;
  E_TY_DataType dataType;
  uint32_t rowStride; /* the bytes of one row, or 0: rows follow each other */
  T_TY_Mem mem;
  uint32_t reserved[2];
} T_TY_Mat;

typedef struct TY_MatMulCfg {
  uint32_t maxM;
  uint32_t maxN;
  uint32_t maxK;     /* at most 131071, so that no sum overflows */
  uint32_t priority; /* 0, or 1 to preempt normal work */
  uint32_t reserved[2];
} T_TY_MatMulCfg;

#pragma pack(pop)

/* ---- The library ---- */

/* Connects to the daemon, waiting a second for one that is starting. If that fails, later calls
 * try again. It may be repeated. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_SysInit(void);

/* Once it has matched every TY_NPU_SysInit, releases all models, tasks and jobs, but no memory
 * blocks. A surplus call does nothing. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_SysExit(void);

TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetVersion(int32_t* majorVersion, int32_t* minorVersion,
                                                 int32_t* patchVersion);

/* ---- Models and tasks ---- */

TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetModelMemSize(const void* model, int32_t modelSize,
                                                      T_TY_MemSegmentInfo* modelMemInfo);

/* Loads a model from any memory, which may be freed afterwards. `configParam` and `modelMem` may
 * be null. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_CreateModel(const void* model, int32_t modelSize,
                                                  const T_TY_ModelCfgParam* configParam,
                                                  const T_TY_MemSegmentInfo* modelMem,
                                                  T_TY_ModelDesc* desc,
                                                  TY_NPU_MODEL_HANDLE* modelHandle);

/* The same, from `model->memInfo[0].mem`. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_CreateModelFromPhyMem(const T_TY_MemSegmentInfo* model,
                                                            const T_TY_ModelCfgParam* configParam,
                                                            const T_TY_MemSegmentInfo* modelMem,
                                                            T_TY_ModelDesc* desc,
                                                            TY_NPU_MODEL_HANDLE* modelHandle);

TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetTaskMemSize(TY_NPU_MODEL_HANDLE modelHandle,
                                                     const T_TY_TaskCfgParam* configParam,
                                                     T_TY_MemSegmentInfo* taskMem);

/* `configParam` and `taskMem` may be null. A task may have many jobs at once. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_CreateTask(TY_NPU_MODEL_HANDLE modelHandle,
                                                 const T_TY_TaskCfgParam* configParam,
                                                 const T_TY_MemSegmentInfo* taskMem,
                                                 TY_NPU_TASK_HANDLE* taskHandle);

/* Jobs under way still complete, and a task keeps working after its model is released. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ReleaseTask(TY_NPU_TASK_HANDLE taskHandle);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ReleaseModel(TY_NPU_MODEL_HANDLE modelHandle);

/* ---- Running ----
 * Buffers may be larger than their tensors, and inputs may overlap outputs. `priority` is 0, or 1
 * to preempt normal work. Calls that name none use 0, or 1 under NPUD_PRIORITY=high. */

/* Block until the outputs are written, waiting their turn if the queue is full. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_Forward(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId,
                                              uint32_t inputNum, const T_TY_TaskInput taskInput[],
                                              uint32_t outputNum,
                                              const T_TY_TaskOutput taskOutput[]);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ForwardPriority(TY_NPU_TASK_HANDLE taskHandle,
                                                      E_TY_NpuID npuId, uint32_t inputNum,
                                                      const T_TY_TaskInput taskInput[],
                                                      uint32_t outputNum,
                                                      const T_TY_TaskOutput taskOutput[],
                                                      uint32_t priority);

/* Return once the job is checked and queued, or at once with NPUD_ERR_QUEUE_FULL. Leave its
 * buffers alone until TY_NPU_Query has reported it finished. Jobs may finish in any order. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ForwardAsync(TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId,
                                                   uint32_t inputNum,
                                                   const T_TY_TaskInput taskInput[],
                                                   uint32_t outputNum,
                                                   const T_TY_TaskOutput taskOutput[],
                                                   TY_NPU_NN_HANDLE* nnHandle);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ForwardAsyncPriority(
    TY_NPU_TASK_HANDLE taskHandle, E_TY_NpuID npuId, uint32_t inputNum,
    const T_TY_TaskInput taskInput[], uint32_t outputNum, const T_TY_TaskOutput taskOutput[],
    TY_NPU_NN_HANDLE* nnHandle, uint32_t priority);

/* Sets `status` to whether the job has finished, after waiting for that if `isBlock` is not 0.
 * Returns the job's error if it failed. A process may have 1024 jobs that have not been reported
 * finished, and the latest 1024 that have can be asked about again. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_Query(E_TY_NpuID npuId, TY_NPU_NN_HANDLE nnHandle,
                                            E_TY_Bool* status, int32_t isBlock);

/* ---- The device ---- */

TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_QueryCapacity(E_TY_NpuID id, T_TY_NpuCapacityInfo* capacity);

/* Exact, and read from shared memory: call it as often as you like. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_QueryLoad(E_TY_NpuID id, T_TY_NpuPayLoadInfo* load);

/* ---- Matrix products ---- */

TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetMatMulMemSize(const T_TY_MatMulCfg* matMulCfg,
                                                       T_TY_MemSegmentInfo* matMulMemInfo);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_CreateMatMul(const T_TY_MatMulCfg* matMulCfg,
                                                   const T_TY_MemSegmentInfo* matMulMemInfo,
                                                   TY_NPU_MATMUL_HANDLE* handle);

/* dstC = srcA times the transpose of srcB, exactly. srcA is int8 of M x K, srcB int8 of N x K, and
 * dstC int32 of M x N. With `isBlock` 0 it returns at once, and `nnHandle` is for TY_NPU_Query.
 * Otherwise `nnHandle` may be null. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_MatMul(TY_NPU_MATMUL_HANDLE handle, E_TY_NpuID npuId,
                                             const T_TY_Mat* srcA, const T_TY_Mat* srcB,
                                             T_TY_Mat* dstC, TY_NPU_NN_HANDLE* nnHandle,
                                             int32_t isBlock);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_ReleaseMatMul(TY_NPU_MATMUL_HANDLE handle);

/* ---- Diagnostics ---- */

/* The operators that really run, after fusing. The list holds the first `opNum` of them. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetOpNum(TY_NPU_MODEL_HANDLE modelHandle, int32_t* opNum);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetOpListInfo(TY_NPU_MODEL_HANDLE modelHandle, int32_t opNum,
                                                    T_TY_OpDesc opDescList[]);

/* While it is on, the runs of this handle's tasks are timed, which makes them several times slower.
 */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_SetProfileOn(TY_NPU_MODEL_HANDLE modelHandle);
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_SetProfileOff(TY_NPU_MODEL_HANDLE modelHandle);

/* The operators' times in the task's latest run. There are none if that was not timed. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_GetProfileInfo(TY_NPU_TASK_HANDLE taskHandle,
                                                     int32_t opProfileNum,
                                                     int32_t* outputProfileNum,
                                                     T_TY_OpProfileInfo opProfiles[]);

/* From now on, each blocking run of the task fills the buffers that `opDumps` names. The array is
 * copied, so call again to change it, or with `opNum` 0 to stop. */
TY_NPU_FUNC_VISIBILITY int32_t TY_NPU_SetDumpOp(TY_NPU_TASK_HANDLE taskHandle, int32_t opNum,
                                                T_TY_OpDumpInfo* opDumps);

#ifdef __cplusplus
}
#endif

#endif /* TY_NPU_H_ */
