#include "client/tynpu/describe.h"

#include "client/tynpu/boundary.h"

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

// ONNX records no layout. Its convention is channels first, unless the shape plainly is not.
E_TY_LayoutFormat LayoutOf(const Shape& shape) {
  constexpr int64_t kMostImageChannels = 4;
  if (shape.size() != 4) return E_TY_FORMAT_ND;
  const bool channels_last =
      shape[3] <= kMostImageChannels && shape[3] < shape[2] && shape[1] > kMostImageChannels;
  return channels_last ? E_TY_FORMAT_NHWC : E_TY_FORMAT_NCHW;
}

T_TY_BlobDesc ToBlob(const TensorInfo& info) {
  const auto* type =
      std::find_if(kTypes.begin(), kTypes.end(), [&](auto& t) { return t.first == info.type; });
  if (type == kTypes.end()) {
    throw Error(Code::kUnsupportedType, "\"", info.name, "\" is ", TraitsOf(info.type).name,
                ", which TY_NPU has no type for; cast it in the model, or run it through gRPC");
  }
  const Shape& shape = *info.item_shape;
  if (shape.size() > TY_NPU_MAX_TENSOR_DIM_CNT) {
    throw Error(Code::kUnsupported, "\"", info.name, "\" has ", shape.size(),
                " dimensions, and TY_NPU ", "allows ", TY_NPU_MAX_TENSOR_DIM_CNT,
                "; reshape it in the model, or run it through gRPC");
  }
  T_TY_BlobDesc blob{};
  blob.type = E_TY_BLOB_DATA;
  StoreText(blob.tensor.name, info.name);
  blob.tensor.dataType = type->second;
  blob.tensor.format = LayoutOf(shape);
  blob.tensor.numDims = static_cast<int32_t>(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) blob.tensor.dims[i] = shape[i];
  return blob;
}

}  // namespace

void Describe(const ModelInfo& model, T_TY_ModelDesc& description) {
  static_assert(kMaxOperands <= TY_NPU_MODLE_BLOB_MAX_INPUT_NUM);
  std::memset(&description, 0, sizeof description);
  T_TY_ModelIODesc& io = description.ioDesc;
  for (const TensorInfo& input : model.inputs) io.in[io.inputNum++] = ToBlob(input);
  for (const TensorInfo& output : model.outputs) io.out[io.outputNum++] = ToBlob(output);
  StoreText(description.info.version, model.producer);
}

std::string TypeNames() {
  std::string names;
  for (const auto& [type, vendors] : kTypes)
    names += Text(names.empty() ? "" : ",", TraitsOf(type).name);
  return names;
}

}  // namespace npud::tynpu
