/* Prints what a model makes of 1, 2, 3, 4, with the habits of real TY_NPU callers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fhhcp/npu.h"
#include "fhhcp/sys.h"
#include "types/type_def.h"
#include "vmm_api.h"

#define CHECK(call) \
  if ((call) != 0) return __LINE__

/* The struct is not cleared first, and its fields may be only 4-aligned. */
static int Allocate(T_TY_Mem* mem, uint32_t size, uint32_t align) {
  memset(mem, 0xa5, sizeof *mem);
  mem->size = size;
  CHECK(FH_SYS_VmmAllocEx_Cached64(&mem->phyAddr, (void**)&mem->virAddr, "same name", NULL, size,
                                   align));
  return mem->phyAddr == 0 || mem->virAddr == 0;
}

static void* Through32Bits(T_TY_Mem mem) { return (void*)(uintptr_t)(uint32_t)mem.virAddr; }

// NOLINTNEXTLINE(misc-use-internal-linkage): a test calls it in a shared object.
int RunProgram(const char* path) {
  static T_TY_ModelDesc desc;
  T_TY_MemSegmentInfo file;
  T_TY_MemSegmentInfo scratch;
  T_TY_ModelCfgParam model_config;
  T_TY_TaskCfgParam task_config;
  memset(&file, 0xa5, sizeof file);
  memset(&scratch, 0xa5, sizeof scratch);
  memset(&model_config, 0xa5, sizeof model_config);
  memset(&task_config, 0x5a, sizeof task_config);

  T_TY_Mem* bytes = &file.memInfo[0].mem;
  CHECK(Allocate(bytes, 4096, 128));
  FILE* stream = fopen(path, "rb");
  CHECK(stream == NULL);
  bytes->size = (uint32_t)fread(Through32Bits(*bytes), 1, 4096, stream);
  fclose(stream);
  file.segNum = 1;
  file.memInfo[0].allocInfo.size = (int32_t)bytes->size;
  CHECK(FH_SYS_VmmFlushCache64(0, Through32Bits(*bytes), 0));

  TY_NPU_MODEL_HANDLE model = NULL;
  TY_NPU_TASK_HANDLE task = NULL;
  CHECK(TY_SDK_SetLogLevel(3));
  CHECK(TY_NPU_SysInit());
  CHECK(TY_NPU_SysInit());
  CHECK(TY_NPU_CreateModelFromPhyMem(&file, &model_config, &file, &desc, &model));
  TY_NPU_GetTaskMemSize(model, &task_config, &scratch);
  for (int i = 0; i < scratch.segNum; ++i) {
    T_TY_MemInfo* segment = &scratch.memInfo[i];
    CHECK(Allocate(&segment->mem, (uint32_t)segment->allocInfo.size,
                   segment->allocInfo.alignByteSize));
  }
  CHECK(TY_NPU_CreateTask(model, &task_config, &scratch, &task));

  static const float values[4] = {1, 2, 3, 4};
  T_TY_TaskInput input;
  T_TY_TaskOutput output;
  input.descIn = desc.ioDesc.in[0];
  CHECK(Allocate(&input.dataIn, sizeof values, 8));
  CHECK(Allocate(&output.dataOut, 4 * sizeof values, scratch.memInfo[0].allocInfo.alignByteSize));
  memcpy(Through32Bits(input.dataIn), values, sizeof values);
  CHECK(TY_NPU_ForwardPriority(task, E_TY_NPU_ID_0, 1, &input, 1, &output, 0));
  const float* results = (const float*)Through32Bits(output.dataOut);
  printf("%g %g %g %g\n", results[0], results[1], results[2], results[3]);

  CHECK(TY_NPU_ReleaseModel(model));
  CHECK(TY_NPU_ReleaseTask(task));
  for (int i = 0; i < 3; ++i) CHECK(TY_NPU_SysExit());
  CHECK(FH_SYS_VmmFree((FH_UINT32)bytes->phyAddr));
  return FH_SYS_VmmFreeOne64(input.dataIn.phyAddr);
}

int main(int argc, char** argv) { return argc == 2 ? RunProgram(argv[1]) : 2; }
