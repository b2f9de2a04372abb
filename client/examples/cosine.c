/* Takes the cosine of some numbers on the device, through AscendCL. */

#include <stdlib.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_cos.h"

/* Exits if a call has failed. The library has already printed why. */
static void Must(int code) {
  if (code != ACL_SUCCESS) exit(1);
}

int main(void) {
  float values[] = {0, 1, 2};
  const int64_t shape[] = {3};
  void* device = NULL;
  Must(aclInit(NULL));
  Must(aclrtSetDevice(0));
  Must(aclrtMalloc(&device, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
  Must(aclrtMemcpy(device, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE));

  aclTensor* tensor =
      aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, device);
  uint64_t workspace = 0;
  aclOpExecutor* executor = NULL;
  Must(aclnnInplaceCosGetWorkspaceSize(tensor, &workspace, &executor));
  Must(aclnnInplaceCos(NULL, workspace, executor, NULL));
  Must(aclrtSynchronizeStream(NULL));

  Must(aclrtMemcpy(values, sizeof values, device, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST));
  printf("%.4f %.4f %.4f\n", values[0], values[1], values[2]);
  Must(aclDestroyTensor(tensor));
  return aclFinalize();
}
