// Users who have a list of limiters, over RESP and HTTP. Whatever belongs to the other team has "their" in its name.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "daemon/http/routes.h"
#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Teams : public testing::Test {
 protected:
  static constexpr const char* kProxy = "127.0.0.2";
  static constexpr const char* kRefused = "-NOPERM User us has no permissions to access the limiter 'theirs'";

  Teams() {
    Reload("['api', 'month*']");
    us.Say("AUTH us p");
    root.Say("AUTH root p");
  }

  void Reload(const std::string& our_limiters) {
    rig.Configure(R"(
      http.trusted_proxies = '127.0.0.2'
      limiter = [{name = 'api', limit = 2, window = '1h', algo = 'token_bucket'},
        {name = 'monthly', limit = 9, window = 'month', algo = 'fixed_window', plans = {pro = 99}},
        {name = 'theirs', limit = 1, window = '1h', ban = '1h'},
        {name = 'theirs.full', limit = 1, window = '1h', max_keys = 1}]
      gate = [{name = 'site', limiters = 'api', rule = [{name = 'ours', path = '/x', action = 'deny'}]},
        {name = 'their-share', limiters = ['api', 'theirs'], refund = [500]},
        {name = 'their-typo', limiters = 'theirs.absent'},
        {name = 'their-wall', rule = [{name = 'their-rule', from = '192.0.2.1', action = 'deny'}]},
        {name = 'their-site', limiters = 'theirs', key = ['ip', 'path']}]
      user = [{name = 'root', password = 'p', role = 'admin'},
        {name = 'nobody', password = 'p', role = 'admin', limiters = 'none'},
        {name = 'us', password = 'p', role = 'admin', limiters = )" +
                  our_limiters + "}]");
    rig.sessions().ReviewAccess();
  }

  HttpReply Visit(const std::string& gate, const std::string& path = "/") {
    return rig.Ask(GetRequest("/gate/" + gate, "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Uri: " + path + "\r\n"),
                   kProxy);
  }
  HttpReply Get(const std::string& user, const std::string& target) {
    return rig.AskAndWait(GetRequest(target, BasicHeader(user + ":p")));
  }
  HttpReply Post(const std::string& user, const std::string& target, const nlohmann::json& body) {
    return rig.AskAndWait(PostRequest(target, body.dump(), BasicHeader(user + ":p")));
  }
  int64_t Used(const std::string& limiter, const std::string& key) {
    return root.Call({"RATELIMIT.PEEK", limiter, key}).items.at(4).Integer();
  }

  // Gives the other team usage, a ban, refusals, a stray override and troubles, and ours a refusal by a rule.
  void LetThemWork() {
    for (const char* line : {"CHECK theirs 192.0.2.1", "CHECK theirs 192.0.2.1", "CHECK theirs.full 192.0.2.1",
                             "CHECK theirs Their", "CHECK theirs Their", "OVERRIDE theirs 2001:db8::1 5"}) {
      root.Say(std::string("RATELIMIT.") + line);
    }
    for (int i = 0; i < 4; ++i) root.Say("RATELIMIT.CHECK theirs.full {192.0.2.1}other");
    EXPECT_EQ(Visit("their-wall").status, 429);
    EXPECT_EQ(Visit("site", "/x").status, 429);
    rig.EndMinute();
  }

  HttpRig rig;
  RigClient us{rig};
  RigClient root{rig};
};

// By the documented arguments, which are written apart from the key positions. It has two of whatever may repeat.
void AppendSampleWords(const ArgumentDoc& doc, std::vector<std::string>& words, std::vector<size_t>& names) {
  using enum ArgumentDoc::Type;
  for (int round = 0; !doc.optional && round < (doc.multiple ? 2 : 1); ++round) {
    if (!doc.token.empty()) words.emplace_back(doc.token);
    if (doc.type == kKey) names.push_back(words.size());
    if (doc.type == kOneOf || doc.type == kBlock) {
      for (const ArgumentDoc& part : std::span(doc.parts, doc.type == kOneOf ? 1 : doc.part_count))
        AppendSampleWords(part, words, names);
    } else if (doc.type != kPureToken) {
      words.emplace_back(doc.type == kKey ? "monthly" : "2");
    }
  }
}

