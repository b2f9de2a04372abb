#include "server/api/forward.h"

#include <boost/container/small_vector.hpp>

#include "proto/base/job_checks.h"
#include "proto/messages.h"

namespace npud {
namespace {

using OperandList = boost::container::small_vector<Operand, 4>;

Operand ToOperand(Client& client, const v1::Tensor& tensor) {
  return {
      .name = tensor.name(),
      .type = static_cast<DataType>(tensor.type()),
      .shape = {tensor.shape().data(), static_cast<size_t>(tensor.shape_size())},
      .image = tensor.has_image() ? std::optional(FromMessage(tensor.image())) : std::nullopt,
      .block = tensor.block() != 0 ? client.Find<Block>(Handle{tensor.block()}) : nullptr,
      .offset = tensor.offset(),
      .size = tensor.size(),
      .buffer = tensor.block() != 0 || tensor.has_size(),
  };
}

// Data that come with a request become a block, so that they are charged like any other operand.
Operand TakeInput(Client& client, Task& task, v1::Tensor& tensor) {
  Operand operand = ToOperand(client, tensor);
  if (operand.block) return operand;
  if (tensor.kept() == 0 || !tensor.data().empty()) {
    operand.block =
        client.runtime().pool().Adopt(std::move(*tensor.mutable_data()), client.identity());
  }
  if (tensor.kept() != 0)
    operand.block = task.KeepOrFindInput(tensor.kept(), std::move(operand.block));
  operand.offset = 0;
  operand.size = operand.block->bytes().size();
  return operand;
}

ElementwiseArguments ToArguments(Client& client, const v1::Elementwise& message) {
  const auto scalar = [](const v1::Elementwise::Scalar& s) {
    return elementwise::Scalar{s.real(), s.imaginary(), s.integer()};
  };
  return {static_cast<elementwise::Operator>(message.op()),
          static_cast<DataType>(message.arithmetic()),
          scalar(message.alpha()),
          scalar(message.operand()),
          {message.views().data(), static_cast<size_t>(message.views_size())},
          [&client](Handle handle) { return client.Find<Block>(handle); }};
}

}  // namespace

std::shared_ptr<Job> MakeJob(Client& client, v1::ForwardRequest& request) {
  const std::shared_ptr<Task> task = client.Find<Task>(Handle{request.task()});
  if (std::cmp_greater(std::max(request.inputs_size(), request.outputs_size()), kMaxOperands))
    throw Error(Code::kLimit, "a job may have at most {} inputs, and as many outputs",
                kMaxOperands);
  if (request.dump_size() > kMaxDumpedOperators)
    throw Error(Code::kLimit, "a run can dump at most {} operators", kMaxDumpedOperators);
  OperandList inputs;
  OperandList outputs;
  inputs.reserve(request.inputs_size());
  for (v1::Tensor& tensor : *request.mutable_inputs())
    inputs.push_back(TakeInput(client, *task, tensor));
  for (const v1::Tensor& tensor : request.outputs()) outputs.push_back(ToOperand(client, tensor));

  JobArguments arguments{
      {inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, request.profile()};
  for (const uint32_t bits : request.dump())
    arguments.dump.push_back({bits >> OperatorInfo::kParts, bits % (1U << OperatorInfo::kParts)});
  if (request.has_elementwise()) arguments.elementwise = ToArguments(client, request.elementwise());
  return client.MakeJob(*task, arguments,
                        {.priority = ToPriority(request.priority()),
                         .device = request.device(),
                         .may_wait = !request.asynchronous(),
                         .deadline = DeadlineAfter(request.deadline_us()),
                         .place = {request.stream(), request.position()},
                         .after = {request.after_stream(), request.after_position()}});
}

}  // namespace npud
