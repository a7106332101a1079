// Keys, plans and conditions from JSON Web Tokens.
#include <filesystem>

#include "tests/gateway/provider.h"
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Tokens : public RuledGate {
 protected:
  void DeclareWith(const std::string& keys, const std::string& gate = "limiters = 'all'\nkey = 'jwt:org'") {
    Declare(gate + "\n[gate.jwt]\n" + Provider::kSettings + keys);
  }
  std::string KeysFile(const std::string& text) { return "keys_file = '" + WriteFile(dir / "keys", text) + "'"; }
  HttpReply AwaitReply(Caller& caller, std::string bytes) {
    WaitUntil("it is answered", [&] {
      rig.site().Upkeep();
      return !(bytes += caller.Send("")).empty();
    });
    return ParseReply(bytes);
  }
  HttpReply Await(const std::string& request) {
    Caller caller(rig);
    return AwaitReply(caller, caller.Send(request));
  }
  static std::string Bearing(const std::string& token, const std::string& address = "203.0.113.7") {
    return Asking("GET /", "Authorization: Bearer " + token + "\r\n", address);
  }
  json Explain(const std::string& token) {
    const json question = {{"gate", "g"}, {"address", "10.0.0.1"}, {"headers", {{"Authorization", "Bearer " + token}}}};
    return json::parse(Await(PostRequest("/v1/explain", question.dump())).body);
  }
  std::string VerdictOn(const std::string& token) { return Explain(token)["caller"]["token"]; }
  std::string Status() { return rig.Ask(GetRequest("/v1/status")).body; }

  TempDir dir;
};

