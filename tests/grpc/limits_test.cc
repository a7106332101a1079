// Which limit a descriptor gets, and what Envoy is told. The clock stands 10.25 s after a midnight.
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "tests/grpc/grpc_caller.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kLimits = R"(
domain: d
descriptors:
  - {key: ip, rate_limit: {unit: minute, requests_per_unit: 3}}
  - {key: ip, value: office, rate_limit: {unlimited: true}}
  - {key: ip, value: thief, rate_limit: {unit: second, requests_per_unit: 0}}
  - {key: ip, value: probe}
  - {key: file, value: a/*, rate_limit: {unit: HOUR, requests_per_unit: 5}}
  - {key: file, value: '*/x', share_threshold: true, rate_limit: {unit: hour, requests_per_unit: 7}}
  - {key: file, value: a/b, rate_limit: {unit: hour, requests_per_unit: 9}}
  - {key: trial, shadow_mode: true, detailed_metric: true, rate_limit: {unit: day, requests_per_unit: 1}}
  - key: route
    value: chat
    rate_limit: {unit: minute, requests_per_unit: 100, name: usual}
    descriptors:
      - key: user
        rate_limit: {unit: minute, requests_per_unit: 10}
        descriptors: [{key: room, rate_limit: {unit: minute, requests_per_unit: 2}}]
  - {key: vip, rate_limit: {unit: minute, requests_per_unit: 500, replaces: [{name: usual}]}}
  - {key: free, rate_limit: {unlimited: true, replaces: [{name: usual}]}}
  - {key: kind, value: api, descriptors: [{key: token, limiter: ours}]}
)";

class EnvoyLimits : public testing::Test {
 protected:
  EnvoyLimits() { rig.Configure(kLimits); }

  GrpcRig rig;
};

TEST_F(EnvoyLimits, EachValueHasItsOwnCountUntilThePeriodEnds) {
  EXPECT_EQ(rig.Ask({"ip=a"}), "ok; ok 2 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a", "ip=b"}, 2), "ok; ok 0 of 3/2 in 50; ok 1 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a", "ip=b"}), "over; over 0 of 3/2 in 50; ok 0 of 3/2 in 50");
  rig.Advance(49'749'000);
  EXPECT_EQ(rig.Ask({"ip=a"}), "over; over 0 of 3/2 in 1");
  rig.Advance(1000);
  EXPECT_EQ(rig.Ask({"ip=a", "ip="}), "ok; ok 2 of 3/2 in 60; ok 2 of 3/2 in 60");
}

TEST_F(EnvoyLimits, AValueComesBeforeAPatternAndThatBeforeTheDefault) {
  EXPECT_EQ(rig.Ask({"ip=office", "ip=probe", "other=1"}), "ok; ok 4294967295; ok 0; ok 0");
  EXPECT_EQ(rig.Ask({"ip=thief"}), "over; over 0 of 0/1 in 1");
  EXPECT_EQ(rig.Ask({"file=a/b", "file=a/x", "file=a/y", "file=c"}),
            "ok; ok 8 of 9/3 in 3590; ok 4 of 5/3 in 3590; ok 4 of 5/3 in 3590; ok 0");
  EXPECT_EQ(rig.Ask({"file=b/x", "file=c/x"}), "ok; ok 6 of 7/3 in 3590; ok 5 of 7/3 in 3590");
  EXPECT_EQ(rig.service().envoy_counts.descriptors_without_limit, 3);
}

TEST_F(EnvoyLimits, OnlyTheLimitAtADescriptorsOwnDepthCounts) {
  EXPECT_EQ(rig.Ask({"route=chat", "route=chat user=a", "route=chat user=a room=1"}),
            "ok; ok 99 of 100/2 usual in 50; ok 9 of 10/2 in 50; ok 1 of 2/2 in 50");
  EXPECT_EQ(rig.Ask({"route=chat user=a room=1 more=1", "user=a route=chat", "kind=api", ""}),
            "ok; ok 0; ok 0; ok 0; ok 0");
  EXPECT_EQ(rig.Ask({"route=chat user=a|b room=c", "route=chat user=a room=b|c"}),
            "ok; ok 1 of 2/2 in 50; ok 1 of 2/2 in 50");
}

