// RATELIMIT.ENSURE, and the life of the limiters that it makes.
#include <gmock/gmock.h>

#include "tests/session/rig.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr int64_t kHourUs = 3'600'000'000;

class Applications : public testing::Test {
 protected:
  std::string Say(const std::string& words) { return client->Say("RATELIMIT." + words); }
  // The owner, the limit and the window.
  std::string Describe(const std::string& words) {
    const RespValue reply = client->Call(SplitWords("RATELIMIT." + words));
    if (reply.Show().starts_with('-')) return reply.Show();
    return reply.Field("owner").Show() + " " + reply.Field("limit").Show() + " " + reply.Field("window_ms").Show();
  }
  void Restart() {
    client.reset();
    rig.Save();
    rig.Kill();
    rig.Start();
    client.emplace(rig);
  }
  // That much, and a few minutes before and after, in each of which a sweep is seen to pass.
  void Pass(int64_t us) {
    constexpr int64_t kStepUs = 61'000'000;
    Say("DEFINE witness 1 1s");
    for (const int64_t step_us : {kStepUs, kStepUs, kStepUs, kStepUs, us, kStepUs, kStepUs, kStepUs}) {
      Say("CHECK witness k");
      rig.Save();
      rig.Advance(step_us);
      WaitUntil("a sweep has passed", [this] {
        rig.RunLoop();
        return Say("STATS witness").find("unique_keys 0") != std::string::npos;
      });
      // A daemon in front of a server learns of its limiters from this.
      Say("LIST");
    }
    Say("DROP witness");
  }

  Rig rig;
  std::optional<RigClient> client{rig};
};

TEST_F(Applications, TheLastEnsureWinsAndKeepsTheUsage) {
  EXPECT_EQ(Describe("ENSURE api 5 1m"), "app 5 60000");
  EXPECT_EQ(Say("CHECK api ann COST 4"), "[1 1 0 5 0]");
  EXPECT_EQ(Say("ENSURE api 5 60000 algo SLIDING_WINDOW"), Say("INFO api"));
  EXPECT_EQ(Describe("ENSURE api 9 1h"), "app 9 3600000");
  Restart();
  EXPECT_EQ(Describe("INFO api"), "app 9 3600000");
  EXPECT_EQ(Say("PEEK api ann"), "[1 5 0 9 4]");
  EXPECT_THAT(Say("ENSURE monthly 7 month ALGO fixed_window"), HasSubstr(" period month "));
}

TEST_F(Applications, ItTakesOnlyAlgoAndIsRefusedWhereADefineIs) {
  for (const std::string option : {"SHADOW", "PLAN pro 9", "REFILL 1", "MAXKEYS 1", "BAN 1m", "ALGO"})
    EXPECT_EQ(Say("ENSURE api 5 1m " + option), "-ERR syntax error") << option;
  EXPECT_THAT(Say("ENSURE api 0 1m"), StartsWith("-ERR invalid limit"));
  EXPECT_THAT(Say("ENSURE api 5 soon"), HasSubstr("'soon' is not a window"));
  EXPECT_EQ(Say("LIST"), "[]");
  Say("ENSURE api 5 1d ALGO fixed_window");
  EXPECT_EQ(Say("ENSURE api 5 1d"), "-ERR cannot change algo: drop the limiter first");
  EXPECT_EQ(Say("ANCHOR ann 2020-01-31 CARRY api"), "+OK");
  EXPECT_THAT(Say("ENSURE api 7 1h ALGO fixed_window"), StartsWith("-ERR keys have anchors"));
  // In whichever partition they are.
  for (const std::string key : {"a", "b", "c", "d", "e", "f"}) EXPECT_EQ(Say("PEEK api " + key), "[1 5 0 5 0]");
}

