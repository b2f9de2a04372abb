/* Declares only the part of the video pipeline that xmedia_sys.h needs. */
#ifndef XMEDIA_VIDEO_COMMON_H_
#define XMEDIA_VIDEO_COMMON_H_

typedef enum {
  XMEDIA_WORK_MODE_OFFLINE = 0,
  XMEDIA_WORK_MODE_ONLINE = 1,
  XMEDIA_WORK_MODE_MAX = 2
} xmedia_work_mode;

typedef struct {
  xmedia_work_mode vicap_viproc_mode;
  xmedia_work_mode viproc_vpss_mode;
  xmedia_work_mode gdc_vpss_mode;
} xmedia_pipe_work_mode;

#endif
