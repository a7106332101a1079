// What gates add to events, and /v1/events.
#include <nlohmann/json.hpp>

#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

class GateEvents : public RuledGate {
 protected:
  nlohmann::json Page(const std::string& query) {
    return nlohmann::json::parse(rig.Ask(GetRequest("/v1/events?" + query)).body);
  }
  std::vector<std::string> Refusals() {
    rig.EndMinute();
    std::vector<std::string> lines;
    const nlohmann::json page = Page("type=denied");
    for (const nlohmann::json& event : page.at("events")) {
      std::string& line = lines.emplace_back();
      for (const char* name : {"cause", "limiter", "key", "gate", "rule", "requests", "units", "limit"}) {
        const nlohmann::json& value = event.at(name);
        line += (line.empty() ? "" : " ") + (value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
    return lines;
  }
};

TEST_F(GateEvents, ARefusalNamesItsGateAndRule) {
  Declare(
      "limiters = 'all'\n"
      "rule = [{name = 'sign-in', path = '/login', limiters = 'login'}, {name = 'export', path = '/export', "
      "limiters = 'all', cost = 11}, {name = 'hidden', path = '/.git', action = 'deny'}]");
  for (int i = 0; i < 4; ++i) Visit("POST /login");
  for (int i = 0; i < 9; ++i) Visit("GET /");
  Visit("GET /export");
  for (const char* address : {"2001:db8::1", "2001:db8::2"}) Visit("GET /.git", "", address);
  rig.Ask(PostRequest("/v1/explain", R"({"gate": "g", "path": "/.git", "address": "203.0.113.7"})"));
  EXPECT_THAT(Refusals(), testing::UnorderedElementsAre(
                              "limit login 203.0.113.7 g sign-in 2 2 2", "limit all 203.0.113.7 g null 1 1 10",
                              "limit all 203.0.113.7 g export 1 11 10", "rule null 2001:db8::/64 g hidden 2 2 null"));
}

TEST_F(GateEvents, LackOfRoomIsARefusalOnlyIfOnErrorMakesItOne) {
  rig.Say("RATELIMIT.DEFINE tiny 2 1h MAXKEYS 1");
  rig.Say("RATELIMIT.CHECK tiny {t}first");
  for (const std::string on_error : {"allow", "approximate", "deny"}) {
    Declare("limiters = 'tiny'\nkey = 'header:X-User'\non_error = '" + on_error + "'");
    for (int i = 0; i < 3; ++i) Visit("GET /", "X-User: {t}" + on_error + "\r\n");
  }
  Declare("limiters = 'absent'\non_error = 'deny'");
  Visit("GET /");
  EXPECT_THAT(Refusals(), testing::UnorderedElementsAre("full tiny {t}approximate g null 1 1 null",
                                                        "full tiny {t}deny g null 3 3 null",
                                                        "error absent 203.0.113.7 g null 1 1 null"));
}

TEST_F(GateEvents, ASecretShowsOnlyAsTheKeyThatItsLimiterCounts) {
  Declare("limiters = 'login'\nkey = 'bearer'");
  for (int i = 0; i < 3; ++i) Visit("GET /", "Authorization: Bearer hunter2\r\n");
  rig.EndMinute();
  const nlohmann::json page = Page("");
  EXPECT_THAT(page.dump(), testing::Not(testing::HasSubstr("hunter2")));
  Visit("GET /", "Authorization: Bearer hunter2\r\n");
  EXPECT_EQ(Used("login", page.at("events").at(0).at("key")), 1);
}

TEST_F(GateEvents, TheRouteMirrorsTheCommand) {
  rig.Say("RATELIMIT.DEFINE quota 1 1h ALGO fixed_window NOTIFY 100");
  for (const char* key : {"a b", "\xFF"}) rig.Resp({"RATELIMIT.CHECK", "quota", key});
  const nlohmann::json first = Page("count=1");
  EXPECT_EQ(first.at("more"), true);
  EXPECT_EQ(first.at("lost"), false);
  EXPECT_EQ(first.at("events").at(0).at("key"), "a b");
  EXPECT_EQ(first["events"][0].at("shadow"), false);
  const nlohmann::json second = Page("cursor=" + first.at("cursor").get<std::string>());
  EXPECT_EQ(second.at("more"), false);
  EXPECT_EQ(second.at("events").at(0).at("key_id"), "%FF");
  EXPECT_EQ(Page("key=%FF&limiter=quota&since=2020-01-01").at("events"), second["events"]);
  for (const char* query : {"cursor=x", "type=x", "since=1900000000", "count=-1"})
    EXPECT_EQ(rig.Ask(GetRequest(std::string("/v1/events?") + query)).status, 400) << query;
}

}  // namespace
}  // namespace hotkv::test
