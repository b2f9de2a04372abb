#include <sys/mman.h>

#include <future>

#include "tests/support/fixture.h"
#include "tests/support/graph.h"
#include "xmedia_npu.h"
#include "xmedia_sys.h"

namespace npud::testing {
namespace {

class XmediaTest : public DaemonTest {
 protected:
  XmediaTest() : DaemonTest("device = 'cpu,cores=1'") {
    Must(xmedia_sys_init(nullptr) + xmedia_cl_init());
  }
  ~XmediaTest() override { xmedia_cl_uninit(); }

  // Packs a model, and returns the packed file's path without its ".onnx".
  std::string Pack(const std::string& name, const Words& flags = {}) const {
    std::string packed = daemon_.folder() / name;
    Words command = {BuiltFile("bin/npuctl"), "pack", ModelPath(name), "-o", packed + ".onnx"};
    command.insert(command.end(), flags.begin(), flags.end());
    Must(Child(command).Wait());
    return packed;
  }

  static xmedia_cl_s32 StatusOf(xmedia_cl_event event) {
    xmedia_cl_s32 status = -1;
    Must(xmedia_cl_query_event_status(event, &status));
    return status;
  }

  static void Count(xmedia_cl_event event, xmedia_cl_s32 status, void* counts) {
    if (StatusOf(event) == status)
      ++static_cast<std::atomic<int>*>(counts)[status - XMEDIA_CL_COMPLETED];
  }

  void Watch(xmedia_cl_event event) {
    for (const int status : {XMEDIA_CL_COMPLETED, XMEDIA_CL_FAILED})
      Must(xmedia_cl_set_event_callback(event, status, Count, ends_.data()));
  }

