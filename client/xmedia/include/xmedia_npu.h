/* Declares the queries of the driver. Results are 0 or an XMEDIA_ERRCODE_. */
#ifndef XMEDIA_NPU_H_
#define XMEDIA_NPU_H_

#include "xmedia_npu_common.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Gives the load of device 0, from 0 to 100: its unfinished jobs over the queue's depth. */
xmedia_s32 xmedia_npu_get_usage_rate(xmedia_float* rate);

/* These return XMEDIA_ERRCODE_NOT_SUPPORT. */
xmedia_s32 xmedia_npu_set_quick_start_flag(xmedia_u32 flag);
xmedia_s32 xmedia_npu_get_quick_start_flag(xmedia_u32* flag);
xmedia_s32 xmedia_npu_get_proc_info(xmedia_npu_proc_t* info);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
