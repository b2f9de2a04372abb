/* Scaling and converting images, on the code that prepares a model's frames. Valid C11 and C++11.
 *
 * Every function is thread-safe. It returns 0, a code of E_TY_CV_Error, or one from npud.h, and
 * then npud_last_error() names the cause. The work is a job on device 0, scheduled like any other.
 */
#ifndef CV_H_
#define CV_H_

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TY_CV_MAX_IMG_NUM 32
#define TY_CV_MIN_IMG_WIDTH 20
#define TY_CV_MIN_IMG_HEIGHT 20
#define TY_CV_MAX_IMG_WIDTH 8192
#define TY_CV_MAX_IMG_HEIGHT 8192

typedef uint64_t TY_CV_TASK_HANDLE;

/* Like TY_NPU_SysInit and TY_NPU_SysExit, and independent of them. */
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_SysInit(void);
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_SysExit(void);

TY_NPU_FUNC_VISIBILITY int32_t TY_CV_GetVersion(int32_t* majorVersion, int32_t* minorVersion,
                                                int32_t* patchVersion);

/* Each of these scales the ROI of src[i] bilinearly to all of dst[i], and converts its format.
 *
 * A source is grey, NV12, NV21, YUYV, UYVY, RGB or BGR. A result is grey, RGB or BGR, packed or
 * planar; its ROI is zeros or all of it. YUV is BT.601 in limited range, and turns grey by keeping
 * its luma. With `isBlock` 0 the call returns at once, and `handle` is for TY_CV_Query. Otherwise
 * `handle` may be null. */
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_CvtResize(T_TY_Image src[], T_TY_Image dst[], int32_t count,
                                               TY_CV_TASK_HANDLE* handle, int32_t isBlock);
/* The formats must be equal. */
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_Resize(T_TY_Image src[], T_TY_Image dst[], int32_t count,
                                            TY_CV_TASK_HANDLE* handle, int32_t isBlock);
/* The result must have the size of the source's ROI. */
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_CvtColor(T_TY_Image src[], T_TY_Image dst[], int32_t count,
                                              TY_CV_TASK_HANDLE* handle, int32_t isBlock);

/* Like TY_NPU_Query. */
TY_NPU_FUNC_VISIBILITY int32_t TY_CV_Query(TY_CV_TASK_HANDLE handle, E_TY_Bool* status,
                                           int32_t isBlock);

#ifdef __cplusplus
}
#endif

#endif /* CV_H_ */