TEST_F(Teams, EveryCommandIsRefusedForEachNameOutsideTheList) {
  std::set<std::string> nameless;
  for (const LimiterCommand& command : LimiterCommands()) {
    std::vector<std::string> words = {std::string(command.info.name)};
    std::vector<size_t> names;
    for (const ArgumentDoc& doc : command.info.arguments) AppendSampleWords(doc, words, names);
    SCOPED_TRACE(absl::StrJoin(words, " "));
    if (names.empty()) {
      if (!us.Call(words).Show().starts_with("-NOPERM")) nameless.insert(words[0]);
      continue;
    }
    EXPECT_THAT(us.Call(words).Show(), Not(StartsWith("-NOPERM")));
    for (const size_t at : names) {
      std::vector<std::string> foreign = words;
      foreign[at] = "theirs";
      EXPECT_EQ(us.Call(foreign).Show(), kRefused);
      us.Say("MULTI");
      EXPECT_EQ(us.Call(foreign).Show(), kRefused);
      EXPECT_THAT(us.Say("EXEC"), StartsWith("-EXECABORT"));
    }
  }
  // These leave the other limiters out, as the tests below show.
  EXPECT_THAT(nameless, testing::ElementsAre("ratelimit.events", "ratelimit.list"));
}

TEST_F(Teams, ANameIsMatchedWholeAndAKeyIsNoName) {
  for (const std::string name : {"api2", "API", "my-api", "a-monthly", "", "*", "absent"}) {
    EXPECT_THAT(us.Call({"RATELIMIT.CHECK", name, "k"}).Show(), StartsWith("-NOPERM")) << name;
  }
  EXPECT_EQ(us.Say("RATELIMIT.DEFINE month 5 1m"), "+OK");
  EXPECT_THAT(us.Say("RATELIMIT.CHECKALL 2 api theirs 1 month theirs 1 ID theirs"), StartsWith("[1"));
  EXPECT_EQ(us.Say("RATELIMIT.EVENTS 0 COUNT 1 limiter theirs"), kRefused);
  EXPECT_THAT(us.Say("RATELIMIT.EVENTS 0 KEY LIMITER LIMITER api"), StartsWith("["));
}

TEST_F(Teams, EachCommandOfAPipelineIsLookedAt) {
  const std::string replies = us.Send("RATELIMIT.CHECK api k\nRATELIMIT.CHECK theirs k\nRATELIMIT.CHECK api k\n");
  EXPECT_THAT(replies, testing::MatchesRegex(std::string("\\*5.*") + kRefused + "\r\n\\*5.*"));
  EXPECT_THAT(root.Send("RATELIMIT.CHECK api j\nAUTH us p\nRATELIMIT.CHECK api j\nRATELIMIT.CHECK theirs k\n"),
              HasSubstr(kRefused));
  root.Say("AUTH root p");
  EXPECT_EQ(Used("theirs", "k"), 0);
  EXPECT_EQ(Used("api", "k"), 2);
}

TEST_F(Teams, ClThrottleNeedsItsLimiterInTheList) {
  EXPECT_THAT(us.Say("CL.THROTTLE api 1 1 60"), HasSubstr("access the limiter 'cl.throttle'"));
  Reload("'cl.throttle'");
  EXPECT_THAT(us.Say("CL.THROTTLE theirs 1 1 60"), StartsWith("[0"));
}

