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

TEST_F(GateEvents, ACheckOfAMissingLimiterIsRefusedWithItsCostAndAMistakeIsNot) {
  Declare("limiters = 'all'");
  for (const char* line : {"CHECK gone a", "CHECK gone a ID COST COST 4", "CHECKALL 2 all b 1 gone b 2 ID x",
                           "HOLD id 1m 1 gone c 3", "HITS ALWAYS 1 gone d 4 DEFAULT", "THROTTLE gone e 1 1 60",
                           "THROTTLE gone e 1 1 60 5", "PEEK gone no", "ADJUST gone no 1", "SETTLE id 1 gone no 1",
                           "CHECK all no COST x", "CHECK all no SOON", "CHECKALL 9 gone no 1"}) {
    EXPECT_THAT(rig.Say(std::string("RATELIMIT.") + line), testing::StartsWith("-ERR")) << line;
  }
  RigClient client(rig);
  client.Send("MULTI\nRATELIMIT.CHECK all f\nRATELIMIT.CHECK gone f\nEXEC\n");
  EXPECT_EQ(rig.Ask(CheckRequest(R"({"limiter": "gone", "key": "g", "cost": 7})")).status, 404);
  EXPECT_EQ(rig.Ask(PostRequest("/v1/adjust", R"({"limiter": "gone", "key": "no", "delta": 7})")).status, 404);
  EXPECT_THAT(Refusals(),
              testing::UnorderedElementsAre("error gone a null null 2 5 null", "error gone b null null 1 2 null",
                                            "error gone c null null 1 3 null", "error gone d null null 1 4 null",
                                            "error gone e null null 2 6 null", "error gone f null null 1 1 null",
                                            "error gone g null null 1 7 null"));
}

TEST_F(GateEvents, ACheckThatTheStoreOrTheServerDoesNotTakeIsRefused) {
  Declare("limiters = 'all'", Rig::has_cluster() ? "" : "storage.durability = 'always'");
  RigClient queued(rig);
  queued.Send("MULTI\nRATELIMIT.CHECK all queued\n");
  if (Rig::has_cluster()) {
    BackingServer::Get()->Set("min-replicas-to-write 1");
  } else {
    rig.set_disk(Rig::Disk::kFails);
    RigClient(rig).Send("RATELIMIT.CHECK all first\n");
    WaitUntil("the write fails", [&] {
      rig.RunLoop();
      return !rig.service().persistence.health().trouble().empty();
    });
  }
  EXPECT_THAT(queued.Say("EXEC"), testing::ContainsRegex("MISCONF|NOREPLICAS"));
  const std::string requests =
      "CL.THROTTLE cell 1 1 60 2\nRATELIMIT.CHECK all a\nRATELIMIT.CHECK all b COST 3\n"
      "RATELIMIT.CHECKALL 2 all c 1 api c 4\nRATELIMIT.CHECK all " +
      std::string(5000, 'k') + "\n";
  EXPECT_THAT(queued.Send(requests), testing::MatchesRegex("(-(MISCONF|NOREPLICAS)[^\n]*\n){5}"));
  EXPECT_EQ(rig.Ask(PostRequest("/v1/hold", R"({"limiter": "all", "key": "json", "id": "i", "ttl_ms": 9})")).status,
            503);
  rig.set_disk(Rig::Disk::kWorks);
  if (Rig::has_cluster()) BackingServer::Get()->Set("min-replicas-to-write 0");
  EXPECT_THAT(Refusals(),
              testing::UnorderedElementsAre(
                  "error all a null null 1 1 null", "error all b null null 1 3 null", "error all c null null 1 1 null",
                  "error api c null null 1 4 null", "error all queued null null 1 1 null",
                  "error cl.throttle cell null null 1 2 null", "error all json null null 1 1 null"));
}

TEST_F(GateEvents, ACheckWhoseColdKeyCannotBeReadIsRefused) {
  Declare("limiters = 'all'");
  rig.Say("RATELIMIT.CHECK all ann");
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kUnreadable);
  EXPECT_THAT(RigClient(rig).Send("RATELIMIT.CHECK all ann\nMULTI\nRATELIMIT.CHECK all ann COST 2\nEXEC\nEXEC\n"),
              testing::MatchesRegex("-MISCONF.*-EXECABORT.*without MULTI.*"));
  rig.set_disk(Rig::Disk::kWorks);
  EXPECT_THAT(Refusals(), testing::ElementsAre("error all ann null null 2 3 null"));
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