TEST_F(Applications, AnOperatorTakesALimiterOver) {
  Say("ENSURE defined 5 1m");
  Say("ENSURE declared 5 1m");
  Say("CHECK defined ann COST 4");
  EXPECT_EQ(Say("DEFINE defined 5 1m"), "+OK");
  const TempDir folder;
  const std::string config = folder / "c.toml";
  ASSERT_TRUE(rig.AdoptConfig(WriteFile(config, "limiter = [{name = 'declared', limit = 8, window = '1h'}]")).ok());
  for (const std::string policy : {"2 1s", "2 1s ALGO token_bucket"}) {
    EXPECT_EQ(Describe("ENSURE defined " + policy), "admin 5 60000");
    EXPECT_EQ(Describe("ENSURE declared " + policy), "config 8 3600000");
  }
  EXPECT_EQ(Say("PEEK defined ann"), "[1 1 0 5 4]");
  ASSERT_TRUE(rig.AdoptConfig(WriteFile(config, "")).ok());
  EXPECT_EQ(Describe("ENSURE declared 2 1s"), "admin 8 3600000");
  EXPECT_EQ(Say("DROP defined"), "+OK");
  EXPECT_EQ(Describe("ENSURE defined 2 1s"), "app 2 1000");
}

TEST_F(Applications, TheyMayFillHalfOfMaxLimiters) {
  rig.CapLimiters(6);
  for (const std::string words : {"DEFINE own 1 1m", "ENSURE a 1 1m", "ENSURE b 1 1m", "ENSURE c 1 1m"})
    EXPECT_THAT(Say(words), testing::Not(StartsWith("-"))) << words;
  EXPECT_THAT(Say("ENSURE d 1 1m"), StartsWith("-ERR max_limiters reached"));
  EXPECT_EQ(Describe("ENSURE a 2 1m"), "app 2 60000");
  EXPECT_EQ(Say("DEFINE a 1 1m"), "+OK");
  EXPECT_EQ(Describe("ENSURE d 1 1m"), "app 1 60000");
  EXPECT_EQ(Say("DEFINE last 1 1m"), "+OK");
}

TEST_F(Applications, ALimiterGoesOnceItHasHeldNothingForADay) {
  for (const std::string name : {"anchor", "brief", "grant", "override", "taken", "unused", "usage"})
    Say("ENSURE " + name + (name == "usage" ? " 5 36500d" : " 5 1s") + " ALGO fixed_window");
  for (const std::string words : {"ANCHOR k 2020-01-31 CARRY anchor", "GRANT grant k g 5", "OVERRIDE override k 9",
                                  "DEFINE taken 5 1s ALGO fixed_window"}) {
    EXPECT_EQ(Say(words), "+OK") << words;
  }
  Say("CHECK usage k");
  Pass(23 * kHourUs);
  EXPECT_EQ(Say("LIST"), "[anchor brief grant override taken unused usage]");
  // No sweep sees this charge.
  Say("CHECK brief k");
  Restart();
  Pass(kHourUs);
  EXPECT_EQ(Say("LIST"), "[anchor brief grant override taken usage]");
  Say("OVERRIDE override k DEFAULT");
  Pass(22 * kHourUs);
  EXPECT_EQ(Say("LIST"), "[anchor brief grant override taken usage]");
  Pass(3 * kHourUs);
  Restart();
  EXPECT_EQ(Say("LIST"), "[anchor grant taken usage]");
  // No partition has gone by itself.
  for (const std::string key : {"a", "b", "c", "d", "e", "f"}) EXPECT_EQ(Say("PEEK usage " + key), "[1 5 0 5 0]");
}

TEST_F(Applications, OnlyAChangeWaitsForTheDisk) {
  rig.service().always_sync = true;
  Say("ENSURE api 5 1m");
  for (const std::string change : {"RATELIMIT.ENSURE api 6 1m\n", "MULTI\nRATELIMIT.ENSURE new 6 1m\nEXEC\n"}) {
    rig.set_disk(Rig::Disk::kStalls);
    EXPECT_THAT(client->Send(change), testing::Not(HasSubstr("owner")));
    rig.RunLoop();
    EXPECT_THAT(RigClient(rig).Send("RATELIMIT.ENSURE api 6 1m\n"), HasSubstr("owner"));
    rig.set_disk(Rig::Disk::kWorks);
    rig.Save();
    EXPECT_THAT(client->Send(""), HasSubstr("owner"));
  }
}

}  // namespace
}  // namespace hotkv::test