TEST_F(Tokens, EveryAlgorithmWorksWithAJwksAndWithPem) {
  const Words keys = {"rsa", "p256", "p384", "p521", "ed25519", "ed448"};
  std::vector<json> orders;
  const json claims = {{"org", "acme"}};
  for (const char* algorithm : {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"})
    orders.push_back(Provider::Order(claims, "rsa", algorithm));
  const Words algorithms = {"", "ES256", "ES384", "ES512", "EdDSA", "EdDSA"};
  for (size_t i = 1; i < keys.size(); ++i) orders.push_back(Provider::Order(claims, keys[i], algorithms[i]));
  for (const char* algorithm : {"HS256", "HS384", "HS512"})
    orders.push_back(Provider::Order(claims, "secret", algorithm));
  const Words tokens = Provider::Sign(orders);
  const auto expect_valid = [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      EXPECT_EQ(VerdictOn(tokens.at(i)), "valid") << orders[i];
      EXPECT_EQ(VerdictOn(std::string(tokens[i]).replace(tokens[i].rfind('.') - 12, 8, "AAAAAAAA")), "bad_signature");
    }
  };
  std::string pem;
  for (const std::string& key : keys) pem += ReadFile(Provider::File(key + ".pem"));
  for (const std::string& text : {Provider::Jwks(keys), pem}) {
    DeclareWith(KeysFile(text));
    expect_valid(0, 11);
  }
  const std::string as_saved = "\r\n" + ReadFile(Provider::File("secret")) + "\r\n  \r\n";
  DeclareWith("secret_file = '" + WriteFile(dir / "secret", as_saved) + "'");
  expect_valid(11, 14);
}

TEST_F(Tokens, RefreshedTokensAreOneCallerAndOthersAreTheirAddress) {
  json jwks = json::parse(Provider::Jwks({"p256", "rsa"}));
  jwks["keys"][1]["alg"] = "RS256";
  DeclareWith(KeysFile(jwks.dump()));
  const int64_t now = rig.service().clock.Read().wall_us / 1'000'000;
  const auto with = [](json claims) {
    claims["org"] = "acme";
    return Provider::Order(claims);
  };
  const json acme = {{"org", "acme"}};
  json critical = with({});
  critical["headers"]["crit"] = {"exp"};
  const std::vector<std::pair<std::string, json>> rows = {
      {"valid", with({{"exp", now - 59}})},
      {"valid", with({{"nbf", now + 59}})},
      {"valid", with({{"aud", {"other", "api"}}})},
      {"expired", with({{"exp", now - 61}})},
      {"not_yet_valid", with({{"nbf", now + 61}})},
      {"no_expiry", with({{"exp", nullptr}})},
      {"no_expiry", with({{"exp", "inf"}})},
      {"wrong_issuer", with({{"iss", "https://login.example"}})},
      {"wrong_audience", with({{"aud", nullptr}})},
      {"no_claim", Provider::Order({{"org", {"a", "b"}}})},
      {"malformed", critical},
      {"unknown_key", Provider::Order(acme, "next")},
      {"wrong_algorithm", Provider::Order(acme, "", "none")},
      {"wrong_algorithm", Provider::Order(acme, "rsa.pem", "HS256")},
      {"wrong_algorithm", Provider::Order(acme, "rsa", "PS256")}};
  std::vector<json> orders;
  orders.reserve(rows.size());
  for (const auto& row : rows) orders.push_back(row.second);
  const Words tokens = Provider::Sign(orders);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(VerdictOn(tokens[i]), rows[i].first) << orders[i];
    Await(Bearing(tokens[i], "10.0.1." + std::to_string(i)));
    EXPECT_EQ(Used("all", "10.0.1." + std::to_string(i)), i < 3 ? 0 : 1) << orders[i];
  }
  EXPECT_EQ(Used("all", "acme"), 3);
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_gate_tokens_total{gate=\"g\",verdict=\"wrong_algorithm\"} 3\n"));
  rig.Advance(2'000'000);
  EXPECT_EQ(VerdictOn(tokens[0]), "expired") << "although it is remembered";
  for (const std::string& junk : Words{"k1", "..", "e30.e30.!", std::string(20'000, 'a')})
    EXPECT_EQ(VerdictOn(junk), "malformed");

  DeclareWith(KeysFile(ReadFile(Provider::File("rsa.pem"))));
  EXPECT_EQ(VerdictOn(tokens[13]), "wrong_algorithm");
  EXPECT_EQ(VerdictOn(tokens[1]), "wrong_algorithm") << "its key is gone";
}

TEST_F(Tokens, ClaimsAreFoundByTheirPaths) {
  const std::string token = Provider::Sign({Provider::Order(json::parse(R"({
      "id": 18446744073709551615, "a": {"b": {"c": 1.5}, "d": "nested"}, "a.d": "own",
      "https://app.example/meta": {"org": "acme"}, "list": [{"x": 1}], "ok": true})"))})
                                .front();
  DeclareWith(
      KeysFile(Provider::Jwks({"p256"})),
      "limiters = 'all'\nkey = ['jwt:id', 'jwt:a.b.c', 'jwt:a.d', 'jwt:https://app.example/meta.org', 'jwt:ok']");
  EXPECT_EQ(Explain(token)["limits"][0]["key"], "18446744073709551615|1.5|own|acme|true");
}

TEST_F(Tokens, EachObjectOfAListGivesAValue) {
  DeclareWith(KeysFile(Provider::Jwks({"p256"})),
              "limiters = 'all'\nkey = 'jwt:orgs.id'\nrule = [{name = 'r', claim = {orgs.id = '1'}, action = 'deny'}]");
  const Words tokens = Provider::Sign({Provider::Order(json::parse(R"({"orgs": [{"id": 1}, {"id": 2}]})"))});
  EXPECT_EQ(VerdictOn(tokens[0]), "no_claim");
  EXPECT_EQ(Await(Bearing(tokens[0]))["X-RateLimit-Rule"], "r");
}

TEST_F(Tokens, ClaimsChooseRulesAndPlans) {
  rig.Say("RATELIMIT.DEFINE planned 1 1m PLAN pro 7");
  DeclareWith(KeysFile(Provider::Jwks({"p256"})) + "\nfrom = 'cookie:session'", R"(limiters = 'planned'
      key = 'jwt:org'
      plan = 'jwt:billing.tier'
      rule = [{name = 'staff', claim = {roles = 'staff', mfa.passed = true}, action = 'allow'}])");
  const Words tokens =
      Provider::Sign({Provider::Order({{"org", "a"}, {"billing", {{"tier", "pro"}}}}), Provider::Order({{"org", "a"}}),
                      Provider::Order({{"billing", {{"tier", "pro"}}}}),
                      Provider::Order({{"roles", {"user", "staff"}}, {"mfa", {{"passed", true}}}}),
                      Provider::Order({{"roles", "staff"}, {"mfa", {{"passed", true}}}, {"exp", 1}})});
  const Words limits = {"7", "7", "1", "absent", "1"};
  for (size_t i = 0; i < tokens.size(); ++i)
    EXPECT_EQ(Await(Asking("GET /", "Cookie: a=b; session=" + tokens[i] + "\r\n"))["X-RateLimit-Limit"], limits[i])
        << i;
}

TEST_F(Tokens, OnlyANewTokenWaitsAndNoLongerThanHalfTheDeadline) {
  DeclareWith(KeysFile(Provider::Jwks({"p256"})));
  const Words tokens = Provider::Sign({Provider::Order({{"org", "a"}}), Provider::Order({{"org", "b"}})});
  Await(Bearing(tokens[0]));
  DeclareWith(KeysFile(Provider::Jwks({"p256"})), "limiters = 'api'\nkey = 'jwt:org'");
  Caller waiting(rig);
  EXPECT_EQ(waiting.Send(Bearing(tokens[1])), "");
  EXPECT_EQ(Caller(rig).Send(Bearing(tokens[1])), "") << "and it hangs up";
  EXPECT_EQ(rig.Ask(Bearing(tokens[0])).status, 200);
  EXPECT_EQ(Used("api", "a"), 1);
  rig.Advance(500'000);
  rig.RunLoop();
  EXPECT_EQ(waiting.Ask("").status, 200);
  EXPECT_EQ(Used("api"), 1);
  EXPECT_THAT(Metrics(), HasSubstr("verdict=\"busy\"} 1\n"));
}

TEST_F(Tokens, ARequestThatWaitsThroughAChangeOfKeysIsStillRecognised) {
  DeclareWith(KeysFile(Provider::Jwks({"p256"})));
  Caller waiting(rig);
  EXPECT_EQ(waiting.Send(Bearing(Provider::Sign({Provider::Order({{"org", "a"}})}).front())), "");
  DeclareWith(KeysFile(Provider::Jwks({"p256", "next"})));
  EXPECT_EQ(AwaitReply(waiting, "").status, 200);
  EXPECT_EQ(Used("all", "a"), 1);
}

TEST_F(Tokens, KeysThatCouldNotBeSavedAreSavedAtTheNextFetch) {
  const Provider provider(Provider::Jwks({"p256"}));
  Declare("limiters = 'all'\nkey = 'jwt:org'\n" + provider.Table(), "storage.data_dir = '" + dir / "late" + "'");
  WaitUntil("the first fetch has ended", [&] { return rig.site().Upkeep() > 100; });
  ASSERT_TRUE(std::filesystem::create_directory(dir / "late"));
  rig.Advance(300'000'000);
  WaitUntil("the second has ended", [&] { return rig.site().Upkeep() > 100; });
  EXPECT_FALSE(std::filesystem::is_empty(dir / "late"));
}

TEST_F(Tokens, KeysFollowAProviderThatRotatesHangsAndFails) {
  Provider provider("hang");
  Declare("limiters = 'all'\nkey = 'jwt:org'\n" + provider.Table(), "storage.data_dir = '" + dir.path() + "'");
  const json acme = {{"org", "acme"}};
  const Words tokens =
      Provider::Sign({Provider::Order(acme), Provider::Order(acme, "next"), Provider::Order(acme, "p384", "ES384")});
  const auto await_fetch = [&](int64_t after_seconds) {
    rig.Advance(after_seconds * 1'000'000);
    WaitUntil("the fetch has ended", [&] { return rig.site().Upkeep() > 100; });
  };
  rig.site().Upkeep();
  rig.Advance(3'000'000);
  EXPECT_EQ(VerdictOn(tokens[0]), "no_keys");
  EXPECT_THAT(rig.Ask(GetRequest("/healthz")).body, HasSubstr("a gate has no keys"));
  provider.Serve("<html>");
  await_fetch(0);
  EXPECT_THAT(Status(), HasSubstr("the answer has no public key"));
  provider.Serve(Provider::Jwks({"p256"}));
  await_fetch(5);
  EXPECT_EQ(VerdictOn(tokens[0]), "valid");
  EXPECT_EQ(rig.Ask(GetRequest("/healthz")).status, 200);

  provider.Serve(Provider::Jwks({"p256", "next"}));
  EXPECT_EQ(VerdictOn(tokens[1]), "valid") << "the first token of a new key waits for it";
  for (int i = 0; i < 5; ++i) EXPECT_EQ(VerdictOn(tokens[2]), "unknown_key");
  EXPECT_EQ(provider.calls(), 3);
  provider.Serve("fail");
  await_fetch(300);
  EXPECT_EQ(VerdictOn(tokens[0]), "valid");
  EXPECT_THAT(Status(), HasSubstr("goes on with the last keys"));
  EXPECT_EQ(rig.Ask(GetRequest("/healthz")).status, 200);
  provider.Serve(Provider::Jwks({"next"}));
  await_fetch(60);
  EXPECT_EQ(VerdictOn(tokens[0]), "unknown_key") << "its key has been withdrawn";
}

TEST_F(Tokens, ABadSettingIsNamed) {
  const std::string gate = "[[gate]]\nname = 'g'\nlimiters = 'a'\nkey = 'jwt:sub'\n";
  const std::string jwt = gate + "[gate.jwt]\n" + Provider::kSettings;
  const std::vector<std::pair<std::string, std::string>> rows = {
      {gate, "the claim 'sub' needs a [gate.jwt]"},
      {gate + "plan = 'pro'", "gate.plan: must be a claim"},
      {gate + "[gate.jwt]\nissuer = 'i'", "audience: is missing"},
      {jwt, "give either keys_url or keys_file or secret_file"},
      {jwt + "keys_url = 'login.example/keys'", "must be an https://"},
      {jwt + "keys_file = 'absent'", "No such file"},
      {jwt + "keys_file = '" + Provider::File("rsa") + "'", "has no public key"},
      {jwt + "keys_file = '" + Provider::File("weak.pem") + "'", "needs 2048"},
      {jwt + "secret_file = '" + Provider::File("rsa.pem") + "'", "name it as keys_file"},
      {jwt + "secret_file = '" + WriteFile(dir / "empty", "\n") + "'", "is empty"},
      {jwt + "secret_file = 's'\nfrom = 'path'", "from: must be one of bearer"}};
  for (const auto& [text, error] : rows) EXPECT_THAT(rig.TryToConfigure(text).ToString(), HasSubstr(error));
}

class TokensOfDaemon : public HttpDaemon {};

TEST_F(TokensOfDaemon, TheLastKeysOutlastARestartWhileTheProviderHangs) {
  Provider provider(Provider::Jwks({"p256"}));
  const std::string config =
      ConfigWith("[[gate]]\nname = 'g'\nlimiters = 'api'\nkey = 'jwt:org'\ndeadline = '1m'\n" + provider.Table());
  const Words tokens = Provider::Sign({Provider::Order({{"org", "a"}}), Provider::Order({{"org", "a"}, {"jti", 2}})});
  for (size_t i = 0; i < tokens.size(); ++i) {
    daemon.StartWithConfig(config);
    WaitUntil("it has keys", [&] { return Get("/healthz").status == 200; });
    const Finished visit =
        Curl({"-H", "Authorization: Bearer " + tokens[i], "http://" + LocalAddress(port) + "/gate/g"});
    EXPECT_EQ(ParseReply(visit.out).status, 200);
    EXPECT_EQ(daemon.Connect().Call({"RATELIMIT.PEEK", "api", "a"}).items.at(4).Integer(), i + 1);
    provider.Serve("hang");
    EXPECT_EQ(daemon.Stop(), 0);
  }
}

}  // namespace
}  // namespace hotkv::test
