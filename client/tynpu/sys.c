/* Implements fhhcp/sys.h. */

#include "fhhcp/sys.h"

#include "fhhcp/npu.h"
#include "npud.h"

int32_t TY_SDK_GetVersion(int32_t* majorVersion, int32_t* minorVersion, int32_t* patchVersion) {
  return TY_NPU_GetVersion(majorVersion, minorVersion, patchVersion);
}

int32_t TY_SDK_SetLogLevel(uint32_t level) {
  enum { kSilent = 4 };
  npud_print_errors(level < kSilent);
  return TY_NPU_SUCCESS;
}

int32_t TY_SDK_EnableLowPower(int32_t enable) {
  (void)enable;
  return TY_NPU_SUCCESS;
}
