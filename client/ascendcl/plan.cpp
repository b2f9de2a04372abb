#include "client/ascendcl/plan.h"

#include <cmath>

#include "client/ascendcl/describe.h"

namespace npud::ascendcl {
namespace {

using namespace elementwise;

// A result may go into a type of its own category or a later one.
enum class Category { kBool, kInteger, kFloat, kComplex };

Category CategoryOf(DataType type) {
  switch (type) {
      // clang-format off
    case DataType::kBool:       return Category::kBool;
    case DataType::kFloat16:
    case DataType::kBfloat16:
    case DataType::kFloat32:
    case DataType::kFloat64:    return Category::kFloat;
    case DataType::kComplex64:
    case DataType::kComplex128: return Category::kComplex;
    default:                    return Category::kInteger;
      // clang-format on
  }
}

template <typename... Values>
Error Invalid(FormatString<Values...> format, const Values&... values) {
  return Error(Code::kInvalidArgument, Format(format, values...));
}

// Returns the type of the tensor, after checking that an operator can take it.
DataType CheckedType(const aclTensor& tensor, std::string_view name, bool any_integer = false) {
  const bool wide_unsigned = tensor.type == DataType::kUint16 || tensor.type == DataType::kUint32 ||
                             tensor.type == DataType::kUint64;
  if (TraitsOf(tensor.type).bits < 8 || (wide_unsigned && !any_integer)) {
    throw Error(Code::kUnsupportedType, "{} is {}, a type that this operator does not take", name,
                TraitsOf(tensor.type).name);
  }
  if (tensor.shape.size() > kMaxViewRank)
    throw Invalid("{} has {} dimensions, and may have {}", name, tensor.shape.size(), kMaxViewRank);
  if (!ByteSize(tensor.type, tensor.shape))
    throw Invalid("{} cannot have shape {}", name, ShapeText(tensor.shape));
  if (tensor.format == ACL_FORMAT_NC1HWC0 || tensor.format == ACL_FORMAT_FRACTAL_Z ||
      tensor.format == ACL_FORMAT_FRACTAL_NZ || tensor.format == ACL_FORMAT_NDC1HWC0) {
    throw Invalid("{} is in a tiled format; use ACL_FORMAT_ND", name);
  }
  return tensor.type;
}

void CheckShape(const aclTensor& out, const Shape& shape) {
  if (out.shape != shape)
    throw Invalid("out has shape {}, but must have {}", ShapeText(out.shape), ShapeText(shape));
}

// Returns the type to compute in. `category` is the highest category among the operands.
DataType ArithmeticFor(Operator op, Category category, std::initializer_list<DataType> inputs,
                       DataType out) {
  if (category == Category::kComplex && !Has(op, kComplex))
    throw Error(Code::kUnsupportedType, "this operator does not take complex numbers");
  if (!Has(op, kIntegers)) category = std::max(category, Category::kFloat);
  if (CategoryOf(out) < category) {
    constexpr std::array kNames = {"boolean", "an integer", "a float", "complex"};
    throw Error(Code::kUnsupportedType, "the result is {}, which its tensor of {} cannot hold",
                kNames.at(static_cast<size_t>(category)), TraitsOf(out).name);
  }
  const auto any = [&](DataType type) { return std::ranges::find(inputs, type) != inputs.end(); };
  if (category == Category::kComplex) return DataType::kComplex128;
  if (category == Category::kFloat)
    return any(DataType::kFloat64) ? DataType::kFloat64 : DataType::kFloat32;
  return any(DataType::kInt64) || TraitsOf(out).bits > 32 ? DataType::kInt64 : DataType::kInt32;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape shape = a;
  for (size_t d = 0; d < b.size(); ++d) {
    int64_t& extent = shape[a.size() - b.size() + d];
    if (extent != b[d] && extent != 1 && b[d] != 1)
      throw Invalid("the shapes {} and {} do not broadcast", ShapeText(a), ShapeText(b));
    if (extent == 1) extent = b[d];
  }
  return shape;
}

// Returns whether two elements of the view share an address. It must lie within its allocation.
bool OverlapsItself(const aclTensor& view) {
  std::array<std::pair<int64_t, int64_t>, kMaxViewRank> steps{};  // Each is a stride and an extent.
  size_t rank = 0;
  for (size_t d = 0; d < view.shape.size(); ++d) {
    if (view.shape[d] > 1) steps[rank++] = {std::abs(view.strides[d]), view.shape[d]};
  }
  const std::span used(steps.data(), rank);
  std::partial_sort(used.begin(), used.end(), used.end());
  int64_t reach = 0;
  bool nested = true;
  for (const auto& [stride, extent] : used) {
    if (stride == 0) return true;
    nested = nested && stride > reach;
    reach += stride * (extent - 1);
  }
  if (nested) return false;
  // Dimensions may interleave without colliding, so mark every offset, adding one dimension a pass.
  std::vector<bool> taken(static_cast<size_t>(reach) + 1);
  taken[0] = true;
  reach = 0;
  for (const auto& [stride, extent] : used) {
    for (int64_t from = reach; from >= 0; --from) {
      for (int64_t i = 1; taken[from] && i < extent; ++i) {
        if (taken[from + i * stride]) return true;
        taken[from + i * stride] = true;
      }
    }
    reach += stride * (extent - 1);
  }
  return false;
}

void Set(const aclScalar& scalar, v1::Elementwise::Scalar& message) {
  message.set_real(scalar.value.real);
  message.set_imaginary(scalar.value.imaginary);
  message.set_integer(scalar.value.integer);
}

// A whole alpha does not raise the category, because programs pass a float 1 with integer tensors.
Category CategoryOfAlpha(const aclScalar& alpha) {
  if (alpha.value.imaginary != 0) return Category::kComplex;
  return alpha.value.real == std::trunc(alpha.value.real) && std::isfinite(alpha.value.real)
             ? Category::kBool
             : Category::kFloat;
}

}  // namespace

Plan::Plan(Operator op, DataType arithmetic) {
  job_.set_op(static_cast<uint32_t>(op));
  job_.set_arithmetic(static_cast<v1::DataType>(arithmetic));
}

Plan Plan::Unary(Operator op, const aclTensor* self, const aclTensor* out, const aclScalar* alpha) {
  Required(self, "self");
  Required(out, "out");
  const DataType type = CheckedType(*self, "self");
  Plan plan(op, ArithmeticFor(op, CategoryOf(type), {type}, CheckedType(*out, "out")));
  CheckShape(*out, self->shape);
  if (alpha != nullptr) Set(*alpha, *plan.job_.mutable_alpha());
  plan.Add(*out, {self});
  return plan;
}

Plan Plan::Foreach(Operator op, const aclTensorList* x, const aclTensorList* out) {
  const std::vector<const aclTensor*>& inputs = Required(x, "x")->members;
  const std::vector<const aclTensor*>& outputs = Required(out, "out")->members;
  if (inputs.size() != outputs.size())
    throw Invalid("the lists have {} and {} tensors", inputs.size(), outputs.size());
  if (inputs.size() > kMaxListLength)
    throw Invalid("a list may have at most {} tensors", kMaxListLength);
  for (const auto* list : {&inputs, &outputs}) {
    for (const aclTensor* tensor : *list) {
      const DataType type = Required(tensor, "a member of the list")->type;
      if (type != DataType::kFloat32 && type != DataType::kFloat16 && type != DataType::kBfloat16) {
        throw Error(Code::kUnsupportedType,
                    "a list must be of float32, float16 or bfloat16, and not {}",
                    TraitsOf(type).name);
      }
    }
  }
  Plan plan(op, DataType::kFloat32);
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const aclTensor* tensor : {inputs[i], outputs[i]}) {
      if (tensor->type != inputs[0]->type)
        throw VendorError(ACLNN_ERR_INNER_TILING_ERROR,
                          "tensor {} of the list is of another type than the first", i);
      if (tensor->shape.size() > kMaxViewRank)
        throw VendorError(ACLNN_ERR_INNER_TILING_ERROR,
                          "tensor {} of the list has more than {} dimensions", i, kMaxViewRank);
      CheckedType(*tensor, "a member of the list");
    }
    CheckShape(*outputs[i], inputs[i]->shape);
    plan.Add(*outputs[i], {inputs[i]});
  }
  return plan;
}

