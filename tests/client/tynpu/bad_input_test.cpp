// Tests that each mistake gets the right code and a message, and leaves nothing behind.

#include "tests/support/fixture.h"

namespace npud::testing {
namespace {

constexpr int32_t kInvalid = TY_ERR_NPU_INVALID_PARAM;

class BadInputTest : public DaemonTest {
 protected:
  BadInputTest() : DaemonTest("pool-size = '1M'\nclient-memory = '2M'") {}

  void TearDown() override {
    const auto status = daemon_.Status();
    EXPECT_EQ(status.devices(0).load().unfinished(), 0);
    EXPECT_EQ(status.models_size(), 1);
    Fill(good_.in(), {1.F, 1.F, 1.F, 1.F});
    EXPECT_EQ(good_.Forward(), 0);
    EXPECT_THAT(Values(good_.out()), Each(-1));
  }

  int32_t Create(const std::string& bytes) {
    return TY_NPU_CreateModel(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr, nullptr,
                              &description_, &handle_);
  }

  const Program program_{"negate"};
  Call good_ = program_.NewCall();
  Call call_ = good_;
  T_TY_ModelDesc description_{};
  void* handle_ = nullptr;
};

TEST_F(BadInputTest, NullPointers) {
  const auto* in = call_.inputs.data();
  const auto* out = call_.outputs.data();
  EXPECT_THAT(TY_NPU_GetVersion(nullptr, nullptr, nullptr), Fails(kInvalid, "majorVersion"));
  EXPECT_THAT(TY_NPU_GetModelMemSize("x", 1, nullptr), Fails(kInvalid, "modelMemInfo"));
  EXPECT_THAT(TY_NPU_CreateModel(nullptr, 1, nullptr, nullptr, &description_, &handle_),
              Fails(kInvalid, "model is null"));
  EXPECT_THAT(TY_NPU_CreateModel("x", 1, nullptr, nullptr, nullptr, &handle_),
              Fails(kInvalid, "desc"));
  EXPECT_THAT(TY_NPU_CreateModel("x", 1, nullptr, nullptr, &description_, nullptr),
              Fails(kInvalid, "modelHandle"));
  EXPECT_THAT(TY_NPU_CreateModelFromPhyMem(nullptr, nullptr, nullptr, &description_, &handle_),
              Fails(kInvalid, "model"));
  EXPECT_THAT(TY_NPU_GetTaskMemSize(program_.model, nullptr, nullptr), Fails(kInvalid, "taskMem"));
  EXPECT_THAT(TY_NPU_CreateTask(program_.model, nullptr, nullptr, nullptr),
              Fails(kInvalid, "taskHandle"));
  EXPECT_THAT(TY_NPU_Forward(call_.task, E_TY_NPU_ID_0, 1, nullptr, 1, out),
              Fails(kInvalid, "taskInput"));
  EXPECT_THAT(TY_NPU_Forward(call_.task, E_TY_NPU_ID_0, 1, in, 1, nullptr),
              Fails(kInvalid, "taskOutput"));
  EXPECT_THAT(TY_NPU_ForwardAsync(call_.task, E_TY_NPU_ID_0, 1, in, 1, out, nullptr),
              Fails(kInvalid, "nnHandle"));
  EXPECT_THAT(TY_NPU_Query(E_TY_NPU_ID_0, 1, nullptr, 0), Fails(kInvalid, "status"));
  EXPECT_THAT(TY_NPU_QueryCapacity(E_TY_NPU_ID_0, nullptr), Fails(kInvalid, "capacity"));
  EXPECT_THAT(FH_SYS_VmmAlloc(nullptr, &handle_, "", "", 1), Fails(FH_FAILURE, "null"));
}

TEST_F(BadInputTest, WrongCountsAndShortBuffers) {
  EXPECT_THAT(TY_NPU_Forward(call_.task, E_TY_NPU_ID_0, UINT32_MAX, call_.inputs.data(), 1,
                             call_.outputs.data()),
              Fails(TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "number of inputs"));
  call_.outputs.clear();
  EXPECT_THAT(call_.Forward(), Fails(TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "number of outputs"));

  (call_ = good_).in().size = 15;
  EXPECT_THAT(call_.Forward(),
              Fails(TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "input \"x\" needs 16 bytes"));
  EXPECT_THAT(call_.Start(), Fails(TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "but has 15"));
  (call_ = good_).out() = {good_.out().phyAddr + 4, 0, 16};
  EXPECT_THAT(call_.Forward(), Fails(TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "but has 12"));
  call_.out() = OnHeap(static_cast<void*>(&handle_), 4);
  EXPECT_THAT(call_.Forward(), Fails(TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "but has 4"));
}

TEST_F(BadInputTest, MemoryThatIsNotThere) {
  call_.in() = {0, 0, 16};
  EXPECT_THAT(call_.Forward(), Fails(kInvalid, "not this process's memory"));
  call_.in() = Allocate(16);
  ASSERT_EQ(FH_SYS_VmmFreeOne64(call_.in().phyAddr), 0);
  EXPECT_THAT(call_.Forward(), Fails(kInvalid, "freed"));
  for (const uint64_t address : {uint64_t{0}, call_.in().phyAddr, good_.in().phyAddr + 4}) {
    EXPECT_THAT(FH_SYS_VmmFreeOne64(address), Fails(FH_FAILURE, "no block"));
  }
  EXPECT_EQ(FH_SYS_Mmap64(call_.in().phyAddr, 1), nullptr);
  EXPECT_THAT(FH_SYS_Munmap(View(good_.in()).data(), 16), Fails(FH_FAILURE, "not mapped"));
}

TEST_F(BadInputTest, UnknownAndReleasedHandles) {
  const Program released("negate");
  ASSERT_EQ(TY_NPU_ReleaseTask(released.task) + TY_NPU_ReleaseModel(released.model), 0);
  for (void* handle :
       {static_cast<void*>(nullptr), static_cast<void*>(this), released.task, program_.model}) {
    call_.task = handle;
    EXPECT_THAT(call_.Forward(), Fails(TY_ERR_NPU_INVALID_TASK, "no task handle"));
    EXPECT_EQ(TY_NPU_ReleaseTask(handle), TY_ERR_NPU_INVALID_TASK);
  }
  EXPECT_THAT(TY_NPU_CreateTask(released.model, nullptr, nullptr, &handle_),
              Fails(TY_ERR_NPU_INVALID_MODEL, "no model handle"));
  EXPECT_EQ(TY_NPU_ReleaseModel(program_.task), TY_ERR_NPU_INVALID_MODEL);
  call_.job = 123456;
  EXPECT_THAT(call_.Wait(), Fails(TY_ERR_NPU_INVALID_RESOURCE_HANDLE, "no job handle"));
}

TEST_F(BadInputTest, DevicesAndPriorities) {
  const auto no_device = Fails(TY_ERR_NPU_INVALID_DEVICE, "there is no device");
  T_TY_NpuPayLoadInfo load{};
  T_TY_NpuCapacityInfo capacity{};
  E_TY_Bool finished{};
  ASSERT_EQ(call_.Start() + call_.Wait(), 0);
  for (const E_TY_NpuID id : {E_TY_NPU_ID_1, E_TY_NPU_ID_BUTT}) {
    EXPECT_THAT(TY_NPU_Forward(call_.task, id, 1, call_.inputs.data(), 1, call_.outputs.data()),
                no_device);
    EXPECT_THAT(TY_NPU_QueryLoad(id, &load), no_device);
    EXPECT_THAT(TY_NPU_QueryCapacity(id, &capacity), no_device);
    EXPECT_THAT(TY_NPU_Query(id, call_.job, &finished, 0), no_device);
  }
  EXPECT_THAT(call_.Forward(2), Fails(kInvalid, "priority 2"));
}

TEST_F(BadInputTest, AnExhaustedPool) {
  SKIP_OVER_NETWORK("blocks in the pool");
  const T_TY_Mem rest = Allocate((1U << 20U) - UsedBytes());
  FH_UINT64 physical = 1;
  EXPECT_THAT(FH_SYS_VmmAlloc64(&physical, &handle_, "", "", 1), Fails(FH_FAILURE, "pool-size"));
  EXPECT_EQ(physical, 0);
  std::array<float, 4> heap{};
  call_.in() = OnHeap(heap.data(), sizeof heap);
  EXPECT_THAT(call_.Forward(), Fails(NPUD_ERR_OUT_OF_MEMORY, "pool"));
  ASSERT_EQ(FH_SYS_VmmFreeOne64(rest.phyAddr), 0);
  EXPECT_EQ(call_.Forward(), 0);
}

TEST_F(BadInputTest, FilesThatAreNoModels) {
  EXPECT_THAT(Create(""), Fails(TY_ERR_NPU_MODEL_SIZE_INVALID, "empty"));
  EXPECT_THAT(TY_NPU_CreateModel("x", -1, nullptr, nullptr, &description_, &handle_),
              Fails(TY_ERR_NPU_MODEL_SIZE_INVALID, "-1"));
  const std::string model = ModelBytes("mlp");
  for (const size_t size : {size_t{1}, size_t{2}, model.size() / 2, model.size() - 1}) {
    EXPECT_THAT(Create(model.substr(0, size)), Fails(TY_ERR_NPU_PARSE_MODEL, "truncated"));
  }
  std::string vendors(4096, '\0');
  vendors.replace(0, 6, "opt_ir").replace(160, 19, "intellif-nnp310-ISA");
  EXPECT_THAT(Create(vendors), Fails(TY_ERR_NPU_INVALID_MODEL, "compiled for a TY_NPU chip"));
  EXPECT_THAT(Create("version https://git-lfs.github.com/spec/v1\n"),
              Fails(TY_ERR_NPU_PARSE_MODEL, "git lfs pull"));
}

TEST_F(BadInputTest, ModelsThatCannotRunHere) {
  const std::vector<std::tuple<const char*, int32_t, const char*>> cases = {
      {"unknown_operator", TY_ERR_NPU_INVALID_MODEL, "Frobnicate"},
      {"free_width", TY_ERR_NPU_FEATURE_UNSUPPORTED, "input \"x\" has a free dimension (1x?)"},
      {"non_zero", TY_ERR_NPU_FEATURE_UNSUPPORTED, "output \"indices\" has a free dimension"},
      {"rank_six", TY_ERR_NPU_FEATURE_UNSUPPORTED, "6 dimensions"},
      {"strings", TY_ERR_NPU_UNSUPPORTED_DATA_TYPE, "numeric"},
      {"bfloat16", TY_ERR_NPU_UNSUPPORTED_DATA_TYPE, "bfloat16"},
      {"file_in_weight", TY_ERR_NPU_INVALID_MODEL, "will not read"},
      {"file_in_attribute", TY_ERR_NPU_INVALID_MODEL, "will not read"},
      {"file_in_sparse", TY_ERR_NPU_INVALID_MODEL, "will not read"},
      {"file_in_subgraph", TY_ERR_NPU_INVALID_MODEL, "will not read"},
      {"file_in_function", TY_ERR_NPU_INVALID_MODEL, "will not read"},
#ifdef __x86_64__  // On other CPUs, an overflowing division does not trap.
      {"crashes_loader", TY_ERR_NPU_INVALID_MODEL, "crashed the engine"},
#endif
  };
  for (const auto& [name, code, words] : cases)
    EXPECT_THAT(Create(ModelBytes(name)), Fails(code, words)) << name;
}

TEST_F(BadInputTest, RunsThatFail) {
  const Program gather("gather");
  call_ = gather.NewCall();
  Fill<int64_t>(call_.in(1), {4});
  EXPECT_THAT(call_.Forward(), Fails(NPUD_ERR_RUN_FAILED, "bounds"));
  ASSERT_EQ(call_.Start(), 0);
  EXPECT_THAT(call_.Wait(), Fails(NPUD_ERR_RUN_FAILED, "bounds"));
  EXPECT_THAT(call_.Wait(), Fails(NPUD_ERR_RUN_FAILED, "bounds"));

  const Program greedy("terabytes");
  EXPECT_THAT(greedy.NewCall().Forward(), Fails(NPUD_ERR_OUT_OF_MEMORY, "allocate"));

  const Program scalars("scalars");
  call_ = scalars.NewCall();
  call_.out(0) = call_.out(2);
  EXPECT_THAT(call_.Forward(), Fails(TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "overlaps"));
  for (const Program* each : {&gather, &greedy, &scalars}) {
    Must(TY_NPU_ReleaseTask(each->task) + TY_NPU_ReleaseModel(each->model));
  }
}

TEST_F(BadInputTest, JobsThatAreNeverCollected) {
  for (int i = 0; i < 1024; ++i) {
    ASSERT_EQ(npud_wait_for_load(0, 50, -1) + call_.Start(), 0);
  }
  EXPECT_THAT(Call(good_).Start(), Fails(NPUD_ERR_LIMIT, "1024 uncollected jobs"));
  EXPECT_EQ(call_.Wait(), 0);
  EXPECT_TRUE(LoadBecomes(0, 0));
}

}  // namespace
}  // namespace npud::testing
