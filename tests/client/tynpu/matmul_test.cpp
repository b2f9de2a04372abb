#include <numeric>

#include "tests/support/fixture.h"
#include "tests/support/matrices.h"

namespace npud::testing {
namespace {

class MatMulTest : public DaemonTest {
 protected:
  MatMulTest() : DaemonTest("device = 'cpu,cores=2'") {}

  static std::vector<int32_t> Expected(const Matrices& p) {
    std::vector<int32_t> c(size_t{p.c.rows} * p.c.cols);
    for (size_t i = 0; i < c.size(); ++i) {
      const auto row = View<int8_t>(p.a.mem).subspan(i / p.c.cols * p.a.cols, p.a.cols);
      c[i] = std::inner_product(row.begin(), row.end(),
                                &View<int8_t>(p.b.mem)[i % p.c.cols * p.a.cols], 0);
    }
    return c;
  }

  static int32_t Wait(TY_NPU_NN_HANDLE job) { return Call{.job = job}.Wait(); }
};

TEST_F(MatMulTest, SeesOperandsThatChangeInPlace) {
  Matrices p(5, 1003, 769);
  for (int round = 0; round < 4; ++round) {
    View<int8_t>(p.b.mem)[round] ^= 0x55;
    TY_NPU_NN_HANDLE job = 0;
    ASSERT_EQ(p.Multiply(&job, round % 2), 0);
    ASSERT_EQ(Wait(job), 0);
    EXPECT_EQ(Values<int32_t>(p.c.mem), Expected(p));
  }
  EXPECT_EQ(TY_NPU_ReleaseMatMul(p.handle), 0);
  EXPECT_THAT(p.Multiply(), Fails(TY_ERR_NPU_INVALID_RESOURCE_HANDLE, "no MatMul handle"));
}

TEST_F(MatMulTest, TakesOrdinaryAndOverlappingMemory) {
  Matrices p(40, 40, 160);
  const std::vector<int32_t> expected = Expected(p);
  std::vector<int8_t> heap = Values<int8_t>(p.a.mem);
  p.a.mem = OnHeap(heap.data(), heap.size());
  p.c.mem = p.b.mem;
  ASSERT_EQ(p.Multiply(), 0);
  EXPECT_EQ(Values<int32_t>(p.c.mem), expected);
}

TEST_F(MatMulTest, RunsAtThePriorityOfItsConfiguration) {
  SKIP_OVER_NETWORK("a gate, which opens through shared memory");
  Gate gate{Program("gate")};
  ASSERT_TRUE(LoadBecomes(1, 0));
  TY_NPU_NN_HANDLE normal = 0;
  ASSERT_EQ(Matrices(1, 4, 4, 0).Multiply(&normal, 0), 0);
  EXPECT_EQ(Matrices(1, 4, 4, 1).Multiply(), 0);
  EXPECT_FALSE(Call{.job = normal}.Finished());
  gate.Open();
  EXPECT_EQ(Wait(normal), 0);
}

TEST_F(MatMulTest, RefusesWhatDoesNotFit) {
  const Matrices good(2, 3, 8);
  const std::vector<std::tuple<std::function<void(Matrices&)>, int32_t, const char*>> cases = {
      {[](Matrices& p) { p.a.rows = p.c.rows = 3; }, TY_ERR_NPU_INVALID_PARAM,
       "configured maximum of 2x3x8"},
      {[](Matrices& p) { p.b.rowStride = p.b.cols = 4; }, TY_ERR_NPU_INVALID_PARAM,
       "MxK, NxK and MxN"},
      {[](Matrices& p) { p.c.rows = 1; }, TY_ERR_NPU_INVALID_PARAM, "MxK, NxK and MxN"},
      {[](Matrices& p) { p.a.rows = 0; }, TY_ERR_NPU_INVALID_PARAM, "rows and columns"},
      {[](Matrices& p) { p.a.rowStride = 16; }, TY_ERR_NPU_INVALID_PARAM, "rowStride of srcA"},
      {[](Matrices& p) { p.b.dataType = E_TY_UINT8; }, TY_ERR_NPU_UNSUPPORTED_DATA_TYPE,
       "must be int8"},
      {[](Matrices& p) { p.c.dataType = E_TY_FLOAT; }, TY_ERR_NPU_UNSUPPORTED_DATA_TYPE,
       "must be int32"},
      {[](Matrices& p) { p.b.mem.size = 23; }, TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "needs 24 bytes"},
      {[](Matrices& p) { p.c.mem.size = 23; }, TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH, "needs 24 bytes"},
  };
  for (const auto& [spoil, code, words] : cases) {
    Matrices p = good;
    spoil(p);
    EXPECT_THAT(p.Multiply(), Fails(code, words));
  }
  EXPECT_THAT(Matrices(good).Multiply(nullptr, 0),
              Fails(TY_ERR_NPU_INVALID_PARAM, "handle is null"));
  EXPECT_THAT(Values<int32_t>(good.c.mem), Each(0));

  T_TY_MemSegmentInfo segments{};
  const T_TY_MatMulCfg overflowing{1, 1, 131072};
  EXPECT_THAT(TY_NPU_GetMatMulMemSize(&overflowing, &segments),
              Fails(TY_ERR_NPU_INVALID_PARAM, "131071"));
}

}  // namespace
}  // namespace npud::testing