TEST_F(Teams, TheWholeDaemonNeedsAnAdminWithoutAList) {
  Reload("'*'");
  std::set<std::string> refused;
  for (const auto& [name, command] : rig.sessions().commands().all()) {
    if (command.of_limiter != nullptr || command.info.role != Role::kAdmin) continue;
    std::vector<std::string> words = SplitWords(absl::StrReplaceAll(name, {{"|", " "}}));
    words.resize(static_cast<size_t>(std::abs(command.info.arity)), "1");
    EXPECT_THAT(us.Call(words).Show(), testing::MatchesRegex("-NOPERM .* needs a user without a list of limiters"));
    refused.insert(name);
  }
  EXPECT_THAT(refused, testing::IsSupersetOf({"client|kill", "client|list", "rescue", "save", "shutdown"}));
  EXPECT_THAT(us.Say("CLIENT INFO"), HasSubstr("user=us"));
  EXPECT_THAT(us.Say("CONFIG GET *"), testing::AllOf(HasSubstr("appendonly"), Not(HasSubstr("data_dir"))));
  EXPECT_THAT(root.Say("CONFIG GET *"), HasSubstr("data_dir"));
}

TEST_F(Teams, AReloadReachesAConnectedUserAndItsTransaction) {
  us.Send("MULTI\nRATELIMIT.CHECK monthly k\nRATELIMIT.CHECK api k\n");
  Reload("['monthly', 'theirs']");
  EXPECT_THAT(us.Say("EXEC"), StartsWith("-EXECABORT Transaction discarded because of: NOPERM"));
  EXPECT_EQ(Used("monthly", "k"), 0);
  EXPECT_EQ(us.Say("RATELIMIT.LIST"), "[monthly theirs]");
  EXPECT_EQ(Get("us", "/v1/key?limiter=api&key=k").status, 403);
  EXPECT_EQ(Get("us", "/v1/key?limiter=theirs&key=k").status, 200);
}

TEST_F(Teams, NoReplyTellsOfTheOthers) {
  LetThemWork();
  for (const std::string line : {"RATELIMIT.LIST", "RATELIMIT.EVENTS 0", "INFO all"}) {
    EXPECT_THAT(root.Say(line), HasSubstr("their"));
    EXPECT_THAT(us.Say(line), Not(HasSubstr("their")));
    us.Send("MULTI\n" + line + "\n");
    EXPECT_THAT(us.Say("EXEC"), testing::AllOf(StartsWith("["), Not(HasSubstr("their"))));
  }
  us.Say("RATELIMIT.CHECK api k");
  const std::string info = us.Call({"INFO"}).text;
  for (const std::string line : {"limiters:2", "declared_limiters:2", "tracked_keys:1", "total_denied:0", "db0:keys=1"})
    EXPECT_THAT(info, HasSubstr("\n" + line));
}

TEST_F(Teams, APageOfEventsIsFilledWithOursAndOneWithoutALimiterGoesByItsGate) {
  LetThemWork();
  const nlohmann::json page = nlohmann::json::parse(Get("us", "/v1/events?count=1").body);
  ASSERT_EQ(page.at("events").size(), 1);
  EXPECT_EQ(page["events"][0].at("limiter"), nullptr);
  EXPECT_EQ(page["events"][0].at("rule"), "ours");
  EXPECT_EQ(nlohmann::json::parse(Get("nobody", "/v1/events").body).at("events").size(), 0);
}

TEST_F(Teams, NoRouteTellsOfTheOthers) {
  LetThemWork();
  std::set<std::string_view> telling;
  for (const http::Endpoint& endpoint : http::Endpoints()) {
    if (endpoint.method != "GET" || endpoint.path == "/v1/openapi.json") continue;
    for (const char* query : {"?key=192.0.2.1", "?key=THEIR", "?banned=true"}) {
      const std::string target = std::string(endpoint.path) + query;
      const auto tells = [&](const std::string& user) {
        const std::string body = Get(user, target).body;
        return testing::Value(body, testing::ContainsRegex("[\"'](their[s-]|Their)"));
      };
      if (tells("root")) telling.insert(endpoint.path);
      EXPECT_FALSE(tells("us")) << target << Get("us", target).body;
    }
  }
  EXPECT_THAT(telling, testing::IsSupersetOf(
                           {"/metrics", "/v1/events", "/v1/keys", "/v1/lookup", "/v1/refusals", "/v1/status"}));
  // In a cluster it tries only a few spellings.
  EXPECT_TRUE(Rig::has_cluster() || telling.contains("/v1/similar"));
  for (const std::string name : {R"(limiter="api")", R"(gate="site",rule="ours")", "\nhotkv_limiters 2\n"})
    EXPECT_THAT(Get("us", "/metrics").body, HasSubstr(name));
}