TEST_F(EnvoyLimits, ALimitThatIsReplacedIsNotCharged) {
  EXPECT_EQ(rig.Ask({"route=chat", "vip=a"}), "ok; ok 0; ok 499 of 500/2 in 50");
  EXPECT_EQ(rig.Ask({"free=a", "route=chat"}), "ok; ok 4294967295; ok 0");
  EXPECT_EQ(rig.Ask({"route=chat"}), "ok; ok 99 of 100/2 usual in 50");
}

TEST_F(EnvoyLimits, AShadowCountsItsDenialsAndAllows) {
  rig.Ask({"trial=a"});
  EXPECT_EQ(rig.Ask({"trial=a"}), "ok; ok 0 of 1/4 in 86390");
  EXPECT_THAT(rig.Say("RATELIMIT.STATS envoy.d.trial"), HasSubstr("total_allowed 1 total_denied 1"));
}

TEST_F(EnvoyLimits, ACostThatIsReportedAfterwardsStopsTheNextRequest) {
  EXPECT_EQ(rig.Ask({"ip=a hits:0"}, 9), "ok; ok 3 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a hits:18446744073709551615"}), "over; over 0 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a hits:0"}), "over; over 0 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a hits:2 refund"}), "ok; ok 2 of 3/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=a refund"}, 5), "ok; ok 3 of 3/2 in 50");
}

TEST_F(EnvoyLimits, WithIfAllowedARefusedCallSparesTheLimitsThatItFits) {
  rig.Configure(kLimits, "charge = 'if-allowed'");
  EXPECT_EQ(rig.Ask({"ip=a hits:4", "vip=a"}), "over; over 0 of 3/2 in 50; ok 500 of 500/2 in 50");
  EXPECT_EQ(rig.Ask({"ip=b hits:3", "vip=b"}), "ok; ok 0 of 3/2 in 50; ok 499 of 500/2 in 50");
}

TEST_F(EnvoyLimits, WithIfAllowedABudgetRunsOut) {
  rig.Configure(kLimits, "charge = 'if_allowed'");
  for (const char* verdict : {"ok", "ok", "over"}) {
    EXPECT_THAT(rig.Ask({"vip=a hits:0"}), StartsWith(verdict));
    rig.Ask({"vip=a hits:300"});
  }
  // Whichever partitions they lie in, and although the first refuses the call.
  for (const std::string budget : {"vip=b", "vip=c", "vip=d", "vip=e"}) {
    rig.Ask({"ip=thief", budget + " hits:501"});
    EXPECT_THAT(rig.Ask({budget + " hits:0"}), StartsWith("over")) << budget;
  }
}

TEST_F(EnvoyLimits, ACallMayHaveHundredsOfLimits) {
  for (const std::string charge : {"always", "if_allowed"}) {
    rig.Configure(kLimits, "charge = '" + charge + "'");
    std::vector<std::string> call;
    std::string answer = "ok";
    for (int i = 0; i < 300; ++i) {
      call.push_back("ip=" + charge + std::to_string(i));
      answer += "; ok 2 of 3/2 in 50";
    }
    EXPECT_EQ(rig.Ask(call), answer);
  }
}

