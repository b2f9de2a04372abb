// Implements acl/acl_mdl.h, and the data buffers of acl/acl_base.h.

#include <boost/container/small_vector.hpp>

#include "client/ascendcl/boundary.h"
#include "client/ascendcl/describe.h"
#include "proto/base/files.h"
#include "proto/base/job_checks.h"
#include "proto/tensor/model_checks.h"

using namespace npud;
using namespace npud::ascendcl;

namespace {

struct LoadedModel {
  LoadedModel(const std::shared_ptr<client::Model>& model, uint32_t device)
      : task(model, 1), device(device) {}

  client::ModelTask task;
  const uint32_t device;
};

}  // namespace

struct aclDataBuffer {
  void* data;
  size_t size;
};

struct aclmdlDataset {
  std::vector<aclDataBuffer*> buffers;
};

struct aclmdlDesc {
  ModelInfo info;
  std::weak_ptr<LoadedModel> model;
};

namespace {

using Arguments = boost::container::small_vector<client::Argument, 4>;
using Side = std::vector<TensorInfo> ModelInfo::*;
constexpr Side kInputs = &ModelInfo::inputs;
constexpr Side kOutputs = &ModelInfo::outputs;

// This placeholder is not 0, because programs allocate it and may take null for a failure.
constexpr size_t kPlaceholderSize = 64;

// Models have their own table, because their ids have only 32 bits, which handles can outgrow.
struct ModelTable : client::ApiObject {
  static constexpr client::HandleKind kKind{"models"};

  Mutex mutex;
  std::map<uint32_t, std::shared_ptr<LoadedModel>> models NPUD_GUARDED_BY(mutex);
};
std::atomic<uint32_t> last_id = 0;

void LoadModel(const void* bytes, size_t size, uint32_t* id) {
  *Required(id, "id") = 0;
  const uint32_t device = CurrentDevice();
  CheckModelSize(static_cast<int64_t>(size));
  std::vector<std::byte> fetched;
  if (Core::Get().device_memory().Find(Required(bytes, "model")).buffer) {
    fetched.resize(size);
    Copy(fetched.data(), bytes, size, nullptr);
    bytes = fetched.data();
  }
  const auto model = std::make_shared<client::Model>(
      Acl().Connect(), client::Buffer{0, static_cast<std::byte*>(const_cast<void*>(bytes)), size});
  CheckModel(model->info());
  auto loaded = std::make_shared<LoadedModel>(model, device);
  const auto ids = Acl().State<ModelTable>();
  const Lock lock(ids->mutex);
  ids->models[*id = ++last_id] = std::move(loaded);
}

void LoadFile(const char* path, uint32_t* id) {
  const Mapping file = MapFile(Required(path, "path"));
  LoadModel(file.bytes().data(), file.bytes().size(), id);
}

void GiveSizes(size_t model_size, size_t* work_size, size_t* weight_size) {
  CheckModelSize(static_cast<int64_t>(model_size));
  *Required(work_size, "work_size") = kPlaceholderSize;
  *Required(weight_size, "weight_size") = kPlaceholderSize;
}

std::shared_ptr<LoadedModel> FindModel(uint32_t id) {
  const auto ids = Acl().State<ModelTable>();
  const Lock lock(ids->mutex);
  const auto found = ids->models.find(id);
  if (found == ids->models.end())
    throw Error(Code::kUnknownModel, "no model has the id {}: it was never loaded, or is unloaded",
                id);
  return found->second;
}

Arguments ArgumentsOf(const ModelInfo& model, const aclmdlDataset* inputs,
                      const aclmdlDataset* outputs, client::JobOptions& options) {
  CheckOperandCounts(
      {Required(inputs, "inputs")->buffers.size(), Required(outputs, "outputs")->buffers.size()},
      {model.inputs.size(), model.outputs.size()});
  Arguments arguments;
  for (const aclmdlDataset* dataset : {inputs, outputs}) {
    for (const aclDataBuffer* buffer : dataset->buffers)
      arguments.push_back(
          Core::Get().device_memory().ArgumentAt(buffer->data, buffer->size, options));
  }
  return arguments;
}

const TensorInfo& At(const aclmdlDesc* desc, Side side, size_t index) {
  const std::vector<TensorInfo>& infos = Required(desc, "desc")->info.*side;
  if (index >= infos.size())
    throw Error(Code::kInvalidArgument, "the index is {}, and the model has {} of those", index,
                infos.size());
  return infos[index];
}

size_t SizeOf(const TensorInfo& info) { return *ByteSize(info.type, *info.item_shape); }

aclFormat FormatOf(const TensorInfo& info) {
  if (info.item_shape->size() != 4) return ACL_FORMAT_ND;
  return ChannelsLookLast(*info.item_shape) ? ACL_FORMAT_NHWC : ACL_FORMAT_NCHW;
}

void GiveDims(const TensorInfo& info, const Shape& shape, aclmdlIODims* dims) {
  *Required(dims, "dims") = {{}, std::min<size_t>(shape.size(), ACL_MAX_DIM_CNT)};
  Printable(info.name, sizeof dims->name - 1).copy(dims->name, sizeof dims->name - 1);
  std::copy_n(shape.begin(), dims->dimCount, dims->dims);
}

void GiveIndex(const aclmdlDesc* desc, Side side, const char* name, size_t* index) {
  const std::vector<TensorInfo>& infos = Required(desc, "desc")->info.*side;
  const auto found =
      std::ranges::find_if(infos, [&](auto& info) { return info.name == Required(name, "name"); });
  if (found == infos.end())
    throw Error(Code::kInvalidArgument, "the model has no such tensor \"{}\"",
                Printable(Required(name, "name")));
  *Required(index, "index") = static_cast<size_t>(found - infos.begin());
}

}  // namespace

