// The table of accounts, the plans that requests name, and folded keys.
#include "daemon/rules/accounts.h"

#include "daemon/rules/keys.h"
#include "tests/http/http_daemon.h"
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

class AccountTable : public RuledGate {
 protected:
  // What the table says of the key k1, or its error.
  std::string Read(const std::string& text) {
    const auto accounts = rules::Accounts::Read(WriteFile(dir / "keys.csv", text));
    if (!accounts.ok()) return std::string(accounts.status().message().substr((dir / "keys.csv").size()));
    const auto row = (*accounts)->Find("k1");
    return row ? std::string(row->account) + "/" + std::string(row->plan) : "none";
  }
  void Load(const std::string& rows, const std::string& more = "") {
    Declare("limiters = 'quota'\nkey = 'account'\naccounts = '" +
            WriteFile(dir / "keys.csv", "key,account,plan\n" + rows) + "'\n" + more);
  }
  // The limit and what is left of it.
  std::string As(const std::string& key) {
    const HttpReply reply = Visit("GET /", "Authorization: Bearer " + key + "\r\n");
    return reply["X-RateLimit-Limit"] + " " + reply["X-RateLimit-Remaining"];
  }
  std::string PlanOf(const std::string& key) { return rig.Resp({"RATELIMIT.INFO", "quota", key}).Field("plan").Show(); }

  TempDir dir;
};

TEST_F(AccountTable, ItReadsAsASpreadsheetSavesIt) {
  rules::KeyRoom room;
  const std::string digest(rules::DigestKey("k1", room));
  std::string wide = "\xFF\xFE";
  for (const char c : std::string("key\taccount\tplan\r\nk1\tacme\tpro\r\n")) wide += {c, '\0'};
  for (const std::string& text :
       Words{"key,account,plan\nk1,acme,pro", "\xEF\xBB\xBFKey;ACCOUNT;Plan\r\n;;\r\n\r\n k1 ;acme;pro;\r\n", wide,
             "sep=;\r\"Our keys; all of them\"\rplan;note;API key;Account\rpro;\"a;\r\"\"b\"\"\";k1;\"acme\"\r",
             "key,account,plan\n" + digest + ",acme,pro\n", "key,account,plan\n" + digest.substr(7) + ",acme,pro\n",
             "key,account,plan\nk1,acme\nk2,acme,pro\nk2,acme,pro\nk3,other,team\n"}) {
    EXPECT_EQ(Read(text), "acme/pro") << text;
  }
  EXPECT_EQ(Read("key,account\nk1,\"Müller, Inc.\"\n"), "Müller, Inc./");
  EXPECT_EQ(Read("key,account,plan\nk1,acme,\n"), "acme/default");
  EXPECT_EQ(Read("key,account\n"), "none");
}

TEST_F(AccountTable, ABadRowIsNamedAndItsKeyIsNot) {
  const std::vector<std::pair<std::string, std::string>> rows = {{",acme", "has no key"},
                                                                 {"k1\x1B,a", "a control character"},
                                                                 {"k1,", "needs an account"},
                                                                 {"k1,Acme, Inc.", "more cells"},
                                                                 {"k0,other", "has this key too"},
                                                                 {"sha256:k1,a", "64 hex digits"},
                                                                 {"1.23457E+15,a", "rounded a number"},
                                                                 {"k1,\"a\nk2,b", "a quote"},
                                                                 {"k1,M\xFCller", "not in UTF-8"}};
  for (const auto& [row, cause] : rows) {
    EXPECT_THAT(
        Read("key,account\r\nk0,\"a\r\nb\"\r\n\r\n" + row + "\r\n"),
        testing::AllOf(testing::StartsWith(":5: "), HasSubstr(cause), testing::Not(testing::ContainsRegex("k[01]"))));
  }
  for (const char* text : {"", "k1,acme\n", "key,customer\n"})
    EXPECT_THAT(Read(text), HasSubstr("headings key and account"));
  EXPECT_THAT(Read("key,account,Key\n"), HasSubstr("two columns"));
}

TEST_F(AccountTable, KeysShareAQuotaWhoseUsageStaysWhenThePlanChanges) {
  for (const std::string algorithm : {"sliding_window", "token_bucket", "fixed_window"}) {
    rig.Say("RATELIMIT.DROP quota");
    rig.Say("RATELIMIT.DEFINE quota 5 1h PLAN pro 100 PLAN team 1000 ALGO " + algorithm);
    Load("k1,acme,pro\nk2,acme,pro\n");
    EXPECT_EQ(As("k1"), "100 99");
    EXPECT_EQ(As("k2"), "100 98");
    EXPECT_EQ(As("invented"), "5 4");
    Load("k3,acme,team\n");
    EXPECT_EQ(As("k1"), "5 3") << "it is only its address now";
    const std::string question = R"({"gate": "g", "address": "::1", "headers": {"Authorization": "Bearer k3"}})";
    EXPECT_THAT(
        rig.Ask(PostRequest("/v1/explain", question)).body,
        testing::AllOf(HasSubstr(R"({"account":"acme","plan":"team","token":null})"), HasSubstr(R"("limit":1000)")));
    EXPECT_THAT(PlanOf("acme"), HasSubstr("pro"));
    EXPECT_EQ(As("k3"), "1000 997");
    Load("k3,acme,gold\n");
    EXPECT_EQ(As("k3"), "5 1");
    EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, HasSubstr("the plan 'gold', which none of its limiters has"));
  }
}

