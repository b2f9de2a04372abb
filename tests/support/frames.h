// Frames in every format, and what OpenCV makes of them.
#pragma once

#include <opencv2/core.hpp>
#include <vector>

#include "fhhcp/base.h"
#include "proto/base/text.h"

namespace npud::testing {

struct FrameFormat {
  const char* name;
  E_TY_PixelFormat code;
};

inline constexpr std::array<FrameFormat, 9> kFormats = {{
    {"NV12", E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420},
    {"NV21", E_TY_PIXEL_FORMAT_YVU_SEMIPLANAR_420},
    {"YUYV", E_TY_PIXEL_FORMAT_YUYV_PACKED_422},
    {"UYVY", E_TY_PIXEL_FORMAT_UYVY_PACKED_422},
    {"grey", E_TY_PIXEL_FORMAT_YUV_400},
    {"RGB", E_TY_PIXEL_FORMAT_RGB_888_PACKED},
    {"BGR", E_TY_PIXEL_FORMAT_BGR_888_PACKED},
    {"planar RGB", E_TY_PIXEL_FORMAT_RGB_888_PLANAR},
    {"planar BGR", E_TY_PIXEL_FORMAT_BGR_888_PLANAR},
}};

// A pool block of noise, which shows any pixel that is taken from the wrong place. Strides that
// are not given are the size; those of YUV must be even.
T_TY_Image Noise(T_TY_ImgDesc description);

// The ROI in RGB. It may share the frame's memory, or `scratch`.
cv::Mat ToRgb(const T_TY_Image& frame, cv::Mat& scratch);

}  // namespace npud::testing
