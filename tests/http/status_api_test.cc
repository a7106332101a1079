// The routes that the status page reads.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/http/caller.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

class StatusApi : public testing::Test {
 protected:
  using Json = nlohmann::json;
  using Texts = std::vector<std::string>;

  struct Search {
    Texts texts;
    std::vector<Json> items;
    int requests = 0;
    // A list counts more keys than it gives.
    size_t found = 0;
  };

  void Run(const Texts& lines) {
    RigClient client(rig);
    for (const std::string& line : lines) ASSERT_FALSE(client.Say(line).starts_with('-')) << line;
  }
  int StatusOf(const std::string& target) { return rig.Ask(GetRequest(target)).status; }
  Json Get(const std::string& target) { return Json::parse(rig.Ask(GetRequest(target)).body); }

  // Follows the cursor to its end. The texts are what the pointer names in each item of the list.
  Search Walk(const std::string& target, const std::string& list, const std::string& pointer) {
    Search search;
    for (std::string cursor = "0"; search.requests == 0 || cursor != "0"; ++search.requests) {
      const Json page = Get(std::string(target).append("&cursor=").append(cursor));
      for (const Json& item : page.at(list)) {
        search.items.push_back(item);
        search.texts.push_back(item.at(Json::json_pointer(pointer)));
      }
      search.found += page.value("found", size_t{0});
      cursor = page.at("cursor");
    }
    return search;
  }
  Search LookUp(const std::string& query) { return Walk("/v1/lookup?key=" + query, "reports", "/limiter/name/text"); }
  Search Similar(const std::string& key) { return Walk("/v1/similar?key=" + key, "keys", "/key/text"); }
  Search List(const std::string& query) { return Walk("/v1/keys?" + query, "keys", "/key/text"); }

  static int64_t Charged(const Json& report) {
    return report["decision"]["current"].get<int64_t>() - report["held"].get<int64_t>();
  }

  void AddKeys(const std::string& limiter, int count) {
    RigClient client(rig);
    for (int i = 0; i < count; ++i) client.Call({"RATELIMIT.CHECK", limiter, "user" + std::to_string(i)});
  }
  void PassMinutes(int count) {
    for (int i = 0; i < count; ++i) {
      rig.Advance(60'000'000);
      rig.RunLoop();
    }
  }

  HttpRig rig;
};

TEST_F(StatusApi, ALookUpTakesAnyBytesAndChargesNothing) {
  Run({"RATELIMIT.DEFINE api 3 1m"});
  rig.Resp({"RATELIMIT.CHECK", "api", std::string("a b&\0\xFF%", 7), "COST", "3"});
  const Json report = Get("/v1/key?keys=x&key=a+b%26%00%fF%&limiter=api");
  EXPECT_EQ(report["decision"]["allowed"], false);
  EXPECT_EQ(report["decision"]["current"], 3);
  EXPECT_EQ(report["key"].dump(), R"({"id":"a%20b%26%00%FF%25","text":"a b&\\x00\\xff%"})");
  EXPECT_EQ(LookUp("a%20b%26%00%FF%25").items.at(0)["decision"], report["decision"]);
  EXPECT_EQ(rig.Resp({"RATELIMIT.STATS", "api"}).Field("total_denied").Integer(), 0);
}

TEST_F(StatusApi, BadQueriesAreRefused) {
  for (const char* target :
       {"/v1/key?limiter=api", "/v1/lookup", "/v1/similar", "/v1/lookup?key=k&cost=0", "/v1/lookup?key=k&cost=1.5",
        "/v1/lookup?key=k&cursor=7", "/v1/similar?key=k&cursor=1-x", "/v1/keys?above=-1", "/v1/keys?banned=maybe",
        "/v1/keys?cursor=", "/v1/refusals?step=0", "/v1/refusals?until=x", "/v1/refusals?since=x"}) {
    EXPECT_EQ(StatusOf(target), 400) << target;
  }
  EXPECT_EQ(StatusOf("/v1/key?limiter=api&key=" + std::string(4097, 'k')), 400);
  EXPECT_EQ(StatusOf("/v1/key?limiter=no&key="), 404);
}

