#include "tests/support/frames.h"

#include <opencv2/imgproc.hpp>

#include "tests/support/program.h"

namespace npud::testing {
namespace {

// Describes how OpenCV stores a frame of one pixel format.
struct Storage {
  int half_heights;
  int type;
  int to_rgb;
};

Storage StorageOf(E_TY_PixelFormat format) {
  switch (format) {
      // clang-format off
    case E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420: return {3, CV_8UC1, cv::COLOR_YUV2RGB_NV12};
    case E_TY_PIXEL_FORMAT_YVU_SEMIPLANAR_420: return {3, CV_8UC1, cv::COLOR_YUV2RGB_NV21};
    case E_TY_PIXEL_FORMAT_YUYV_PACKED_422:    return {2, CV_8UC2, cv::COLOR_YUV2RGB_YUYV};
    case E_TY_PIXEL_FORMAT_UYVY_PACKED_422:    return {2, CV_8UC2, cv::COLOR_YUV2RGB_UYVY};
    case E_TY_PIXEL_FORMAT_YUV_400:            return {2, CV_8UC1, cv::COLOR_GRAY2RGB};
    case E_TY_PIXEL_FORMAT_RGB_888_PACKED:     return {2, CV_8UC3, -1};
    case E_TY_PIXEL_FORMAT_BGR_888_PACKED:     return {2, CV_8UC3, cv::COLOR_BGR2RGB};
    default:                                   return {6, CV_8UC1, -1};
      // clang-format on
  }
}

cv::Mat Whole(const T_TY_ImgDesc& frame, void* data) {
  const Storage storage = StorageOf(frame.picFormat);
  return {frame.picHeightStride * storage.half_heights / 2, frame.picWidthStride, storage.type,
          data};
}

}  // namespace

T_TY_Image Noise(T_TY_ImgDesc description) {
  if (description.picWidthStride == 0) description.picWidthStride = description.picWidth;
  if (description.picHeightStride == 0) description.picHeightStride = description.picHeight;
  const cv::Mat shape = Whole(description, &description);
  const T_TY_Mem block = Allocate(shape.total() * shape.elemSize());
  cv::randu(Whole(description, View(block).data()), cv::Scalar::all(0), cv::Scalar::all(256));
  return {description, block};
}

cv::Mat ToRgb(const T_TY_Image& frame, cv::Mat& scratch) {
  const T_TY_ImgDesc& description = frame.desc;
  cv::Mat whole = Whole(description, View(frame.mem).data());
  const Storage storage = StorageOf(description.picFormat);
  if (storage.half_heights == 6) {
    const auto plane = [&](int i) {
      return whole.rowRange(i * whole.rows / 3, (i + 1) * whole.rows / 3);
    };
    const int red = description.picFormat == E_TY_PIXEL_FORMAT_RGB_888_PLANAR ? 0 : 2;
    cv::merge(std::vector{plane(red), plane(1), plane(2 - red)}, scratch);
    whole = scratch;
  } else if (storage.to_rgb >= 0) {
    cv::cvtColor(whole, scratch, storage.to_rgb);
    whole = scratch;
  }
  const T_TY_Rect& roi = description.roi;
  return whole(roi.width == 0 ? cv::Rect(0, 0, description.picWidth, description.picHeight)
                              : cv::Rect(roi.x, roi.y, roi.width, roi.height));
}

}  // namespace npud::testing