TEST_F(EnvoyLimits, ANetworkMatchesItsAddressesTheNarrowestFirst) {
  rig.Configure(R"(
domain: d
descriptors:
  - {key: ip, value: '10.*', rate_limit: {unit: minute, requests_per_unit: 1}}
  - {key: ip, value: 10.16.0.0/12, rate_limit: {unit: minute, requests_per_unit: 2}}
  - {key: ip, value: 10.17.3.9/24, share_threshold: true, rate_limit: {unit: minute, requests_per_unit: 3}}
  - {key: ip, value: 10.17.3.1, rate_limit: {unit: minute, requests_per_unit: 4}}
  - {key: ip, value: '2001:db8::/32', rate_limit: {unit: minute, requests_per_unit: 5}}
  - {key: ip, value: '::/0', rate_limit: {unit: minute, requests_per_unit: 6}}
  - {key: other, value: 0.0.0.0/0, rate_limit: {unit: minute, requests_per_unit: 7}}
)");
  for (const auto& [descriptor, status] :
       std::vector<std::pair<std::string, std::string>>{{"ip=10.15.255.255", "0 of 1"},
                                                        {"ip=10.16.0.0", "1 of 2"},
                                                        {"ip=10.31.255.255", "1 of 2"},
                                                        {"ip=10.32.0.0", "0 of 1"},
                                                        {"ip=10.17.3.2", "2 of 3"},
                                                        {"ip=10.17.3.3", "1 of 3"},
                                                        {"ip=10.17.3.1", "3 of 4"},
                                                        {"ip=::ffff:10.16.0.1", "1 of 2"},
                                                        {"ip=2001:DB8:0::1", "4 of 5"},
                                                        {"ip=2001:db9::1", "5 of 6"},
                                                        {"ip=10.16.0.0/12", "1 of 2"},
                                                        {"ip=10.17.0.0/16", "1 of 2"},
                                                        {"ip=10.16.0.0/11", "0 of 1"},
                                                        {"other=10.17.3.2", "6 of 7"}}) {
    EXPECT_EQ(rig.Ask({descriptor}), "ok; ok " + status + "/2 in 50") << descriptor;
  }
  EXPECT_EQ(rig.Ask({"ip=192.0.2.1", "ip=nobody", "other=::1"}), "ok; ok 0; ok 0; ok 0");
}

TEST_F(EnvoyLimits, ADescriptorMayHaveSeveralLimiters) {
  rig.Say("RATELIMIT.DEFINE second 2 1s ALGO fixed_window");
  rig.Say("RATELIMIT.DEFINE day 3 1d ALGO fixed_window");
  for (const std::string charge : {"always", "if_allowed"}) {
    rig.Configure("{domain: d, descriptors: [{key: user, limiter: [day, second]}]}", "charge = '" + charge + "'");
    const std::vector<std::string> call = {"user=" + charge};
    EXPECT_EQ(rig.Ask(call), "ok; ok 1 of 2/1 second in 1");
    EXPECT_EQ(rig.Ask(call), "ok; ok 0 of 2/1 second in 1");
    EXPECT_EQ(rig.Ask(call), "over; over 0 of 2/1 second in 1");
    rig.Advance(1'000'000);
    EXPECT_THAT(rig.Ask(call), StartsWith("ok; ok 0 of 3/4 day in 8638")) << "the refusal has cost nothing of the day";
    EXPECT_THAT(rig.Ask(call, 2), StartsWith("over; over 0 of 3/4 day in 8638"));
  }
}

TEST_F(EnvoyLimits, QuotasRefuseACallOnlyWhenAllAreSpent) {
  for (const std::string charge : {"always", "if_allowed"}) {
    rig.Configure(R"(
domain: d
descriptors:
  - {key: small, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
  - {key: large, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 3}}
  - {key: rate, rate_limit: {unit: minute, requests_per_unit: 4}}
)",
                  "charge = '" + charge + "'");
    const std::vector<std::string> call = {"small=a" + charge, "large=b" + charge, "rate=" + charge};
    EXPECT_EQ(rig.Ask(call), "ok; ok 0 of 1/2 in 50; ok 2 of 3/2 in 50; ok 3 of 4/2 in 50");
    EXPECT_EQ(rig.Ask(call), "ok; over 0 of 1/2 in 50; ok 1 of 3/2 in 50; ok 2 of 4/2 in 50");
    EXPECT_EQ(rig.Ask(call), "ok; over 0 of 1/2 in 50; ok 0 of 3/2 in 50; ok 1 of 4/2 in 50");
    EXPECT_EQ(rig.Ask({call[0], call[1], "rate=b" + charge}),
              std::string("over; over 0 of 1/2 in 50; over 0 of 3/2 in 50; ok ") + (charge == "always" ? "3" : "4") +
                  " of 4/2 in 50");
    EXPECT_THAT(rig.Ask({"large=c" + charge, call[2] + " hits:2"}), StartsWith("over; ok"));
  }
  EXPECT_EQ(rig.service().envoy_counts.allowed, 6);
}