aclError aclmdlQuerySize(const char* path, size_t* work_size, size_t* weight_size) {
  return Guarded(__func__, [&] {
    GiveSizes(MapFile(Required(path, "path")).bytes().size(), work_size, weight_size);
  });
}

aclError aclmdlQuerySizeFromMem(const void* model, size_t size, size_t* work_size,
                                size_t* weight_size) {
  return Guarded(__func__, [&] {
    Required(model, "model");
    GiveSizes(size, work_size, weight_size);
  });
}

aclError aclmdlLoadFromFile(const char* path, uint32_t* id) {
  return Guarded(__func__, [&] { LoadFile(path, id); });
}

aclError aclmdlLoadFromMem(const void* model, size_t size, uint32_t* id) {
  return Guarded(__func__, [&] { LoadModel(model, size, id); });
}

aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* /*work*/,
                                   size_t /*work_size*/, void* /*weight*/, size_t /*weight_size*/) {
  return Guarded(__func__, [&] { LoadFile(path, id); });
}

aclError aclmdlLoadFromMemWithMem(const void* model, size_t size, uint32_t* id, void* /*work*/,
                                  size_t /*work_size*/, void* /*weight*/, size_t /*weight_size*/) {
  return Guarded(__func__, [&] { LoadModel(model, size, id); });
}

aclError aclmdlUnload(uint32_t id) {
  return Guarded(__func__, [&] {
    const auto released = FindModel(id);  // This keeps the model until the lock is dropped.
    const auto ids = Acl().State<ModelTable>();
    const Lock lock(ids->mutex);
    ids->models.erase(id);
  });
}

aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs) {
  return Guarded(__func__, [&] {
    const auto model = FindModel(id);
    client::JobOptions options = client::OptionsFor(model->device);
    Arguments arguments = ArgumentsOf(model->task.model().info(), inputs, outputs, options);
    model->task.Run({arguments.data(), arguments.size()}, options);
  });
}

aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs,
                            aclrtStream stream) {
  return Guarded(__func__, [&] {
    const auto model = FindModel(id);
    const ModelInfo& info = model->task.model().info();
    client::JobOptions options = client::OptionsFor(model->device);
    Arguments arguments = ArgumentsOf(info, inputs, outputs, options);
    const std::span all(arguments.data(), arguments.size());
    // Sizes are checked now, since a remote daemon would report them only at the next synchronize.
    for (size_t i = 0; i < all.size(); ++i) {
      const bool input = i < info.inputs.size();
      const TensorInfo& tensor = input ? info.inputs[i] : info.outputs[i - info.inputs.size()];
      if (all[i].buffer.size >= SizeOf(tensor)) continue;
      throw Error(input ? Code::kInputMismatch : Code::kOutputMismatch,
                  "\"{}\" needs {} bytes, but has {}", tensor.name, SizeOf(tensor),
                  all[i].buffer.size);
    }
    FindStream(stream)->Launch(
        options, all, info.inputs.size(),
        [&](const client::JobOptions& placed) { return model->task.Start(all, placed); });
  });
}