Plan Plan::Binary(Operator op, const aclTensor* self, Operand other, const aclScalar* alpha,
                  const aclTensor* out) {
  Required(self, "self");
  if (other.tensor == nullptr) Required(other.scalar, "other");
  Required(out, "out");
  const DataType first = CheckedType(*self, "self");
  const DataType second = other.tensor != nullptr ? CheckedType(*other.tensor, "other") : first;
  Category category = std::max(CategoryOf(first),
                               CategoryOf(other.tensor != nullptr ? second : other.scalar->type));
  if (alpha != nullptr) category = std::max(category, CategoryOfAlpha(*alpha));
  Plan plan(op, ArithmeticFor(op, category, {first, second}, CheckedType(*out, "out")));
  CheckShape(*out,
             other.tensor != nullptr ? Broadcast(self->shape, other.tensor->shape) : self->shape);
  if (alpha != nullptr) Set(*alpha, *plan.job_.mutable_alpha());
  if (other.tensor == nullptr) Set(*other.scalar, *plan.job_.mutable_operand());
  plan.Add(*out, {self, other.tensor});
  return plan;
}

Plan Plan::Cast(const aclTensor* self, aclDataType type, const aclTensor* out) {
  Required(self, "self");
  Required(out, "out");
  const DataType from = CheckedType(*self, "self", /*any_integer=*/true);
  const DataType to = CheckedType(*out, "out", /*any_integer=*/true);
  if (ToType(type) != to)
    throw Invalid("out is {}, which is not the type to cast to", TraitsOf(to).name);
  CheckShape(*out, self->shape);
  // The cast goes through a type that holds the source exactly, or rounds it as the result would.
  DataType way =
      TraitsOf(from).bits <= 32 && from != DataType::kUint32 ? DataType::kInt32 : DataType::kInt64;
  if (CategoryOf(from) == Category::kFloat)
    way = from == DataType::kFloat64 ? from : DataType::kFloat32;
  if (CategoryOf(from) == Category::kComplex) way = DataType::kComplex128;
  if (from == DataType::kUint64 && CategoryOf(to) >= Category::kFloat) way = DataType::kFloat64;
  Plan plan(Operator::kCast, way);
  plan.Add(*out, {self});
  return plan;
}

