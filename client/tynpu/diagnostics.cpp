// Implements the operator list, profiles and dumps of fhhcp/npu.h on the client core.

#include <algorithm>

#include "client/tynpu/boundary.h"
#include "proto/tynpu/describe.h"

namespace {

using npud::Code;
using npud::Error;
using npud::OperatorInfo;
using npud::TensorInfo;
using npud::client::Buffer;
using npud::client::Core;
using npud::client::Model;
using npud::client::ModelTask;
using namespace npud::tynpu;

constexpr size_t kSlots = TY_NPU_MODLE_BLOB_MAX_INPUT_NUM;

// Weights and quantisation parameters are dumped as records: a T_TY_TensorDesc, then the data, each
// padded to this alignment.
constexpr size_t kRecordAlignment = 8;
constexpr size_t Padded(size_t size) {
  return (size + kRecordAlignment - 1) / kRecordAlignment * kRecordAlignment;
}
constexpr size_t kHeaderBytes = Padded(sizeof(T_TY_TensorDesc));

// Returns the tensor's size in bytes, or zero if that depends on the data.
size_t BytesOf(const TensorInfo& info) {
  return info.shape ? npud::ByteSize(info.type, *info.shape).value_or(0) : 0;
}

size_t RecordBytes(const std::vector<TensorInfo>& infos) {
  size_t bytes = 0;
  for (const TensorInfo& info : infos) bytes += kHeaderBytes + Padded(BytesOf(info));
  return bytes;
}

size_t ToCount(int32_t count, std::string_view name) {
  if (count < 0) throw Error(Code::kInvalidArgument, "{} is negative", name);
  return static_cast<size_t>(count);
}

int32_t DescribeAll(const std::vector<TensorInfo>& infos, T_TY_BlobDesc* blobs) {
  const size_t count = std::min(infos.size(), kSlots);
  for (size_t i = 0; i < count; ++i) blobs[i].tensor = DescribeInner(infos[i]);
  return static_cast<int32_t>(count);
}

// Says where one tensor of a dump is written.
struct Target {
  std::string label;
  TensorInfo info;
  std::optional<Buffer> buffer;  // It is empty for a tensor beyond the vendor struct's slots.
  std::optional<size_t> record_offset;

  std::byte* Place(const npud::client::Connection& connection, size_t bytes) const {
    Buffer place = *buffer;
    const size_t needed = record_offset ? *record_offset + kHeaderBytes + Padded(bytes) : bytes;
    place.size = std::min(place.size, needed);
    Core::Get().memory().Locate(place, connection);
    if (place.size < needed) {
      throw Error(Code::kInvalidArgument, "{} needs at least {} bytes, but has {}", label, needed,
                  place.size);
    }
    return place.pointer;
  }

  void Write(const npud::client::Connection& connection, const std::string& data) const {
    if (!buffer) return;
    std::byte* to = Place(connection, data.size());
    if (record_offset) {
      const T_TY_TensorDesc header = DescribeInner(info);
      std::memset(to + *record_offset, 0, kHeaderBytes + Padded(data.size()));
      std::memcpy(to + *record_offset, &header, sizeof header);
      to += *record_offset + kHeaderBytes;
    }
    data.copy(reinterpret_cast<char*>(to), data.size());
  }
};

// Adds the targets in the order in which the daemon sends the tensors.
void AddTargets(const T_TY_OpDumpInfo& selection, const OperatorInfo& info,
                std::vector<Target>& targets) {
  constexpr std::array<std::string_view, OperatorInfo::kParts> kFields = {"inputs", "outputs",
                                                                          "weight", "quanti"};
  const std::array<const T_TY_Mem*, OperatorInfo::kParts> mems = {
      selection.inputs, selection.outputs, &selection.weight, &selection.quanti};
  for (size_t part = 0; part < OperatorInfo::kParts; ++part) {
    if ((static_cast<uint32_t>(selection.typeMask) >> part & 1U) == 0) continue;
    size_t offset = 0;
    for (size_t i = 0; const TensorInfo& tensor : info.parts.at(part)) {
      Target& target = targets.emplace_back(
          Target{npud::Format("the dump of \"{}\" into {}", info.name, kFields.at(part)), tensor});
      if (part >= OperatorInfo::kWeights) {
        target.buffer = ToBuffer(*mems.at(part));
        target.record_offset = std::exchange(offset, offset + RecordBytes({tensor}));
      } else if (i < kSlots) {
        target.label += npud::Format("[{}]", i);
        target.buffer = ToBuffer(mems.at(part)[i++]);
      }
    }
  }
}

std::shared_ptr<npud::client::DumpPlan> PlanDump(Model& model,
                                                 std::span<T_TY_OpDumpInfo> selections) {
  const std::vector<OperatorInfo>& operators = model.operators();
  auto plan = std::make_shared<npud::client::DumpPlan>();
  std::vector<Target> targets;
  for (T_TY_OpDumpInfo& selection : selections) {
    const std::string_view name(selection.name, strnlen(selection.name, sizeof selection.name));
    const auto found =
        std::ranges::find_if(operators, [&](auto& each) { return each.name == name; });
    if (found == operators.end()) {
      throw Error(Code::kInvalidArgument,
                  "the model has no operator \"{}\"; take the names from TY_NPU_GetOpListInfo",
                  npud::Printable(name));
    }
    selection.numInput =
        static_cast<int32_t>(std::min(found->parts[OperatorInfo::kInputs].size(), kSlots));
    selection.numOutput =
        static_cast<int32_t>(std::min(found->parts[OperatorInfo::kOutputs].size(), kSlots));
    const auto index = static_cast<uint32_t>(found - operators.begin());
    plan->selections.push_back(index << OperatorInfo::kParts |
                               static_cast<uint32_t>(selection.typeMask) %
                                   (1U << OperatorInfo::kParts));
    AddTargets(selection, *found, targets);
  }
  const auto connection = Core::Get().Connect();
  for (const Target& target : targets) {
    if (target.buffer) target.Place(*connection, BytesOf(target.info));
  }
  plan->deliver = [connection, targets = std::move(targets)](const npud::v1::DumpResponse& dump) {
    if (std::ssize(targets) != dump.tensors_size())
      throw Error(Code::kRunFailed, "another run of the task has replaced this one's dump");
    for (int i = 0; const Target& target : targets)
      target.Write(*connection, dump.tensors(i++).data());
  };
  return plan;
}

std::shared_ptr<Model> FindModel(TY_NPU_MODEL_HANDLE handle) {
  return Core::Get().npu().Find<Model>(ToHandle(handle));
}

}  // namespace

