// Tests running models through the TY_NPU API.

#include <numeric>
#include <thread>

#include "tests/support/fixture.h"
#include "tests/support/reference.h"

namespace npud::testing {
namespace {

using ForwardTest = DaemonTest;

std::vector<float> Expected(const std::string& model, const T_TY_Mem& input) {
  Reference reference(model);
  std::ranges::copy(View(input), reference.floats().begin());
  reference.Run();
  return reference.output();
}

TEST_F(ForwardTest, AllFourCallsMatchTheEngineInProcess) {
  for (const char* name : {"mlp", "mobilenet_v2", "weights_as_inputs"}) {
    Call call = Program(name).NewCall();
    const auto plain_async = [&] {
      Must(TY_NPU_ForwardAsync(call.task, E_TY_NPU_ID_0, 1, call.inputs.data(), 1,
                               call.outputs.data(), &call.job));
      return call.Wait();
    };
    const std::vector<std::function<int32_t()>> ways = {
        [&] { return call.Forward(); }, [&] { return call.Forward(1); }, plain_async,
        [&] { return call.Start(1) + call.Wait(); }};
    for (unsigned way = 0; way < ways.size(); ++way) {
      FillRandomly(View(call.in()), way);
      ASSERT_EQ(ways[way](), 0);
      EXPECT_THAT(Values(call.out()), Pointwise(FloatNear(1e-4F), Expected(name, call.in())))
          << name;
    }
  }
}

TEST_F(ForwardTest, DescribesTheModel) {
  const Program program("mobilenet_v2");
  const T_TY_ModelIODesc& io = program.description.ioDesc;
  ASSERT_EQ(io.inputNum, 1);
  ASSERT_EQ(io.outputNum, 1);
  EXPECT_EQ(io.in[0].type, E_TY_BLOB_DATA);
  EXPECT_STREQ(io.in[0].tensor.name, "image");
  EXPECT_EQ(io.in[0].tensor.format, E_TY_FORMAT_NCHW);
  EXPECT_THAT(Dims(io.in[0]), ElementsAre(1, 3, 224, 224));
  EXPECT_THAT(Dims(io.out[0]), ElementsAre(1, 1000));
  EXPECT_THAT(Dims(Program("renamed_batch").description.ioDesc.out[0]), ElementsAre(1, 4));
  EXPECT_STREQ(Program("mlp").description.info.version, "npud tests");
}

TEST_F(ForwardTest, CarriesEveryType) {
  const Program program("types");
  const std::vector types = {E_TY_FLOAT,  E_TY_FLOAT16, E_TY_DOUBLE, E_TY_INT8,   E_TY_UINT8,
                             E_TY_INT16,  E_TY_UINT16,  E_TY_INT32,  E_TY_UINT32, E_TY_INT64,
                             E_TY_UINT64, E_TY_BOOL,    E_TY_INT4,   E_TY_UINT4};
  Call call = program.NewCall();
  ASSERT_EQ(call.inputs.size(), types.size());
  // Element 1 of a 2x3 tensor is element 2 of its transpose.
  const auto with_one_at = [](size_t element, size_t bytes) {
    std::vector<uint8_t> tensor(bytes);
    const size_t bit = element * bytes * 8 / 6;
    tensor[bit / 8] = 1U << (bit % 8);
    return tensor;
  };
  for (size_t i = 0; i < types.size(); ++i) Fill(call.in(i), with_one_at(1, call.in(i).size));
  ASSERT_EQ(call.Forward(), 0);
  for (size_t i = 0; i < types.size(); ++i) {
    EXPECT_EQ(program.description.ioDesc.in[i].tensor.dataType, types[i]);
    EXPECT_EQ(program.description.ioDesc.out[i].tensor.dataType, types[i]);
    EXPECT_EQ(Values<uint8_t>(call.out(i)), with_one_at(2, call.out(i).size)) << types[i];
  }
}

TEST_F(ForwardTest, CarriesScalars) {
  const Program program("scalars");
  EXPECT_THAT(Dims(program.description.ioDesc.in[0]), ElementsAre());
  Call call = program.NewCall();
  Fill(call.in(0), {0.5F});
  Fill<int64_t>(call.in(1), {21});
  Fill(call.in(2), {2.F, 4.F, 6.F});
  ASSERT_EQ(call.Forward(), 0);
  EXPECT_THAT(Values(call.out(0)), ElementsAre(21.5));
  EXPECT_THAT(Values<int64_t>(call.out(1)), ElementsAre(42));
  EXPECT_THAT(Values(call.out(2)), ElementsAre(1, 2, 3));
}

TEST_F(ForwardTest, WritesOutputsThatNoOperatorComputes) {
  Call call = Program("pass_through").NewCall();
  Fill(call.in(), {1.F, 2.F});
  ASSERT_EQ(call.Forward(), 0);
  EXPECT_THAT(Values(call.out(0)), ElementsAre(1, 2));
  EXPECT_THAT(Values(call.out(1)), ElementsAre(7, 8));
  EXPECT_THAT(Values(call.out(2)), ElementsAre(-1, -2));
}

TEST_F(ForwardTest, RunsSubgraphsWithTheirOwnWeights) {
  Call call = Program("branches").NewCall();
  Reference reference("branches");
  FillRandomly(View(call.in(1)));
  FillRandomly(reference.floats(1));
  for (const std::byte branch : {std::byte{0}, std::byte{1}}) {
    reference.input(0)[0] = View<std::byte>(call.in(0))[0] = branch;
    reference.Run();
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_THAT(Values(call.out()), Pointwise(FloatNear(1e-5F), reference.output()));
  }
}

TEST_F(ForwardTest, QuantisedProductsDoNotSaturate) {
  Call call = Program("int8_product").NewCall();
  Fill(call.in(), std::vector<uint8_t>(64, 255));
  ASSERT_EQ(call.Forward(), 0);
  EXPECT_THAT(Values<int32_t>(call.out()), Each(64 * 255 * -128));

  call.task = Program("int8_gemm").task;
  ASSERT_EQ(call.Forward(), 0);
  EXPECT_THAT(Values(call.out()), Each(64 * 255 * -128));
}

TEST_F(ForwardTest, TakesABufferHoweverItIsNamed) {
  Call call = Program("negate").NewCall();
  const T_TY_Mem block = Allocate(256);
  const T_TY_Mem decoy = Allocate(256);
  std::array<char, 256> heap{};
  const uint64_t pointer = block.virAddr;
  const uint64_t on_heap = OnHeap(heap.data(), 0).virAddr;
  struct Naming {
    const char* what;
    T_TY_Mem mem;
    uint64_t place;
  };
  const std::vector<Naming> namings = {
      {"physical address only", {block.phyAddr, 0, 128}, pointer},
      {"physical address twice", {block.phyAddr, block.phyAddr, 128}, pointer},
      {"pointer only", {0, pointer, 128}, pointer},
      {"inside a block", {block.phyAddr + 8, pointer + 8, 128}, pointer + 8},
      {"unaligned", {block.phyAddr + 1, pointer + 1, 128}, pointer + 1},
      {"a stale, larger size", {block.phyAddr, pointer, 4000}, pointer},
      {"heap", {0, on_heap, 128}, on_heap},
      {"heap beside a foreign physical address", {decoy.phyAddr, on_heap, 128}, on_heap},
  };
  float value = 0;
  for (const Naming& naming : namings) {
    std::array<float, 5> floats{};
    floats.fill(++value);
    auto* place = reinterpret_cast<void*>(naming.place);
    std::memcpy(place, floats.data(), sizeof floats);
    call.in() = call.out() = naming.mem;
    ASSERT_EQ(call.Forward(), 0) << naming.what;
    std::memcpy(floats.data(), place, sizeof floats);
    EXPECT_THAT(floats, ElementsAre(-value, -value, -value, -value, value)) << naming.what;
  }
  EXPECT_THAT(Values(decoy), Each(0));
}

TEST_F(ForwardTest, AnInputMayOverlapAnOutput) {
  Call call = Program("transpose").NewCall();
  const uint32_t size = call.in().size;
  const T_TY_Mem block = Allocate(size_t{2} * size);
  for (const uint32_t shift : {0U, 64U, size / 2}) {
    call.in() = {block.phyAddr, block.virAddr, size};
    call.out() = {block.phyAddr + shift, block.virAddr + shift, size};
    FillRandomly(View(call.in()), shift);
    const std::vector<float> expected = Expected("transpose", call.in());
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_EQ(Values(call.out()), expected);
  }
}

TEST_F(ForwardTest, TheBatchCountsOnlyWhereEveryBufferHoldsIt) {
  struct Case {
    int32_t batch;
    size_t input_items, output_items, computed;
  };
  for (const Case each : {Case{3, 3, 3, 3},
                          {3, 4, 3, 1},
                          {3, 3, 4, 1},
                          {3, 1, 1, 1},
                          {0, 3, 3, 1},
                          {-7, 3, 3, 1},
                          {INT32_MAX, 3, 3, 1}}) {
    for (const bool heap : {false, true}) {
      Call call = Program("renamed_batch", each.batch).NewCall();
      std::vector<float> input(4 * each.input_items, 1);
      std::vector<float> output(4 * each.output_items, 9);
      call.in() = heap ? OnHeap(input.data(), 4 * input.size()) : Allocate(4 * input.size());
      call.out() = heap ? OnHeap(output.data(), 4 * output.size()) : Allocate(4 * output.size());
      std::fill_n(View(call.in()).begin(), input.size(), 1);
      std::fill_n(View(call.out()).begin(), output.size(), 9);
      std::vector<float> expected(output.size(), 9);
      std::fill_n(expected.begin(), 4 * each.computed, -1);
      ASSERT_EQ(call.Forward(), 0);
      EXPECT_EQ(Values(call.out()), expected) << "batchNum " << each.batch << ", heap " << heap;
    }
  }
}

TEST_F(ForwardTest, ThePackedBatchCountsWhateverTheBuffersHold) {
  for (const auto& [batch, computed] : {std::pair(2, 2), {3, 3}, {4, 1}}) {
    Call call = Packed("negate", {"--max-batch", "3"}, batch).NewCall(5);
    Fill(call.in(), std::vector(20, 1.F));
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_EQ(std::ranges::count(View(call.out()), -1), 4 * computed);
  }
}

TEST_F(ForwardTest, AnOutputSizedByTheDataIsClearedReportedAndNeverCut) {
  const Program program = Packed("detector", {"--shape", "kept=3x4"});
  EXPECT_THAT(Dims(program.description.ioDesc.out[1]), ElementsAre(3, 4));
  Call call = program.NewCall();
  Fill<float>(call.in(0), {0, 0, 1, 1, 0, 0, 1, 1.1F, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7});
  const auto rows_for = [&](const std::vector<float>& scores) {
    Fill(call.in(1), scores);
    Must(call.Forward());
    std::array<int64_t, NPUD_MAX_DIMS> dims{};
    int32_t count = 0;
    Must(npud_output_shape(call.task, 1, dims.data(), &count));
    return count == 2 && dims[1] == 4 ? dims[0] : -1;
  };
  EXPECT_EQ(rows_for({.9F, .8F, .7F, .6F, 0}), 3);
  EXPECT_EQ(rows_for({.8F, .7F, 0, 0, .9F}), 2);
  EXPECT_THAT(Values(call.out(1)), ElementsAre(6, 6, 7, 7, 0, 0, 1, 1, 0, 0, 0, 0));
  EXPECT_EQ(View(call.out(0))[19], 14);
  EXPECT_EQ(rows_for({0, 0, 0, 0, 0}), 0);
  EXPECT_THAT(Values(call.out(1)), Each(0));
  Fill(call.in(1), std::vector(5, 1.F));
  EXPECT_THAT(call.Forward(),
              Fails(TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "4x4, past its packed maximum of 3x4"));
}

TEST_F(ForwardTest, KeepsACompletionUntilItIsQueriedAndAfter) {
  SKIP_OVER_NETWORK("a gate, which opens through shared memory");
  Gate gate{Program("gate")};
  EXPECT_FALSE(gate.call().Finished());
  View(gate.call().in())[0] = 2;
  ASSERT_TRUE(LoadBecomes(0, 0));
  EXPECT_TRUE(gate.call().Finished());
  EXPECT_EQ(gate.call().Wait(), 0);
  EXPECT_THAT(Values(gate.call().out()), ElementsAre(2));
}

TEST_F(ForwardTest, AJobKeepsWhatIsReleasedUnderIt) {
  SKIP_OVER_NETWORK("a gate, which opens through shared memory");
  const Program program("gate");
  Gate gate(program);
  const T_TY_Mem input = gate.call().in();
  auto* still_mapped = static_cast<float*>(FH_SYS_Mmap64(input.phyAddr, input.size));
  ASSERT_EQ(FH_SYS_VmmFreeOne64(input.phyAddr), 0);
  ASSERT_EQ(TY_NPU_ReleaseModel(program.model), 0);
  ASSERT_EQ(TY_NPU_ReleaseTask(program.task), 0);
  EXPECT_EQ(daemon_.Status().models_size(), 1);
  *still_mapped = 5;
  ASSERT_EQ(FH_SYS_Munmap(still_mapped, input.size), 0);
  ASSERT_EQ(gate.call().Wait(), 0);
  EXPECT_THAT(Values(gate.call().out()), ElementsAre(5));
  EXPECT_EQ(daemon_.Status().models_size(), 0);
  EXPECT_EQ(daemon_.Status().pool().blocks(), 1);
}

TEST_F(ForwardTest, ThreadsShareATaskAndLoadAndAllocateBesideEachOther) {
  const Program shared("negate");
  std::vector<std::jthread> threads(8);
  for (uint32_t id = 0; id < threads.size(); ++id) {
    threads[id] = std::jthread([&shared, id] {
      for (int round = 0; round < 10; ++round) {
        const Program own("negate");
        Call call = (round % 2 == 0 ? own : shared).NewCall();
        std::array<float, 4> heap{};
        if (id % 2 == 0) call.out() = OnHeap(heap.data(), sizeof heap);
        for (int i = 0; i < 200; ++i) {
          const auto value = static_cast<float>(id * 1000 + i);
          Fill(call.in(), std::vector(4, value));
          ASSERT_EQ(i % 3 == 0 ? call.Start(id / 4) + call.Wait() : call.Forward(id / 4), 0);
          ASSERT_THAT(Values(call.out()), Each(-value));
        }
        ASSERT_EQ(TY_NPU_ReleaseTask(own.task) + TY_NPU_ReleaseModel(own.model), 0);
      }
    });
  }
}

class ManyCoresTest : public DaemonTest {
 protected:
  ManyCoresTest() : DaemonTest("device = ['cpu,cores=8', 'cpu,cores=1']") {}
};

TEST_F(ManyCoresTest, EveryWidthAndDeviceGivesTheSameResult) {
  const Program program("mobilenet_v2");
  std::vector<Call> calls(8);
  for (Call& call : calls) FillRandomly(View((call = program.NewCall()).in()));
  const std::vector<float> expected = Expected("mobilenet_v2", calls[0].in());
  for (const size_t at_once : {1, 2, 2, 2, 2, 4, 4, 4, 8}) {
    for (size_t i = 0; i < at_once; ++i) ASSERT_EQ(calls[i].Start(), 0);
    for (size_t i = 0; i < at_once; ++i) {
      ASSERT_EQ(calls[i].Wait(), 0);
      ASSERT_THAT(Values(calls[i].out()), Pointwise(FloatNear(1e-4F), expected));
      FillRandomly(View(calls[i].out()));
    }
  }
  Call& call = calls[0];
  ASSERT_EQ(TY_NPU_Forward(call.task, E_TY_NPU_ID_1, 1, call.inputs.data(), 1, call.outputs.data()),
            0);
  EXPECT_THAT(Values(call.out()), Pointwise(FloatNear(1e-4F), expected));
}

}  // namespace
}  // namespace npud::testing
