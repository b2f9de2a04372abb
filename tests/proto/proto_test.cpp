#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <format>

#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/frame.h"
#include "proto/model_format/packing.h"
#include "proto/tensor/tensor.h"

namespace npud {
namespace {

TEST(ByteSize, CountsWholeBytes) {
  EXPECT_EQ(ByteSize(DataType::kFloat32, Shape{2, 3}), 24);
  EXPECT_EQ(ByteSize(DataType::kInt64, Shape{}), 8);
  EXPECT_EQ(ByteSize(DataType::kInt4, Shape{3}), 2);
  EXPECT_EQ(ByteSize(DataType::kFloat32, Shape{5, 0, 7}), 0);
}

TEST(ByteSize, RefusesNegativeAndOverflowingShapes) {
  constexpr int64_t kHuge = int64_t{1} << 32U;
  EXPECT_EQ(ByteSize(DataType::kUint8, Shape{-1, -1}), std::nullopt);
  EXPECT_EQ(ByteSize(DataType::kUint8, Shape{kHuge, kHuge}), std::nullopt);
  EXPECT_EQ(ByteSize(DataType::kUint8, Shape{0, kHuge, kHuge}), std::nullopt);
}

TEST(Printable, LeavesOneLineOfValidText) {
  EXPECT_EQ(Printable("caméra 摄像头"), "caméra 摄像头");
  EXPECT_EQ(Printable("a\nb\x1b[2J\xc2\x9b"), "a b [2J ");
  EXPECT_EQ(Printable("a\xff"), "a");
  EXPECT_EQ(Printable("aé", 2), "a");
}

TEST(SocketPath, TakesOnlyPathsThatFit) {
  EXPECT_EQ(SocketPath("unix:/run/x"), "/run/x");
  EXPECT_EQ(SocketPath("localhost:80"), std::nullopt);
  EXPECT_THROW(SocketPath("unix:"), Error);
  EXPECT_THROW(SocketPath("unix:" + std::string(108, 'x')), Error);
}

class FrameTest : public ::testing::Test {
 protected:
  FrameTest() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
    near_ = Descriptor(ends[0]);
    far_ = Descriptor(ends[1]);
  }

  Descriptor near_;
  Descriptor far_;
};

TEST_F(FrameTest, CarriesMoreThanTheSocketHoldsWithDescriptors) {
  const std::string bytes(3'000'000, 'x');
  const Descriptor file = CreateMemoryFile("test", 123);
  FrameWriter writer(bytes, {file.get()});
  FrameReader reader(bytes.size());
  while (!writer.Write(near_.get())) ASSERT_EQ(reader.Read(far_.get()), std::nullopt);
  const Frame frame = reader.Read(far_.get()).value();
  EXPECT_EQ(frame.bytes, bytes);
  ASSERT_EQ(frame.descriptors.size(), 1);
  EXPECT_EQ(lseek(frame.descriptors[0].get(), 0, SEEK_END), 123);
}

TEST_F(FrameTest, RefusesAnOversizedFrameAtItsHeader) {
  FrameWriter("12345").Write(near_.get());
  EXPECT_THROW(FrameReader(4).Read(far_.get()), Error);
}

TEST_F(FrameTest, ReportsAClosedPeerWithoutASignal) {
  far_ = {};
  EXPECT_THROW(FrameWriter("x").Write(near_.get()), Error);
  EXPECT_THROW(FrameReader(4).Read(near_.get()), Error);
}

TEST(Packing, RefusesNumbersThatNoFieldCanHold) {
  for (const char* number : {"3e27", "-1e300", "18446744073709551615"}) {
    const std::string json =
        std::format(R"({{"format":1,"images":{{}},"output_limits":{{}},"max_batch":{}}})", number);
    EXPECT_THROW(ParsePacking(json), Error) << number;
  }
}

}  // namespace
}  // namespace npud