void Plan::Launch(client::Stream& stream) const {
  if (job_.views().empty()) return;
  for (const auto& buffer : buffers_) {
    if (buffer.expired())
      throw Invalid("a tensor's device memory has been freed since the first phase");
  }
  client::JobOptions options = client::OptionsFor(0);
  options.device_connection = options_.device_connection;
  options.elementwise = &job_;
  const auto task = Acl().TaskOf(v1::CreateTaskRequest::kApplyElementwise);
  stream.Launch(options, {}, 0,
                [&](const client::JobOptions& placed) { return task->Start({{}, 0, placed}); });
}

void Plan::Add(const aclTensor& out, std::initializer_list<const aclTensor*> inputs) {
  if (std::ranges::find(out.shape, 0) != out.shape.end()) return;
  job_.add_views(std::ssize(out.shape));
  for (const int64_t extent : out.shape) job_.add_views(extent);
  const int start = job_.views_size();
  AddView(out, out.shape, "the output");
  const int end = job_.views_size();
  if (OverlapsItself(out))
    throw Invalid("the output's view overlaps itself: its strides give two elements one place");
  for (const aclTensor* input : inputs) {
    if (input == nullptr) {
      job_.add_views(0);
    } else if (input == &out) {
      for (int i = start; i < end; ++i) job_.add_views(job_.views(i));
    } else {
      AddView(*input, out.shape, "an input");
    }
  }
}

void Plan::AddView(const aclTensor& tensor, const Shape& shape, std::string_view name) {
  const client::DevicePointer place = Core::Get().device_memory().Find(tensor.data);
  if (!place.buffer)
    throw Invalid("the address {} of {} is no device memory: never allocated, or freed",
                  client::Hex(tensor.data), name);
  int64_t offset = 0;
  const bool overflows =
      __builtin_mul_overflow(tensor.offset, TraitsOf(tensor.type).bits / 8, &offset) ||
      __builtin_add_overflow(offset, place.offset, &offset);
  const std::optional<Extent> extent =
      overflows ? std::nullopt : ExtentOf(offset, tensor.shape, tensor.strides, tensor.type);
  const int64_t size = std::ssize(place.buffer->addresses.bytes());
  if (!extent || extent->begin < 0 || extent->end > size)
    throw Invalid("the view of {} reaches outside its allocation of {} bytes", name, size);

  client::Bind(options_, *place.buffer->held.connection());
  buffers_.push_back(place.buffer);
  job_.add_views(static_cast<int64_t>(place.buffer->held.handle()));
  job_.add_views(offset);
  job_.add_views(static_cast<int64_t>(tensor.type));
  const size_t missing = shape.size() - tensor.shape.size();
  for (size_t d = 0; d < shape.size(); ++d)
    job_.add_views(d < missing || tensor.shape[d - missing] == 1 ? 0 : tensor.strides[d - missing]);
}

}  // namespace npud::ascendcl
