// Implements the two phases of every aclnn operator.

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_div.h"
#include "aclnnop/aclnn_gelu_v2.h"
#include "aclnnop/aclnn_leaky_relu.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_sub.h"
#include "aclnnop/npud_unary.h"
#include "client/ascendcl/plan.h"

namespace {

using namespace npud;
using namespace npud::ascendcl;
using elementwise::Operator;

template <typename Make>
aclnnStatus Prepare(const char* function, uint64_t* size, aclOpExecutor** executor,
                    const Make& make) {
  return Guarded(
      function,
      [&] {
        *Required(size, "the place for the workspace's size") = 0;
        *Required(executor, "the place for the executor") = nullptr;
        *executor = ToPointer<aclOpExecutor*>(Acl().Register(std::make_shared<Plan>(make())));
      },
      NnCode);
}

aclnnStatus Launch(const char* function, aclOpExecutor* executor, aclrtStream stream) {
  return Guarded(
      function,
      [&] {
        Acl().Release<Plan>(ToHandle(Required(executor, "executor")))->Launch(*FindStream(stream));
      },
      NnCode);
}

Operator GeluOf(int64_t mode) {
  if (mode != 0 && mode != 1)
    throw Error(Code::kInvalidArgument, "the mode is {}, and must be 0 or 1", mode);
  return mode == 0 ? Operator::kGelu : Operator::kGeluTanh;
}

}  // namespace

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return Guarded(
      __func__, [&] { Acl().Release<Plan>(ToHandle(Required(executor, "executor"))); }, NnCode);
}

// Defines both phases of the operator `name`. `plan` is the call of Plan that builds its job.
#define NPUD_DEFINE(name, plan, ...)                                                       \
  aclnnStatus aclnn##name##GetWorkspaceSize(__VA_ARGS__, uint64_t* size,                   \
                                            aclOpExecutor** executor) {                    \
    return Prepare(__func__, size, executor, [&] { return Plan::plan; });                  \
  }                                                                                        \
  aclnnStatus aclnn##name(void* /*workspace*/, uint64_t /*size*/, aclOpExecutor* executor, \
                          aclrtStream stream) {                                            \
    return Launch(__func__, executor, stream);                                             \
  }

#define NPUD_OPERATOR(name, domain, result)
#define NPUD_UNARY(name, domain, result)                                                        \
  NPUD_DEFINE(name, Unary(Operator::k##name, self, out), const aclTensor* self, aclTensor* out) \
  NPUD_DEFINE(Inplace##name, Unary(Operator::k##name, self, self), aclTensor* self)             \
  NPUD_DEFINE(Foreach##name, Foreach(Operator::k##name, x, out), const aclTensorList* x,        \
              const aclTensorList* out)                                                         \
  NPUD_DEFINE(Foreach##name##Inplace, Foreach(Operator::k##name, x, x), const aclTensorList* x)
#include "proto/tensor/operators.def"

// Defines a binary operator's four forms. Any further parameter goes between `other` and `out`.
#define NPUD_BINARY(name, factor, ...)                                                            \
  NPUD_DEFINE(name, Binary(Operator::k##name, self, {other}, factor, out), const aclTensor* self, \
              const aclTensor* other __VA_OPT__(, ) __VA_ARGS__, aclTensor* out)                  \
  NPUD_DEFINE(name##s, Binary(Operator::k##name, self, {.scalar = other}, factor, out),           \
              const aclTensor* self, const aclScalar* other __VA_OPT__(, ) __VA_ARGS__,           \
              aclTensor* out)                                                                     \
  NPUD_DEFINE(Inplace##name, Binary(Operator::k##name, self, {other}, factor, self),              \
              aclTensor* self, const aclTensor* other __VA_OPT__(, ) __VA_ARGS__)                 \
  NPUD_DEFINE(Inplace##name##s, Binary(Operator::k##name, self, {.scalar = other}, factor, self), \
              aclTensor* self, const aclScalar* other __VA_OPT__(, ) __VA_ARGS__)

NPUD_BINARY(Add, Required(alpha, "alpha"), const aclScalar* alpha)
NPUD_BINARY(Sub, Required(alpha, "alpha"), const aclScalar* alpha)
NPUD_BINARY(Mul, nullptr, )
NPUD_BINARY(Div, nullptr, )

NPUD_DEFINE(Cast, Cast(self, type, out), const aclTensor* self, aclDataType type, aclTensor* out)
NPUD_DEFINE(GeluV2, Unary(GeluOf(mode), self, out), const aclTensor* self, int64_t mode,
            aclTensor* out)
NPUD_DEFINE(LeakyRelu, Unary(Operator::kLeakyRelu, self, out, Required(slope, "slope")),
            const aclTensor* self, const aclScalar* slope, aclTensor* out)
NPUD_DEFINE(InplaceLeakyRelu, Unary(Operator::kLeakyRelu, self, self, Required(slope, "slope")),
            aclTensor* self, const aclScalar* slope)
