// Wraps the usual steps of an xmedia_cl program. Failures throw.
#pragma once

#include <cstring>

#include "proto/base/bytes.h"
#include "tests/support/program.h"
#include "xmedia_cl.h"
#include "xmedia_mmz.h"

namespace npud::testing {

inline xmedia_cl_context NewContext() {
  xmedia_cl_device_id device = nullptr;
  xmedia_cl_u32 count = 1;
  xmedia_cl_s32 error = -1;
  Must(xmedia_cl_get_device_ids(XMEDIA_CL_DEVICE_ALL, &device, &count));
  xmedia_cl_context context = xmedia_cl_create_context(1, &device, &error);
  Must(error);
  return context;
}

// Holds the inputs or the outputs of a graph, in one block with room for `items` of each.
struct Tensors {
  Tensors(xmedia_cl_graph graph, decltype(xmedia_cl_graph_get_input)* get, size_t items) {
    Must(get(graph, 0, &inout));
    tensors.resize(inout.num);
    allowed.resize(inout.num);
    batches.resize(inout.num, UINT32_MAX);
    std::memset(tensors.data(), 0xff, inout.num * sizeof tensors[0]);
    std::memset(allowed.data(), 0xff, inout.num * sizeof allowed[0]);
    inout = {inout.num, tensors.data(), allowed.data(), batches.data()};
    Must(get(graph, inout.num, &inout));
    uint32_t size = 0;
    for (const xmedia_cl_tensor& tensor : tensors) size += items * RoundUp(tensor.size, 8);
    physical = xmedia_mmz_alloc(nullptr, nullptr, size);
    auto* next = static_cast<char*>(xmedia_mmz_map(physical, size, 1));
    for (xmedia_cl_tensor& tensor : tensors)
      tensor.addr = std::exchange(next, next + items * RoundUp(tensor.size, 8));
  }
  Tensors(const Tensors&) = delete;

  template <typename T = float>
  T* data(size_t index = 0) const {
    return static_cast<T*>(tensors.at(index).addr);
  }

  xmedia_cl_tensor_info_inout inout{};
  std::vector<xmedia_cl_tensor> tensors;
  std::vector<xmedia_cl_tensor_batch> allowed;
  std::vector<xmedia_cl_u32> batches;
  xmedia_u64 physical = 0;
};

struct BoundGraph {
  static xmedia_cl_graph Load(const std::string& name) {
    xmedia_cl_context context = NewContext();
    xmedia_cl_graph graph = nullptr;
    Must(xmedia_cl_graph_loadmodel_from_file(&context, ModelPath(name).c_str(), &graph));
    return graph;
  }

  explicit BoundGraph(const std::string& name, size_t items = 1) : BoundGraph(Load(name), items) {}
  explicit BoundGraph(xmedia_cl_graph loaded, size_t items = 1)
      : graph(loaded),
        in(graph, xmedia_cl_graph_get_input, items),
        out(graph, xmedia_cl_graph_get_output, items) {
    Must(Bind());
  }

  int32_t Bind() const { return xmedia_cl_graph_set_inout(graph, &in.inout, &out.inout); }
  int32_t Process() const { return xmedia_cl_graph_process(graph); }
  xmedia_cl_event Submit() const {
    xmedia_cl_event event = nullptr;
    Must(xmedia_cl_graph_submit(graph, &event));
    return event;
  }

  xmedia_cl_graph graph;
  Tensors in;
  Tensors out;
};

}  // namespace npud::testing
