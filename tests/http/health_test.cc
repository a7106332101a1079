// /healthz, INFO, the metrics and the status page tell of the same troubles.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

class Health : public testing::Test {
 protected:
  static constexpr int64_t kSecondUs = 1'000'000;

  Health() {
    rig.Say("RATELIMIT.DEFINE api 1000000 1d");
    rig.Say("RATELIMIT.DEFINE full 5 1d MAXKEYS 1");
    for (int i = 0; i < 20; ++i) rig.Say(fmt::format("RATELIMIT.CHECK full {}", i));
    Pass(70);
  }

  std::string Get(std::string_view target) { return rig.Ask(GetRequest(target)).body; }
  void Check(int good, int failing) {
    RigClient client(rig);
    for (int i = 0; i < good; ++i) ASSERT_EQ(client.Say("RATELIMIT.CHECK api ann").front(), '[');
    for (int i = 0; i < failing; ++i) ASSERT_THAT(client.Say("RATELIMIT.CHECK full new"), HasSubstr("OOM"));
  }
  // As the daemon's loop does.
  void Pass(int seconds, int good_checks_a_second = 0) {
    for (int i = 0; i < seconds; ++i) {
      rig.Advance(kSecondUs);
      Check(good_checks_a_second, 0);
      FindOutages(rig.service());
    }
  }
  bool IsHealthy() {
    const bool healthy = rig.Ask(GetRequest("/healthz")).status == 200;
    EXPECT_THAT(rig.Say("INFO"), HasSubstr(healthy ? "health_status:ok" : "health_status:err"));
    EXPECT_THAT(Get("/metrics"), HasSubstr(fmt::format("\nhotkv_healthy {:d}\n", healthy)));
    EXPECT_THAT(Get("/v1/status"), HasSubstr(fmt::format(R"("health_status":{})", healthy)));
    return healthy;
  }
  void ExpectTrouble(std::string_view kind, std::string_view text) {
    EXPECT_THAT(rig.Say("INFO health"), HasSubstr(fmt::format("trouble_{}:{}", kind, text)));
    EXPECT_THAT(Get("/metrics"), HasSubstr(fmt::format("\nhotkv_troubles{{kind=\"{}\"}} 1\n", kind)));
    EXPECT_THAT(Get("/v1/status"), HasSubstr(fmt::format(R"("kind":"{}","text":"{})", kind, text)));
  }

  HttpRig rig;
};

TEST_F(Health, AShareOfFailingChecksIsAnOutageUntilTenGoodSecondsHavePassed) {
  Check(30, 10);
  EXPECT_FALSE(IsHealthy());
  ExpectTrouble("checks", "10 of the last 40 checks have failed. The latest error: OOM limiter 'full'");
  EXPECT_EQ(Get("/healthz"), "ERR checks are failing; the log says why\n");
  EXPECT_EQ(Get("/readyz"), "ok\n");
  Pass(9, 3);
  EXPECT_FALSE(IsHealthy());
  Pass(2, 3);
  EXPECT_TRUE(IsHealthy());
}

TEST_F(Health, StrayFailuresAndTheMistakesOfClientsAreNone) {
  Check(0, 2);
  for (int i = 0; i < 9; ++i) rig.Say("RATELIMIT.CHECK absent ann");
  EXPECT_TRUE(IsHealthy());
  Check(100, 2);
  EXPECT_TRUE(IsHealthy());
}

TEST_F(Health, FewChecksCountForAMinuteHoweverOftenItIsAsked) {
  for (int i = 0; i < 3; ++i) {
    Pass(15);
    Check(0, 1);
  }
  for (int i = 0; i < 100; ++i) {
    Get("/healthz");
    rig.Say("PING");
  }
  EXPECT_FALSE(IsHealthy());
  Pass(32);
  EXPECT_TRUE(IsHealthy());
}

TEST_F(Health, ColdKeysThatCannotBeReadAreAnOutageEvenIfAGateLetsThemPass) {
  rig.Configure("gate = [{name = 'g', limiters = 'api', on_error = 'allow'}]");
  rig.Say("RATELIMIT.CHECK api 127.0.0.1");
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kUnreadable);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(rig.Ask(GetRequest("/gate/g")).status, 200);
  EXPECT_FALSE(IsHealthy());
  ExpectTrouble("checks", "3 of the last 4 checks have failed. The latest error: MISCONF");
}

TEST_F(Health, ADoubtedClockIsShownButIsNoOutage) {
  constexpr int64_t kJumpUs = 100'000'000 * kSecondUs;
  rig.StepWall(kJumpUs);
  EXPECT_TRUE(IsHealthy());
  ExpectTrouble("clock", "The time is in doubt: the system's clock is 3 years ahead of the time");
  EXPECT_THAT(Get("/metrics"), HasSubstr("\nhotkv_clock_doubted_seconds 100000000\n"));
  rig.StepWall(-kJumpUs);
  EXPECT_THAT(rig.Say("INFO"), testing::AllOf(HasSubstr("clock_doubted_ms:0"), Not(HasSubstr("trouble_clock"))));
}

TEST(RecentChecks, FailuresEndWithTheOutageThatExplainsThem) {
  RecentChecks recent;
  recent.Review({10, 10}, /*explained=*/true, 1);
  recent.Review({20, 20}, /*explained=*/false, 2);
  EXPECT_FALSE(recent.failing());
  EXPECT_TRUE(recent.Review({30, 30}, /*explained=*/false, 3));
  EXPECT_TRUE(recent.failing());
}

}  // namespace
}  // namespace hotkv::test
