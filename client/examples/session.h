/* Prepares a model with one image input and one output for the examples to run. This is the set-up
 * that any TY_NPU program does, and it uses nothing of npud's own. */
#pragma once

#include <fhhcp/npu.h>

typedef struct Session {
  T_TY_ModelDesc description;
  TY_NPU_MODEL_HANDLE model;
  TY_NPU_TASK_HANDLE task;
} Session;

/* Exits if the vendor call has failed. The library has printed why. */
void Check(int32_t code);

/* Exits unless the model is packed to take one image, and has one float output. */
void OpenSession(Session* session, const char* model_path);
void CloseSession(Session* session);

/* These allocate pool memory, which the device uses in place. A frame is NV12 or packed RGB. */
T_TY_TaskInput AllocateFrame(E_TY_PixelFormat format, int width, int height);
T_TY_TaskOutput AllocateOutput(const Session* session);
void* PointerTo(T_TY_Mem mem);

double NowInMilliseconds(void);
