// What becomes of the counts and the limiters when Envoy's files change. The clock stands 10.25 s after a midnight.
#include <gmock/gmock.h>

#include "tests/grpc/grpc_caller.h"

namespace hotkv::test {
namespace {

std::string PerMinute(int count) {
  return "rate_limit: {unit: minute, requests_per_unit: " + std::to_string(count) + "}";
}

class EnvoyChanges : public testing::Test {
 protected:
  void Load(const std::vector<std::string>& entries) {
    std::string yaml = "domain: d\ndescriptors:\n";
    for (const std::string& entry : entries) yaml += "- {" + entry + "}\n";
    rig.Configure(yaml);
  }
  // The limiters that are left once the daemon has had some seconds.
  std::string ListAfter(int64_t seconds) {
    rig.Advance(seconds * 1'000'000);
    for (int turn = 0; turn < 10; ++turn) {
      rig.server().Upkeep();
      // In a cluster this waits for the answer to a drop.
      rig.Say("RATELIMIT.LIST");
    }
    return rig.Say("RATELIMIT.LIST");
  }

  GrpcRig rig;
  const std::string anyone = "key: user, " + PerMinute(10);
};

TEST_F(EnvoyChanges, ACountStaysWhicheverEntryMatches) {
  Load({anyone});
  EXPECT_EQ(rig.Ask({"user=10.0.0.1"}, 10), "ok; ok 0 of 10/2 in 50");
  int used = 10;
  for (const char* value : {"10.0.0.1", "'10.*'", "10.0.0.0/8"}) {
    Load({anyone, std::string("key: user, value: ") + value + ", " + PerMinute(20)});
    EXPECT_EQ(rig.Ask({"user=10.0.0.1"}), "ok; ok " + std::to_string(20 - ++used) + " of 20/2 in 50");
    Load({anyone});
    EXPECT_EQ(rig.Ask({"user=10.0.0.1"}), "over; over 0 of 10/2 in 50");
  }
}

TEST_F(EnvoyChanges, ACountStaysAtAnyLevelAndThroughAShadow) {
  const std::string any_org = "key: org, descriptors: [{" + anyone + "}]";
  Load({any_org});
  rig.Ask({"org=acme user=ann"}, 10);
  Load({any_org, "key: org, value: acme, descriptors: [{key: user, shadow_mode: true, " + PerMinute(11) + "}]"});
  for (int call = 0; call < 2; ++call) EXPECT_EQ(rig.Ask({"org=acme user=ann"}), "ok; ok 0 of 11/2 in 50");
  EXPECT_EQ(rig.Ask({"org=other user=ann"}, 11), "over; over 0 of 10/2 in 50");
  Load({any_org, "key: org, value: acme, descriptors: [{key: user, " + PerMinute(12) + "}]"});
  EXPECT_EQ(rig.Ask({"org=acme user=ann"}), "ok; ok 0 of 12/2 in 50");
}

TEST_F(EnvoyChanges, ACountStaysWhenTheEntryForAnyValueComesAndGoes) {
  const std::string ann = "key: user, value: ann, " + PerMinute(20);
  Load({ann});
  rig.Ask({"user=ann"}, 5);
  Load({ann, anyone});
  EXPECT_EQ(rig.Ask({"user=ann"}), "ok; ok 14 of 20/2 in 50");
  EXPECT_EQ(ListAfter(60), "[envoy.d.user]");
  EXPECT_EQ(rig.Ask({"user=ann"}), "ok; ok 19 of 20/2 in 50");
  Load({ann});
  EXPECT_EQ(rig.Ask({"user=ann"}), "ok; ok 18 of 20/2 in 50");
  EXPECT_EQ(ListAfter(60), "[envoy.d.user:per_minute]");
}

TEST_F(EnvoyChanges, ASecretKeepsItsCountAndStaysHiddenInAnEntryOfItsOwn) {
  rig.Say("RATELIMIT.DEFINE api 10 1m ALGO fixed_window");
  const std::string any_key = "key: api_key, limiter: api";
  const std::string own = "key: api_key, value: hunter2, limiter: api";
  Load({any_key});
  const std::string digest = "sha256:f52fbd32b2b3b86ff88ef6c490628285f482af15ddcb29541f94bcf526a3f6c7";
  rig.Say("RATELIMIT.CHECK api " + digest + " COST 2");
  rig.Ask({"api_key=hunter2"}, 3);
  Load({any_key, own, "key: token, value: hunter2, descriptors: [{" + anyone + "}]"});
  EXPECT_EQ(rig.Ask({"api_key=hunter2"}), "ok; ok 4 of 10/2 api in 50");
  const auto hidden = testing::AllOf(testing::HasSubstr(digest), testing::Not(testing::HasSubstr("hunter")));
  EXPECT_THAT(rig.service().config.envoy.limit_texts,
              testing::ElementsAre(testing::Key("d.api_key"), testing::Key(hidden), testing::Key(hidden)));
  const absl::Status twice = rig.TryToConfigure("{domain: d, descriptors: [{" + own + "}, {" + own + "}]}");
  EXPECT_THAT(std::string(twice.message()), hidden);
}

TEST_F(EnvoyChanges, OverridesHoldWhenTheEntryForAnyValueTakesAnothersUnit) {
  const std::string hourly = "rate_limit: {unit: hour, requests_per_unit: 20}";
  Load({anyone, "key: user, value: ann, " + hourly});
  rig.Say("RATELIMIT.OVERRIDE envoy.d.user thief 0");
  rig.Ask({"user=ann", "user=bob"}, 5);
  Load({"key: user, " + hourly, "key: user, value: ann, " + hourly});
  EXPECT_EQ(rig.Ask({"user=ann", "user=bob", "user=thief"}),
            "over; ok 14 of 20/3 in 3590; ok 14 of 20/3 in 3590; over 0 of 0/3 in 3590");
}

TEST_F(EnvoyChanges, ALimiterSeesThePeriodOutWhenItsLastOverrideGoes) {
  const std::string ann = "key: user, value: ann, " + PerMinute(20);
  Load({anyone, ann});
  rig.Say("RATELIMIT.OVERRIDE envoy.d.user vip 99");
  Load({ann});
  ListAfter(0);
  ListAfter(120);
  rig.Ask({"user=ann"}, 5);
  rig.Say("RATELIMIT.OVERRIDE envoy.d.user vip DEFAULT");
  rig.Say("INFO");
  ListAfter(5);
  EXPECT_EQ(rig.Ask({"user=ann"}), "ok; ok 14 of 20/2 in 45");
  EXPECT_EQ(ListAfter(60), "[envoy.d.user:per_minute]");
}

TEST_F(EnvoyChanges, ALimiterThatHasLeftGoesOnceItsUsageHasRunOut) {
  const std::string stays = "key: a, " + PerMinute(1);
  Load({stays, anyone, "key: idle, " + PerMinute(1)});
  rig.Ask({"user=ann"}, 4);
  Load({stays});
  EXPECT_EQ(ListAfter(40), "[envoy.d.a envoy.d.user]");
  Load({stays, anyone});
  EXPECT_EQ(rig.Ask({"user=ann"}), "ok; ok 5 of 10/2 in 10");
  Load({stays});
  EXPECT_EQ(ListAfter(5), "[envoy.d.a envoy.d.user]");
  EXPECT_EQ(ListAfter(5), "[envoy.d.a]");
}

TEST_F(EnvoyChanges, OtherLimitersAreNeverDropped) {
  for (const char* words : {"mine 1 1m", "envoy.mine 1 1m", "envoy.d.named 1 1m", "envoy.d.plans 1 1m PLAN pro 2"})
    rig.Say(std::string("RATELIMIT.DEFINE ") + words + " ALGO fixed_window");
  Load({"key: k, limiter: envoy.d.named"});
  rig.Ask({"k=v limit:1/1"});
  Load({"key: k, limiter: envoy.d.named"});
  ListAfter(0);
  EXPECT_EQ(ListAfter(120), "[envoy.d.named envoy.d.plans envoy.d:per_second envoy.mine mine]");
}

// Version 0.2.0 gave each entry a limiter, whose keys had only the values that the file leaves open.
TEST_F(EnvoyChanges, UsageAndOverridesUnderAFormerNameStillCount) {
  for (const std::string name : {"route_chat.user", "route_chat", "route_vip", "route_idle"})
    rig.Say("RATELIMIT.DEFINE envoy.d." + name + " 10 1m ALGO fixed_window");
  rig.Say("RATELIMIT.CHECK envoy.d.route_chat.user ann COST 7");
  rig.Say("RATELIMIT.CHECK envoy.d.route_chat chat COST 10");
  rig.Say("RATELIMIT.OVERRIDE envoy.d.route_vip vip 99");
  // In a cluster, this brings the figures up to date.
  rig.Say("INFO");
  Load({"key: route, value: chat, descriptors: [{" + anyone + "}], " + PerMinute(12),
        "key: route, value: vip, " + PerMinute(10), "key: route, value: idle, " + PerMinute(10)});
  const std::vector<std::string> call = {"route=chat user=ann", "route=chat", "route=vip"};
  EXPECT_EQ(rig.Ask(call), "ok; ok 2 of 10/2 in 50; ok 1 of 12/2 in 50; ok 98 of 99/2 in 50");
  EXPECT_THAT(ListAfter(0), testing::Not(testing::HasSubstr("idle")));
  rig.Advance(60'000'000);
  EXPECT_EQ(rig.Ask(call), "ok; ok 9 of 10/2 in 50; ok 11 of 12/2 in 50; ok 98 of 99/2 in 50");
  EXPECT_EQ(ListAfter(0), "[envoy.d.route.user:per_minute envoy.d.route:per_minute envoy.d.route_vip]");
  EXPECT_EQ(rig.Ask(call), "ok; ok 8 of 10/2 in 50; ok 10 of 12/2 in 50; ok 97 of 99/2 in 50");
}

}  // namespace
}  // namespace hotkv::test
