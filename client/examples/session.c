#include "session.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <types/vmm_api.h>

void Check(int32_t code) {
  if (code != 0) exit(1);
}

static T_TY_Mem Allocate(uint32_t size) {
  FH_UINT64 physical = 0;
  void* pointer = NULL;
  Check(FH_SYS_VmmAllocEx_Cached64(&physical, &pointer, "example", NULL, size, 128));
  return (T_TY_Mem){physical, (uintptr_t)pointer, size};
}

static T_TY_Mem ReadFile(const char* path) {
  struct stat facts;
  FILE* file = fopen(path, "rb");
  if (file != NULL && stat(path, &facts) == 0) {
    const T_TY_Mem mem = Allocate((uint32_t)facts.st_size);
    if (fread(PointerTo(mem), 1, mem.size, file) == mem.size && fclose(file) == 0) return mem;
  }
  perror(path);
  exit(1);
}

void OpenSession(Session* session, const char* model_path) {
  Check(TY_NPU_SysInit());
  T_TY_MemSegmentInfo file = {.segNum = 1};
  file.memInfo[0].mem = ReadFile(model_path);
  Check(TY_NPU_CreateModelFromPhyMem(&file, NULL, NULL, &session->description, &session->model));
  Check(FH_SYS_VmmFreeOne64(file.memInfo[0].mem.phyAddr)); /* The daemon has its own copy. */
  Check(TY_NPU_CreateTask(session->model, NULL, NULL, &session->task));

  const T_TY_ModelIODesc* io = &session->description.ioDesc;
  if (io->inputNum != 1 || io->in[0].type != E_TY_BLOB_IMAGE_WITH_PRE_PROC || io->outputNum != 1 ||
      io->out[0].tensor.dataType != E_TY_FLOAT) {
    fprintf(stderr, "%s must have one input, packed with --image, and one float output\n",
            model_path);
    exit(1);
  }
}

void CloseSession(Session* session) {
  Check(TY_NPU_ReleaseTask(session->task));
  Check(TY_NPU_ReleaseModel(session->model));
  Check(TY_NPU_SysExit());
}

T_TY_TaskInput AllocateFrame(E_TY_PixelFormat format, int width, int height) {
  const uint32_t pixels = (uint32_t)width * (uint32_t)height;
  const uint32_t size =
      format == E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420 ? pixels / 2 * 3 : pixels * 3;
  T_TY_TaskInput input = {Allocate(size), {E_TY_BLOB_IMAGE}};
  input.descIn.img = (T_TY_ImgDesc){format, width, height, width, height};
  return input;
}

T_TY_TaskOutput AllocateOutput(const Session* session) {
  const T_TY_TensorDesc* tensor = &session->description.ioDesc.out[0].tensor;
  uint32_t size = sizeof(float);
  for (int i = 0; i < tensor->numDims; ++i) size *= (uint32_t)tensor->dims[i];
  return (T_TY_TaskOutput){Allocate(size)};
}

void* PointerTo(T_TY_Mem mem) { return (void*)(uintptr_t)mem.virAddr; }

double NowInMilliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
