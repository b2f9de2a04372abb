/* Declares only the part of the video pipeline that xmedia_sys.h needs. */
#ifndef XMEDIA_COMMON_H_
#define XMEDIA_COMMON_H_

#include "xmedia_errcode.h"

#define VI_MAX_PIPE_NUM 6

#endif