TEST_F(EnvoyLimits, LimitsInRequestsShareOneLimiterForEachUnit) {
  const size_t declared = rig.service().registry().limiters().size();
  EXPECT_EQ(rig.Ask({"any=a limit:2/2", "any=b limit:0/2"}), "over; ok 1 of 2/2 in 50; over 0 of 0/2 in 50");
  for (int limit = 5; limit < 50; ++limit)
    rig.Ask({"key" + std::to_string(limit) + "=a limit:" + std::to_string(limit) + "/2"});
  EXPECT_EQ(rig.Ask({"any=a limit:9/2", "ip=office limit:1/1"}), "ok; ok 7 of 9/2 in 50; ok 0 of 1/1 in 1");
  EXPECT_EQ(rig.service().registry().limiters().size(), declared + 2);
  EXPECT_THAT(rig.Say("RATELIMIT.INFO envoy.d:per_minute any|a"), HasSubstr("current 2"));
  EXPECT_EQ(rig.Ask({"any=a limit:9/0"}), "error 3 ERR a descriptor's limit has no known unit");
  rig.Configure(kLimits, "on_error = 'fail'");
  rig.CapLimiters();
  EXPECT_THAT(rig.Ask({"any=a limit:9/3"}), StartsWith("error 8 ERR max_limiters reached"));
}

