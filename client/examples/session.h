/* What the examples have in common: a model with one input and one output, ready to run. This is
 * the set-up that any TY_NPU program does, and it uses nothing of npud's own. */
#pragma once

#include <fhhcp/npu.h>

typedef struct Session {
  T_TY_ModelDesc description;
  TY_NPU_MODEL_HANDLE model;
  TY_NPU_TASK_HANDLE task;
} Session;

/* Exits if the vendor call has failed. The library has printed why. */
void Check(int32_t code);

/* Exits unless the model has one float input and one float output. */
void OpenSession(Session* session, const char* model_path);
void CloseSession(Session* session);

/* Pool memory for a float tensor, which the device uses in place. */
T_TY_Mem AllocateTensor(const T_TY_TensorDesc* tensor);
float* FloatsOf(T_TY_Mem mem);

double NowInMilliseconds(void);
