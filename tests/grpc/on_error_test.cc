// What Envoy is told when a limiter cannot decide. Keys with the same {tag} meet in one partition of a cluster.
#include <gmock/gmock.h>

#include "daemon/service/admission.h"
#include "tests/grpc/grpc_caller.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kOnErrorLimits = R"(
domain: d
descriptors:
  - {key: ip, rate_limit: {unit: minute, requests_per_unit: 2}}
  - {key: org, rate_limit: {unit: minute, requests_per_unit: 9}}
  - {key: tiny, limiter: tiny}
  - {key: typo, limiter: absent}
)";

class EnvoyOnError : public testing::Test {
 protected:
  EnvoyOnError() {
    rig.Say("RATELIMIT.DEFINE tiny 2 1m ALGO fixed_window MAXKEYS 1 PLAN pro 4");
    rig.Say("RATELIMIT.CHECK tiny {t}first");
    rig.Configure(kOnErrorLimits);
  }

  GrpcRig rig;
};

TEST_F(EnvoyOnError, AFullLimiterHasAStandInAndTheOthersCountOnce) {
  const std::vector<std::string> call = {"tiny={t}a", "org={t}a", "org=b"};
  EXPECT_EQ(rig.Ask(call), "ok; ok 1 of 2/2 tiny in 50; ok 8 of 9/2 in 50; ok 8 of 9/2 in 50");
  EXPECT_EQ(rig.Ask(call), "ok; ok 0 of 2/2 tiny in 50; ok 7 of 9/2 in 50; ok 7 of 9/2 in 50");
  EXPECT_EQ(rig.Ask(call), "over; over 0 of 2/2 tiny in 50; ok 6 of 9/2 in 50; ok 6 of 9/2 in 50");
  EXPECT_EQ(rig.service().grpc_stats.errors["OOM"], 3);
  rig.Say("RATELIMIT.ASSIGN {t}pro pro tiny");
  EXPECT_EQ(rig.Ask({"tiny={t}pro", "tiny={t}first"}), "ok; ok 3 of 4/2 tiny in 50; ok 0 of 2/2 tiny in 50");
}

TEST_F(EnvoyOnError, EventsTellOfEachRefusalOnceWhoeverHasMadeIt) {
  for (int call = 0; call < 5; ++call) rig.Ask({"tiny={t}new", "tiny={t}first"});
  rig.Ask({"tiny={t}first hits:0"});
  rig.EndMinute();
  EXPECT_THAT(rig.Say("RATELIMIT.EVENTS 0 KEY {t}new"), HasSubstr("cause full requests 3 units 3 "));
  EXPECT_THAT(rig.Say("RATELIMIT.EVENTS 0 KEY {t}first"), HasSubstr("cause limit requests 5 units 4 "));
}

TEST_F(EnvoyOnError, WithIfAllowedWhatAStandInRefusesIsCountedNowhere) {
  rig.Configure(kOnErrorLimits, "charge = 'if_allowed'");
  rig.Ask({"org={t}back hits:5"});
  const std::vector<std::string> call = {"org={t}a", "tiny={t}a", "org={t}back refund"};
  EXPECT_EQ(rig.Ask(call), "ok; ok 8 of 9/2 in 50; ok 1 of 2/2 tiny in 50; ok 5 of 9/2 in 50");
  EXPECT_EQ(rig.Ask(call), "ok; ok 7 of 9/2 in 50; ok 0 of 2/2 tiny in 50; ok 6 of 9/2 in 50");
  EXPECT_EQ(rig.Ask(call), "over; ok 7 of 9/2 in 50; over 0 of 2/2 tiny in 50; ok 7 of 9/2 in 50");
}

TEST_F(EnvoyOnError, ACostThatAStandInIsToldAfterwardsStopsTheNextRequest) {
  EXPECT_EQ(rig.Ask({"tiny={t}a hits:0"}), "ok; ok 2 of 2/2 tiny in 50");
  EXPECT_THAT(rig.Ask({"tiny={t}a hits:500"}), StartsWith("over"));
  EXPECT_THAT(rig.Ask({"tiny={t}a hits:0"}), StartsWith("over"));
  EXPECT_EQ(rig.Ask({"tiny={t}a hits:1 refund"}), "ok; ok 1 of 2/2 tiny in 50");
}

TEST_F(EnvoyOnError, AMissingLimiterIsLeftOutAlone) {
  EXPECT_EQ(rig.Ask({"typo=a", "ip=a"}), "ok; ok 0; ok 1 of 2/2 in 50");
  EXPECT_EQ(rig.Ask({"typo=a"}), "ok; ok 0");
  EXPECT_EQ(rig.service().grpc_stats.errors["ERR"], 2);
}

