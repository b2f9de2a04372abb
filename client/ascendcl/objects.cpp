// Implements the operands of aclnn/aclnn_base.h, and the number helpers of acl/acl_base.h.

#include "client/ascendcl/objects.h"

#include <cmath>
#include <set>

#include "client/ascendcl/boundary.h"
#include "client/ascendcl/describe.h"
#include "proto/tensor/half.h"

struct aclIntArray : std::vector<int64_t> {};
struct aclFloatArray : std::vector<float> {};
struct aclBoolArray : std::vector<bool> {};

namespace {

using namespace npud;
using namespace npud::ascendcl;

template <typename T>
std::vector<T> Copied(const T* values, uint64_t count, std::string_view name) {
  constexpr uint64_t kLongest = 1U << 24U;
  if (count > kLongest)
    throw Error(Code::kInvalidArgument, "{} may have at most {} entries", name, kLongest);
  return count == 0 ? std::vector<T>() : std::vector<T>(Required(values, name), values + count);
}

template <typename Array, typename T>
Array* Create(const char* function, const T* values, uint64_t count) {
  return GuardedValue<Array*>(function, nullptr,
                              [&] { return new Array{{Copied(values, count, "the array")}}; });
}

template <typename T>
aclnnStatus Destroy(const T* object) {
  delete object;
  return ACLNN_SUCCESS;
}

template <typename List>
aclnnStatus DestroyList(const List* list) {
  if (list == nullptr) return ACLNN_SUCCESS;
  // A member may appear twice in the list, but must be deleted only once.
  for (const auto* member : std::set(list->members.begin(), list->members.end())) delete member;
  return Destroy(list);
}

template <typename T>
T Read(const void* value, size_t index = 0) {
  T read{};
  std::memcpy(&read, static_cast<const std::byte*>(value) + index * sizeof read, sizeof read);
  return read;
}

template <typename T>
elementwise::Scalar Of(T real, double imaginary = 0) {
  const bool whole = std::is_integral_v<T> || std::fabs(real) < 0x1p63;
  return {static_cast<double>(real), imaginary, whole ? static_cast<int64_t>(real) : 0};
}

elementwise::Scalar ReadScalar(const void* value, DataType type) {
  switch (type) {
      // clang-format off
    case DataType::kBool:       return Of(Read<uint8_t>(value) != 0);
    case DataType::kInt8:       return Of(Read<int8_t>(value));
    case DataType::kInt16:      return Of(Read<int16_t>(value));
    case DataType::kInt32:      return Of(Read<int32_t>(value));
    case DataType::kInt64:      return Of(Read<int64_t>(value));
    case DataType::kUint8:      return Of(Read<uint8_t>(value));
    case DataType::kUint16:     return Of(Read<uint16_t>(value));
    case DataType::kUint32:     return Of(Read<uint32_t>(value));
    case DataType::kUint64:     return Of(Read<uint64_t>(value));
    case DataType::kFloat16:    return Of(FromFloat16(Read<uint16_t>(value)));
    case DataType::kBfloat16:   return Of(FromBfloat16(Read<uint16_t>(value)));
    case DataType::kFloat32:    return Of(Read<float>(value));
    case DataType::kFloat64:    return Of(Read<double>(value));
    case DataType::kComplex64:  return Of(Read<float>(value), Read<float>(value, 1));
    case DataType::kComplex128: return Of(Read<double>(value), Read<double>(value, 1));
    default:                    throw Error(Code::kUnsupportedType, "a scalar must be a number of whole bytes");
      // clang-format on
  }
}

}  // namespace

size_t aclDataTypeSize(aclDataType type) {
  return type == ACL_COMPLEX32 ? 4 : TraitsOf(ToType(type)).bits / 8;
}
float aclFloat16ToFloat(aclFloat16 value) { return FromFloat16(value); }
aclFloat16 aclFloatToFloat16(float value) { return ToFloat16(value); }

aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* /*storage*/, uint64_t /*storage_rank*/, void* data) {
  return GuardedValue<aclTensor*>(__func__, nullptr, [&] {
    Shape shape = Copied(dims, rank, "dims");
    Shape steps = strides != nullptr ? Copied(strides, rank, "strides") : Shape(rank, 1);
    // An overflow is harmless, because operators refuse any shape that causes one.
    for (size_t d = rank; strides == nullptr && d > 1; --d)
      __builtin_mul_overflow(steps[d - 1], shape[d - 1], &steps[d - 2]);
    return new aclTensor{ToType(type), format, std::move(shape), std::move(steps), offset, data};
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType type) {
  return GuardedValue<aclScalar*>(__func__, nullptr, [&] {
    return new aclScalar{ToType(type), ReadScalar(Required(value, "value"), ToType(type))};
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return Create<aclIntArray>(__func__, values, count);
}
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count) {
  return Create<aclFloatArray>(__func__, values, count);
}
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  return Create<aclBoolArray>(__func__, values, count);
}
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return Create<aclTensorList>(__func__, tensors, count);
}
aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count) {
  return Create<aclScalarList>(__func__, scalars, count);
}

aclnnStatus aclDestroyTensor(const aclTensor* object) { return Destroy(object); }
aclnnStatus aclDestroyScalar(const aclScalar* object) { return Destroy(object); }
aclnnStatus aclDestroyIntArray(const aclIntArray* object) { return Destroy(object); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* object) { return Destroy(object); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* object) { return Destroy(object); }
aclnnStatus aclDestroyTensorList(const aclTensorList* object) { return DestroyList(object); }
aclnnStatus aclDestroyScalarList(const aclScalarList* object) { return DestroyList(object); }
