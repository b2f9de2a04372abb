#include "proto/tynpu/describe.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "proto/base/limits.h"
#include "proto/tensor/model_checks.h"

namespace npud::tynpu {
namespace {

constexpr std::array<std::pair<DataType, E_TY_DataType>, 14> kTypes = {{
    {DataType::kFloat32, E_TY_FLOAT},
    {DataType::kFloat16, E_TY_FLOAT16},
    {DataType::kFloat64, E_TY_DOUBLE},
    {DataType::kInt4, E_TY_INT4},
    {DataType::kUint4, E_TY_UINT4},
    {DataType::kInt8, E_TY_INT8},
    {DataType::kUint8, E_TY_UINT8},
    {DataType::kInt16, E_TY_INT16},
    {DataType::kUint16, E_TY_UINT16},
    {DataType::kInt32, E_TY_INT32},
    {DataType::kUint32, E_TY_UINT32},
    {DataType::kInt64, E_TY_INT64},
    {DataType::kUint64, E_TY_UINT64},
    {DataType::kBool, E_TY_BOOL},
}};

E_TY_LayoutFormat LayoutOf(const Shape& shape) {
  if (shape.size() != 4) return E_TY_FORMAT_ND;
  return ChannelsLookLast(shape) ? E_TY_FORMAT_NHWC : E_TY_FORMAT_NCHW;
}

constexpr std::array<std::pair<PixelFormat, E_TY_PixelFormat>, 9> kFormats = {{
    {PixelFormat::kGray, E_TY_PIXEL_FORMAT_YUV_400},
    {PixelFormat::kNv12, E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420},
    {PixelFormat::kNv21, E_TY_PIXEL_FORMAT_YVU_SEMIPLANAR_420},
    {PixelFormat::kYuyv, E_TY_PIXEL_FORMAT_YUYV_PACKED_422},
    {PixelFormat::kUyvy, E_TY_PIXEL_FORMAT_UYVY_PACKED_422},
    {PixelFormat::kRgb, E_TY_PIXEL_FORMAT_RGB_888_PACKED},
    {PixelFormat::kBgr, E_TY_PIXEL_FORMAT_BGR_888_PACKED},
    {PixelFormat::kRgbPlanar, E_TY_PIXEL_FORMAT_RGB_888_PLANAR},
    {PixelFormat::kBgrPlanar, E_TY_PIXEL_FORMAT_BGR_888_PLANAR},
}};

T_TY_BlobDesc ToBlob(const TensorInfo& info, std::string_view kind) {
  CheckFixed(info, kind, /*below_4_gib=*/true);
  T_TY_BlobDesc blob{info.takes_image ? E_TY_BLOB_IMAGE_WITH_PRE_PROC : E_TY_BLOB_DATA};
  blob.tensor = DescribeInner({info.name, info.type, info.item_shape});
  blob.tensor.format = LayoutOf(*info.item_shape);
  if (blob.tensor.dataType == E_TY_DT_UNDEFINED) {
    throw Error(
        Code::kUnsupportedType,
        "{} \"{}\" is {}, which TY_NPU has no type for; change it with `npuctl pack --{}-type`",
        kind, info.name, TraitsOf(info.type).name, kind);
  }
  if (info.item_shape->size() > TY_NPU_MAX_TENSOR_DIM_CNT) {
    throw Error(Code::kUnsupported,
                "{} \"{}\" has {} dimensions, and TY_NPU allows {}; reshape it in the model, or "
                "run it through gRPC",
                kind, info.name, info.item_shape->size(), TY_NPU_MAX_TENSOR_DIM_CNT);
  }
  return blob;
}

}  // namespace

void StoreText(std::span<char> field, std::string_view text) {
  std::ranges::fill(field, '\0');
  Printable(text, field.size() - 1).copy(field.data(), field.size() - 1);
}

T_TY_TensorDesc DescribeInner(const TensorInfo& info) {
  T_TY_TensorDesc tensor{.dataType = E_TY_DT_UNDEFINED, .format = E_TY_FORMAT_ND};
  StoreText(tensor.name, info.name);
  for (const auto& [ours, vendors] : kTypes) {
    if (ours == info.type) tensor.dataType = vendors;
  }
  Shape shape = info.shape.value_or(Shape{kFreeDimension});
  for (; shape.size() > TY_NPU_MAX_TENSOR_DIM_CNT; shape.erase(shape.begin())) {
    shape[1] = std::min(shape[0], shape[1]) < 0 ? kFreeDimension : shape[0] * shape[1];
  }
  for (const int64_t extent : shape) tensor.dims[tensor.numDims++] = extent;
  return tensor;
}

DataType ToType(E_TY_DataType type) {
  for (const auto& [ours, vendors] : kTypes) {
    if (vendors == type) return ours;
  }
  throw Error(Code::kUnsupportedType, "the data type {} is unknown", std::to_underlying(type));
}

Image ToImage(const T_TY_ImgDesc& description) {
  const T_TY_Rect& roi = description.roi;
  for (const auto& [ours, vendors] : kFormats) {
    if (vendors != description.picFormat) continue;
    return {ours,
            description.picWidth,
            description.picHeight,
            description.picWidthStride,
            description.picHeightStride,
            {roi.x, roi.y, roi.width, roi.height}};
  }
  throw Error(Code::kUnknownFormat,
              "the pixel format {} is none of grey, NV12, NV21, YUYV, UYVY, RGB and BGR",
              std::to_underlying(description.picFormat));
}

T_TY_ImgDesc FromImage(const Image& image) {
  T_TY_ImgDesc description{};
  for (const auto& [ours, vendors] : kFormats) {
    if (ours == image.format) description.picFormat = vendors;
  }
  description.picWidth = image.width;
  description.picHeight = image.height;
  description.picWidthStride = image.width_stride;
  description.picHeightStride = image.height_stride;
  description.roi = {image.roi.x, image.roi.y, image.roi.width, image.roi.height};
  return description;
}

void Describe(const ModelInfo& model, T_TY_ModelDesc& description) {
  static_assert(kMaxOperands <= TY_NPU_MODLE_BLOB_MAX_INPUT_NUM);
  std::memset(&description, 0, sizeof description);
  T_TY_ModelIODesc& io = description.ioDesc;
  for (const TensorInfo& input : model.inputs) io.in[io.inputNum++] = ToBlob(input, "input");
  for (const TensorInfo& output : model.outputs) io.out[io.outputNum++] = ToBlob(output, "output");
  StoreText(description.info.version, model.producer);
}

std::string TypeNames() {
  const auto name = [](DataType type) { return TraitsOf(type).name; };
  return Join(kTypes | std::views::keys | std::views::transform(name), ",");
}

}  // namespace npud::tynpu