  std::array<std::atomic<int>, 2> ends_{};  // These count the completed and the failed events.
  xmedia_cl_context context_ = nullptr;
  xmedia_cl_graph graph_ = nullptr;
};

TEST_F(XmediaTest, RunsAsTheSamplesDoAndUnloadsAfterAllIsFreed) {
  const std::string path = ModelPath("quantised_edges");
  uint32_t work = 0;
  uint32_t weight = 0;
  ASSERT_EQ(xmedia_cl_graph_querysize_from_file(path.c_str(), &work, &weight), 0);
  EXPECT_GT(std::min(work, weight), 0);
  context_ = NewContext();
  ASSERT_EQ(xmedia_cl_graph_loadmodel_from_file_withmem(&context_, path.c_str(), nullptr, 0,
                                                        nullptr, 0, &graph_),
            0);
  {
    BoundGraph bound(graph_);
    const xmedia_cl_tensor& x = bound.in.tensors[0];
    const xmedia_cl_tensor& y = bound.out.tensors[0];
    EXPECT_THAT(x.shape.dims, ElementsAre(1, 3, 1, 0, 0, 0, 0, 0));
    EXPECT_THAT(bound.out.tensors[1].shape.pch, ElementsAre(12, 4, 0, 0, 0, 0, 0, 0));
    EXPECT_EQ(std::tuple(x.shape.ndims, x.shape.type, x.size, x.quant.scale, x.quant.zp),
              std::tuple(3, XMEDIA_CL_UINT8, 3, 0.5, 128));
    EXPECT_EQ(std::tuple(y.shape.type, y.quant.scale, y.quant.zp),
              std::tuple(XMEDIA_CL_INT8, 0.25, -3));
    EXPECT_EQ(std::tuple(bound.out.tensors[1].quant.scale, bound.out.tensors[1].quant.zp),
              std::tuple(1, 0));
    EXPECT_STREQ(y.name, "y");
    EXPECT_THAT(bound.out.batches, Each(1));
    for (const int value : {130, 120}) {
      bound.in.data<uint8_t>()[2] = value;
      ASSERT_EQ(bound.Process(), 0);
      EXPECT_EQ(bound.out.data<int8_t>()[2], (value - 128) * 2 - 3);
      EXPECT_EQ(bound.out.data(1)[2] * 2, value - 128);
    }
    for (const Tensors* side : {&bound.in, &bound.out})
      Must(xmedia_mmz_unmap(side->data()) + xmedia_mmz_free(side->physical));
  }
  EXPECT_EQ(xmedia_cl_graph_process(graph_), XMEDIA_CL_INVALID_VALUE);
  EXPECT_EQ(xmedia_cl_graph_unload(graph_) + xmedia_cl_release_context(context_), 0);
  EXPECT_THAT(xmedia_cl_graph_process(graph_), Fails(XMEDIA_CL_INVALID_VALUE, "no graph handle"));
  EXPECT_EQ(daemon_.Status().models_size(), 0);
}

TEST_F(XmediaTest, ABatchsItemsFollowAtTheRoundedSize) {
  BoundGraph bound(Pack("quantised_edges", {"--max-batch", "20"}), 3);
  EXPECT_THAT(bound.in.allowed[0].batch, ElementsAre(1, 2, 3, 4, 5, 6, 7, 20));
  EXPECT_THAT(xmedia_cl_graph_set_dynamic_batch_size(bound.graph, &bound.in.inout, 0, 21),
              Fails(XMEDIA_CL_OUT_OF_MAX_BATCH, "1 to 20"));
  EXPECT_THAT(xmedia_cl_graph_set_dynamic_batch_size(bound.graph, &bound.in.inout, 1, 1),
              Fails(XMEDIA_CL_INVALID_VALUE, "index"));
  for (const int batch : {2, 3}) {
    Must(xmedia_cl_graph_set_dynamic_batch_size(bound.graph, &bound.in.inout, 0, batch) +
         bound.Bind());
    for (size_t item = 0; item < 3; ++item) bound.in.data<uint8_t>()[item * 8] = 130 + item;
    xmedia_cl_event event = batch == 3 ? bound.Submit() : nullptr;
    ASSERT_EQ(batch == 3 ? xmedia_cl_wait_for_events(1, &event) : bound.Process(), 0);
    EXPECT_EQ(bound.out.data<int8_t>()[8], 3);
    EXPECT_EQ(bound.out.data<int8_t>()[16], batch == 3 ? 5 : 0);
    EXPECT_EQ(bound.out.data(1)[4], 1.5);
  }
  bound.in.batches[0] = 20;
  EXPECT_THAT(bound.Bind() + bound.Process(),
              Fails(XMEDIA_CL_INVALID_BUFFER_SIZE, "needs 155 bytes"));

  BoundGraph plain("negate", 2);
  plain.in.batches[0] = 2;
  plain.in.data()[7] = 5;
  ASSERT_EQ(plain.Bind() + plain.Process(), 0);
  EXPECT_EQ(plain.out.data()[7], -5);
}

TEST_F(XmediaTest, CallbacksFireWhetherTheRunHasEndedOrNot) {
  const BoundGraph good("negate");
  const BoundGraph bad(Pack("gather", {"--input-type", "i=int32"}));
  bad.in.data<int32_t>(1)[0] = 9;
  good.in.data()[0] = 2;
  std::array events = {good.Submit(), bad.Submit()};
  Watch(events[0]);
  ASSERT_TRUE(Eventually([&] { return ends_[0] == 1; }));
  EXPECT_EQ(good.out.data()[0], -2);
  EXPECT_THAT(xmedia_cl_wait_for_events(2, events.data()),
              Fails(XMEDIA_CL_WAIT_EVENT_FAILED, "bounds"));
  Watch(events[1]);
  EXPECT_EQ(std::pair(ends_[0].load(), ends_[1].load()), std::pair(1, 1));
  EXPECT_THAT(bad.Process(), Fails(XMEDIA_CL_CALL_INTERFUNC_ERR, "bounds"));

  EXPECT_EQ(xmedia_cl_set_event_callback(events[0], XMEDIA_CL_RUNNING, Count, nullptr),
            XMEDIA_CL_INVALID_VALUE);
  EXPECT_EQ(xmedia_cl_set_event_callback(events[0], XMEDIA_CL_FAILED, nullptr, nullptr),
            XMEDIA_CL_INVALID_USER_FUNC);
  EXPECT_EQ(xmedia_cl_wait_for_events(0, events.data()), XMEDIA_CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(xmedia_cl_release_event(events[0]), 0);
  EXPECT_EQ(xmedia_cl_release_event(events[0]), XMEDIA_CL_INVALID_EVENT);
  EXPECT_EQ(xmedia_cl_wait_for_events(2, events.data()), XMEDIA_CL_INVALID_EVENT);

  // A job whose event is released at once still runs.
  good.in.data()[0] = 3;
  Must(xmedia_cl_release_event(good.Submit()));
  EXPECT_TRUE(Eventually([&] { return good.out.data()[0] == -3; }));
}

TEST_F(XmediaTest, SharesTheDeviceWithTyNpuAndPrioritiesFromTwoPreempt) {
  SKIP_OVER_NETWORK("a gate, which opens through shared memory");
  Gate gate{Program("gate")};
  ASSERT_TRUE(LoadBecomes(1, 0));
  const BoundGraph urgent("negate");
  const BoundGraph patient("negate");
  Must(xmedia_cl_graph_set_schedule_prio(urgent.graph, 2) +
       xmedia_cl_graph_set_schedule_prio(patient.graph, 1));
  EXPECT_EQ(xmedia_cl_graph_set_schedule_prio(urgent.graph, 4), XMEDIA_CL_INVALID_VALUE);
  xmedia_cl_event event = patient.Submit();
  Watch(event);
  EXPECT_EQ(urgent.Process(), 0);
  EXPECT_EQ(StatusOf(event), XMEDIA_CL_SUBMITTED);
  float rate = 0;
  ASSERT_EQ(xmedia_npu_get_usage_rate(&rate), 0);
  EXPECT_EQ(rate, 100 * 2 / 64.0);
  EXPECT_EQ(daemon_.Status().clients_size(), 1);
  gate.Open();
  ASSERT_EQ(xmedia_cl_wait_for_events(1, &event), 0);
  EXPECT_EQ(std::pair(ends_[0].load(), ends_[1].load()), std::pair(1, 0));
}

TEST_F(XmediaTest, ABufferMustHoldAPackedModelAndIsNotReadPastItsEnd) {
  const std::string blob("\0\xff blob", 7);
  WriteFile(daemon_.folder() / "blob", blob);
  const std::string path = Pack("mlp", {"--private-data", daemon_.folder() / "blob"}) + ".onnx";
  const std::string packed = ReadFile(path);
  const size_t room = RoundUp(packed.size(), PageSize());
  const Mapping pages = Mapping::Anonymous(room + PageSize());
  mprotect(&pages.bytes()[room], PageSize(), PROT_NONE);
  const auto at_the_edge = [&](const std::string& bytes) {
    char* start = reinterpret_cast<char*>(&pages.bytes()[room - bytes.size()]);
    bytes.copy(start, bytes.size());
    return start;
  };
  context_ = NewContext();
  uint32_t size = 0;
  for (const std::string& other :
       {ModelBytes("mlp").substr(0, 1), std::string("ZZZZ"), packed.substr(0, 20) + "x"}) {
    EXPECT_THAT(xmedia_cl_graph_loadmodel_from_buff(&context_, at_the_edge(other), &graph_),
                Fails(XMEDIA_CL_ERROR_MODEL_TYPE, "npuctl pack"));
    EXPECT_EQ(xmedia_cl_graph_querysize_from_buff(at_the_edge(other), &size, &size),
              XMEDIA_CL_ERROR_MODEL_TYPE);
  }

  const char* model = at_the_edge(packed);
  xmedia_cl_mem_info info{};
  ASSERT_EQ(xmedia_cl_graph_query_model_info_from_buff(model, &info, XMEDIA_CL_MEM_INFO), 0);
  EXPECT_EQ(
      std::tuple(info.inputsize, info.outputsize, info.memory_reuse_type, info.private_data_size),
      std::tuple(256, 40, 0, 7));
  std::string copy(7, ' ');
  EXPECT_EQ(xmedia_cl_graph_get_private_data_from_buff(model, copy.data(), 6),
            XMEDIA_CL_PRIVATE_DATA_SIZE_ERROR);
  ASSERT_EQ(xmedia_cl_graph_get_private_data_from_file(path.c_str(), copy.data(), 7), 0);
  EXPECT_EQ(copy, blob);
  ASSERT_EQ(xmedia_cl_graph_loadmodel_from_buff_withmem(&context_, model, nullptr, 0, nullptr, 0,
                                                        &graph_),
            0);
  void* data = nullptr;
  ASSERT_EQ(xmedia_cl_graph_get_private_data(graph_, &data, &size), 0);
  EXPECT_EQ(std::string(static_cast<char*>(data), size), blob);
  EXPECT_EQ(BoundGraph(graph_).Process(), 0);
  EXPECT_EQ(xmedia_cl_graph_get_private_data(BoundGraph("mlp").graph, &data, &size),
            XMEDIA_CL_PRIVATE_DATA_NULL);
}

TEST_F(XmediaTest, ThreadsInitialiseAgainAndFindOneWorkspace) {
  context_ = NewContext();
  void* address = this;
  uint32_t size = 1;
  EXPECT_EQ(xmedia_cl_get_workspace_addr(context_, &address, &size),
            XMEDIA_CL_CONTEXT_WORKSPACE_FAIL);
  ASSERT_EQ(xmedia_cl_set_workspace_addr(context_, this, 64), 0);
  EXPECT_EQ(xmedia_cl_set_workspace_addr(context_, this, 64), XMEDIA_CL_CONTEXT_WORKSPACE_FAIL);
  const auto work = [this](float value) {
    Must(xmedia_cl_init());
    xmedia_cl_context own = NewContext();
    void* found = nullptr;
    uint32_t bytes = 0;
    Must(xmedia_cl_get_workspace_addr(own, &found, &bytes));
    const BoundGraph bound("negate");
    bool right = found == this && bytes == 64;
    for (int i = 0; i < 200; ++i) {
      bound.in.data()[0] = ++value;
      right = right && bound.Bind() + bound.Process() == 0 && bound.out.data()[0] == -value;
    }
    return right && xmedia_cl_release_context(own) + xmedia_cl_uninit() == 0;
  };
  std::array threads = {std::async(work, 1000), std::async(work, 2000), std::async(work, 3000)};
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
  EXPECT_EQ(xmedia_cl_get_workspace_addr(context_, &address, &size) + xmedia_cl_uninit(), 0);
  EXPECT_EQ(xmedia_cl_get_device_ids(XMEDIA_CL_DEVICE_ALL, nullptr, &size),
            XMEDIA_CL_INVALID_UNINIT);
}

TEST_F(XmediaTest, WritesAProfileWhenProfilingEnds) {
  const PrivateFolder folder;
  setenv("NPUD_PROFILE_DIR", folder.path().c_str(), 1);
  const BoundGraph bound("mlp");
  Must(xmedia_cl_set_profiling(bound.graph,
                               {XMEDIA_CL_PROFILING_TYPE_NORMAL, XMEDIA_CL_PROFILING_ON}) +
       bound.Process());
  Must(xmedia_cl_set_profiling(bound.graph, {}) + bound.Process() +
       xmedia_cl_graph_unload(bound.graph));
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder.path()),
                                                 {});
  ASSERT_EQ(files.size(), 1);
  EXPECT_THAT(ReadLines(files[0]), ElementsAre(HasSubstr("duration_us"), HasSubstr("Gemm"),
                                               HasSubstr("Gemm"), HasSubstr("all")));
}

TEST_F(XmediaTest, MapsAndFindsBlocks) {
  const xmedia_u64 physical = xmedia_mmz_alloc(nullptr, nullptr, 100);
  auto* pointer = static_cast<char*>(xmedia_mmz_map(physical + 10, 90, XMEDIA_TRUE));
  xmedia_u64 found = 0;
  xmedia_bool cached = XMEDIA_FALSE;
  ASSERT_EQ(xmedia_mmz_virt_to_phy(pointer + 5, &found) + xmedia_mmz_is_cached(pointer, &cached),
            0);
  EXPECT_EQ(std::tuple(found, cached), std::tuple(physical + 15, XMEDIA_TRUE));
  EXPECT_EQ(xmedia_mmz_map(physical + 10, 91, XMEDIA_TRUE), nullptr);
  EXPECT_EQ(xmedia_mmz_alloc("", "", 0), 0);
  EXPECT_EQ(xmedia_mmz_flush_cache(physical, pointer, 100) + xmedia_mmz_unmap(pointer) +
                xmedia_mmz_free(physical),
            0);
  EXPECT_EQ(xmedia_mmz_free(physical), XMEDIA_ERRCODE_BAD_ADDRESS);
  EXPECT_EQ(xmedia_mmz_is_cached(pointer, &cached), XMEDIA_ERRCODE_BAD_ADDRESS);
  EXPECT_EQ(UsedBytes(), 0);
}

TEST_F(XmediaTest, RefusesWhatItCannotDo) {
  context_ = NewContext();
  const auto load = [&](const std::filesystem::path& path) {
    return xmedia_cl_graph_loadmodel_from_file(&context_, path.c_str(), &graph_);
  };
  WriteFile(daemon_.folder() / "vendor.xmm", std::string(100, 'Z'));
  EXPECT_THAT(load(daemon_.folder() / "vendor.xmm"),
              Fails(XMEDIA_CL_ERROR_MODEL_TYPE, "compiled for an XMedia chip"));
  EXPECT_THAT(load(daemon_.folder() / "absent"), Fails(XMEDIA_CL_NOT_FIND_FILE, "absent"));
  EXPECT_THAT(load(daemon_.folder()), Fails(XMEDIA_CL_READ_MODEL_FAIL, "not a file"));
  EXPECT_THAT(load(daemon_.folder() / "npud.toml"),
              Fails(XMEDIA_CL_INVALID_MODEL, "not an ONNX file"));
  EXPECT_THAT(load(ModelPath("gather")), Fails(XMEDIA_CL_ERROR_MODEL_TYPE, "--input-type"));
  ASSERT_EQ(load(ModelPath("negate")), 0);
  EXPECT_THAT(xmedia_cl_graph_process(graph_), Fails(XMEDIA_CL_INVALID_OPERATION, "set_inout"));
  xmedia_cl_tensor_info_inout none{2};
  EXPECT_THAT(xmedia_cl_graph_set_inout(graph_, &none, nullptr),
              Fails(XMEDIA_CL_INVALID_VALUE, "number of inputs"));
  EXPECT_THAT(xmedia_cl_graph_get_input(graph_, 1, &none),
              Fails(XMEDIA_CL_INVALID_VALUE, "tensor is null"));
  EXPECT_THAT(xmedia_cl_graph_submit(graph_, nullptr),
              Fails(XMEDIA_CL_INVALID_VALUE, "event is null"));
  EXPECT_EQ(xmedia_cl_get_device_ids(XMEDIA_CL_DEVICE_ALL, nullptr, nullptr),
            XMEDIA_CL_INVALID_VALUE);
  Must(xmedia_cl_release_context(context_));
  EXPECT_EQ(load(ModelPath("negate")), XMEDIA_CL_INVALID_CONTEXT);
  EXPECT_THAT((std::array{xmedia_cl_graph_communicate(graph_, nullptr),
                          xmedia_sys_get_cur_pts(nullptr), xmedia_npu_get_proc_info(nullptr)}),
              Each(XMEDIA_ERRCODE_NOT_SUPPORT));
}

}  // namespace
}  // namespace npud::testing
