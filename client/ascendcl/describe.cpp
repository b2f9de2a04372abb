#include "client/ascendcl/describe.h"

#include "acl/acl_mdl.h"
#include "proto/tensor/model_checks.h"

namespace npud::ascendcl {
namespace {

constexpr std::array<std::pair<DataType, aclDataType>, 16> kTypes = {{
    {DataType::kFloat32, ACL_FLOAT},
    {DataType::kFloat16, ACL_FLOAT16},
    {DataType::kBfloat16, ACL_BF16},
    {DataType::kFloat64, ACL_DOUBLE},
    {DataType::kComplex64, ACL_COMPLEX64},
    {DataType::kComplex128, ACL_COMPLEX128},
    {DataType::kInt4, ACL_INT4},
    {DataType::kInt8, ACL_INT8},
    {DataType::kUint8, ACL_UINT8},
    {DataType::kInt16, ACL_INT16},
    {DataType::kUint16, ACL_UINT16},
    {DataType::kInt32, ACL_INT32},
    {DataType::kUint32, ACL_UINT32},
    {DataType::kInt64, ACL_INT64},
    {DataType::kUint64, ACL_UINT64},
    {DataType::kBool, ACL_BOOL},
}};

void CheckTensor(const TensorInfo& info, std::string_view kind) {
  CheckFixed(info, kind, /*below_4_gib=*/false);
  if (FromType(info.type) == ACL_DT_UNDEFINED) {
    throw Error(Code::kUnsupportedType, "{} \"{}\" is {}, which AscendCL has no type for", kind,
                info.name, TraitsOf(info.type).name);
  }
  if (info.item_shape->size() > ACL_MAX_DIM_CNT) {
    throw Error(Code::kUnsupported, "{} \"{}\" has more than {} dimensions", kind, info.name,
                ACL_MAX_DIM_CNT);
  }
}

}  // namespace

DataType ToType(aclDataType type) {
  for (const auto& [ours, vendors] : kTypes) {
    if (vendors == type) return ours;
  }
  return DataType::kUndefined;
}

aclDataType FromType(DataType type) {
  for (const auto& [ours, vendors] : kTypes) {
    if (ours == type) return vendors;
  }
  return ACL_DT_UNDEFINED;
}

void CheckModel(const ModelInfo& model) {
  for (const TensorInfo& info : model.inputs) CheckTensor(info, "input");
  for (const TensorInfo& info : model.outputs) CheckTensor(info, "output");
}

}  // namespace npud::ascendcl
