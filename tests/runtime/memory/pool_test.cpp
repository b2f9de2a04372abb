#include "runtime/memory/pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "proto/base/error.h"

namespace npud {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr uint64_t kMib = 1U << 20U;

std::shared_ptr<const Identity> User(Identity identity = {.uid = 1}) {
  return std::make_shared<Identity>(std::move(identity));
}

TEST(Pool, NamesWhatRanOut) {
  Pool pool(4 * kMib);
  const auto quota = std::make_shared<Quota>("user one", 2 * kMib);
  const auto first = pool.Allocate({kMib + 1}, User({.quotas = {quota}}));
  EXPECT_THAT([&] { pool.Allocate({kMib}, User({.quotas = {quota}})); },
              ThrowsMessage<Error>(HasSubstr("memory-quota of user one")));
  EXPECT_THAT([&] { pool.Allocate({3 * kMib}, User()); },
              ThrowsMessage<Error>(HasSubstr("pool-size")));
  EXPECT_THROW(pool.Allocate({UINT64_MAX}, User()), Error);
  EXPECT_THROW(pool.Allocate({0}, User()), Error);
  EXPECT_THROW(pool.Allocate({1, 24}, User()), Error);
  EXPECT_EQ(pool.usage().used, kMib + PageSize());
}

TEST(Pool, SharesABlockOnlyWithinItsUserAndIsolation) {
  Pool pool(kMib);
  const auto open = pool.Allocate({100}, User({.uid = 1, .listener = "a"}));
  const auto isolated = User({.uid = 1, .listener = "a"});
  *isolated->current_rights = {.isolated = true};
  const auto kept = pool.Allocate({100}, isolated);
  EXPECT_EQ(pool.Find(open->address() + 10, 90, {.uid = 1, .listener = "b"}), open);
  EXPECT_EQ(pool.Find(kept->address(), 100, {.uid = 1, .listener = "a"}), kept);
  EXPECT_THROW(pool.Find(open->address(), 1, {.uid = 2, .listener = "a"}), Error);
  EXPECT_THROW(pool.Find(kept->address(), 1, {.uid = 1, .listener = "b"}), Error);
  EXPECT_THROW(pool.Find(open->address() + 10, 91, {.uid = 1}), Error);
  EXPECT_THROW(open->Slice(1, UINT64_MAX), Error);
}

TEST(Pool, AClientCanNeitherShrinkABlockNorKeepItsMemory) {
  Pool pool(kMib);
  auto block = pool.Allocate({kMib}, User());
  const Descriptor clients(dup(block->descriptor()));
  const auto backed_bytes = [&] {
    struct stat facts{};
    fstat(clients.get(), &facts);
    return facts.st_blocks * 512;
  };
  EXPECT_NE(ftruncate(clients.get(), 0), 0);
  EXPECT_EQ(backed_bytes(), kMib);
  block.reset();
  EXPECT_EQ(backed_bytes(), 0);
}

TEST(Pool, KeepsClearOfAnEarlierPoolsBlocksUntilNothingElseIsLeft) {
  const Descriptor file(memfd_create("book", 0));
  const BlockRequest wide{1, kMaxBlockAlignment, /*low=*/true};
  uint64_t kept = 0;
  {
    Pool pool(kMib);
    pool.Inherit(AllocationJournal(Descriptor(dup(file.get()))));
    const auto block = pool.Allocate(wide, User());
    kept = block->address();
    pool.Allocate(wide, User());
    pool.KeepContents();
  }
  Pool pool(kMib);
  pool.Inherit(AllocationJournal(Descriptor(dup(file.get()))));
  std::vector<std::shared_ptr<Block>> blocks((kLowLimit - kPoolBase) / kMaxBlockAlignment - 1);
  for (auto& block : blocks) {
    block = pool.Allocate(wide, User());
    EXPECT_NE(block->address(), kept);
  }
  EXPECT_EQ(pool.Allocate(wide, User())->address(), kept);
}

// Large alignments use up the low addresses, and so exercise wrapping, with little memory.
TEST(Pool, AgreesWithAListOfBlocksUnderRandomUse) {
  constexpr uint64_t kSize = 2 * kMib;
  const auto pages = [](uint64_t size) {
    return (size + PageSize() - 1) / PageSize() * PageSize();
  };
  Pool pool(kSize);
  std::vector<std::shared_ptr<Block>> blocks;
  std::mt19937 random(1);
  int high_blocks = 0;
  for (int step = 0; step < 5000; ++step) {
    uint64_t used = 0;
    for (const auto& block : blocks) used += pages(block->bytes().size());
    ASSERT_EQ(pool.usage().used, used);
    if (!blocks.empty() && random() % 5 < 2) {
      blocks.erase(blocks.begin() + static_cast<ptrdiff_t>(random() % blocks.size()));
      continue;
    }
    const BlockRequest request{1 + random() % 40'000, kMaxBlockAlignment >> (random() % 8)};
    if (used + pages(request.size) > kSize) {
      ASSERT_THROW(pool.Allocate(request, User()), Error);
      continue;
    }
    const auto block = pool.Allocate(request, User());
    ASSERT_EQ(block->address() % request.alignment, 0);
    ASSERT_EQ(std::exchange(block->bytes().back(), std::byte{1}), std::byte{0});
    for (const auto& other : blocks) {
      ASSERT_TRUE(block->address() + request.size <= other->address() ||
                  other->address() + other->bytes().size() <= block->address());
    }
    if (block->address() >= kLowLimit) {
      ++high_blocks;
      ASSERT_THROW(pool.Allocate({request.size, request.alignment, /*low=*/true}, User()), Error);
    }
    blocks.push_back(block);
  }
  EXPECT_GT(high_blocks, 0);
}

}  // namespace
}  // namespace npud
