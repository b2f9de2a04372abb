// Tests how models are loaded, shared, cached and released.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <future>
#include <latch>
#include <thread>

#include "proto/base/error.h"
#include "runtime/client.h"
#include "runtime/models/model_cache.h"
#include "runtime/models/model_store.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

std::span<const std::byte> Bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

class TestDevice : public Device {
 public:
  DeviceInfo info() const override { return {}; }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string&,
                                   const std::stop_token&) override {
    ++loads;
    on_load(model.size());
    return std::make_unique<Loaded>();
  }

  std::atomic<int> loads = 0;
  std::function<void(size_t model_size)> on_load = [](size_t) {};

 private:
  class Loaded : public Executable {
    const ModelInfo& info() const override { return info_; }
    std::vector<Tensor> Run(std::span<const TensorView>, std::span<const TensorView>, const Lease&,
                            std::vector<OperatorTime>*) override {
      return {};
    }
    const std::vector<OperatorInfo>& Operators() override { return operators_; }
    std::vector<Tensor> Dump(std::span<const TensorView>, const std::vector<std::string>&,
                             const Lease&) override {
      return {};
    }

    std::vector<OperatorInfo> operators_;
    ModelInfo info_;
  };
};

class ModelStoreTest : public ::testing::Test {
 protected:
  std::shared_ptr<const Model> Load(std::string_view text) { return store_.Load(Bytes(text), {}); }

  const std::unique_ptr<Device> owned_ = std::make_unique<TestDevice>();
  TestDevice& device_ = static_cast<TestDevice&>(*owned_);
  ModelStore store_{{&owned_, 1}};
};

TEST_F(ModelStoreTest, ASlowLoadIsSharedAndHoldsUpNoOther) {
  std::latch started(1);
  std::latch may_end(1);
  device_.on_load = [&](size_t size) {
    if (size != 4) return;
    started.count_down();
    may_end.wait();
  };
  auto first = std::async(std::launch::async, [&] { return Load("slow"); });
  started.wait();
  auto second = std::async(std::launch::async, [&] { return Load("slow"); });
  EXPECT_NE(Load("other"), nullptr);
  const std::stop_source gone;
  gone.request_stop();
  EXPECT_THROW(store_.Load(Bytes("slow"), gone.get_token()), Error);
  may_end.count_down();
  const auto model = first.get();
  EXPECT_EQ(second.get(), model);
  EXPECT_EQ(device_.loads, 2);
}

TEST_F(ModelStoreTest, AFailedLoadCanBeTriedAgain) {
  device_.on_load = [](size_t) { throw Error(Code::kOutOfMemory, "not now"); };
  EXPECT_THROW(Load("model"), Error);
  device_.on_load = [](size_t) {};
  EXPECT_EQ(Load("model")->size, 5);
}

TEST_F(ModelStoreTest, LoadsRaceWithUnloads) {
  {
    std::vector<std::jthread> clients(4);
    for (auto& client : clients) {
      client = std::jthread([&] {
        for (int i = 0; i < 3000; ++i) {
          const auto held = Load("model");
          ASSERT_EQ(Load("model"), held);
        }
      });
    }
  }
  EXPECT_TRUE(store_.List().empty());
}

TEST(Client, ReleasesOnlyWhatWentUnusedForAWholeRound) {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(std::make_unique<TestDevice>());
  Runtime runtime(std::move(devices), {});
  const auto client = runtime.Connect(std::make_shared<Identity>(), "test", 0);
  const Handle used = client->Hold(runtime.models().Load(Bytes("used"), {}));
  const Handle idle = client->Hold(runtime.models().Load(Bytes("idle"), {}));
  client->ReleaseUnused();
  client->Find<const Model>(used);
  client->ReleaseUnused();
  EXPECT_NO_THROW(client->Find<const Model>(used));
  EXPECT_THROW(client->Find<const Model>(idle), Error);
  EXPECT_EQ(runtime.models().List().size(), 1);
}

class ModelCacheTest : public ::testing::Test {
 protected:
  ModelCache::Entry Get(const std::string& key) {
    return cache_.Get(key, [this](const fs::path& folder) {
      ++fills_;
      WriteFile(folder / "weights", Bytes(std::string(1000, 'w')));
    });
  }

  const PrivateFolder folder_;
  ModelCache cache_{folder_.path(), 2500};
  int fills_ = 0;
};

TEST_F(ModelCacheTest, RemakesADamagedEntry) {
  Get("a");
  const fs::path weights = Get("a").folder / "weights";
  EXPECT_EQ(fills_, 1);
  std::fstream(weights) << 'x';
  EXPECT_EQ(MapFile(Get("a").folder / "weights").bytes()[0], std::byte{'w'});
  EXPECT_EQ(fills_, 2);
  EXPECT_FALSE(fs::exists(weights));
}

TEST_F(ModelCacheTest, DropsTheOldestEntryThatIsNotInUse) {
  const ModelCache::Entry in_use = Get("a");
  const fs::path unused = Get("b").folder;
  const fs::path newest = Get("c").folder;
  EXPECT_TRUE(fs::exists(in_use.folder));
  EXPECT_FALSE(fs::exists(unused));
  EXPECT_TRUE(fs::exists(newest));
}

TEST_F(ModelCacheTest, KeepsNothingOfAFailure) {
  EXPECT_THROW(cache_.Get("a", [](const fs::path&) { throw Error(Code::kInternal, "no"); }), Error);
  EXPECT_TRUE(fs::is_empty(folder_.path()));
}

}  // namespace
}  // namespace npud