TEST_F(AccountTable, AnAssignmentOrAnOverrideComesFirst) {
  rig.Say("RATELIMIT.DEFINE quota 5 1h PLAN pro 100 PLAN team 1000");
  Load("k1,acme,pro\n");
  As("k1");
  rig.Say("RATELIMIT.ASSIGN acme pro quota");
  Load("k1,acme,team\n");
  EXPECT_EQ(As("k1"), "100 98");
  rig.Say("RATELIMIT.ASSIGN acme DEFAULT quota");
  EXPECT_EQ(As("k1"), "1000 997");
  rig.Say("RATELIMIT.OVERRIDE quota acme 7");
  EXPECT_EQ(As("k1"), "7 3");
}

TEST_F(AccountTable, APlanOutlastsARestartAndEndsOnceTheKeyIsIdle) {
  rig.Say("RATELIMIT.DEFINE quota 1 1h PLAN pro 2 ALGO token_bucket");
  Load("k1,acme,pro\nk2,other,pro\n");
  rig.Say("RATELIMIT.ASSIGN other pro quota");
  const auto restart = [this] {
    rig.Save();
    rig.Kill();
    rig.Start();
  };
  As("k1");
  restart();
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK quota acme"), "[1 1 0 2 1]");
  rig.Advance(1'800'000'000);
  WaitUntil("the plan has ended", [this] {
    rig.Advance(11'000'000);
    rig.RunLoop();
    return PlanOf("acme") == PlanOf("nobody");
  });
  rig.Say("RATELIMIT.CHECK quota acme");
  restart();
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK quota acme"), "[0 0 3600000 1 1]");
  EXPECT_THAT(PlanOf("other"), HasSubstr("pro"));
}

TEST_F(AccountTable, TheKeyMayStandElsewhere) {
  rig.Say("RATELIMIT.DEFINE quota 5 1h");
  Load("k1,acme\n", "account_key = 'query:key'");
  Visit("GET /?key=k%31");
  Load("k1,acme\n", "account_key = 'header:X-Api-Key'");
  Visit("GET /", "x-api-key: k1\r\n");
  EXPECT_EQ(Used("quota", "acme"), 2);
  EXPECT_THAT(rig.TryToConfigure("[[gate]]\nname = 'g'\nlimiters = 'a'\nkey = 'account'").ToString(),
              HasSubstr("gate.accounts: is missing"));
}

TEST_F(AccountTable, AFoldedKeyHasNoBlanksOrLetterCase) {
  Declare(
      "limiters = 'all'\nkey = 'query:email'\nfold_key = true\nrule = [{name = 'r', limiters = 'api', key = "
      "'query:email'}]");
  for (const std::string email : {"b%C3%B6@example.com", "B%C3%96@Example.com", "+b%C3%B6@example.com%20", "+"})
    Visit("GET /?email=" + email);
  EXPECT_EQ(Used("all", "bö@example.com"), 3);
  EXPECT_EQ(Used("all"), 1);
  EXPECT_EQ(Used("api", "bö@example.com"), 1);
}

class AccountsOfDaemon : public HttpDaemon {};

TEST_F(AccountsOfDaemon, ABadTableLeavesTheOldOneAndADumpKeepsThePlan) {
  const std::string config =
      ConfigWith("[[gate]]\nname = 'g'\nlimiters = 'quota'\nkey = 'account'\naccounts = 'keys.csv'");
  WriteFile(daemon.dir() / "keys.csv", "key,account,plan\nk1,acme,pro\n");
  daemon.StartWithConfig(config);
  daemon.Connect().Say("RATELIMIT.DEFINE quota 5 1h PLAN pro 100");
  WriteFile(daemon.dir() / "keys.csv", "key,account,plan\nk1,acme,\nk2\n");
  EXPECT_FALSE(daemon.Reload(config));
  EXPECT_THAT(daemon.log(), HasSubstr("keys.csv:3: the row needs an account"));
  const Finished visit = Curl({"-H", "Authorization: Bearer k1", "http://" + LocalAddress(port) + "/gate/g"});
  EXPECT_EQ(ParseReply(visit.out)["X-RateLimit-Limit"], "100");
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_THAT(daemon.log(), testing::Not(HasSubstr("ASSIGN")));

  const std::string admin = BuiltProgram("hotkv-admin");
  const std::string dump = RunProgram({admin, "dump", "--data-dir", daemon.data_dir()}).out;
  const std::string copy = daemon.dir() / "copy";
  EXPECT_EQ(RunProgram({admin, "restore", "--data-dir", copy, WriteFile(daemon.dir() / "dump", dump)}).exit_code, 0);
  EXPECT_THAT(RunProgram({admin, "dump", "--data-dir", copy}).out,
              testing::ContainsRegex("\"requested_plan\"[^\n]*acme[^\n]*pro"));
}

}  // namespace
}  // namespace hotkv::test
