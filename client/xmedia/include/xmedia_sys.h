/* Declares the start-up calls and the queries of the chip. Results are 0 or an XMEDIA_ERRCODE_. */
#ifndef XMEDIA_SYS_H_
#define XMEDIA_SYS_H_

#include "common.h"
#include "xmedia_type.h"
#include "xmedia_video_common.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct {
  xmedia_pipe_work_mode pipe_mode[VI_MAX_PIPE_NUM];
} xmedia_sys_config;

typedef struct {
  xmedia_u32 id[6];
} xmedia_unique_id;

/* These have nothing to do, and succeed. `config` may be null. */
xmedia_s32 xmedia_sys_init(const xmedia_sys_config* config);
xmedia_s32 xmedia_sys_exit(void);

/* These return XMEDIA_ERRCODE_NOT_SUPPORT. */
xmedia_s32 xmedia_sys_get_chip_id(xmedia_u32* id);
xmedia_s32 xmedia_sys_get_custom_code(xmedia_u32* code);
xmedia_s32 xmedia_sys_get_unique_id(xmedia_unique_id* id);
xmedia_s32 xmedia_sys_get_cur_pts(xmedia_u64* pts);
xmedia_s32 xmedia_sys_init_pts_base(xmedia_u64 pts);
xmedia_s32 xmedia_sys_sync_pts(xmedia_u64 pts);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
