// Plans, anchors and grants in JSON, and what gates and the status page then say of the key.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

class HttpSubscriptions : public testing::Test {
 protected:
  void SetUp() override {
    rig.Configure(
        "limiter = [{name = 'm', limit = 1, window = '1h', algo = 'fixed_window', plans = {pro = 2}}]\n"
        "gate = [{name = 'site', limiters = 'm', key = 'header:x-user'}]\n");
  }
  // The fields are written with single quotes.
  static std::string Request(const std::string& route, std::string fields) {
    std::ranges::replace(fields, '\'', '"');
    return PostRequest("/v1/" + route, "{" + fields + "}");
  }
  void CallTwice(const std::string& route, const std::string& fields) {
    for (int i = 0; i < 2; ++i)
      EXPECT_EQ(nlohmann::json::parse(rig.AskAndWait(Request(route, fields)).body), nlohmann::json({{"ok", true}}));
  }
  nlohmann::json Card() { return nlohmann::json::parse(rig.Ask(GetRequest("/v1/key?limiter=m&key=ann")).body); }

  const std::string ann = "'key': 'ann', 'limiters': ['m']";
  const std::string pack = "'limiter': 'm', 'key': 'ann', 'id': 'pack'";
  HttpRig rig;
};

TEST_F(HttpSubscriptions, AGateAndTheKeysCardGoByItsOwnPeriodAndCredits) {
  const int64_t now_ms = Card()["time_ms"];
  CallTwice("anchor", ann + ", 'mode': 'fresh', 'moment': " + std::to_string(now_ms + 600'000));
  CallTwice("assign", ann + ", 'plan': 'pro'");
  CallTwice("grant", pack + ", 'units': 5, 'until': '2099-01-01'");
  ASSERT_EQ(rig.Say("RATELIMIT.CHECK m ann COST 2"), "[1 5 0 7 0]");
  const HttpReply reply = rig.Ask(GetRequest("/gate/site", "X-User: ann\r\n"));
  EXPECT_EQ(reply["RateLimit-Policy"], "\"m\";q=7;w=600");
  EXPECT_EQ(reply["X-RateLimit-Remaining"], "4");
  EXPECT_EQ(reply["X-RateLimit-Reset"], "600");

  const nlohmann::json card = Card();
  EXPECT_EQ(card["anchor_ms"], now_ms + 600'000);
  EXPECT_EQ(card["period_start_ms"], now_ms);
  EXPECT_EQ(card["paid"], 1);
  EXPECT_EQ(card["grants"].at(0)["left"], 4);
  EXPECT_EQ(card["grants"].at(0)["until_ms"], 4'070'908'800'000);

  CallTwice("anchor", ann + ", 'mode': 'carry', 'moment': null");
  CallTwice("assign", ann + ", 'plan': null");
  CallTwice("grant", pack + ", 'units': 0");
  EXPECT_EQ(Card()["anchor_ms"], nullptr);
  EXPECT_THAT(rig.Say("RATELIMIT.PEEK m ann"), testing::EndsWith(" 2 3]"));
}

TEST_F(HttpSubscriptions, AMistakeIsNamedAndChangesNothing) {
  ASSERT_EQ(rig.Say("RATELIMIT.DEFINE w 1 1m"), "+OK");
  const std::vector<std::tuple<std::string, std::string, int, std::string>> rows = {
      {"anchor", ann + ", 'mode': 'carry', 'moment': 1930910398", 400, "looks like seconds"},
      {"anchor", ann + ", 'mode': 'carry', 'moment': 1.5", 400, "is not a moment"},
      {"anchor", ann + ", 'mode': 'keep', 'moment': null", 400, "must be CARRY or FRESH"},
      {"anchor", "'key': 'ann', 'limiters': ['m', 'w'], 'mode': 'fresh', 'moment': '2031-01-31'", 400, "fixed_window"},
      {"assign", ann + ", 'plan': 'gold'", 400, "plan not found"},
      {"assign", "'key': 'ann', 'limiters': 'm', 'plan': 'pro'", 400, "limiters must be a list"},
      {"assign", "'key': 'ann', 'limiters': ['m', 'no'], 'plan': 'pro'", 404, "limiter not found"},
      {"grant", pack + ", 'units': -1", 400, "units must be an integer"},
      {"grant", pack + ", 'units': 1, 'until': 'soon'", 400, "invalid UNTIL"}};
  for (const auto& [route, fields, status, cause] : rows) {
    const HttpReply reply = rig.AskAndWait(Request(route, fields));
    EXPECT_EQ(reply.status, status) << fields;
    EXPECT_THAT(reply.body, testing::HasSubstr(cause));
  }
  EXPECT_EQ(Card()["recorded"], false);
}

TEST_F(HttpSubscriptions, EachWaitsForTheDisk) {
  for (const std::string& request :
       {Request("assign", ann + ", 'plan': 'pro'"), Request("grant", pack + ", 'units': 1"),
        Request("anchor", ann + ", 'mode': 'carry', 'moment': '2031-01-31'")}) {
    Caller caller(rig);
    rig.set_disk(Rig::Disk::kStalls);
    EXPECT_EQ(caller.Send(request), "") << request;
    rig.set_disk(Rig::Disk::kWorks);
    rig.Save();
    EXPECT_EQ(caller.Ask("").status, 200) << request;
  }
}

}  // namespace
}  // namespace hotkv::test
