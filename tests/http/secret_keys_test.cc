// Which keys a gate hashes when its config does not say.
#include "daemon/rules/keys.h"
#include "tests/http/http_daemon.h"
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

class SecretKeys : public RuledGate {
 protected:
  static std::string DigestOf(const std::string& key) {
    rules::KeyRoom room;
    return std::string(rules::DigestKey(key, room));
  }
  // The key that the gate charges for a request that has `value` in every place.
  std::string KeyWith(const std::string& gate, const std::string& value = "s3cret", const std::string& settings = "") {
    Declare(gate, settings);
    std::string headers = "Authorization: Bearer " + value + "\r\nCookie: id=" + value + "\r\n";
    for (const char* name : {"X-API-KEY", "X-Auth-User", "X-Tenant"}) headers += name + (": " + value) + "\r\n";
    std::string line = "GET /a?";
    for (const char* name : {"access_token", "clientSecret", "sessionid", "password", "Signature", "user"}) {
      line += name + ("=" + value) + "&";
    }
    EXPECT_EQ(Visit(line, headers).status, 200);
    RespValue page = rig.Resp({"RATELIMIT.KEYS", "api", "0"});
    while (page.items.at(1).items.empty() && page.items.at(0).text != "0") {
      page = rig.Resp({"RATELIMIT.KEYS", "api", page.items.at(0).text});
    }
    std::string key = page.items.at(1).items.at(0).items.at(0).text;
    rig.Resp({"RATELIMIT.RESET", "api", key});
    return key;
  }
};

TEST_F(SecretKeys, WhatLooksLikeASecretIsHashed) {
  for (const std::string key : {"bearer", "cookie:id", "header:X-Api-Key", "header:x-auth-user", "query:access_token",
                                "query:clientSecret", "query:sessionid", "query:password", "query:Signature"}) {
    EXPECT_EQ(KeyWith("limiters = 'api'\nkey = '" + key + "'"), DigestOf("s3cret")) << key;
    EXPECT_EQ(KeyWith("limiters = 'api'\nkey = ['path', '" + key + "']"), DigestOf("/a|s3cret")) << key;
    EXPECT_EQ(KeyWith("limiters = 'api'\nhash_key = false\nkey = '" + key + "'"), "s3cret") << key;
  }
  for (const std::string key : {"header:X-Tenant", "query:user", "text:s3cret"}) {
    EXPECT_EQ(KeyWith("limiters = 'api'\nkey = '" + key + "'"), "s3cret") << key;
  }
}

TEST_F(SecretKeys, TheChoiceGoesWithTheKey) {
  const std::string rule = "\nrule = [{name = 'r', limiters = 'api'";
  EXPECT_EQ(KeyWith("key = 'bearer'" + rule + "}]"), DigestOf("s3cret"));
  EXPECT_EQ(KeyWith("key = 'bearer'" + rule + ", hash_key = false}]"), "s3cret");
  EXPECT_EQ(KeyWith("key = 'bearer'" + rule + ", key = 'query:user'}]"), "s3cret");
  EXPECT_EQ(KeyWith("key = 'bearer'\nhash_key = false" + rule + "}]"), "s3cret");
  EXPECT_EQ(KeyWith("hash_key = false" + rule + ", key = 'bearer'}]"), DigestOf("s3cret"));
}

TEST_F(SecretKeys, ALongKeyIsHashedWhateverTheGateSays) {
  const std::string gate = "limiters = 'api'\nkey = 'header:X-Tenant'\nhash_key = false";
  const std::string longest(128, 'a');
  EXPECT_EQ(KeyWith(gate, longest), longest);
  EXPECT_EQ(KeyWith(gate, longest + "a"), DigestOf(longest + "a"));
  EXPECT_EQ(KeyWith(gate, longest + "a", "ratelimit.hash_keys_over = 129"), longest + "a");
}

TEST_F(SecretKeys, TheLookUpFindsAKeyThatIsHashed) {
  for (const auto& [key, value] : {std::pair<std::string, std::string>("header:X-Api-Key", "s3cret"),
                                   std::pair<std::string, std::string>("query:user", std::string(200, 'a'))}) {
    Declare("limiters = 'api'\nkey = '" + key + "'");
    Visit("GET /?user=" + value, "X-Api-Key: " + value + "\r\n");
    EXPECT_THAT(rig.Ask(GetRequest("/v1/lookup?key=" + value)).body, testing::HasSubstr(DigestOf(value)));
    EXPECT_EQ(Used("api", DigestOf(value)), 1);
    EXPECT_EQ(Used("api", value), 0);
  }
}

TEST_F(HttpDaemon, TheAuditTrailShowsNoTokenThatShouldHaveBeenHashed) {
  daemon.StartWithConfig(ConfigWith("[[gate]]\nname = 'g'\nlimiters = 'tokens'\nkey = 'bearer'"));
  Client client = daemon.Connect();
  rules::KeyRoom room;
  const std::string digest(rules::DigestKey("s3cret", room));
  for (const std::string& line : std::vector<std::string>{
           "DEFINE tokens 5 day ALGO fixed_window PLAN pro 9", "DEFINE plain 5 1m PLAN pro 9",
           "ASSIGN s3cret pro plain tokens", "OVERRIDE tokens s3cret 7", "GRANT tokens s3cret id 1",
           "ANCHOR s3cret 2031-01-31 CARRY tokens", "RESET tokens s3cret", "OVERRIDE tokens " + digest + " 8",
           "OVERRIDE tokens 192.0.2.1 0", "OVERRIDE plain acme 7"}) {
    EXPECT_EQ(client.Say("RATELIMIT." + line), "+OK") << line;
  }
  ASSERT_EQ(daemon.Stop(), 0);
  EXPECT_THAT(daemon.log(), testing::Not(testing::HasSubstr("s3cret")));
  for (const std::string& key :
       std::vector<std::string>{"tokens key=\"(hidden) the text of " + digest + "\" old=DEFAULT new=7",
                                "tokens key=" + digest + " old", "tokens key=192.0.2.1 ", "plain key=acme "}) {
    EXPECT_THAT(daemon.log(), testing::HasSubstr("action=OVERRIDE limiter=" + key));
  }
}

}  // namespace
}  // namespace hotkv::test
