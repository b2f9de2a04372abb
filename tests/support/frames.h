// Makes frames in every pixel format, and converts them with OpenCV for comparison.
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

// Returns a frame of noise in a pool block, which exposes any pixel read from the wrong place. A
// stride of zero defaults to the width or height. YUV strides must be even.
T_TY_Image Noise(T_TY_ImgDesc description);

// Returns the frame's ROI in RGB. The result may share memory with the frame or with `scratch`.
cv::Mat ToRgb(const T_TY_Image& frame, cv::Mat& scratch);

}  // namespace npud::testing