// By the examples of openapi.json, which has every route. They name only our limiters and our gate.
TEST_F(Teams, EveryRouteIsRefusedForANameOutsideTheList) {
  const nlohmann::json paths = nlohmann::json::parse(Get("us", "/v1/openapi.json").body).at("paths");
  const auto expect_only_ours = [](const auto& ask) {
    EXPECT_THAT(ask("us").status, testing::AnyOf(200, 400));
    EXPECT_THAT(ask("nobody").body, HasSubstr(R"("error":"NOPERM")"));
    EXPECT_EQ(ask("nobody").status, 403);
  };
  for (const http::Endpoint& endpoint : http::Endpoints()) {
    const std::string path(endpoint.path);
    SCOPED_TRACE(path);
    const nlohmann::json& operation = paths.at(path).front();
    for (const nlohmann::json& parameter : operation.value("parameters", nlohmann::json::array())) {
      if (parameter.at("name") == "limiter")
        expect_only_ours([&](const std::string& user) { return Get(user, path + "?limiter=api&key=k"); });
    }
    // Only a gate can make a ticket, so the next test has that route.
    if (endpoint.method == "GET" || path == "/v1/finish") continue;
    for (const nlohmann::json& example : operation.at("requestBody").at("content").front().at("examples"))
      expect_only_ours([&](const std::string& user) { return Post(user, path, example.at("value")); });
  }
  const nlohmann::json mixed = {
      {"checks", {{{"limiter", "api"}, {"key", "k"}}, {{"limiter", "theirs"}, {"key", "k"}}}}};
  EXPECT_EQ(Post("us", "/v1/check", mixed).status, 403);
  EXPECT_EQ(Used("api", "k"), 0);
}

TEST_F(Teams, AGateThatAlsoChargesAnotherLimiterIsNotOurs) {
  const nlohmann::json report = {{"ticket", Visit("their-share")["X-RateLimit-Ticket"]}, {"status", 500}};
  EXPECT_EQ(Post("us", "/v1/finish", report).status, 403);
  EXPECT_EQ(Used("theirs", "192.0.2.1"), 1);
  for (const char* gate : {"their-share", "their-wall", "absent"})
    EXPECT_EQ(Post("us", "/v1/explain", {{"gate", gate}, {"address", "192.0.2.1"}}).status, 403) << gate;
  Reload("['api', 'theirs']");
  EXPECT_EQ(Post("us", "/v1/explain", {{"gate", "their-share"}, {"address", "192.0.2.1"}}).status, 200);
  EXPECT_EQ(Post("us", "/v1/finish", report).status, 200);
  EXPECT_EQ(Used("theirs", "192.0.2.1"), 0);
}

TEST_F(Teams, TheSumsOfManyLimitersAreNotSharedBetweenLists) {
  root.Say("RATELIMIT.CHECK theirs k");
  // With many limiters, a cluster is asked for its figures only now and then.
  root.Say("INFO");
  for (int i = 0; i < 300; ++i) root.Say("RATELIMIT.CREATE l" + std::to_string(i) + " 1 1000");
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(root.Call({"INFO"}).text, HasSubstr("\ntracked_keys:1"));
    EXPECT_THAT(us.Call({"INFO"}).text, HasSubstr("\ntracked_keys:0"));
  }
}

}  // namespace
}  // namespace hotkv::test
