#include "server/config/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "proto/base/error.h"
#include "proto/base/files.h"

namespace npud {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Config Read(const std::string& toml, std::vector<std::string> flags = {}) {
  const PrivateFolder folder;
  std::ofstream(folder.path() / "npud.toml") << toml;
  flags.insert(flags.begin(), {"--config", folder.path() / "npud.toml"});
  return ReadConfig(flags).value();
}

TEST(Config, FlagsOverrideKeys) {
  const Config config = Read(
      "listen = ['unix:/a', 'unix:/b']\nqueue-depth = 5\npool-size = '1M'",
      {"--listen", "unix:/c", "--queue-depth=7", "--listen", "unix:/d", "--", "run", "--listen"});
  EXPECT_THAT(config.listen, ElementsAre("unix:/c", "unix:/d"));
  EXPECT_EQ(config.limits.queue_depth, 7);
  EXPECT_EQ(config.limits.pool_size, 1U << 20U);
  EXPECT_THAT(config.command, ElementsAre("run", "--listen"));
}

TEST(Config, ReadsSizesAsPeopleTypeThem) {
  for (const char* size : {"2G", "2GiB", "2 GB", "2048m", "2147483648"}) {
    EXPECT_EQ(Read("", {"--pool-size", size}).limits.pool_size, 2U << 30U) << size;
  }
  for (const char* size : {"", "0", "-1G", "1.5G", "1,5G", "2 parsecs", "99999999999999G"}) {
    EXPECT_THAT([&] { Read("", {"--pool-size", size}); },
                ThrowsMessage<Error>(HasSubstr("--pool-size")))
        << size;
  }
}

TEST(Config, ReadsAFileSavedOnWindows) {
  EXPECT_EQ(
      Read("\xEF\xBB\xBFqueue-depth = 9\r\n\r\n[[rule]]\r\nweight = 2\r\n").limits.queue_depth, 9);
}

TEST(Config, ErrorsNameTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\npool_size = '1G'", "npud.toml:2: unknown key \"pool_size\"; did you mean pool-size?"},
      {"colour = 1", "the keys here are listen"},
      {"weight = 2", "put it in a rule"},
      {"[[rule]]\nweight = 2\npool-size = '1G'",
       "npud.toml:3: unknown key \"pool-size\"; move it above"},
      {"listen = [\n'unix:/a',\n'nowhere']", "npud.toml:3: listen"},
      {"include = 'npud.toml'", "includes no other"},
      {"queue-depth = 0", "npud.toml:1: queue-depth: \"0\" is not a whole number from 1"},
      {"device = 'tpu'", "\"tpu\" is not a device"},
      {"device = 'cuda:first'", "is not a device"},
      {"device = 'cuda,cores=2'", "\"cores\" is not an option of cuda"},
      {"device = 'cuda,tf32'", "write KEY=VALUE"},
      {"device = 'cuda,jobs=1,jobs=2'", "given twice"},
      {"listen = '/tmp/socket'", "write unix:PATH"},
      {"pool-size = 2G", "pool-size = \"512M\""},
      {"[rule]\nweight = 2", "[[rule]]"},
      {"[[rule]]\nuser = 'no such user'", "npud.toml:2: user:"},
      {"[[rule]]\nhigh-priority = 'no'", "true or false"},
      {"[[rule]]\nsocket = 'unix:/elsewhere'", "not among the listen addresses"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { Read(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(Config, TheFirstMatchingRuleGivesEachSettingAndAllQuotasApply) {
  const Config config = Read(R"(
    listen = ["unix:/a", "unix:/b"]
    [[rule]]
    user = "root"
    socket = "unix:/a"
    weight = 4
    memory-quota = "1M"
    [[rule]]
    group = 50
    weight = 2
    high-priority = true
    [[rule]]
    high-priority = false
    isolate-blocks = true
    memory-quota = "2M")");
  Access access(config.rules);
  const auto both = access.Identify({"unix:/a", 0, {7, 50}});
  EXPECT_EQ(both->rights().weight, 4);
  EXPECT_TRUE(both->rights().high_priority);
  EXPECT_EQ(both->quotas.size(), 2);
  EXPECT_EQ(access.Identify({"unix:/b", 0, {50}})->rights().weight, 2);
  const auto other = access.Identify({"unix:/a", 1000, {7}});
  EXPECT_EQ(other->rights().weight, 1);
  EXPECT_FALSE(other->rights().high_priority);
  EXPECT_TRUE(other->rights().isolated);
  EXPECT_THAT(other->quotas, ElementsAre(config.rules[2].quota));
}

}  // namespace
}  // namespace npud
