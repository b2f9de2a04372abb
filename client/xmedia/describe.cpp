#include "client/xmedia/describe.h"

#include <algorithm>
#include <cstddef>

#include "proto/tensor/model_checks.h"

namespace npud::xmedia {
namespace {

constexpr bool kWide = sizeof(void*) == 8;
static_assert(sizeof(xmedia_cl_tensor_shape) == 72 && sizeof(xmedia_cl_tensor_batch) == 36 &&
              sizeof(xmedia_cl_mem_info) == 28);
static_assert(sizeof(xmedia_cl_tensor) == (kWide ? 112 : 96) &&
              offsetof(xmedia_cl_tensor, size) == (kWide ? 96 : 88));
static_assert(sizeof(xmedia_cl_tensor_info_inout) == (kWide ? 32 : 16));

xmedia_cl_data_type TypeOf(DataType type) {
  switch (type) {
      // clang-format off
    case DataType::kInt8:    return XMEDIA_CL_INT8;
    case DataType::kUint8:   return XMEDIA_CL_UINT8;
    case DataType::kInt16:   return XMEDIA_CL_INT16;
    case DataType::kUint16:  return XMEDIA_CL_UINT16;
    case DataType::kFloat16: return XMEDIA_CL_FP16;
    case DataType::kInt32:   return XMEDIA_CL_INT32;
    case DataType::kFloat32: return XMEDIA_CL_FP32;
    default:                 return XMEDIA_CL_DATA_TYPE_END;
      // clang-format on
  }
}

void CheckTensor(const TensorInfo& info, std::string_view kind) {
  CheckFixed(info, kind, /*below_4_gib=*/true);
  if (TypeOf(info.type) == XMEDIA_CL_DATA_TYPE_END) {
    throw Error(
        Code::kUnsupportedType,
        "{} \"{}\" is {}, which xmedia_cl has no type for; change it with `npuctl pack --{}-type`",
        kind, info.name, TraitsOf(info.type).name, kind);
  }
  if (info.item_shape->size() > XMEDIA_CL_MAX_DIMS_NUM) {
    throw Error(Code::kUnsupported, "{} \"{}\" has {} dimensions, and xmedia_cl allows {}", kind,
                info.name, info.item_shape->size(), XMEDIA_CL_MAX_DIMS_NUM);
  }
}

}  // namespace

void CheckModel(const ModelInfo& model) {
  for (const TensorInfo& info : model.inputs) CheckTensor(info, "input");
  for (const TensorInfo& info : model.outputs) CheckTensor(info, "output");
}

xmedia_cl_tensor Describe(const TensorInfo& info, uint32_t id) {
  const Shape& shape = *info.item_shape;
  xmedia_cl_tensor tensor{id,
                          nullptr,
                          {static_cast<uint32_t>(shape.size()), {}, {}, TypeOf(info.type)},
                          {info.scale, info.zero_point},
                          TraitsOf(info.type).bits / 8,
                          const_cast<char*>(info.name.c_str())};
  for (size_t d = shape.size(); d-- > 0;) {
    tensor.shape.dims[d] = static_cast<uint32_t>(shape[d]);
    tensor.shape.pch[d] = tensor.size;
    tensor.size *= tensor.shape.dims[d];
  }
  return tensor;
}

uint32_t MaxBatch(const ModelInfo& model) {
  if (model.max_batch > 1) return static_cast<uint32_t>(model.max_batch);
  const bool free = std::ranges::any_of(model.inputs, [](auto& input) { return input.batched(); });
  return free ? XMEDIA_CL_BATCH_NUM : 1;
}

}  // namespace npud::xmedia