TEST_F(EnvoyLimits, WeeksMonthsAndYearsAreCountedFromTheEpoch) {
  const auto seconds_left = [](int64_t days) {
    return std::to_string((days * 86400) - (1'924'992'010 % (days * 86400)));
  };
  EXPECT_EQ(rig.Ask({"k=v limit:1/7", "k=v limit:1/5", "k=v limit:1/6"}), "ok; ok 0 of 1/7 in " + seconds_left(7) +
                                                                              "; ok 0 of 1/5 in " + seconds_left(30) +
                                                                              "; ok 0 of 1/6 in " + seconds_left(365));
}

TEST_F(EnvoyLimits, TheCommandsWorkOnItsLimiters) {
  rig.Ask({"route=chat", "route=chat user=a room=1", "file=b/x", "ip=" + std::string(5000, 'x')});
  for (const char* words :
       {"envoy.d.route:per_minute chat", "envoy.d.route.user.room:per_minute chat|a|1", "envoy.d.file:per_hour */x"}) {
    EXPECT_THAT(rig.Say(std::string("RATELIMIT.INFO ") + words), HasSubstr("current 1")) << words;
  }
  EXPECT_THAT(rig.Say("RATELIMIT.KEYS envoy.d.ip 0"), HasSubstr("sha256:"));
  rig.Say("RATELIMIT.OVERRIDE envoy.d.ip a unlimited");
  rig.Say("RATELIMIT.OVERRIDE envoy.d.ip:blocked:per_second thief 2");
  EXPECT_EQ(rig.Ask({"ip=a", "ip=thief"}), "ok; ok 4294967295 of 4294967295/2 in 50; ok 1 of 2/1 in 1");
  EXPECT_THAT(rig.Say("RATELIMIT.DROP envoy.d.ip"), HasSubstr("is declared in"));
}

TEST_F(EnvoyLimits, ADescriptorMayUseALimiterOfOurs) {
  rig.Configure(kLimits, "on_error = 'fail'\nhash_secrets = false");
  EXPECT_EQ(rig.Ask({"kind=api token=t"}), "error 9 ERR limiter not found 'ours'");
  EXPECT_EQ(rig.Ask({"kind=api token=t", "ip=thief"}), "over; ok 0; over 0 of 0/1 in 1");
  rig.Say("RATELIMIT.DEFINE ours 1 1s ALGO concurrency");
  EXPECT_THAT(rig.Ask({"kind=api token=t"}), StartsWith("error 9 ERR limiter 'ours' has algo concurrency"));
  rig.Say("RATELIMIT.DROP ours");
  rig.Say("RATELIMIT.DEFINE ours 2 10s ALGO token_bucket");
  rig.Say("RATELIMIT.CHECK ours t");
  EXPECT_EQ(rig.Ask({"kind=api token=t", "kind=api token=t"}), "over; ok 0 of 2/0 ours in 10; over 0 of 2/0 ours in 5");
  rig.Say("RATELIMIT.DROP ours");
  rig.Say("RATELIMIT.DEFINE ours 2 month ALGO fixed_window");
  EXPECT_EQ(rig.Ask({"kind=api token=t"}), "ok; ok 1 of 2/5 ours in " + std::to_string((31 * 86400) - 10));
}

TEST_F(EnvoyLimits, ALimiterThatIsNamedIsReplacedByThatName) {
  rig.Say("RATELIMIT.DEFINE low 1 1m ALGO fixed_window");
  rig.Say("RATELIMIT.DEFINE high 5 1m ALGO fixed_window");
  rig.Configure(R"(
domain: d
descriptors:
  - {key: user, limiter: [low, high]}
  - {key: vip, rate_limit: {unit: minute, requests_per_unit: 9, replaces: [{name: low}]}}
)");
  EXPECT_EQ(rig.Ask({"user=ann", "vip=ann"}, 2), "ok; ok 3 of 5/2 high in 50; ok 7 of 9/2 in 50");
}

TEST_F(EnvoyLimits, ASecretIsKeptOnlyAsItsDigest) {
  rig.Configure(R"(
domain: d
descriptors:
  - key: API_Key
    rate_limit: &five {unit: day, requests_per_unit: 5}
    descriptors: [{key: room, rate_limit: *five}]
  - {key: generic_key, rate_limit: *five}
  - {key: auth, value: none, descriptors: [{key: ip, rate_limit: *five}]}
)");
  rig.Ask({"API_Key=abc", "API_Key=abc room=r", "generic_key=g", "auth=none ip=a", "token=abc limit:9/1"});
  EXPECT_EQ(rig.Say("RATELIMIT.KEYS envoy.d.API_Key 0"),
            "[0 [[sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad 1 5]]]");
  EXPECT_THAT(rig.Say("RATELIMIT.KEYS envoy.d.API_Key.room 0"), StartsWith("[0 [[sha256:"));
  EXPECT_THAT(rig.Say("RATELIMIT.KEYS envoy.d:per_second 0"), StartsWith("[0 [[sha256:"));
  EXPECT_EQ(rig.Say("RATELIMIT.KEYS envoy.d.generic_key 0"), "[0 [[g 1 5]]]");
  EXPECT_THAT(rig.Say("RATELIMIT.KEYS envoy.d.auth.ip:per_day 0"), StartsWith("[0 [[sha256:"));
}

TEST_F(EnvoyLimits, AnUnknownDomainIsAllowedAndCounted) {
  EXPECT_EQ(GrpcCaller(rig).Call(Framed(EncodeRateLimitRequest("typo", {"ip=thief", "k=v limit:0/1"}))).Show(),
            "ok; ok 0; ok 0");
  EXPECT_EQ(rig.service().envoy_counts.unknown_domain, 1);
}

// Envoy's service adds every hit to a counter for each period, and refuses once that is above the limit.
TEST_F(EnvoyLimits, RandomCallsGetWhatPlainCountersGive) {
  std::mt19937 random(1);
  std::map<std::pair<std::string, int64_t>, int64_t> counters;
  int64_t now_ms = 10'250;
  for (int call = 0; call < 400; ++call) {
    const auto step_ms = static_cast<int64_t>(random() % 4000);
    rig.Advance(step_ms * 1000);
    now_ms += step_ms;
    std::vector<std::string> descriptors;
    std::string statuses;
    bool over = false;
    for (auto left = 1 + (random() % 3); left > 0; --left) {
      const std::string entries = "route=chat user=" + std::to_string(random() % 5);
      const auto hits = static_cast<int64_t>(1 + (random() % 4));
      descriptors.push_back(entries + " hits:" + std::to_string(hits));
      const int64_t count = counters[{entries, now_ms / 60'000}] += hits;
      over |= count > 10;
      statuses += (count > 10 ? "; over 0" : "; ok " + std::to_string(10 - count)) + " of 10/2 in " +
                  std::to_string(60 - (now_ms / 1000 % 60));
    }
    ASSERT_EQ(rig.Ask(descriptors), (over ? "over" : "ok") + statuses) << call;
  }
}

}  // namespace
}  // namespace hotkv::test
