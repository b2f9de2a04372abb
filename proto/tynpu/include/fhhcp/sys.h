/* Settings of the library as a whole. Each function returns 0, or a code from base.h. */
#ifndef _NPU_SYS_H_
#define _NPU_SYS_H_

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the vendor's API that this library follows. */
TY_NPU_FUNC_VISIBILITY int32_t TY_SDK_GetVersion(int32_t* majorVersion, int32_t* minorVersion,
                                                 int32_t* patchVersion);

/* At 0 to 3 the library prints its errors, and nothing else. At 4 it prints nothing. */
TY_NPU_FUNC_VISIBILITY int32_t TY_SDK_SetLogLevel(uint32_t level);

/* Succeeds and changes nothing: one client does not set the power mode of a shared device. */
TY_NPU_FUNC_VISIBILITY int32_t TY_SDK_EnableLowPower(int32_t enable);

#ifdef __cplusplus
}
#endif

#endif /* _NPU_SYS_H_ */
