/* `first_result HOW MODEL` gets one result of a model through npud, and exits. HOW is where the
 * program puts the file: mapped, heap or block. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fhhcp/npu.h"
#include "types/vmm_api.h"

static void Must(int holds) {
  if (!holds) _exit(1);
}

static T_TY_Mem Allocate(uint32_t size) {
  FH_UINT64 physical = 0;
  void* pointer = NULL;
  Must(FH_SYS_VmmAllocEx64(&physical, &pointer, NULL, NULL, size, 8) == 0);
  return (T_TY_Mem){physical, (uintptr_t)pointer, size};
}

static T_TY_Mem FloatsFor(const T_TY_TensorDesc* tensor) {
  uint32_t size = sizeof(float);
  for (int32_t i = 0; i < tensor->numDims; ++i) size *= tensor->dims[i];
  return Allocate(size);
}

int main(int argc, char** argv) {
  Must(argc == 3 && TY_NPU_SysInit() == 0);
  const int file = open(argv[2], O_RDONLY);
  const int32_t size = (int32_t)lseek(file, 0, SEEK_END);
  void* bytes = NULL;
  if (strcmp(argv[1], "mapped") == 0) {
    bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  } else {
    bytes = strcmp(argv[1], "heap") == 0 ? malloc(size) : (void*)(uintptr_t)Allocate(size).virAddr;
    Must(pread(file, bytes, size, 0) == size);
  }
  static T_TY_ModelDesc description;
  TY_NPU_MODEL_HANDLE model = NULL;
  TY_NPU_TASK_HANDLE task = NULL;
  Must(TY_NPU_CreateModel(bytes, size, NULL, NULL, &description, &model) == 0);
  Must(TY_NPU_CreateTask(model, NULL, NULL, &task) == 0);
  const T_TY_TaskInput input = {FloatsFor(&description.ioDesc.in[0].tensor),
                                description.ioDesc.in[0]};
  T_TY_TaskOutput output = {FloatsFor(&description.ioDesc.out[0].tensor)};
  Must(TY_NPU_Forward(task, 0, 1, &input, 1, &output) == 0);
  Must(write(STDOUT_FILENO, "\n", 1) == 1);
  _exit(0);
}
