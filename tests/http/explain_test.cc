#include <nlohmann/json.hpp>

#include "tests/http/ruled_gate.h"
#include "tests/model/seeds.h"

namespace hotkv::test {
namespace {

class Explain : public RuledGate {
 protected:
  using Json = nlohmann::json;

  HttpReply Post(Json question) {
    question.emplace("gate", "g");
    question.emplace("address", "203.0.113.7");
    return rig.Ask(PostRequest("/v1/explain", question.dump()));
  }
  Json Ask(const Json& question) { return Json::parse(Post(question).body); }
};

TEST_F(Explain, TellsTheRulesKeysAndDecisionsAndChargesNothing) {
  Declare(R"(limiters = 'all'
    rule = [{name = 'office', from = '10.0.0.0/8', action = 'allow'}, {name = 'gone', path = '/gone', limiters = 'absent'},
            {name = 'login', method = 'POST', host = 'example.com', limiters = 'login', key = 'bearer', cost = 3}])");
  const Json answer = Ask({{"method", "POST"}, {"headers", {{"Host", "example.com"}, {"authorization", "bearer k1"}}}});
  EXPECT_EQ(answer.at("allowed"), false);
  EXPECT_EQ(answer.at("retry_after_ms"), -1);
  EXPECT_EQ(answer.at("rules").dump(), R"(["login"])");
  ASSERT_EQ(answer.at("limits").size(), 2);
  EXPECT_EQ(answer["limits"][0]["key"], "203.0.113.7");
  EXPECT_EQ(answer["limits"][0]["decision"]["allowed"], true);
  EXPECT_EQ(answer["limits"][1]["key"], "sha256:6ab9f1eb8f7d3388f4f9d586f66e99fd54080df2c446f0e58668b09c08a16dd0");
  EXPECT_EQ(answer["limits"][1]["cost"], 3);
  EXPECT_EQ(answer["limits"][1]["decision"]["allowed"], false);
  EXPECT_EQ(Ask({{"address", "10.0.0.1"}}).at("decided_by"), "office");
  EXPECT_EQ(Ask({{"path", "/gone"}}).at("errors").at(0).at("cause"), "no_limiter");

  EXPECT_EQ(Used("all"), 0);
  EXPECT_EQ(rig.Say("RATELIMIT.TOP login"), "[]");
  EXPECT_THAT(Metrics(), testing::HasSubstr("hotkv_gate_rule_matches_total{gate=\"g\",rule=\"login\"} 0\n"));
}

TEST_F(Explain, ForetellsWhatTheGateDoes) {
  rig.Say("RATELIMIT.DEFINE strict 2 10s BAN 30s");
  rig.Say("RATELIMIT.DEFINE tiny 5 20s MAXKEYS 1");
  rig.Say("RATELIMIT.DEFINE trial 1 1m SHADOW");
  for (const uint64_t seed : Seeds(2)) {
    Random random(seed);
    Declare(std::string(seed % 2 == 0 ? "on_error = 'deny'" : "") + R"(
      limiters = ['all', 'trial']
      rule = [{name = 'a', path = '/a*', limiters = 'strict'}, {name = 'b', path = '*b', limiters = 'tiny'},
              {name = 'c', path = '/c', action = 'deny'}, {name = 'd', path = '/d', action = 'allow'}])");
    for (int i = 0; i < 150; ++i) {
      rig.Advance(random.Between(0, 4'000'000));
      const std::string path = random.Pick({"/", "/a", "/b", "/ab", "/c", "/d"});
      const std::string address = random.Pick({"192.0.2.1", "192.0.2.2"});
      const Json foretold = Ask({{"path", path}, {"address", address}});
      const HttpReply reply = Visit("GET " + path, "", address);
      ASSERT_EQ(foretold.at("allowed"), reply.status == 200) << foretold << HowToRepeat(seed);
      ASSERT_EQ(foretold.at("errors").empty(), reply["X-RateLimit-Error"] == "absent") << foretold << HowToRepeat(seed);
    }
  }
}

TEST_F(Explain, TellsOfTheBanThatARequestWouldStart) {
  rig.Say("RATELIMIT.DEFINE strict 1 10s BAN 1h");
  Declare("limiters = 'strict'");
  Visit("GET /");
  const Json foretold = Ask(Json::object());
  EXPECT_EQ(foretold.at("retry_after_ms"), 3'600'000);
  EXPECT_EQ(foretold["limits"][0]["new_ban_ms"], 3'600'000);
  EXPECT_EQ(Visit("GET /")["Retry-After"], "3600");
  EXPECT_EQ(Ask(Json::object())["limits"][0]["banned_ms"], 3'600'000);
  EXPECT_EQ(Ask(Json::object())["limits"][0]["new_ban_ms"], 0);
}

TEST_F(Explain, TellsTheWaitForATurnAndABan) {
  rig.Say("RATELIMIT.DEFINE drip 1 1s ALGO leaky_bucket BAN 1m");
  Declare("limiters = 'drip'\nmax_wait = '2s'");
  Visit("GET /");
  EXPECT_EQ(Ask(Json::object()).at("allowed"), true);
  EXPECT_EQ(Ask(Json::object()).at("retry_after_ms"), 1000);
  rig.Say("RATELIMIT.CHECK drip 203.0.113.7");
  EXPECT_EQ(Ask(Json::object()).at("allowed"), false);
  EXPECT_EQ(Ask(Json::object()).at("retry_after_ms"), 60'000);
}

TEST_F(Explain, NamesWhatIsWrongWithAQuestion) {
  Declare("limiters = 'all'");
  EXPECT_EQ(Post({{"gate", "other"}}).status, 404);
  EXPECT_THAT(Post({{"address", "10.0.0.0/8"}}).body, testing::HasSubstr("address must be an IP address"));
  EXPECT_THAT(Post({{"path", "login"}}).body, testing::HasSubstr("path must start with '/'"));
  EXPECT_THAT(Post({{"headers", {{"A", 1}}}}).body, testing::HasSubstr("headers must be an object"));
}

}  // namespace
}  // namespace hotkv::test
