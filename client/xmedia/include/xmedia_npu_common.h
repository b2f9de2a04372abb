/* Defines the types of xmedia_npu.h. */
#ifndef XMEDIA_NPU_COMMON_H_
#define XMEDIA_NPU_COMMON_H_

#include "xmedia_type.h"

typedef struct {
  xmedia_uintptr_t phy_addr;
  xmedia_u32 buff_len;
} xmedia_npu_proc_t;

#endif
