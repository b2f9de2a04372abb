// Tests the kernels on each instruction set, with operands that end where the mapped memory does.

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/mman.h>

#include <numeric>
#include <random>

#include "proto/base/posix.h"
#include "runtime/kernels/image.h"
#include "runtime/kernels/matmul_tiles.h"

namespace npud {
namespace {

// Holds random bytes that are followed by a page that faults.
class Fenced {
 public:
  Fenced(size_t size, unsigned seed)
      : memory_(-1, (size / PageSize() + 2) * PageSize(), PROT_READ | PROT_WRITE, MAP_ANONYMOUS) {
    const std::span<std::byte> fence = memory_.bytes().last(PageSize());
    mprotect(fence.data(), fence.size(), PROT_NONE);
    bytes = {fence.data() - size, size};
    std::mt19937 random(seed);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  }

  const int8_t* elements() const { return reinterpret_cast<const int8_t*>(bytes.data()); }

  std::span<std::byte> bytes;

 private:
  Mapping memory_;
};

// Emulates the VNNI kernels' use of the algorithm, for CPUs that cannot run them.
template <size_t kWidth, size_t kTileRows>
struct EmulatedVnni {
  using Vector = std::array<int8_t, kWidth>;
  using Sums = uint32_t;
  static constexpr size_t kStep = kWidth;
  static constexpr size_t kRows = kTileRows;
  static constexpr bool kExcessOfA = true;
  static constexpr bool kExcessOfB = false;

  static Vector LoadA(const int8_t* from) {
    Vector vector{};
    std::copy_n(from, kStep, vector.begin());
    return vector;
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from); }
  static void Dot(Sums& sums, const Vector& a, const Vector& b) {
    for (size_t i = 0; i < kStep; ++i) sums += static_cast<uint32_t>(a[i] * (b[i] + 128));
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) { return Totals{s0, s1, s2, s3}; }
};

std::vector<ProductKernel> AllKernels() {
  std::vector<ProductKernel> kernels(ProductKernels().begin(), ProductKernels().end());
  kernels.push_back({"emulated_vnni_256", true, Tiles<EmulatedVnni<32, 3>>::Multiply});
  kernels.push_back({"emulated_vnni_512", true, Tiles<EmulatedVnni<64, 4>>::Multiply});
  return kernels;
}

class MatMulKernelTest : public ::testing::TestWithParam<ProductKernel> {
 protected:
  void SetUp() override {
    if (!GetParam().supported) GTEST_SKIP() << "this processor lacks " << GetParam().name;
  }

  static void Check(size_t m, size_t n, size_t k,
                    std::optional<std::pair<int8_t, int8_t>> all = {}) {
    const Fenced a(m * k, 1);
    const Fenced b(n * k, 2);
    const Fenced c(m * n * 4, 3);
    if (all) {
      std::memset(a.bytes.data(), all->first, a.bytes.size());
      std::memset(b.bytes.data(), all->second, b.bytes.size());
    }
    Multiply({a.elements(), b.elements(), c.bytes.data(), m, n, k, n * 4}, {.cores = 3},
             &GetParam());
    for (size_t i = 0; i < m * n; ++i) {
      const int8_t* row = a.elements() + i / n * k;
      ASSERT_EQ(reinterpret_cast<const int32_t*>(c.bytes.data())[i],
                std::inner_product(row, row + k, b.elements() + i % n * k, int64_t{0}))
          << m << "x" << n << "x" << k << " at " << i;
    }
  }
};

TEST_P(MatMulKernelTest, IsExactAtEveryEdge) {
  for (const size_t m : {1, 2, 3, 4, 5, 7, 13, 24, 29}) {
    for (const size_t n : {1, 3, 4, 9, 17, 33, 65}) {
      for (const size_t k : {1, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 200, 512, 545})
        Check(m, n, k);
    }
  }
  Check(1, 1001, 768);
  Check(101, 259, 1030);
}

TEST_P(MatMulKernelTest, IsExactAtTheEndsOfTheRange) {
  for (const int8_t a : {int8_t{INT8_MIN}, int8_t{INT8_MAX}}) {
    for (const int8_t b : {int8_t{INT8_MIN}, int8_t{INT8_MAX}}) {
      Check(1, 2, 131071, std::pair(a, b));
      Check(5, 5, 131071, std::pair(a, b));
      Check(24, 5, kLongestPanel, std::pair(a, b));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, MatMulKernelTest, ::testing::ValuesIn(AllKernels()),
                         [](const auto& each) { return each.param.name; });

// tests/client/tynpu/image_test.cpp compares the best instruction set with OpenCV.
TEST(ImageKernel, AgreesOnEveryInstructionSetAndStaysWithinItsBuffers) {
  std::mt19937 random(1);
  const auto up_to = [&](int32_t maximum) { return 1 + static_cast<int32_t>(random() % maximum); };
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (int round = 0; round < 600; ++round) {
    const int32_t maximum = round % 2 == 0 ? 4 : 90;
    const ImageLayout source({static_cast<PixelFormat>(up_to(9)), up_to(maximum), up_to(maximum)});
    const Fenced pixels(source.bytes, round);
    const Preprocessing settings{static_cast<ChannelOrder>(random() % 3),
                                 static_cast<Fit>(random() % 3)};
    Canvas canvas{nullptr, DataType::kUint8, up_to(70), up_to(70), random() % 2 == 0};
    canvas.row_pitch = size_t{1} * canvas.width * (canvas.channels_last ? settings.channels() : 1);
    canvas.plane_pitch = size_t{1} * canvas.width * canvas.height;

    std::vector<Fenced> results;
    for (const int64_t target : targets) {
      hwy::SetSupportedTargetsForTest(target);
      canvas.data = results.emplace_back(canvas.plane_pitch * settings.channels(), results.size())
                        .bytes.data();
      DrawImage(source, pixels.bytes.data(), settings, canvas, {.cores = 2});
      const auto near = [](std::byte x, std::byte y) {
        return std::abs(static_cast<int>(x) - static_cast<int>(y)) <= 1;
      };
      ASSERT_TRUE(std::equal(results[0].bytes.begin(), results[0].bytes.end(), canvas.data, near))
          << hwy::TargetName(target) << " in round " << round;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace npud