TEST_F(EnvoyOnError, AStandInsQuotaRefusesNoCallWhileAnotherHasRoom) {
  rig.Configure(R"(
domain: d
descriptors:
  - {key: tiny, quota_mode: true, limiter: tiny}
  - {key: org, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 3}}
)",
                "charge = 'if_allowed'");
  for (const char* verdict : {"ok; ok", "ok; ok", "ok; over", "over; over"})
    EXPECT_THAT(rig.Ask({"tiny={t}a", "org=a"}), StartsWith(verdict));
}

TEST_F(EnvoyOnError, WithFailEnvoyGetsTheErrorAndTheOthersStillCount) {
  for (const std::string charge : {"always", "if_allowed"}) {
    rig.Configure(kOnErrorLimits, "on_error = 'fail'\ncharge = '" + charge + "'");
    const std::vector<std::string> call = {"tiny={t}a", "ip={t}" + charge};
    EXPECT_THAT(rig.Ask(call), StartsWith("error 8 OOM limiter 'tiny'"));
    EXPECT_THAT(rig.Ask(call), StartsWith("error 8 OOM limiter 'tiny'"));
    EXPECT_THAT(rig.Ask(call), StartsWith("over"));
    EXPECT_EQ(rig.Ask({"tiny={t}a hits:0"}), "ok; ok 2 of 2/2 tiny in 50");
  }
  EXPECT_THAT(rig.TryToConfigure(kOnErrorLimits, "on_error = 'allow'").ToString(), HasSubstr("approximate, fail"));
}

TEST_F(EnvoyOnError, ALimitInTheRequestHasAStandInIfItsLimiterCannotBeMade) {
  rig.CapLimiters();
  EXPECT_EQ(rig.Ask({"k=v limit:1/2", "org=a"}), "ok; ok 0 of 1/2 in 50; ok 8 of 9/2 in 50");
  EXPECT_EQ(rig.Ask({"k=v limit:1/2"}), "over; over 0 of 1/2 in 50");
}

TEST_F(EnvoyOnError, WhileTheStoreLoadsTheLimitsOfFilesAndRequestsAreKnown) {
  rig.RestartOnStalledDisk();
  rig.Configure(kOnErrorLimits, Rig::has_cluster() ? "" : "[storage]\ndurability = 'always'");
  const std::vector<std::string> call = {"ip=a", "k=v limit:1/2", "tiny=a"};
  EXPECT_EQ(rig.Ask(call), "ok; ok 1 of 2/2 in 50; ok 0 of 1/2 in 50; ok 0");
  EXPECT_EQ(rig.Ask(call), "over; ok 0 of 2/2 in 50; over 0 of 1/2 in 50; ok 0");
  EXPECT_EQ(rig.service().grpc_stats.errors["LOADING"], 2);
}

TEST_F(EnvoyOnError, AColdKeyIsApproximatedBeforeTheCallerGivesUp) {
  rig.Ask({"ip=a hits:2"});
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  GrpcCaller caller(rig);
  const GrpcReply& reply = caller.Call(Framed(EncodeRateLimitRequest("d", {"ip=a", "org=a"})), {.timeout = "20000u"});
  for (const int64_t us : {14'999, 1}) {
    EXPECT_EQ(reply.Show(), "waiting");
    rig.Advance(us);
    rig.RunLoop();
    caller.Exchange();
  }
  EXPECT_EQ(reply.Show(), "ok; ok 1 of 2/2 in 50; ok 8 of 9/2 in 50");
}

TEST_F(EnvoyOnError, WithDurabilityAlwaysAFailingDiskLiftsNoLimit) {
  rig.Configure(kOnErrorLimits, "[storage]\ndurability = 'always'");
  rig.Save();
  rig.set_disk(Rig::Disk::kFails);
  GrpcCaller caller(rig);
  const GrpcReply& unsaved = caller.Call(Framed(EncodeRateLimitRequest("d", {"ip=a hits:3"})));
  WaitUntil("the write fails", [&] {
    rig.RunLoop();
    return !rig.service().persistence.health().trouble().empty();
  });
  rig.Advance(kSavePatienceUs);
  caller.Exchange();
  EXPECT_THAT(unsaved.Show(), StartsWith("over"));
  for (const char* verdict : {"ok", "ok", "over"}) EXPECT_THAT(rig.Ask({"ip=b"}), StartsWith(verdict));
}

}  // namespace
}  // namespace hotkv::test
