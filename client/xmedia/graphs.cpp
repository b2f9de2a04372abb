// Implements the model files and graphs of xmedia_cl.h.

#include "client/xmedia/describe.h"
#include "client/xmedia/graph.h"
#include "proto/base/files.h"
#include "proto/model_format/packed_file.h"
#include "proto/tensor/model_checks.h"
#include "xmedia_errcode.h"

namespace {

using namespace npud;
using namespace npud::xmedia;

// This placeholder size is not 0, because programs allocate it without testing for 0.
constexpr uint32_t kPlaceholderSize = 64;

// Names a model, either by its path or by a buffer of no stated length.
struct Source {
  const char* given;
  bool is_path;

  // Returns the model's bytes. Those of a file stay readable only as long as `keeper` lives.
  std::span<const std::byte> Read(Mapping& keeper) const {
    Required(given, "model");
    if (is_path) keeper = MapFile(given);
    client::Buffer bytes{0, keeper.bytes().data(), keeper.bytes().size()};
    if (!is_path) {
      bytes.pointer = reinterpret_cast<std::byte*>(const_cast<char*>(given));
      const std::optional<uint64_t> length = onnx::PackedLength(bytes.pointer);
      if (!length) {
        throw Error(Code::kModelUnusable,
                    "a model in a buffer must state its own length; pass its ONNX file through "
                    "`npuctl pack`");
      }
      CheckModelSize(static_cast<int64_t>(*length));
      bytes.size = static_cast<size_t>(*length);
      client::Core::Get().memory().Locate(bytes, *Cl().Connect());
      if (bytes.size < *length)
        throw Error(Code::kModelMalformed,
                    "the packed model is truncated: it has {} of its {} bytes", bytes.size,
                    *length);
    }
    CheckModelSize(static_cast<int64_t>(bytes.size));
    return {bytes.pointer, bytes.size};
  }
};

Source File(const char* path) { return {path, true}; }
Source Buff(const char* model) { return {model, false}; }

std::shared_ptr<Graph> FindGraph(xmedia_cl_graph graph) {
  return Cl().Find<Graph>(ToHandle(graph));
}

int32_t QuerySize(const char* function, Source source, uint32_t* worksize, uint32_t* weightsize) {
  return Guarded(function, [&] {
    Mapping keeper;
    source.Read(keeper);
    *Required(worksize, "worksize") = kPlaceholderSize;
    *Required(weightsize, "weightsize") = kPlaceholderSize;
  });
}

int32_t LoadModel(const char* function, const xmedia_cl_context* context, Source source,
                  xmedia_cl_graph* graph) {
  return Guarded(function, [&] {
    *Required(graph, "graph") = nullptr;
    const uint32_t device =
        Find<Context>(*Required(context, "context"), XMEDIA_CL_INVALID_CONTEXT)->device;
    Mapping keeper;
    *graph = ToPointer(Cl().Register(std::make_shared<Graph>(source.Read(keeper), device)));
  });
}

uint32_t SizeOfAll(const std::vector<TensorInfo>& infos) {
  uint64_t total = 0;
  for (const TensorInfo& info : infos) total += RoundUp(Describe(info, 0).size, 8);
  if (total > UINT32_MAX)
    throw Error(Code::kUnsupported,
                "the model's tensors are too large for this API, whose sizes end at 4 GiB");
  return static_cast<uint32_t>(total);
}

int32_t QueryInfo(const char* function, Source source, void* info, xmedia_cl_model_info_type type) {
  return Guarded(function, [&] {
    auto& result = *static_cast<xmedia_cl_mem_info*>(Required(info, "info"));
    if (type != XMEDIA_CL_MEM_INFO)
      throw VendorError(XMEDIA_CL_UNSUPPORT_INFO_TYPE,
                        "the only type of information is XMEDIA_CL_MEM_INFO");
    Mapping keeper;
    // The model is loaded, because only the daemon's engine can work out the outputs' sizes.
    Graph graph(source.Read(keeper), 0);
    result = {kPlaceholderSize,
              kPlaceholderSize,
              SizeOfAll(graph.info().inputs),
              SizeOfAll(graph.info().outputs),
              0,
              XMEDIA_CL_WORKSPACE,
              static_cast<uint32_t>(graph.private_data().size())};
  });
}

void CheckPresent(const std::string& private_data) {
  if (private_data.empty())
    throw VendorError(XMEDIA_CL_PRIVATE_DATA_NULL,
                      "the model has no private data; see `npuctl pack --private-data`");
}

int32_t CopyPrivateData(const char* function, Source source, void* data, uint32_t size) {
  return Guarded(function, [&] {
    Mapping keeper;
    const std::string bytes = onnx::PrivateData(source.Read(keeper));
    CheckPresent(bytes);
    if (size < bytes.size())
      throw VendorError(XMEDIA_CL_PRIVATE_DATA_SIZE_ERROR,
                        "the private data have {} bytes, and there is room for {}", bytes.size(),
                        size);
    bytes.copy(static_cast<char*>(Required(data, "data")), bytes.size());
  });
}

int32_t GetTensors(const char* function, xmedia_cl_graph handle, bool inputs, uint32_t count,
                   xmedia_cl_tensor_info_inout* description) {
  return Guarded(function, [&] {
    const auto graph = FindGraph(handle);
    const size_t own = (inputs ? graph->info().inputs : graph->info().outputs).size();
    if (count != 0 && count < own)
      throw Error(Code::kInvalidArgument, "the count is {}, but must be 0, or the model's {}",
                  count, own);
    Required(description, "the description")->num = static_cast<uint32_t>(own);
    if (count == 0) return;
    Required(description->tensor, "tensor");
    Required(description->tensor_batch, "tensor_batch");
    Required(description->current_batch, "current_batch");
    graph->Describe(inputs, *description);
  });
}

int32_t NeedsVideoHardware(const char* function) {
  return Guarded(function, [] {
    throw VendorError(XMEDIA_ERRCODE_NOT_SUPPORT, "it needs the vendor's video hardware");
  });
}

}  // namespace

