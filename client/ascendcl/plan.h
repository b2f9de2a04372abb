// Implements an operator's first phase, which checks types, shapes and views and builds the job.
// Every function throws Error.
#pragma once

#include "client/ascendcl/boundary.h"
#include "client/ascendcl/objects.h"

namespace npud::ascendcl {

// Holds a checked job that is ready to launch. An aclOpExecutor is a handle to a Plan.
class Plan : public client::ApiObject {
 public:
  static constexpr client::HandleKind kKind{"executor", Code::kUnknownHandle, "used up"};

  // The second operand of a binary operator is one of these two.
  struct Operand {
    const aclTensor* tensor = nullptr;
    const aclScalar* scalar = nullptr;
  };

  static Plan Unary(elementwise::Operator op, const aclTensor* self, const aclTensor* out,
                    const aclScalar* alpha = nullptr);
  static Plan Foreach(elementwise::Operator op, const aclTensorList* x, const aclTensorList* out);
  static Plan Binary(elementwise::Operator op, const aclTensor* self, Operand other,
                     const aclScalar* alpha, const aclTensor* out);
  static Plan Cast(const aclTensor* self, aclDataType type, const aclTensor* out);

  // Throws if a tensor's device memory has been freed since the plan was made.
  void Launch(client::Stream& stream) const;

 private:
  Plan(elementwise::Operator op, DataType arithmetic);

  // The inputs broadcast to the output's shape. A null one stands for the scalar operand.
  void Add(const aclTensor& out, std::initializer_list<const aclTensor*> inputs);
  void AddView(const aclTensor& tensor, const Shape& shape, std::string_view name);

  v1::Elementwise job_;
  std::vector<std::weak_ptr<const client::DeviceBuffer>> buffers_;
  client::JobOptions options_;  // Only its `device_connection` field is used.
};

}  // namespace npud::ascendcl