aclmdlDesc* aclmdlCreateDesc() { return new (std::nothrow) aclmdlDesc; }

aclError aclmdlGetDesc(aclmdlDesc* desc, uint32_t id) {
  return Guarded(__func__, [&] {
    const auto model = FindModel(id);
    *Required(desc, "desc") = {model->task.model().info(), model};
  });
}

aclError aclmdlDestroyDesc(aclmdlDesc* desc) {
  return Guarded(__func__, [&] { delete Required(desc, "desc"); });
}

#define NPUD_DESCRIBE(Name, side)                                                                  \
  size_t aclmdlGetNum##Name##s(aclmdlDesc* desc) {                                                 \
    return GuardedValue(__func__, size_t{0},                                                       \
                        [&] { return (Required(desc, "desc")->info.*(side)).size(); });            \
  }                                                                                                \
  size_t aclmdlGet##Name##SizeByIndex(aclmdlDesc* desc, size_t index) {                            \
    return GuardedValue(__func__, size_t{0}, [&] { return SizeOf(At(desc, side, index)); });       \
  }                                                                                                \
  const char* aclmdlGet##Name##NameByIndex(const aclmdlDesc* desc, size_t index) {                 \
    return GuardedValue(__func__, "", [&] { return At(desc, side, index).name.c_str(); });         \
  }                                                                                                \
  aclDataType aclmdlGet##Name##DataType(const aclmdlDesc* desc, size_t index) {                    \
    return GuardedValue(__func__, ACL_DT_UNDEFINED,                                                \
                        [&] { return FromType(At(desc, side, index).type); });                     \
  }                                                                                                \
  aclFormat aclmdlGet##Name##Format(const aclmdlDesc* desc, size_t index) {                        \
    return GuardedValue(__func__, ACL_FORMAT_UNDEFINED,                                            \
                        [&] { return FormatOf(At(desc, side, index)); });                          \
  }                                                                                                \
  aclError aclmdlGet##Name##Dims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {       \
    return Guarded(__func__, [&] {                                                                 \
      GiveDims(At(desc, side, index), *At(desc, side, index).item_shape, dims);                    \
    });                                                                                            \
  }                                                                                                \
  aclError aclmdlGet##Name##IndexByName(const aclmdlDesc* desc, const char* name, size_t* index) { \
    return Guarded(__func__, [&] { GiveIndex(desc, side, name, index); });                         \
  }

NPUD_DESCRIBE(Input, kInputs)
NPUD_DESCRIBE(Output, kOutputs)

aclError aclmdlGetCurOutputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {
  return Guarded(__func__, [&] {
    const TensorInfo& info = At(desc, kOutputs, index);
    const auto model = desc->model.lock();
    GiveDims(info, model ? model->task.OutputShape(index) : *info.item_shape, dims);
  });
}

aclmdlDataset* aclmdlCreateDataset() { return new (std::nothrow) aclmdlDataset; }

aclError aclmdlDestroyDataset(const aclmdlDataset* dataset) {
  return Guarded(__func__, [&] { delete Required(dataset, "dataset"); });
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer) {
  return Guarded(__func__, [&] {
    Required(dataset, "dataset")->buffers.push_back(Required(buffer, "buffer"));
  });
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset) {
  return dataset != nullptr ? dataset->buffers.size() : 0;
}

aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset, size_t index) {
  return index < aclmdlGetDatasetNumBuffers(dataset) ? dataset->buffers[index] : nullptr;
}

aclDataBuffer* aclCreateDataBuffer(void* data, size_t size) {
  return new (std::nothrow) aclDataBuffer{data, size};
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  return Guarded(__func__, [&] { delete Required(buffer, "buffer"); });
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size) {
  return Guarded(__func__, [&] { *Required(buffer, "buffer") = {data, size}; });
}

void* aclGetDataBufferAddr(const aclDataBuffer* buffer) {
  return buffer != nullptr ? buffer->data : nullptr;
}
size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) {
  return buffer != nullptr ? buffer->size : 0;
}
uint32_t aclGetDataBufferSize(const aclDataBuffer* buffer) {
  return std::min<size_t>(aclGetDataBufferSizeV2(buffer), UINT32_MAX);
}