xmedia_cl_s32 xmedia_cl_graph_querysize_from_file(const char* path, xmedia_cl_u32* worksize,
                                                  xmedia_cl_u32* weightsize) {
  return QuerySize(__func__, File(path), worksize, weightsize);
}

xmedia_cl_s32 xmedia_cl_graph_querysize_from_buff(const char* model, xmedia_cl_u32* worksize,
                                                  xmedia_cl_u32* weightsize) {
  return QuerySize(__func__, Buff(model), worksize, weightsize);
}

xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_file(xmedia_cl_context* context, const char* path,
                                                  xmedia_cl_graph* graph) {
  return LoadModel(__func__, context, File(path), graph);
}

xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_buff(xmedia_cl_context* context, const char* model,
                                                  xmedia_cl_graph* graph) {
  return LoadModel(__func__, context, Buff(model), graph);
}

xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_file_withmem(
    xmedia_cl_context* context, const char* path, void* /*workspace*/, xmedia_cl_u32 /*worksize*/,
    void* /*weight*/, xmedia_cl_u32 /*weightsize*/, xmedia_cl_graph* graph) {
  return LoadModel(__func__, context, File(path), graph);
}

xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_buff_withmem(
    xmedia_cl_context* context, const char* model, void* /*workspace*/, xmedia_cl_u32 /*worksize*/,
    void* /*weight*/, xmedia_cl_u32 /*weightsize*/, xmedia_cl_graph* graph) {
  return LoadModel(__func__, context, Buff(model), graph);
}

xmedia_cl_s32 xmedia_cl_graph_unload(xmedia_cl_graph graph) {
  return Guarded(__func__, [&] { Cl().Release<Graph>(ToHandle(graph))->SetProfiling({}); });
}

xmedia_cl_s32 xmedia_cl_graph_get_memory_reuse_type(xmedia_cl_graph graph,
                                                    xmedia_cl_memory_reuse_type* type) {
  return Guarded(__func__, [&] {
    FindGraph(graph);
    *Required(type, "type") = XMEDIA_CL_WORKSPACE;
  });
}

xmedia_cl_s32 xmedia_cl_graph_query_model_info_from_file(const char* path, void* info,
                                                         xmedia_cl_model_info_type type) {
  return QueryInfo(__func__, File(path), info, type);
}

xmedia_cl_s32 xmedia_cl_graph_query_model_info_from_buff(const char* model, void* info,
                                                         xmedia_cl_model_info_type type) {
  return QueryInfo(__func__, Buff(model), info, type);
}

xmedia_cl_s32 xmedia_cl_graph_get_private_data_from_file(const char* path, void* data,
                                                         xmedia_cl_u32 size) {
  return CopyPrivateData(__func__, File(path), data, size);
}

xmedia_cl_s32 xmedia_cl_graph_get_private_data_from_buff(const char* model, void* data,
                                                         xmedia_cl_u32 size) {
  return CopyPrivateData(__func__, Buff(model), data, size);
}