TEST_F(StatusApi, AKeyOfEnvoysHasTheLimitOfItsEntry) {
  const TempDir dir;
  const std::string file = WriteFile(dir / "limits.yaml", R"(
domain: d
descriptors:
  - {key: ip, value: 10.0.0.0/8, rate_limit: {unit: day, requests_per_unit: 0}}
  - {key: org, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 10}}]}
  - {key: org, value: a|b, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 100}}]}
)");
  rig.Configure("envoy = {port = 8081, config = '" + file + "'}");
  rig.Resp({"RATELIMIT.HITS", "ALWAYS", "1", "envoy.d.org.user", "a\\|b|ann", "60", "100"});
  EXPECT_EQ(LookUp("10.1.2.3").items.at(0)["cause"], "limit");
  EXPECT_EQ(LookUp("192.0.2.1").texts, Texts());
  const Json report = Get("/v1/key?limiter=envoy.d.org.user&key=a%5C%7Cb%7Cann");
  EXPECT_EQ(report["decision"]["remaining"], 40);
  EXPECT_EQ(Walk("/v1/keys?above=60", "keys", "/key/text").items.at(0)["limit"], 100);
  EXPECT_EQ(Walk("/v1/keys?above=61", "keys", "/key/text").texts, Texts());
}

TEST_F(StatusApi, AReportAgreesWithInfo) {
  Run({"RATELIMIT.DEFINE quota 10 1m ALGO fixed_window KEEP 1 PLAN pro 20 BAN 5m", "RATELIMIT.ASSIGN ann pro quota",
       "RATELIMIT.CHECK quota ann COST 17"});
  PassMinutes(1);
  Run({"RATELIMIT.OVERRIDE quota ann 8 TTL 1h", "RATELIMIT.HOLD job 2m 1 quota ann 3",
       "RATELIMIT.CHECK quota ann COST 5", "RATELIMIT.CHECK quota ann COST 4"});
  const Json report = LookUp("ann").items.at(0);
  const RespValue info = rig.Resp({"RATELIMIT.INFO", "quota", "ann"});
  const Json expected = {
      {"override", 8}, {"override_ttl_ms", 3'600'000}, {"held", 3}, {"holds", 1}, {"banned_ms", 300'000}};
  for (const auto& [field, value] : expected.items()) {
    EXPECT_EQ(report[field], value) << field;
    EXPECT_EQ(info.Field(field).Integer(), value.get<int64_t>()) << field;
  }
  EXPECT_EQ(report["plan"], "pro");
  EXPECT_EQ(report["closed"].at(0)["used"], 17);
  EXPECT_EQ(report["closed"].at(0)["limit"], 20);
  EXPECT_EQ(report["denied_lately"], 4);
}

TEST_F(StatusApi, EachRemedyUnblocksTheKey) {
  struct Case {
    std::string cause;
    Texts setup;
    size_t remedies = 1;
  };
  const std::string plain = "RATELIMIT.DEFINE x 5 1h";
  const std::string quota = plain + " ALGO fixed_window";
  const std::string fill = "RATELIMIT.CHECK x k COST 5";
  const std::string deny = "RATELIMIT.CHECK x k COST 2";
  const std::vector<Case> cases = {
      {"usage", {plain, fill}},
      {"usage", {plain + " ALGO token_bucket", "RATELIMIT.ADJUST x k 50"}},
      {"usage", {quota, "RATELIMIT.ADJUST x k 50"}, 2},
      {"usage", {quota, "RATELIMIT.OVERRIDE x k 6", fill}},
      {"ban", {plain + " BAN 1d", fill, deny}},
      {"ban", {quota + " BAN 1d", "RATELIMIT.HOLD job 1m 1 x k 1", "RATELIMIT.CHECK x k COST 4", deny}},
      {"holds", {quota, "RATELIMIT.HOLD job 1m 1 x k 4"}, 2},
      {"limit", {quota, fill, "RATELIMIT.OVERRIDE x k 0"}},
      {"limit", {quota, fill, "RATELIMIT.OVERRIDE x k 1"}, 2},
      {"limit", {"RATELIMIT.DEFINE x 0 1h ALGO fixed_window", "RATELIMIT.GRANT x k first 1"}, 2},
      {"holds", {plain + " ALGO concurrency", "RATELIMIT.HOLD job 1m 1 x k 4"}},
      {"limit", {plain, "RATELIMIT.OVERRIDE x k 0"}},
      {"limit", {plain, fill, "RATELIMIT.OVERRIDE x k 1"}},
      {"limit", {plain + " BAN 1d PLAN off 0", fill, deny, "RATELIMIT.ASSIGN k off x"}},
      {"limit", {plain + " PLAN off 0", "RATELIMIT.ASSIGN k off x", "RATELIMIT.OVERRIDE x k 1"}},
      {"limit", {"RATELIMIT.DEFINE x 1 1h", "RATELIMIT.CHECK x k"}},
      {"max_keys", {plain + " MAXKEYS 1", "RATELIMIT.CHECK x other"}},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(one.setup.front() + ", " + one.setup.back());
    for (size_t chosen = 0; chosen < one.remedies; ++chosen) {
      Run(one.setup);
      const Json report = LookUp("k&cost=2").items.at(0);
      EXPECT_EQ(report["cause"], one.cause);
      ASSERT_EQ(report["remedies"].size(), one.remedies);
      Run(report["remedies"][chosen]["commands"].get<Texts>());
      if (report["limiter"]["algo"] == "fixed_window") {
        EXPECT_EQ(Charged(Get("/v1/key?limiter=x&key=k")), Charged(report)) << "it may be billed";
      }
      EXPECT_THAT(rig.Say("RATELIMIT.HOLD next 1m 1 x k 2"), testing::StartsWith("[1 "));
      Run({"RATELIMIT.DROP x"});
    }
  }
}

TEST_F(StatusApi, ATypedCostAppliesWhereTheKeyIsKnown) {
  Run({"RATELIMIT.DEFINE api 10 1h", "RATELIMIT.CHECK api ann COST 6"});
  EXPECT_EQ(LookUp("ann&cost=5").items.at(0)["cause"], "usage");
  EXPECT_EQ(LookUp("ann&cost=4").items.at(0)["cause"], "none");
  EXPECT_EQ(LookUp("stranger&cost=11").texts, Texts());
}

TEST_F(StatusApi, ALookUpFollowsTheRulesAndThePrefixOfAGate) {
  rig.Configure(R"(limiter = [{name = 'api', limit = 10, window = '1h'}]
    gate = [{name = 'g', ipv6_prefix = 48, rule = [
      {name = 'friend', from = '192.0.2.1', action = 'allow'}, {name = 'foe', from = '192.0.2.0/24', action = 'deny'},
      {name = 'no-admin', from = '10.0.0.0/8', path = '/admin', action = 'deny'},
      {name = 'health', path = '/health', action = 'allow'}, {name = 'late', from = '198.51.100.7', action = 'deny'},
      {name = 'r', path = '/x', limiters = 'api'}]}])");
  Run({"RATELIMIT.CHECK api 2001:db8:1::/48 COST 10"});
  EXPECT_EQ(LookUp("2001:db8:1:2::3").items.at(0)["key"]["text"], "2001:db8:1::/48");
  EXPECT_EQ(LookUp("2001:db8:1:2::3").items.at(0)["cause"], "usage");
  const auto rules = [&](const std::string& key) { return Get("/v1/lookup?key=" + key)["denying_rules"].dump(); };
  EXPECT_EQ(rules("192.0.2.1"), "[]");
  EXPECT_EQ(rules("192.0.2.2"), R"([{"all":true,"gate":"g","rule":"foe"}])");
  EXPECT_EQ(rules("10.1.2.3"), R"([{"all":false,"gate":"g","rule":"no-admin"}])");
  EXPECT_EQ(rules("198.51.100.7"), R"([{"all":false,"gate":"g","rule":"late"}])");
}

TEST_F(StatusApi, RefusalsAreSummedAPageAtATime) {
  Run({"RATELIMIT.DEFINE api 1 1d"});
  const int64_t start_ms = Get("/v1/status")["time_ms"];
  AddKeys("api", 700);
  for (int minute = 0; minute < 2; ++minute) {
    AddKeys("api", 700);
    Run({"RATELIMIT.CHECK api user9 COST 500"});
    PassMinutes(1);
  }
  const auto sum = [&](const std::string& query) {
    int64_t requests = 0;
    for (Json page = {{"cursor", "0"}, {"more", true}}; page["more"] == true;) {
      page = Get("/v1/refusals?cursor=" + page["cursor"].get<std::string>() + query);
      for (const Json& one : page["sums"]) {
        requests += one["requests"].get<int64_t>();
        EXPECT_LE(one["keys"].size(), 20U);
      }
    }
    return requests;
  };
  rig.Save();
  EXPECT_EQ(sum(""), 1402);
  EXPECT_EQ(Get("/v1/refusals")["sums"].at(0)["keys"].at(0)["key"]["text"], "user9");
  const std::string between = std::to_string(start_ms + 60'001);
  EXPECT_EQ(sum("&until=" + between), 701);
  EXPECT_EQ(sum("&since=" + between), 701);
}

TEST_F(StatusApi, ALackOfRoomIsReportedForNewKeysOnly) {
  Run({"RATELIMIT.DEFINE full 5 1h MAXKEYS 1", "RATELIMIT.DEFINE trial 5 1h MAXKEYS 1 SHADOW",
       "RATELIMIT.CHECK full old", "RATELIMIT.CHECK trial old"});
  EXPECT_EQ(LookUp("new").texts, Texts{"full"});
  EXPECT_EQ(LookUp("old").items.at(0)["cause"], "none");
  EXPECT_EQ(Get("/v1/status?filter=trial")["troubles"].dump(),
            R"([{"kind":"room","text":"MAXKEYS is reached in 'full', so new keys get OOM there."}])");
  Run({"RATELIMIT.DEFINE full 5 1h"});
  rig.FillMemory();
  ASSERT_THAT(rig.Say("RATELIMIT.CHECK full new"), testing::StartsWith("-OOM"));
  EXPECT_EQ(LookUp("new").items.at(0)["cause"], "max_memory");
}

TEST_F(StatusApi, ALookUpTellsWhenEveryCheckFails) {
  rig.Configure("storage.durability = 'always'\nlimiter = [{name = 'api', limit = 10, window = '1h'}]");
  EXPECT_TRUE(Get("/v1/lookup?key=k")["error_of_checks"].is_null());
  rig.set_disk(Rig::Disk::kFails);
  RigClient client(rig);
  client.Send("RATELIMIT.CHECK api k\r\n");
  WaitUntil("the write has failed", [&] {
    rig.RunLoop();
    return StatusOf("/healthz") == 503;
  });
  EXPECT_THAT(Get("/v1/lookup?key=k")["error_of_checks"].dump(), testing::HasSubstr("MISCONF"));
  rig.set_disk(Rig::Disk::kWorks);
}

TEST_F(StatusApi, SimilarKeysAreFoundWhereverTheyAreRecorded) {
  Run({"RATELIMIT.DEFINE api 5 1h PLAN pro 9", "RATELIMIT.OVERRIDE api McCoy 0", "RATELIMIT.ASSIGN AcMe pro api",
       "RATELIMIT.CHECK api Greedy COST 6"});
  for (const char* key : {"alice", "Bob ", "CORP\\dan", "2001:db8:1:2::/64", "192.0.2.1", "a\xFF\n"}) {
    rig.Resp({"RATELIMIT.CHECK", "api", key});
  }
  const std::vector<std::pair<std::string, Texts>> cases = {
      {"alice", {}},
      {"alic", {}},
      {"alice+", {"alice"}},
      {"%09ALICE%C2%A0", {"alice"}},
      {"bob", {"Bob "}},
      {"mccoy", {"McCoy"}},
      {"acme", {"AcMe"}},
      {"greedy", {"Greedy"}},
      {"corp%5C%5Cdan", {R"(CORP\\dan)"}},
      {"a%5Cxff%5Cx0a", {R"(a\xff\x0a)"}},
      {"%22a%5Cxff%5Cn%22", {R"(a\xff\x0a)"}},
      {"2001:DB8:1:2:3::9", {"2001:db8:1:2::/64"}},
      {"2001:0db8:1:2:0::/64", {"2001:db8:1:2::/64"}},
      {"2001:db8:1:3::9", {}},
      {"::ffff:192.0.2.1", {"192.0.2.1"}},
  };
  for (const auto& [typed, found] : cases) EXPECT_EQ(Similar(typed).texts, found) << typed;
}

TEST_F(StatusApi, ListsAreSortedAndFiltered) {
  Run({"RATELIMIT.DEFINE Api 10 1h", "RATELIMIT.DEFINE login 1 1s BAN 1m", "RATELIMIT.CHECK Api low COST 7",
       "RATELIMIT.CHECK Api near COST 8", "RATELIMIT.ADJUST Api over 12", "RATELIMIT.CHECK login early",
       "RATELIMIT.CHECK login early"});
  rig.Advance(2'000'000);
  Run({"RATELIMIT.CHECK login late", "RATELIMIT.CHECK login late"});
  EXPECT_EQ(List("above=80").texts, (Texts{"over", "late", "near"}));
  EXPECT_EQ(List("above=80&filter=aP").texts, (Texts{"over", "near"}));
  EXPECT_EQ(List("banned=true").texts, (Texts{"late", "early"}));
  EXPECT_EQ(List("banned=true").items.at(1)["banned_ms"], 58'000);
}

TEST_F(StatusApi, ASearchThroughManyKeysTakesManyRequests) {
  Run({"RATELIMIT.DEFINE api 10 1h PLAN pro 20", "RATELIMIT.ASSIGN MiXed pro api"});
  AddKeys("api", 60'000);
  Run({"RATELIMIT.CHECK api user7 COST 8", "RATELIMIT.DEFINE later 1 1h", "RATELIMIT.CHECK later User7"});
  const Search near = List("above=80");
  EXPECT_THAT(near.texts, testing::UnorderedElementsAre("user7", "User7"));
  EXPECT_GE(near.requests, 9);
  const Search similar = Similar("USER7");
  EXPECT_THAT(similar.texts, testing::UnorderedElementsAre("user7", "User7"));
  EXPECT_GE(similar.requests, 2);
  EXPECT_EQ(Similar("mixed").texts, Texts{"MiXed"});
  EXPECT_EQ(Get("/v1/keys?above=0")["keys"].size(), 50U);
}

TEST_F(StatusApi, ALookUpInManyLimitersTakesManyRequests) {
  std::string config;
  for (int i = 0; i < 2000; ++i)
    config += "[[limiter]]\nname = 'n" + std::to_string(i) + "'\nlimit = 1\nwindow = '1h'\n";
  rig.Configure(config);
  Texts used;
  for (int i = 19; i < 2000; i += 20) used.push_back("n" + std::to_string(i));
  for (const std::string& name : used) rig.Resp({"RATELIMIT.CHECK", name, "ann"});
  EXPECT_THAT(LookUp("ann").texts, testing::UnorderedElementsAreArray(used));
  EXPECT_GE(LookUp("ann").requests, 5);
  EXPECT_GE(LookUp("nobody").requests, 2);
  EXPECT_EQ(List("above=100").found, used.size());
}

TEST_F(StatusApi, TheStatusKeepsTheLimitersThatAreBusyNow) {
  const auto shown = [&](const std::string& query) {
    std::set<std::string> names;
    const Json status = Get("/v1/status" + query);
    for (const Json& limiter : status["limiters"]) names.insert(limiter["name"]["text"].get<std::string>());
    return names;
  };
  Run({"RATELIMIT.DEFINE attacked 1 1h", "RATELIMIT.DEFINE lively 1 1h"});
  for (int i = 100; i < 160; ++i) {
    const std::string number = std::to_string(i);
    rig.Resp({"RATELIMIT.CREATE", "n" + number, "1", "1000"});
    rig.Resp({"RATELIMIT.CHECK", "n" + number, "k", "COST", number});
  }
  EXPECT_EQ(Get("/v1/status")["matching"], 62);
  EXPECT_THAT(shown("?order=name"), testing::IsSupersetOf({"attacked", "n100"}));
  EXPECT_THAT(shown(""), testing::AllOf(testing::Contains("n110"), testing::Not(testing::Contains("n109"))));
  EXPECT_EQ(shown("?filter=N10").size(), 10U);

  PassMinutes(6);
  Run({"RATELIMIT.CHECK attacked eve COST 2", "RATELIMIT.CHECK lively ann"});
  EXPECT_THAT(shown(""), testing::IsSupersetOf({"attacked", "lively", "n159"}));
}

}  // namespace
}  // namespace hotkv::test