int32_t TY_NPU_GetOpNum(TY_NPU_MODEL_HANDLE modelHandle, int32_t* opNum) {
  return Guarded(__func__, [&] {
    *Required(opNum, "opNum") = 0;
    *opNum = static_cast<int32_t>(FindModel(modelHandle)->operators().size());
  });
}

int32_t TY_NPU_GetOpListInfo(TY_NPU_MODEL_HANDLE modelHandle, int32_t opNum,
                             T_TY_OpDesc opDescList[]) {
  return Guarded(__func__, [&] {
    Required(opDescList, "opDescList");
    const auto model = FindModel(modelHandle);
    const std::vector<OperatorInfo>& operators = model->operators();
    for (size_t i = 0; i < std::min(ToCount(opNum, "opNum"), operators.size()); ++i) {
      const auto& parts = operators[i].parts;
      T_TY_OpDesc& description = opDescList[i];
      std::memset(&description, 0, sizeof description);
      StoreText(description.name, operators[i].name);
      description.id = static_cast<int32_t>(i);
      description.numInputs = DescribeAll(parts[OperatorInfo::kInputs], description.inputDesc);
      description.numOutputs = DescribeAll(parts[OperatorInfo::kOutputs], description.outputDesc);
      description.weightInfo.reserved =
          static_cast<int32_t>(RecordBytes(parts[OperatorInfo::kWeights]));
      description.quaInfo.reserved =
          static_cast<int32_t>(RecordBytes(parts[OperatorInfo::kQuantisation]));
    }
  });
}

int32_t TY_NPU_SetProfileOn(TY_NPU_MODEL_HANDLE modelHandle) {
  return Guarded(__func__, [&] { FindModel(modelHandle)->profiling = true; });
}

int32_t TY_NPU_SetProfileOff(TY_NPU_MODEL_HANDLE modelHandle) {
  return Guarded(__func__, [&] { FindModel(modelHandle)->profiling = false; });
}

int32_t TY_NPU_GetProfileInfo(TY_NPU_TASK_HANDLE taskHandle, int32_t opProfileNum,
                              int32_t* outputProfileNum, T_TY_OpProfileInfo opProfiles[]) {
  return Guarded(__func__, [&] {
    *Required(outputProfileNum, "outputProfileNum") = 0;
    const std::span room(Required(opProfiles, "opProfiles"), ToCount(opProfileNum, "opProfileNum"));
    const npud::v1::ProfileResponse profile =
        Core::Get().npu().Find<ModelTask>(ToHandle(taskHandle))->Profile();
    for (const auto& step : profile.steps()) {
      if (*outputProfileNum == opProfileNum) break;
      T_TY_OpProfileInfo& info = room[(*outputProfileNum)++];
      StoreText(info.opName, step.name());
      constexpr auto kUnknown = static_cast<uint64_t>(TY_NPU_PROFILE_UNVALID);
      info.profile = {E_TY_AI_CPU, static_cast<float>(step.duration_us() / 1000),
                      TY_NPU_PROFILE_UNVALID, TY_NPU_PROFILE_UNVALID, kUnknown};
      std::memset(info.profile.memThroughput, TY_NPU_PROFILE_UNVALID,
                  sizeof info.profile.memThroughput);
    }
  });
}

int32_t TY_NPU_SetDumpOp(TY_NPU_TASK_HANDLE taskHandle, int32_t opNum, T_TY_OpDumpInfo* opDumps) {
  return Guarded(__func__, [&] {
    const auto task = Core::Get().npu().Find<ModelTask>(ToHandle(taskHandle));
    const size_t maximum =
        std::min<size_t>(task->model().operators().size(), npud::kMaxDumpedOperators);
    if (ToCount(opNum, "opNum") > maximum)
      throw Error(Code::kInvalidArgument, "opNum is {}, and may be at most {}", opNum, maximum);
    task->SetDump(opNum == 0 ? nullptr
                             : PlanDump(task->model(), {Required(opDumps, "opDumps"),
                                                        static_cast<size_t>(opNum)}));
  });
}