xmedia_cl_s32 xmedia_cl_graph_get_private_data(xmedia_cl_graph graph, void** data,
                                               xmedia_cl_u32* size) {
  return Guarded(__func__, [&] {
    const auto found = FindGraph(graph);
    CheckPresent(found->private_data());
    *Required(data, "data") = found->private_data().data();
    *Required(size, "size") = static_cast<uint32_t>(found->private_data().size());
  });
}

xmedia_cl_s32 xmedia_cl_graph_get_input(xmedia_cl_graph graph, xmedia_cl_u32 count,
                                        xmedia_cl_tensor_info_inout* inputs) {
  return GetTensors(__func__, graph, /*inputs=*/true, count, inputs);
}

xmedia_cl_s32 xmedia_cl_graph_get_output(xmedia_cl_graph graph, xmedia_cl_u32 count,
                                         xmedia_cl_tensor_info_inout* outputs) {
  return GetTensors(__func__, graph, /*inputs=*/false, count, outputs);
}

xmedia_cl_s32 xmedia_cl_graph_set_dynamic_batch_size(xmedia_cl_graph graph,
                                                     xmedia_cl_tensor_info_inout* inputs,
                                                     xmedia_cl_u32 index, xmedia_cl_u32 batch) {
  return Guarded(__func__, [&] {
    Required(Required(inputs, "inputs")->current_batch, "current_batch");
    if (index >= inputs->num)
      throw Error(Code::kInvalidArgument, "the index is {}, and there are {} inputs", index,
                  inputs->num);
    FindGraph(graph)->SetBatch(index, batch);
    inputs->current_batch[index] = batch;
  });
}

xmedia_cl_s32 xmedia_cl_graph_set_inout(xmedia_cl_graph graph,
                                        const xmedia_cl_tensor_info_inout* inputs,
                                        const xmedia_cl_tensor_info_inout* outputs) {
  return Guarded(__func__, [&] { FindGraph(graph)->Bind(inputs, outputs); });
}

xmedia_cl_s32 xmedia_cl_graph_set_schedule_prio(xmedia_cl_graph graph, xmedia_cl_u32 priority) {
  return Guarded(__func__, [&] {
    if (priority > XMEDIA_CL_JOB_SCHEDULE_PRIO_MAX)
      throw Error(Code::kInvalidArgument, "the priority {} is not from 0 to 3", priority);
    FindGraph(graph)->SetPriority(priority >= XMEDIA_CL_JOB_SCHEDULE_PRIO_HIGH ? Priority::kHigh
                                                                               : Priority::kNormal);
  });
}

xmedia_cl_s32 xmedia_cl_set_profiling(xmedia_cl_graph graph, xmedia_cl_profiling_params params) {
  return Guarded(__func__, [&] {
    const auto [type, flag] = std::bit_cast<std::array<uint32_t, 2>>(params);
    if (type > XMEDIA_CL_PROFILING_TYPE_SIMPLE || flag > XMEDIA_CL_PROFILING_ON)
      throw Error(Code::kInvalidArgument, "the profiling type and flag must each be 0 or 1");
    FindGraph(graph)->SetProfiling(
        flag == XMEDIA_CL_PROFILING_ON ? std::optional(params.profiling_type) : std::nullopt);
  });
}

xmedia_cl_s32 xmedia_cl_graph_process(xmedia_cl_graph graph) {
  return Guarded(__func__, [&] { FindGraph(graph)->Process(); });
}

xmedia_cl_s32 xmedia_cl_graph_submit(xmedia_cl_graph graph, xmedia_cl_event* event) {
  return Guarded(__func__, [&] {
    *Required(event, "event") = nullptr;
    *event = ToPointer<xmedia_cl_event>(Cl().Register(FindGraph(graph)->Submit()));
  });
}

xmedia_cl_s32 xmedia_cl_graph_set_compress_config(xmedia_cl_graph /*graph*/, void* /*head*/,
                                                  xmedia_cl_u32 /*head_size*/,
                                                  xmedia_cl_u32 /*break_line*/) {
  return NeedsVideoHardware(__func__);
}

xmedia_cl_s32 xmedia_cl_graph_communicate(xmedia_cl_graph /*graph*/, xmedia_cl_u32* /*model_id*/) {
  return NeedsVideoHardware(__func__);
}

xmedia_cl_s32 xmedia_cl_graph_decommunicate(xmedia_cl_graph /*graph*/, xmedia_cl_u32 /*model_id*/) {
  return NeedsVideoHardware(__func__);
}
